package windowop

import (
	"cmp"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/window"
)

// Summary stands in for the tuples of one partition; weir.Summary says what each method must do.
type Summary[K comparable, T, R any] interface {
	Add(tuple T, eventTime int64) error
	Remove(index int) error
	Fire(firing *Firing[K], results []R) ([]R, error)
	Bytes() int64
	Release()
	graph.Persistent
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

// SummaryConfig is weir.SummaryConfig.
type SummaryConfig[K comparable, T, R any] struct {
	Options[K, T]
	Bytes func() int64
	New   func() Summary[K, T, R]
	Slide func(summary Summary[K, T, R], run *KeyRun[K, T], results []R) (done int, err error)

	IgnoresWatermark, FireIncomplete, FireEvicted bool
}

// droppedUnfired is the reason for tuples that left a sliding window without being in any firing.
const droppedUnfired = "in no firing"

// Summarize puts a window of summaries on an input, and returns what reads a key's results so far.
func Summarize[K comparable, T, R any](in *graph.TypedInput[T], out *graph.TypedOutput[R], spec window.Spec, config SummaryConfig[K, T, R]) func(K) ([]R, error) {
	op := in.Op
	s := &summarizer[K, T, R]{config: config, out: out, sliding: spec.Kind() == window.KindSliding}
	s.task, config.FlushAtEnd = s.play, config.FlushAtEnd && !s.sliding
	s.port = windowPort[K, T, anySlot]{
		in: in, spec: spec, Options: config.Options,
		afterStep: s.deliver, beforeLate: s.deliver, extraBytes: s.heldBytes, save: s.save, load: s.load,
		watermark: func() int64 { return watermarkAt(op, s.marks, s.current) },
	}
	if spec.EvictsPartitions() {
		s.evicted = op.DropCounter(droppedWithPartition)
	}
	if s.sliding {
		s.unfired = op.DropCounter(droppedUnfired)
	}
	buffer := window.BufferConfig[K, T, anySlot]{Summarized: true}
	if config.Key != nil {
		buffer.Key = func(T) K { return s.keys[s.current%state.Sight] }
	}
	buffer.AfterInsert, buffer.BeforeEvict, buffer.EvictPartition, buffer.Release = s.inserted, s.evicting, s.evictingPartition, s.released
	buffer.BeforeFlush, buffer.Trigger = s.fired, s.triggered
	buffer.EmptyMarker = func() error { return s.fired(&window.Partition[K, T, anySlot]{}) }
	valid := s.port.attach(buffer)
	if !valid {
		return nil
	}
	s.resetRuns()
	in.OnBatch(s.onBatch)
	if !config.IgnoresWatermark {
		op.OnWatermark(nil, func(int64) error { return nil }) // a handler makes each watermark end a batch
	}
	op.OnReset(s.forget)
	if s.sliding {
		in.OnFinal(s.countUnfired)
	}
	return s.peek
}

func (s *summarizer[K, T, R]) peek(key K) (results []R, err error) {
	_, err = state.Held(s.port.actors).Query(key, func(K, int32) (err error) {
		for p := range s.port.buffer.PartitionsOf(key) {
			if slot := s.slotIn(p); slot != nil && slot.added > 0 && err == nil {
				firing := Firing[K]{Key: key, Index: p.Index(), Partial: true}
				firing.Start, firing.End = p.Bounds()
				results, err = slot.summary.Fire(&firing, results)
			}
		}
		return err
	})
	return results, err
}

// summarizer runs the window over a span first, and only logs what the summaries must do.
type summarizer[K comparable, T, R any] struct {
	port             windowPort[K, T, anySlot]
	config           SummaryConfig[K, T, R]
	out              *graph.TypedOutput[R]
	sliding          bool
	evicted, unfired graph.Counter
	// bytes measures the summaries.
	bytes state.Arrays

	// keys are those of the tuples that are being inserted, up to one whose key failed.
	keys []K
	summarySpan[T]
	summaryLog[K, T, R]
	bulk summaryRuns[K, T, R]
}

// summarySpan is the span in progress, and the place in it.
type summarySpan[T any] struct {
	tuples []T
	// times is nil outside an event-time graph.
	times   []int64
	current int
	// The span's watermarks: the window has reached the first few, and fewer have been passed on.
	marks           []mailbox.Mark
	reached, passed int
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

// anySlot is how the buffer holds a summarySlot. With the slot's own type, the compiler would make the whole buffer three times.
type anySlot interface{ remove(index int) error }

// slotIn returns nil if the partition has no slot yet.
func (*summarizer[K, T, R]) slotIn(p *window.Partition[K, T, anySlot]) *summarySlot[K, T, R] {
	slot, _ := p.State.(*summarySlot[K, T, R])
	return slot
}

func (s *summarizer[K, T, R]) onBatch(batch *actors.Batch[T]) error {
	if len(batch.Tuples) == 0 && !s.port.spec.EventTime() {
		return nil
	}
	now, err := s.port.catchUp()
	if err != nil {
		return err
	}
	s.tuples, s.times, s.marks = batch.Tuples, batch.Times, batch.Marks
	missedBy(s.port.in.Op).See(batch.Times, s.port.in.Op.Lag)
	var failure error
	if s.bulk.size > 0 && len(s.tuples) >= minRunSpan {
		failure = s.insertRuns(batch, now)
	} else {
		failure = s.insertAll(now)
	}
	clear(s.keys)
	// The tuples before one whose key or delta function failed must not be retried with it.
	batch.Done, s.port.steps = s.current, s.port.steps+s.current
	err = s.port.finish(nil)
	s.summarySpan = summarySpan[T]{}
	return cmp.Or(err, failure)
}

func (s *summarizer[K, T, R]) insertAll(now int64) (err error) {
	defer panics.Into(&err)
	var keyErr error
	for s.current = 0; ; s.current++ {
		if err := s.reach(s.current); err != nil || s.current == len(s.tuples) {
			return err
		}
		// Only a few keys at a time, as they are made again after a delta function has failed.
		if s.current%state.Sight == 0 {
			s.keys, keyErr = keyed.Extract(s.keys, s.tuples[s.current:min(s.current+state.Sight, len(s.tuples))], s.config.Key)
			s.warmKeys(s.keys)
		}
		if s.current%state.Sight == len(s.keys) {
			return keyErr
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
	if op := s.port.in.Op; count > s.passed && !op.Node.ManualWatermark {
		op.Node.SubmitWatermarks(s.marks[s.passed:count], 0)
		s.passed = count
	}
}

func (s *summarizer[K, T, R]) slotOf(p *window.Partition[K, T, anySlot]) *summarySlot[K, T, R] {
	if p.State == nil {
		p.State = &summarySlot[K, T, R]{key: p.Key()}
	}
	return s.slotIn(p)
}

// timeOf returns the event time of a firing that the span's tuple at place causes.
func (s *summarizer[K, T, R]) timeOf(place int) int64 {
	if s.times != nil {
		return s.times[place]
	}
	return s.port.in.Op.Node.Time()
}

func (s *summarizer[K, T, R]) inserted(p *window.Partition[K, T, anySlot], _ T) error {
	slot := s.slotOf(p)
	slot.unfired++
	s.record(slot, addEvent, s.current)
	return s.deliverIfLong()
}

func (s *summarizer[K, T, R]) evicting(p *window.Partition[K, T, anySlot], index int, _ T) error {
	slot := s.slotIn(p)
	if index >= p.Len()-slot.unfired {
		slot.unfired--
		s.unfired.Add(1)
	}
	s.record(slot, removeEvent, index)
	return s.deliverIfLong()
}

func (s *summarizer[K, T, R]) triggered(p *window.Partition[K, T, anySlot]) error {
	if s.sliding && !p.Full() && !s.config.FireIncomplete {
		return nil
	}
	return s.fired(p)
}

func (s *summarizer[K, T, R]) fired(p *window.Partition[K, T, anySlot]) error {
	if slot := s.slotIn(p); slot != nil {
		slot.unfired = 0
		s.record(slot, fireEvent, len(s.firings))
	}
	s.firings = append(s.firings, loggedFiring[K]{})
	firing := &s.firings[len(s.firings)-1]
	firing.afterMarks = s.reached
	firing.Key, firing.Index, firing.Partial = p.Key(), p.Index(), p.Partial() || s.sliding && !p.Full()
	firing.Start, firing.End = p.Bounds()
	firing.Partial = firing.Partial || s.missedTuples(&firing.Firing)
	if firing.Start != firing.End {
		firing.time = firing.End - 1
	} else {
		firing.time = s.timeOf(s.current)
	}
	return s.deliverIfLong()
}

func (s *summarizer[K, T, R]) evictingPartition(p *window.Partition[K, T, anySlot]) error {
	if s.config.FireEvicted {
		return s.fired(p)
	}
	s.evicted.Add(s.slotIn(p).unfired)
	return nil
}

func (s *summarizer[K, T, R]) released(p *window.Partition[K, T, anySlot]) {
	if slot := s.slotIn(p); slot != nil {
		slot.ended = true
		if slot.first == 0 {
			s.discard(slot)
		}
	}
}

func (s *summarizer[K, T, R]) discard(slot *summarySlot[K, T, R]) {
	if slot.summary != nil {
		slot.summary.Release()
	}
	s.bytes.Resize(slot.bytes, 0)
	s.port.releaseActor(slot.actor)
	*slot = summarySlot[K, T, R]{}
}

func (s *summarizer[K, T, R]) countUnfired() error {
	for p := range s.port.buffer.Partitions() {
		if p.State != nil {
			s.unfired.Add(s.slotIn(p).unfired)
		}
	}
	return nil
}

func (s *summarizer[K, T, R]) heldBytes() int64 {
	bytes := s.bytes.Bytes() + footprint.Each[summarySlot[K, T, R]](s.port.buffer.Size().Partitions) + s.bulk.byKey.bytes() +
		footprint.Slice(s.keys) + footprint.Slice(s.bulk.runs) + footprint.Slice(s.events) + footprint.Slice(s.touched) + footprint.Slice(s.firings) + footprint.Slice(s.results)
	if s.config.Bytes != nil {
		bytes += s.config.Bytes()
	}
	return bytes
}

// forget releases the summaries that a restore is about to replace. Their actors have gone already.
func (s *summarizer[K, T, R]) forget() {
	slots := s.touched
	for p := range s.port.buffer.Partitions() {
		slots, p.State = append(slots, s.slotIn(p)), nil
	}
	for _, slot := range slots {
		if slot != nil && slot.summary != nil {
			slot.summary.Release()
			slot.summary = nil
		}
	}
	s.bytes, s.summarySpan, s.summaryLog = state.Arrays{}, summarySpan[T]{}, summaryLog[K, T, R]{task: s.task}
	s.resetRuns()
}

type savedSummary struct {
	Unfired, Added int
	Holes          []int
	Summary        []byte
}

func (s *summarizer[K, T, R]) save(p *window.Partition[K, T, anySlot]) (_ []byte, err error) {
	slot := s.slotIn(p)
	if slot == nil {
		return nil, nil
	}
	saved := savedSummary{Unfired: slot.unfired, Added: slot.added, Holes: slot.holes}
	if slot.added > 0 {
		saved.Summary, err = slot.summary.Snapshot()
		if err != nil {
			return nil, err
		}
	}
	return codec.Marshal(saved)
}

func (s *summarizer[K, T, R]) load(p *window.Partition[K, T, anySlot], data []byte) error {
	if len(data) == 0 && p.Len() == 0 {
		return nil
	}
	var saved savedSummary
	if err := codec.Unmarshal(data, &saved); err != nil {
		return err
	}
	slot := &summarySlot[K, T, R]{key: p.Key(), unfired: saved.Unfired, added: saved.Added, holes: saved.Holes}
	p.State = slot
	if slot.added == 0 {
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
		s.bytes.Resize(slot.bytes, bytes)
		slot.bytes = bytes
	}
}
