// Package windowop runs windows as operators: [NewWindow] with handlers, [Summarize] with summaries and [Fold] with aggregates.
package windowop

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

// The reasons for which a window drops tuples.
const (
	droppedWithPartition = "evicted partition"
	droppedByZeroCount   = "count(0) window"
	droppedInGap         = "between windows"
	droppedAtEnd         = "incomplete window"
)

// stepsPerSizeReport spreads the cost of reporting a window's size.
const stepsPerSizeReport = 256

// operatorWindow is what an operator's windows need of each other.
type operatorWindow interface {
	fireTimers(now int64) error
	// resultWatermark also reports whether the window can fire behind the input watermark.
	resultWatermark() (watermark int64, firesLate bool)
}

type operatorWindows []operatorWindow

// windowPort drives a buffer from an input port. The buffer's handlers return
// only errors that end the run, so no step is ever repeated half-way.
type windowPort[K comparable, T, S any] struct {
	in   *graph.TypedInput[T]
	spec window.Spec
	Options[K, T]
	// all has every window of the operator.
	all *operatorWindows
	// beforeLate sends all that precedes a late tuple. It is set by an owner
	// that itself advances the buffer to the watermarks inside a batch.
	beforeLate func() error
	// watermark, if set, is such an owner's watermark at the tuple in progress.
	watermark func() int64
	// afterStep ends each step.
	afterStep func() error
	// The partitions' states point to tupleBytes for each tuple, and to extraBytes, unless that is nil.
	tupleBytes int64
	extraBytes func() int64
	// evicted, if nil, leaves the tuples of evicted partitions to the port's owner to count.
	evicted *graph.Counter
	save    func(*window.Partition[K, T, S]) ([]byte, error)
	load    func(*window.Partition[K, T, S], []byte) error

	buffer *window.Buffer[K, T, S]
	actors *actors.Partitions[K]
	alarm  *actors.Alarm // nil unless the window follows the wall clock

	zeroCount, inGap, lateCount, atEnd graph.Counter
	counted                            window.Losses
	steps                              int
}

// partName names the window of an input in checkpoints.
func partName(input string) string { return "window of " + input }

// attach checks the window and sets every handler of the port but the one for
// tuples. It reports whether the window is valid.
func (w *windowPort[K, T, S]) attach(config window.BufferConfig[K, T, S]) bool {
	op := w.in.Op
	buffer, err := window.NewBuffer(w.spec, config)
	if err == nil && w.Accept != nil {
		err = w.Accept(w.spec)
	}
	if err != nil {
		op.Refuse(w.in.Name, "invalid-window", fmt.Errorf("window %q: %w", w.spec, err))
		w.in.OnTuple(func(T) error { return err })
		return false
	}
	w.buffer, w.actors = buffer, graph.NewPartitions[K](op, op.Node.OwnShard())
	w.all = graph.Attach(op, func() *operatorWindows { return new(operatorWindows) })
	*w.all = append(*w.all, w)
	graph.KeyedBy(&w.in.Input, w.Key)
	if w.watermark == nil {
		w.watermark = op.Node.Watermark
	}
	op.Account.Add(w.size)
	op.Persist(partName(w.in.Name), w)
	op.OnExplain(func(load graph.Load) []graph.Note {
		return explainWindow(w.spec, config.Key != nil, config.Summarized, load)
	})
	op.OnIdle(op.ReportSize)
	if w.in.Mode != punctuation.Expecting {
		w.in.Mode = punctuation.WindowBound
	}
	if w.spec.Eviction() == window.Count(0) {
		w.zeroCount = op.DropCounter(droppedByZeroCount)
	}
	if w.spec.Kind() == window.KindTumbling && !w.FlushAtEnd {
		w.atEnd = op.DropCounter(droppedAtEnd)
	}
	if w.spec.WallClock() {
		w.alarm = op.NewAlarm(func(now time.Time) error { return w.fireTimers(now.UnixNano()) })
		op.OnOpen(w.startTimers)
	}
	w.in.PunctWindow = w.spec.Eviction() == window.Punct()
	if w.in.PunctWindow {
		w.in.OnMarker(w.onMarker)
	}
	if w.spec.EventTime() {
		w.inGap, w.lateCount = op.DropCounter(droppedInGap), op.LateCounter()
		w.in.NeedsTimes = true
		op.OnWatermark(w.watermarkDue, w.onWatermark)
		op.OnOpen(func() error {
			w.buffer.SetBack(op.Node.WatermarkLimit())
			return nil
		})
		op.Node.ManualWatermark = op.Node.ManualWatermark || w.spec.FiresLate()
	} else {
		w.in.OnFinal(w.onFinal)
	}
	return true
}

