package weir

import (
	"cmp"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/window"
)

// Summary stands in for the tuples of one partition; see [Summarize]. Its
// methods may not submit. One that fails must have changed nothing, as it is called again.
type Summary[K comparable, T, R any] interface {
	// Add takes in a tuple. The event time is 0 unless the window follows event time.
	Add(tuple T, eventTime int64) error
	// Remove takes out one of the tuples that were added, where the oldest is 0.
	// Only sliding windows call it.
	Remove(index int) error
	// Fire appends the partition's results. It is not called without tuples.
	Fire(firing *Firing[K], results []R) ([]R, error)
	// Bytes estimates the summary's memory.
	Bytes() int64
	// Release is the last call.
	Release()
	Persistent
}

// Firing describes a flush or a trigger.
type Firing[K comparable] struct {
	Key K
	// Start and End bound a pane, and Index counts its earlier firings. They are 0 in other windows.
	Start, End int64
	Index      int
	// Partial says that a tumbling window was cut short, or that a sliding one has not yet been full.
	Partial bool
}

// SummaryConfig sets up [Summarize].
type SummaryConfig[K comparable, T, R any] struct {
	// Key, Accept, FlushAtEnd, Late and CheckPersistent are as in
	// [WindowConfig]. FlushAtEnd does nothing to a sliding window.
	Key             func(T) K
	Accept          func(window.Spec) error
	FlushAtEnd      bool
	Late            *Output[T]
	CheckPersistent func() error
	// Bytes, if set, estimates memory that the summaries share.
	Bytes func() int64
	// New returns an empty summary.
	New func() Summary[K, T, R]
	// Slide, if set, is a short cut for a window that has a [window.Spec.LastN]. For
	// each tuple of the run it does the work of Remove(0) if the window is full, Add and
	// Fire, and puts the firing's one result in results, which start as zero, at the tuple's
	// place. It returns how many tuples it took; the others come one event at a time. An
	// error says that adding the next one failed. Slide must not panic once it has changed the summary.
	Slide func(summary Summary[K, T, R], run *KeyRun[K, T], results []R) (done int, err error)
	// IgnoresWatermark says that no function here or in a summary calls
	// [Operator.Watermark]. Batches then run through watermarks, which is much faster.
	IgnoresWatermark bool
	// FireIncomplete lets a sliding window fire before it has been full.
	FireIncomplete bool
	// FireEvicted fires a partition before partition eviction drops it.
	FireEvicted bool
}

// droppedUnfired is the reason for tuples that left a sliding window without being in any firing.
const droppedUnfired = "in no firing"

// Summarize puts a window on an input, keeps a [Summary] of each partition in
// place of its tuples, and submits the results of each firing to out, followed
// by a window marker. Out must be Generating.
//
// It is faster than [NewWindow]: a partition's actor gets one message for all
// its events in a batch. Results still leave in firing order. A tuple whose Add
// keeps failing goes to the error output, but keeps its place in the window.
func Summarize[K comparable, T, R any](in *Input[T], out *Output[R], spec window.Spec, config SummaryConfig[K, T, R]) *Summaries[K, R] {
	op := in.op
	op.Require(config.New != nil && out != nil && out.op == op && out.mode == Generating,
		"Summarize needs a New function and a Generating output of the same operator")
	s := &summarizer[K, T, R]{config: config, out: out, sliding: spec.Kind() == window.KindSliding}
	s.task = s.play
	s.port = windowPort[K, T, *summarySlot[K, T, R]]{
		in: in, spec: spec, late: config.Late, flushAtEnd: config.FlushAtEnd && !s.sliding,
		settle: s.deliver, beforeLate: s.deliver, extraBytes: s.heldBytes, checkState: config.CheckPersistent, save: s.save, load: s.load,
	}
	if spec.EvictsPartitions() {
		s.evicted = op.DropCounter(droppedWithPartition)
	}
	if s.sliding {
		s.unfired = op.DropCounter(droppedUnfired)
	}
	buffer := window.BufferConfig[K, T, *summarySlot[K, T, R]]{Key: config.Key, Summarized: true}
	buffer.AfterInsert, buffer.BeforeEvict, buffer.EvictPartition, buffer.Release = s.inserted, s.evicting, s.evictingPartition, s.released
	buffer.BeforeFlush, buffer.Trigger = s.fired, s.triggered
	buffer.EmptyMarker = func() error { return s.fired(&window.Partition[K, T, *summarySlot[K, T, R]]{}) }
	if !s.port.attach(buffer, config.Accept) {
		return &Summaries[K, R]{}
	}
	s.resetRuns()
	in.OnBatch(s.onBatch)
	if !config.IgnoresWatermark {
		op.OnWatermark(func(int64) error { return nil }) // a handler makes each watermark end a batch
	}
	op.node.Hooks.Forget = append(op.node.Hooks.Forget, s.forget)
	if s.sliding {
		in.OnFinal(s.countUnfired)
	}
	return &Summaries[K, R]{s.peek}
}

