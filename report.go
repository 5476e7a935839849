package weir

import (
	"strings"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/punctuation"
)

// Report accounts for the tuples of a run, during it or after it. Counts of
// tuples carry on from the checkpoint that the run resumed from.
type Report struct {
	Pipeline string
	// At is when the report was made, on the pipeline's clock.
	At        time.Time
	Operators []OperatorReport
	// Restarts lists this run's restarts and resets; after 1000, the latest.
	Restarts []Restart
	// Checkpoints is zero for a pipeline without a store.
	Checkpoints CheckpointReport
}

// OperatorReport is one operator's part of a [Report].
type OperatorReport struct {
	Name, Kind string
	Inputs     []InputReport
	Outputs    []OutputReport
	// Late counts tuples that missed a window, whether or not the late output is connected.
	Late int64
	// Failed counts what went to the error output.
	Failed int64
	// Dropped counts the tuples dropped on purpose, by reason.
	Dropped  map[string]int64
	Restarts int64
	// Blocked is how long the operator has waited for room on its outputs, a wait in progress included.
	Blocked  time.Duration
	Finished bool

	// Watermark is zero before the first, and outside an event-time graph. It is
	// zero too once it has reached the end of time, which EndOfTime then says.
	Watermark time.Time
	EndOfTime bool
	// WatermarkDelay is how far a Watermark that is not zero trails [Report.At].
	WatermarkDelay time.Duration
	// WaitingFor names the source, and its split if it has several, that holds the watermark back.
	// Where sources are merged before they get their event times, it names the [EventTime] operator.
	WaitingFor string
	// SmallestLag is, for an [EventTime] operator, the least [Lag] at which no
	// tuple would have been behind its split's watermark. Strays counts the tuples beyond [MaxJump].
	SmallestLag time.Duration
	Strays      int64

	// Partitions counts live partition actors. Keys, Panes and StateBytes are the operator's estimate of what it holds.
	Partitions, Keys, Panes, StateBytes int64
	// OnDisk is the share of StateBytes that has moved to disk; see [WithStateMemory].
	OnDisk int64
	// Outage says why the operator cannot reach its outside system, while it cannot.
	Outage string
}

// InputReport describes an input port.
type InputReport struct {
	Name string
	// Tuples counts those handled.
	Tuples int64
	// Queued counts the batches that wait, and Credits how many may before their producers are held back.
	Queued, Credits int
}

// OutputReport describes an output port.
type OutputReport struct {
	Name string
	// Tuples counts those submitted. Unless Connected, nothing read them.
	Tuples    int64
	Connected bool
}

// Restart is one restart of an actor, or one reset of the pipeline.
type Restart struct {
	At       time.Time
	Operator string
	// Place names the key or shard whose actor restarted. It is empty for the operator's own.
	Place string
	// Attempt is which attempt at the step failed, from 1. It is 0 for an operator restarted with its group.
	Attempt int
	// Watermark is the one that the operator kept, as in [OperatorReport].
	Watermark time.Time
	// Reset says that the whole pipeline went back to its last checkpoint.
	Reset bool
	Err   error
}

// CheckpointReport describes a run's checkpoints.
type CheckpointReport struct {
	// ResumedFrom is the ID of the checkpoint that the run started from, or 0.
	ResumedFrom uint64
	// StartedOver says that the run before had ended without saving any progress,
	// and AlreadyFinished that it had left nothing to do.
	StartedOver, AlreadyFinished bool
	// Damaged lists the newer checkpoints that had to be passed over.
	Damaged []error
	// Changes lists what [WithUpgrade] did with the state, and is empty if the pipeline had not changed.
	// Kept is then the ID of the checkpoint from before, or 0 if the store cannot keep one aside.
	Changes []Change
	Kept    uint64
	// Suspended says that the run ended by [Run.Suspend].
	Suspended bool
	// Outage says why the store is waited for, while it is.
	Outage string

	// Saved counts the checkpoints of this run. The rest describe the latest;
	// until there is one, ID, At and Age describe the one resumed from.
	Saved int
	ID    uint64
	Bytes int
	// Written is how much was written for it. It shares the rest of Bytes with earlier checkpoints.
	Written int
	// At is when it became durable.
	At time.Time
	// Age is how long before [Report.At] that was.
	Age time.Duration
	// Took is how long it took in all, and Paused for how much of that the sources waited.
	Took, Paused time.Duration
}

// Operator returns the named operator's report, or the zero report.
func (r Report) Operator(name string) OperatorReport {
	for _, op := range r.Operators {
		if op.Name == name {
			return op
		}
	}
	return OperatorReport{}
}