// catchUp fires the due timers of all the operator's windows, so that results
// do not depend on whether a tick or a tuple reached the mailbox first.
func (w *windowPort[K, T, S]) catchUp() (now int64, err error) {
	op := w.in.Op
	if w.alarm == nil && len(*w.all) == 1 {
		return 0, nil
	}
	now = op.Node.Now().UnixNano()
	for _, each := range *w.all {
		if err := each.fireTimers(now); err != nil {
			return 0, err
		}
	}
	// The timers will not fire again, so a failure of the tuple must not take their results back.
	op.Node.Commit()
	return now, nil
}

func (w *windowPort[K, T, S]) startTimers() error {
	now := w.in.Op.Node.Now().UnixNano()
	w.buffer.Start(now)
	w.buffer.SkipMissedTicks(now)
	w.setAlarm()
	return nil
}

func (w *windowPort[K, T, S]) fireTimers(now int64) error {
	if due, set := w.buffer.Deadline(); !set || due > now || w.in.Inlet.Closed() {
		return nil
	}
	// Real time goes on while handlers run, so catching up might never end.
	if w.in.Op.Pipeline.SystemClock {
		w.buffer.SkipMissedTicks(now)
	}
	return w.finish(w.buffer.Tick(now))
}

func (w *windowPort[K, T, S]) setAlarm() {
	if due, set := w.buffer.Deadline(); set && !w.in.Inlet.Closed() {
		w.alarm.Set(time.Unix(0, due))
	} else {
		w.alarm.Stop()
	}
}

func (w *windowPort[K, T, S]) insert(tuple T, now, eventTime int64) error {
	if !w.spec.EventTime() {
		_, err := w.buffer.Insert(tuple, now)
		return err
	}
	late, err := w.buffer.Insert(tuple, eventTime)
	if late && w.in.Op.Watcher() != nil {
		w.in.Op.Watcher().Late(w.in.Op, tuple, eventTime, w.watermark())
	}
	if !late || w.Late == nil {
		return err
	}
	if err == nil && w.beforeLate != nil && w.Late.Connected {
		err = w.beforeLate()
	}
	w.Late.Typed.Submit(tuple, eventTime)
	return err
}

func (w *windowPort[K, T, S]) watermarkDue() int64 {
	if w.beforeLate != nil && len(w.in.Op.Inputs) == 1 && !w.spec.FiresLate() {
		return punctuation.EndOfTime
	}
	return punctuation.BeginningOfTime
}

func (w *windowPort[K, T, S]) onWatermark(watermark int64) error {
	err := w.finish(w.buffer.Advance(watermark))
	if err == nil {
		w.all.passWatermark(w.in.Op)
	}
	return err
}

func (w *windowPort[K, T, S]) resultWatermark() (int64, bool) {
	return w.buffer.ResultWatermark(), w.spec.FiresLate()
}

// passWatermark keeps late firings on time for the operators that follow.
// The end of time is left to the final, as the operator may yet submit.
func (all operatorWindows) passWatermark(op *graph.Operator) {
	least, held := punctuation.EndOfTime, false
	for _, w := range all {
		watermark, firesLate := w.resultWatermark()
		least, held = min(least, watermark), held || firesLate
	}
	if held && least != punctuation.EndOfTime {
		op.Node.SubmitWatermark(least)
	}
}

func (w *windowPort[K, T, S]) onMarker() error {
	now, err := w.catchUp()
	if err != nil {
		return err
	}
	return w.finish(w.buffer.Marker(now))
}

func (w *windowPort[K, T, S]) onFinal() error {
	_, err := w.catchUp()
	if err == nil && w.FlushAtEnd {
		err = w.finish(w.buffer.Flush())
	}
	if err != nil {
		return err
	}
	if w.alarm != nil {
		w.alarm.Stop()
	}
	if w.spec.Kind() == window.KindTumbling && !w.FlushAtEnd {
		w.atEnd.Add(w.buffer.Size().Tuples)
	}
	return nil
}

// finish ends a step whose outcome was err.
func (w *windowPort[K, T, S]) finish(err error) error {
	if err == nil {
		err = w.afterStep()
	}
	if err != nil {
		return err
	}
	if w.alarm != nil {
		w.setAlarm()
	}
	if losses := w.buffer.Losses(); losses != w.counted {
		countMore(w.evicted, losses.EvictedPartition-w.counted.EvictedPartition)
		countMore(&w.zeroCount, losses.ZeroCount-w.counted.ZeroCount)
		countMore(&w.inGap, losses.Gap-w.counted.Gap)
		countMore(&w.lateCount, losses.Late-w.counted.Late)
		w.counted = losses
	}
	w.steps++
	if w.steps < stepsPerSizeReport {
		return nil
	}
	w.steps = 0
	return w.in.Op.ReportSize()
}