// Summaries reads a window made by [Summarize].
type Summaries[K comparable, R any] struct{ peek func(K) ([]R, error) }

// Peek returns what the key's partitions would give if they fired now, as
// partial firings. It is for [Operator.Query].
func (s *Summaries[K, R]) Peek(key K) ([]R, error) { return s.peek(key) }

func (s *summarizer[K, T, R]) peek(key K) (results []R, err error) {
	for p := range s.port.buffer.PartitionsOf(key) {
		if p.State != nil && p.State.added > 0 && err == nil {
			firing := Firing[K]{Key: key, Index: p.Index(), Partial: true}
			firing.Start, firing.End = p.Bounds()
			results, err = p.State.summary.Fire(&firing, results)
		}
	}
	return results, err
}

// summarizer runs the window over a span first, and only logs what the summaries must do.
type summarizer[K comparable, T, R any] struct {
	port             windowPort[K, T, *summarySlot[K, T, R]]
	config           SummaryConfig[K, T, R]
	out              *Output[R]
	sliding          bool
	evicted, unfired Counter
	bytes            int64

	// The span in progress, and the place in it. Times is nil outside an event-time graph.
	tuples  []T
	times   []int64
	current int
	// The span's watermarks: the window has reached the first few, and fewer have been passed on.
	marks           []mailbox.Mark
	reached, passed int

	summaryLog[K, T, R]
	bulk summaryRuns[K, T, R]
}

// summarySlot is a partition's state. It outlives the partition until its log has been played.
type summarySlot[K comparable, T, R any] struct {
	// first and last are its events in the log, counted from 1.
	first, last int32
	// unfired counts the newest tuples, which no firing has covered.
	unfired int
	// added counts the tuples in summary, and holes has the places of those that it refused.
	added   int
	holes   []int
	summary Summary[K, T, R] // nil before the first tuple
	bytes   int64
	key     K
	actor   keyActor
	ended   bool
}

func (s *summarizer[K, T, R]) onBatch(batch *Batch[T]) error {
	if len(batch.Tuples) == 0 && !s.port.spec.EventTime() {
		return nil
	}
	now, err := s.port.catchUp()
	if err != nil {
		return err
	}
	s.tuples, s.times, s.marks = batch.Tuples, batch.Times, batch.Marks
	var failure error
	if s.bulk.size > 0 && len(s.tuples) >= minRunSpan {
		failure = s.insertRuns(batch, now)
	} else {
		failure = s.insertAll(now)
	}
	// The tuples before one whose key or delta function failed must not be retried with it.
	batch.Done, s.port.steps = s.current, s.port.steps+s.current
	err = s.port.finish(nil)
	s.tuples, s.times, s.marks, s.reached, s.passed = nil, nil, nil, 0, 0
	return cmp.Or(err, failure)
}

func (s *summarizer[K, T, R]) insertAll(now int64) (err error) {
	defer panics.Into(&err)
	for s.current = 0; ; s.current++ {
		if err := s.reach(s.current); err != nil || s.current == len(s.tuples) {
			return err
		}
		var eventTime int64
		if s.times != nil {
			eventTime = s.times[s.current]
		}
		if err := s.port.insert(s.tuples[s.current], now, eventTime); err != nil {
			return err
		}
	}
}

// reach takes the window to the watermarks before the span's tuple at a place.
func (s *summarizer[K, T, R]) reach(place int) error {
	for ; s.reached < len(s.marks) && s.marks[s.reached].At <= place; s.reached++ {
		if err := s.port.buffer.Advance(s.marks[s.reached].Value); err != nil {
			return err
		}
	}
	return nil
}

// passMarks passes on the span's first count watermarks.
func (s *summarizer[K, T, R]) passMarks(count int) {
	if op := s.port.in.op; count > s.passed && !op.node.ManualWatermark {
		op.SubmitWatermarks(s.marks[s.passed:count], 0)
		s.passed = count
	}
}

func (s *summarizer[K, T, R]) slotOf(p *window.Partition[K, T, *summarySlot[K, T, R]]) *summarySlot[K, T, R] {
	if p.State == nil {
		p.State = &summarySlot[K, T, R]{key: p.Key()}
	}
	return p.State
}

// timeOf returns the event time of a firing that the span's tuple at place causes.
func (s *summarizer[K, T, R]) timeOf(place int) int64 {
	if s.times != nil {
		return s.times[place]
	}
	return s.port.in.op.EventTime()
}

func (s *summarizer[K, T, R]) inserted(p *window.Partition[K, T, *summarySlot[K, T, R]], _ T) error {
	s.slotOf(p).unfired++
	s.record(p.State, addEvent, s.current)
	return s.deliverIfLong()
}

