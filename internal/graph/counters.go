package graph

import "sync/atomic"

// The names under which counters are stored.
const (
	LateCounter        = "late"
	StraysCounter      = "strays"
	SmallestLagCounter = "smallest lag"
	DroppedPrefix      = "dropped: "
)

// Counter counts tuples for the run's report.
type Counter struct{ count *atomic.Int64 }

// Add counts more tuples.
func (c Counter) Add(tuples int) { c.count.Add(int64(tuples)) }

// DropCounter declares the count of tuples that the operator drops for a reason.
func (op *Operator) DropCounter(reason string) Counter {
	return Counter{op.Figure(DroppedPrefix + reason)}
}

// LateCounter declares the count of tuples that came too late.
func (op *Operator) LateCounter() Counter { return Counter{op.Figure(LateCounter)} }

// Figure declares a number that reports read and checkpoints save.
func (op *Operator) Figure(name string) *atomic.Int64 {
	stats := &op.Node.Stats
	if stats.Counters == nil {
		stats.Counters = map[string]*atomic.Int64{}
	}
	if stats.Counters[name] == nil {
		stats.Counters[name] = new(atomic.Int64)
	}
	return stats.Counters[name]
}
