package upgrade

import (
	"math"
	"slices"
	"strings"
	"time"
)

// Plan is weir.Upgrade, with its conversions by operator.
type Plan struct {
	Renamed     map[string]string
	Dropped     []string
	Version     string
	Conversions map[string][]Conversion
}

// Covers reports whether name is outer, or continues it after a slash.
func Covers(outer, name string) bool { return name == outer || strings.HasPrefix(name, outer+"/") }

// Drops reports whether the plan, which may be nil, drops an operator or "operator/state".
func (p *Plan) Drops(name string) bool {
	return p != nil && slices.ContainsFunc(p.Dropped, func(dropped string) bool { return Covers(dropped, name) })
}

// Former returns the name that an operator or "operator/state" had. The longest match counts.
func (p *Plan) Former(name string) string {
	for outer := name; p != nil; outer = outer[:strings.LastIndex(outer, "/")] {
		if old, renamed := p.Renamed[outer]; renamed {
			return old + name[len(outer):]
		}
		if !strings.Contains(outer, "/") {
			break
		}
	}
	return name
}

// Missed says which tuples went by before an operator was added. It is saved with the operator.
type Missed struct {
	Some bool
	// Until is the latest event time among them. It is not known if they were never given one.
	Until   int64
	Unknown bool
	// Ahead has the later times that might have been strays. Each counts only for its own windows.
	Ahead []int64
}

// See takes the first tuple that comes as the measure of those missed, if there is no better.
func (m *Missed) See(times []int64, lag time.Duration) {
	if m.Unknown && len(times) > 0 {
		m.Until, m.Unknown = min(times[0], math.MaxInt64-int64(lag))+int64(lag), false
	}
}

// Reaches reports whether a missed tuple may have belonged to a window that takes tuples from start until end.
func (m *Missed) Reaches(start, end int64) bool {
	return m.Some && (start <= m.Until || slices.ContainsFunc(m.Ahead, func(t int64) bool { return start <= t && t < end }))
}