func (s *summarizer[K, T, R]) evicting(p *window.Partition[K, T, *summarySlot[K, T, R]], index int, _ T) error {
	if slot := p.State; index >= p.Len()-slot.unfired {
		slot.unfired--
		s.unfired.Add(1)
	}
	s.record(p.State, removeEvent, index)
	return s.deliverIfLong()
}

func (s *summarizer[K, T, R]) triggered(p *window.Partition[K, T, *summarySlot[K, T, R]]) error {
	if s.sliding && !p.Full() && !s.config.FireIncomplete {
		return nil
	}
	return s.fired(p)
}

func (s *summarizer[K, T, R]) fired(p *window.Partition[K, T, *summarySlot[K, T, R]]) error {
	if p.State != nil {
		p.State.unfired = 0
		s.record(p.State, fireEvent, len(s.firings))
	}
	s.firings = append(s.firings, loggedFiring[K]{})
	firing := &s.firings[len(s.firings)-1]
	firing.afterMarks = s.reached
	firing.Key, firing.Index, firing.Partial = p.Key(), p.Index(), p.Partial() || s.sliding && !p.Full()
	if firing.Start, firing.End = p.Bounds(); firing.Start != firing.End {
		firing.time = firing.End - 1
	} else {
		firing.time = s.timeOf(s.current)
	}
	return s.deliverIfLong()
}

func (s *summarizer[K, T, R]) evictingPartition(p *window.Partition[K, T, *summarySlot[K, T, R]]) error {
	if s.config.FireEvicted {
		return s.fired(p)
	}
	s.evicted.Add(p.State.unfired)
	return nil
}

func (s *summarizer[K, T, R]) released(p *window.Partition[K, T, *summarySlot[K, T, R]]) {
	if slot := p.State; slot != nil {
		if slot.ended = true; slot.first == 0 {
			s.discard(slot)
		}
	}
}

func (s *summarizer[K, T, R]) discard(slot *summarySlot[K, T, R]) {
	if slot.summary != nil {
		slot.summary.Release()
	}
	s.bytes -= slot.bytes
	s.port.releaseActor(slot.actor)
	*slot = summarySlot[K, T, R]{}
}

func (s *summarizer[K, T, R]) countUnfired() error {
	for p := range s.port.buffer.Partitions() {
		if p.State != nil {
			s.unfired.Add(p.State.unfired)
		}
	}
	return nil
}

func (s *summarizer[K, T, R]) heldBytes() int64 {
	bytes := s.bytes + s.bulk.byKey.bytes()
	if s.config.Bytes != nil {
		bytes += s.config.Bytes()
	}
	return bytes
}

// forget releases the summaries that a restore is about to replace. Their actors have gone already.
func (s *summarizer[K, T, R]) forget() {
	slots := s.touched
	for p := range s.port.buffer.Partitions() {
		slots, p.State = append(slots, p.State), nil
	}
	for _, slot := range slots {
		if slot != nil && slot.summary != nil {
			slot.summary.Release()
			slot.summary = nil
		}
	}
	s.bytes, s.summaryLog = 0, summaryLog[K, T, R]{task: s.task}
	s.resetRuns()
}

type savedSummary struct {
	Unfired, Added int
	Holes          []int
	Summary        []byte
}

func (s *summarizer[K, T, R]) save(p *window.Partition[K, T, *summarySlot[K, T, R]]) (_ []byte, err error) {
	slot := p.State
	if slot == nil {
		return nil, nil
	}
	saved := savedSummary{Unfired: slot.unfired, Added: slot.added, Holes: slot.holes}
	if slot.added > 0 {
		if saved.Summary, err = slot.summary.Snapshot(); err != nil {
			return nil, err
		}
	}
	return codec.Marshal(saved)
}

func (s *summarizer[K, T, R]) load(p *window.Partition[K, T, *summarySlot[K, T, R]], data []byte) error {
	if len(data) == 0 && p.Len() == 0 {
		return nil
	}
	var saved savedSummary
	if err := codec.Unmarshal(data, &saved); err != nil {
		return err
	}
	slot := &summarySlot[K, T, R]{key: p.Key(), unfired: saved.Unfired, added: saved.Added, holes: saved.Holes}
	if p.State = slot; slot.added == 0 {
		return nil
	}
	slot.summary = s.config.New()
	err := slot.summary.Restore(saved.Summary)
	s.measure(slot)
	return err
}

func (s *summarizer[K, T, R]) measure(slot *summarySlot[K, T, R]) {
	if slot.summary != nil {
		bytes := slot.summary.Bytes()
		s.bytes, slot.bytes = s.bytes+bytes-slot.bytes, bytes
	}
}