// In returns how many tuples the operator has handled, over all its inputs.
func (r OperatorReport) In() (tuples int64) {
	for _, in := range r.Inputs {
		tuples += in.Tuples
	}
	return tuples
}

// Out returns how many tuples the operator has submitted on the named port.
func (r OperatorReport) Out(port string) int64 {
	for _, out := range r.Outputs {
		if out.Name == port {
			return out.Tuples
		}
	}
	return 0
}

// Report returns the figures as of now. It does not disturb the run, and works even when an operator is stuck.
func (r *Run) Report() Report {
	history := r.tree.History()
	report := Report{Pipeline: r.graph.Config.Name, At: r.graph.Operators[0].Node.Now(), Checkpoints: CheckpointReport{
		Damaged: history.Damaged, Suspended: history.Suspended, Changes: history.Changes, Kept: history.Kept,
		Saved: history.Checkpoints, ID: history.LastID, Bytes: history.LastBytes, Written: history.LastWritten, At: history.LastAt, Took: history.LastTook, Paused: history.Pause,
	}}
	if resumed := history.Resumed; resumed != nil {
		c := &report.Checkpoints
		c.ResumedFrom, c.StartedOver, c.AlreadyFinished = resumed.ID, resumed.Initial && !resumed.Finished, resumed.Finished
		if c.Saved == 0 {
			c.ID, c.At = resumed.ID, resumed.Taken
		}
	}
	if c := &report.Checkpoints; !c.At.IsZero() {
		c.Age = report.At.Sub(c.At)
	}
	if history.StoreOutage != nil {
		report.Checkpoints.Outage = history.StoreOutage.Error()
	}
	report.Restarts = describeRestarts(history.Restarts)
	for _, op := range r.graph.Operators {
		report.Operators = append(report.Operators, reportOn(op, report.At))
	}
	return report
}

func describeRestarts(restarts []actors.Restart) (described []Restart) {
	for _, restart := range restarts {
		described = append(described, Restart{At: restart.At, Operator: restart.Operator, Place: restart.Place,
			Attempt: restart.Attempts, Watermark: watermarkTime(restart.Watermark), Reset: restart.Reset, Err: restart.Err})
	}
	return described
}

func watermarkTime(watermark int64) time.Time {
	if watermark == punctuation.BeginningOfTime || watermark == punctuation.EndOfTime {
		return time.Time{}
	}
	return time.Unix(0, watermark).UTC()
}

func reportOn(op *graph.Operator, now time.Time) OperatorReport {
	stats := &op.Node.Stats
	watermark, finished := stats.Watermark.Load(), stats.Finished.Load()
	if finished && op.Node.Timed {
		watermark = punctuation.EndOfTime
	}
	report := OperatorReport{
		Name: op.Node.Name, Kind: op.Node.Kind, Failed: stats.Failed.Load(), Restarts: stats.Restarts.Load(),
		Blocked: op.Node.Mailbox().Blocked(), Finished: finished, Dropped: map[string]int64{},
		Watermark: watermarkTime(watermark), EndOfTime: watermark == punctuation.EndOfTime, WaitingFor: op.Node.WaitingFor(),
		Partitions: stats.Partitions.Load(), Keys: stats.Keys.Load(), Panes: stats.Panes.Load(), StateBytes: stats.Bytes.Load(), OnDisk: stats.OnDisk.Load(),
	}
	if !report.Watermark.IsZero() {
		report.WatermarkDelay = now.Sub(report.Watermark)
	}
	if outage := stats.Outage.Load(); outage != nil {
		report.Outage = (*outage).Error()
	}
	report.readCounters(stats)
	for _, in := range op.Inputs {
		queued, credits := in.Inlet.Queued()
		report.Inputs = append(report.Inputs, InputReport{in.Name, in.Inlet.Tuples.Load(), queued, credits})
	}
	for _, out := range op.Outputs {
		report.Outputs = append(report.Outputs, OutputReport{out.Name, out.Outlet.Tuples.Load(), out.Connected})
		if count := out.Outlet.AfterFinal.Load(); count > 0 {
			report.Dropped["after the final"] += count
		}
	}
	return report
}

func (r *OperatorReport) readCounters(stats *actors.Stats) {
	for name, counter := range stats.Counters {
		switch count := counter.Load(); {
		case name == graph.LateCounter:
			r.Late = count
		case name == graph.StraysCounter:
			r.Strays = count
		case name == graph.SmallestLagCounter:
			r.SmallestLag = time.Duration(count)
		case count > 0:
			r.Dropped[strings.TrimPrefix(name, graph.DroppedPrefix)] = count
		}
	}
}