func countMore(counter *graph.Counter, tuples int64) {
	if counter != nil && tuples > 0 {
		counter.Add(int(tuples))
	}
}

func (w *windowPort[K, T, S]) size() state.Size {
	size := w.buffer.Size()
	if w.extraBytes != nil {
		size.Bytes += w.extraBytes()
	}
	return state.Size{Keys: size.Partitions, Panes: size.Panes, Bytes: size.Bytes + w.tupleBytes*int64(size.Tuples)}
}

// CheckPersistent says why the window cannot be saved, if it cannot.
func (w *windowPort[K, T, S]) CheckPersistent() error {
	if w.CheckState == nil {
		return w.buffer.CheckPersistent()
	}
	return errors.Join(w.buffer.CheckPersistent(), w.CheckState())
}

// Snapshot implements [graph.Persistent].
func (w *windowPort[K, T, S]) Snapshot() ([]byte, error) { return w.buffer.Snapshot(w.save) }

// Restore implements [graph.Persistent].
func (w *windowPort[K, T, S]) Restore(snapshot []byte) error {
	upgrade.Give(w.buffer, upgrade.Of(w.in.Op.Node))
	err := w.buffer.Restore(snapshot, w.load)
	w.counted = w.buffer.Losses()
	return err
}

// rejectFiring gives up on an event of a key, in the pane [start, end) if there is one.
func (w *windowPort[K, T, S]) rejectFiring(key K, start, end int64, reason error) error {
	if start == end {
		return graph.RejectFiring(w.in.Op, key, time.Time{}, time.Time{}, reason)
	}
	return graph.RejectFiring(w.in.Op, key, time.Unix(0, start).UTC(), time.Unix(0, end).UTC(), reason)
}

// keyActor is a partition's hold on its key's actor. It is taken at the first
// event, so a restored partition needs nothing done.
type keyActor struct {
	partition int32
	held      bool
}

func (w *windowPort[K, T, S]) actorOf(hold *keyActor, key K) int32 {
	if !hold.held {
		*hold = keyActor{w.actors.Acquire(key), true}
	}
	return hold.partition
}

func (w *windowPort[K, T, S]) releaseActor(hold keyActor) {
	if hold.held {
		w.actors.Release(hold.partition)
	}
}

func explainWindow(spec window.Spec, keyed, summarized bool, load graph.Load) []graph.Note {
	var notes []graph.Note
	if spec.WallClock() {
		notes = append(notes, graph.Note{Kind: graph.NoteNotRepeatable, Text: fmt.Sprintf("the window %q depends on the wall clock; "+
			"a delta policy on a timestamp (window.DeltaTime) and a partition or tuple count give the same results in every run", spec)})
	}
	if keyed && !spec.EventTime() && !spec.EvictsPartitions() {
		notes = append(notes, graph.Note{Kind: graph.NoteUnbounded, Text: fmt.Sprintf("nothing limits the keys of the window %q; "+
			"PartitionCount, TupleCount or PartitionAge would", spec)})
	}
	if keyed && spec.EventTime() {
		notes = append(notes, graph.Note{Kind: graph.NoteUnbounded, Text: "nothing limits the keys of its open windows; WithStateBudget limits their memory"})
	}
	if spec.EventTime() && load.Lag == math.MaxInt64 {
		notes = append(notes, graph.Note{Kind: graph.NoteUnbounded, Text: "its windows stay open until the end of input"})
	} else if spec.EventTime() && load.TuplesPerSecond > 0 && load.TupleBytes > 0 {
		notes = append(notes, graph.Note{Kind: graph.NoteMemory, Text: estimateWindow(spec, summarized, load)})
	}
	return notes
}

func estimateWindow(spec window.Spec, summarized bool, load graph.Load) string {
	seconds := load.Lag.Seconds() + spec.Lifetime().Seconds()
	text := fmt.Sprintf("about %.1f MB: %g s of lag, window size and discard age, at %g tuples a second of %d bytes; more if the watermark stalls",
		seconds*load.TuplesPerSecond*float64(load.TupleBytes)/1e6, seconds, load.TuplesPerSecond, load.TupleBytes)
	if summarized {
		text += ", and less where its summaries are smaller than their tuples"
	}
	return text
}
