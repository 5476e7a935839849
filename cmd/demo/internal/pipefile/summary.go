package pipefile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/durations"
)

// account is where one step's tuples went, over all the reports of a run.
type account struct {
	in, late, failed, strays int64
	out, dropped             map[string]int64
	smallestLag              time.Duration
}

func (s *step) account(reports []weir.Report) account {
	a := account{out: map[string]int64{}, dropped: map[string]int64{}}
	for _, report := range reports {
		for _, p := range s.inputs {
			for _, in := range report.Operator(p.operator).Inputs {
				if in.Name == p.Name {
					a.in += in.Tuples
				}
			}
		}
		for _, p := range s.outputs {
			a.out[p.name] += report.Operator(p.operator).Out(p.Name)
		}
		for _, op := range s.operators {
			r := report.Operator(op.Name())
			a.late, a.failed, a.strays, a.smallestLag = a.late+r.Late, a.failed+r.Failed, a.strays+r.Strays, max(a.smallestLag, r.SmallestLag)
			for reason, count := range r.Dropped {
				a.dropped[reason] += count
			}
		}
	}
	return a
}

func isLatePort(name string) bool { return strings.HasPrefix(name, "late") }

// line gives the counts in words.
func (a account) line(s *step) string {
	var parts []string
	add := func(always bool, count int64, label string) {
		if always || count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, label))
		}
	}
	add(len(s.inputs) > 0, a.in, "in")
	for _, p := range s.outputs {
		switch {
		case p.name == errorsPort, p.name == "unmatched" && !s.connected(p.name):
		case s.connected(p.name):
			add(true, a.out[p.name], p.name)
		default:
			add(false, a.out[p.name], p.name+" (not connected)")
		}
	}
	add(false, s.unmatched.Count, "without a match")
	add(false, a.failed, "failed")
	add(false, a.strays, "beyond max-jump")
	for _, reason := range slices.Sorted(maps.Keys(a.dropped)) {
		add(false, a.dropped[reason], "dropped ("+reason+")")
	}
	return s.name + ": " + cmp.Or(strings.Join(parts, ", "), "nothing")
}

// summarize accounts for every tuple, and reports whether some late or unreadable one was taken by nothing.
func (p *plan) summarize(reports ...weir.Report) (leftOut bool) {
	accounts := make([]account, len(p.steps))
	late := false
	for i, s := range p.steps {
		accounts[i] = s.account(reports)
		late = late || accounts[i].late > 0
		cli.Say(p.stderr, "%s", accounts[i].line(s))
	}
	for i, s := range p.steps {
		a := accounts[i]
		for _, out := range s.outputs {
			if isLatePort(out.name) && a.out[out.name] > 0 && !s.connected(out.name) {
				leftOut = true
				cli.Say(p.stderr, "%s left out; connect %s.%s to keep them", cli.Counted(a.out[out.name], "late row"), s.name, out.name)
			}
		}
		if a.failed > 0 && !s.connected(errorsPort) {
			leftOut = true
			cli.Say(p.stderr, "%s left out; connect %s.%s to keep them", cli.Counted(a.failed, "unreadable row"), s.name, errorsPort)
			for _, place := range s.unreadable.First {
				if place.Input == "" {
					cli.Say(p.stderr, "  %s", place.Reason)
				} else {
					cli.Say(p.stderr, "  %s:%d: %s", place.Input, place.Line, place.Reason)
				}
			}
		}
		if late && a.smallestLag > s.duration("lag") {
			cli.Say(p.stderr, "%s: with lag: %s no row is behind the watermark", s.name, durations.Format(a.smallestLag))
		}
	}
	return leftOut
}

func (p *plan) warn() {
	var all []string
	for _, warnings := range p.warnings {
		all = append(all, warnings()...)
	}
	slices.Sort(all)
	for _, warning := range slices.Compact(all) {
		p.warnOnce(warning, "")
	}
}

// warnOnce may be called by any goroutine.
func (p *plan) warnOnce(warning, advice string) {
	_, said := p.warned.LoadOrStore(warning, true)
	if !said {
		cli.Say(p.stderr, "warning: %s%s", warning, advice)
	}
}
