package pipefile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/typesys"
)

// newScope returns a scope for the rows that reach the step.
func (s *step) newScope() *expr.Scope {
	scope := s.timeScope()
	scope.Year = s.plan.year()
	if s.plan.has("missing") {
		scope.Missing = append([]string{}, s.plan.strings("missing")...)
	}
	s.plan.warnings = append(s.plan.warnings, func() []string {
		field, text, found := scope.TakenAsMissing()
		if !found {
			return nil
		}
		return []string{fmt.Sprintf("field %q: the text %q counted as missing; if it is a value, say what is missing, as with %s", field, text, s.plan.word("missing", "null"))}
	})
	return scope
}

// year returns the one that the file's sources give to times without one, or 0 if they give none or several.
func (p *plan) year() (year int) {
	for _, s := range p.steps {
		if given := s.int("year"); given != 0 && year != 0 && given != year {
			return 0
		}
		year = cmp.Or(year, s.int("year"))
	}
	return year
}

// ranking orders the values of a column, the greatest first.
func ranking(scope *expr.Scope, setting, column string) func(x, y typesys.Value) int {
	compare := scope.Ranking(column)
	return func(x, y typesys.Value) int {
		order, err := compare(x, y)
		if err != nil {
			panic(failOn(row{}, setting, err))
		}
		return order
	}
}

// savedUnits lets a resumed run notice that a column has changed its currency or unit.
type savedUnits struct{ *expr.Units }

// Snapshot implements weir.Persistent.
func (u savedUnits) Snapshot() ([]byte, error) { return u.MarshalBinary() }

// Restore implements weir.Persistent.
func (u savedUnits) Restore(snapshot []byte) error { return u.UnmarshalBinary(snapshot) }

// timeScope reads times as the event-time operators before the step do, if they agree.
func (s *step) timeScope() *expr.Scope {
	plain := &expr.Scope{Zone: s.zone()}
	scope := plain
	for i, clock := range s.clocks {
		zone, format := s.zone(clock), clock.string("time-format")
		if i == 0 {
			scope = &expr.Scope{Zone: zone, TimeFormat: format, TimeField: firstGiven(clock, "time-column", "column").text}
		} else if zone.String() != scope.Zone.String() || format != scope.TimeFormat {
			return plain
		}
	}
	return scope
}

// findClocks returns the nearest event-time operators whose rows reach the step. An aggregate's rows are its own.
func (s *step) findClocks() (found []value) {
	seen := map[string]bool{}
	for queue := []string{s.name}; len(queue) > 0; queue = queue[1:] {
		for _, l := range s.plan.linksTo[queue[0]] {
			if seen[l.from.step] || l.from.port == errorsPort || l.to.port == "table" {
				continue
			}
			switch source := s.plan.get("operators").get(l.from.step); {
			case source.string("kind") == "event-time" || source.has("time-column") || source.bool("strict") && source.has("time-format"):
				seen[source.name], found = true, append(found, source)
			case !slices.Contains([]string{"aggregate", "running", "silence", "match"}, source.string("kind")) || isLatePort(l.from.port):
				seen[source.name], queue = true, append(queue, source.name)
			}
		}
	}
	return found
}
