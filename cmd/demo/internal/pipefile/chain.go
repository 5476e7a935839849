package pipefile

import (
	"slices"
	"strings"

	"github.com/weir/weir/typesys"
)

// chain is a file-source whose rows go through an event-time, some filters and an aggregate, and
// nowhere else. Only the source and the aggregate must be there.
//
// When a chain runs, the source does the others' work on each row as it reads it, on all cores, and
// sends [packed] tuples in place of rows. The operators keep their names, ports, counts and saved state.
type chain struct {
	source, clock *step
	filters       []*step
	aggregate     *step
	// sink, if set, takes the results as they leave the window.
	sink *step
	// inputs names the source's files, once the chain is built.
	inputs func() []string
}

// findChains gives each step the chain that it is in.
func (p *plan) findChains() {
	for _, s := range p.steps {
		if !s.is("file-source") {
			continue
		}
		c := chainFrom(s)
		if c == nil {
			s.require(!s.bool("strict"), s.get("strict"), "strict needs the rows to go to one aggregate and nowhere else, "+
				"through no more than an event-time and filters, and nothing after that to hold rows back")
			continue
		}
		for _, member := range c.members() {
			member.chain = c
		}
	}
}

func (c *chain) members() []*step {
	return slices.DeleteFunc(slices.Concat([]*step{c.source, c.clock, c.aggregate, c.sink}, c.filters), func(s *step) bool { return s == nil })
}

func chainFrom(source *step) *chain {
	c, next := &chain{source: source}, source.successor()
	if next.is("event-time") && !next.has("max-ahead") { // that would fail a tuple which has left its row behind
		c.clock, next = next, next.successor()
	}
	for next.is("filter") && !next.connected("rest") {
		c.filters, next = append(c.filters, next), next.successor()
	}
	if !next.is("aggregate") || next.has("group-by") || source.has("times") || source.mayBeHeldBack() {
		return nil
	}
	c.aggregate = next
	reshaped := slices.ContainsFunc([]string{"emit-every", "fill", "having", "top"}, next.has)
	if sink := next.successor(); sink.is("file-sink") && !reshaped && !sink.connected(errorsPort) &&
		!slices.ContainsFunc([]string{"columns", "partition-by", "partition-time"}, sink.has) {
		c.sink = sink
	}
	return c
}

func (s *step) is(kind string) bool { return s != nil && s.kind.name == kind }

// successor returns the step that gets this one's output, if it alone does, unchanged, and gets nothing else.
func (s *step) successor() (next *step) {
	for _, l := range s.plan.links {
		if l.from.step != s.name || l.from.port != "out" {
			continue
		}
		if next != nil || l.conversion != typesys.NoConversion || len(s.plan.linksTo[l.to.step]) > 1 {
			return nil
		}
		next = s.plan.step(l.to.step)
	}
	if next == nil || s.has("ports") || next.has("ports") {
		return nil
	}
	return next
}

// mayBeHeldBack reports whether some step after this one may pause its input. The tuples that
// then wait are saved in checkpoints, where they must be rows whether or not they are in a chain.
func (s *step) mayBeHeldBack() bool {
	flowing := []string{"event-time", "filter", "map", "flat-map", "aggregate", "top-n", "sort", "union", "discard"}
	for reached, i := []*step{s}, 0; i < len(reached); i++ {
		for _, l := range s.plan.links {
			next := s.plan.step(l.to.step)
			if l.from.step != reached[i].name || next == nil || slices.Contains(reached, next) {
				continue
			}
			if next.has("concurrency") || !slices.Contains(flowing, next.kind.name) && !strings.HasSuffix(next.kind.name, "-sink") {
				return true
			}
			reached = append(reached, next)
		}
	}
	return false
}

// timeColumn names the column that holds each row's time, or is empty.
func (c *chain) timeColumn() string {
	if c.clock != nil {
		return c.clock.string("column")
	}
	return c.source.string("time-column")
}
