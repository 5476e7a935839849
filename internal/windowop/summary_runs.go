package windowop

import (
	"errors"
	"reflect"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// minRunSpan is the shortest span that is worth sorting by key.
const minRunSpan = 8

// KeyRun is the tuples of one key in a span; see [SummaryConfig].
type KeyRun[K comparable, T any] struct {
	Key K
	// Span holds the tuples of all keys, and Places says where this key's are, in order.
	Span   []T
	Places []int32
	// Partial is how many of the run's first firings come before the window is full.
	Partial int
}

// summaryRuns is the short cut for a window that fires on every tuple. A span's
// events follow from its keys alone, so they need not be logged: each partition's
// actor gets its run of tuples, and writes each result at its tuple's place.
// Whatever a summary leaves undone goes through the log after all.
type summaryRuns[K comparable, T, R any] struct {
	size int // of the window, or 0 if it takes no runs
	// stale says that a batch's room may hold old results. Those with pointers never stay.
	stale   bool
	byKey   keyGroups[K]
	runs    []slotRun[K, T, R] // one for each group
	results []R                // one for each tuple
	marks   []mailbox.Mark
	task    func() error
	// sliding is the run that task is for, and argument is that as the summary sees it.
	sliding  *slotRun[K, T, R]
	argument KeyRun[K, T]
}

type slotRun[K comparable, T, R any] struct {
	slot *summarySlot[K, T, R]
	// held is the window's length before the run, and done how many tuples the summary took.
	held, done int
}

func (s *summarizer[K, T, R]) resetRuns() {
	s.bulk = summaryRuns[K, T, R]{task: s.slide, stale: !footprint.HoldsPointers(reflect.TypeFor[R]()), byKey: keyGroups[K]{table: state.NewTable[K, struct{}]()}}
	if s.config.Slide != nil {
		s.bulk.size = s.port.spec.LastN()
	}
}

// insertRuns has the effect of insertAll.
func (s *summarizer[K, T, R]) insertRuns(batch *actors.Batch[T], now int64) (failure error) {
	b := &s.bulk
	s.keys, failure = keyed.Extract(s.keys, s.tuples, s.config.Key)
	b.byKey.sort(s.keys)
	s.current = len(s.keys)
	var times []int64
	b.results, times = s.out.Typed.Reserve(s.current)
	if b.stale {
		clear(b.results)
	}
	b.runs = withLength(b.runs, len(b.byKey.groups))
	complete := true
	for i, group := range b.byKey.groups {
		complete = s.insertRun(&b.runs[i], group, now) && complete
	}
	if complete {
		for i := copy(times, s.times); i < len(times); i++ {
			times[i] = s.timeOf(i)
		}
		batch.Done = s.current
		s.fillRuns()
	} else {
		s.logRuns()
		clear(b.results)
		s.out.Typed.Fill(0)
	}
	b.results, b.argument = nil, KeyRun[K, T]{}
	return failure
}

// fillRuns submits one result for each tuple, and after each a window marker if any is read.
func (s *summarizer[K, T, R]) fillRuns() {
	if !s.out.Outlet.MarkersRead() {
		s.out.Typed.FillFor(nil)
		return
	}
	marks, watermarks := s.bulk.marks[:0], s.marks
	if s.port.in.Op.Node.ManualWatermark {
		watermarks = nil
	}
	for place := 0; place <= s.current; place++ {
		if place > 0 {
			marks = append(marks, mailbox.Mark{Mark: punctuation.Mark{Kind: punctuation.Window}, At: place})
		}
		for ; len(watermarks) > 0 && watermarks[0].At <= place; watermarks = watermarks[1:] {
			marks = append(marks, watermarks[0])
		}
	}
	s.bulk.marks = marks
	state.Held(s.out.Typed).FillAmong(s.current, marks)
}

// insertRun reports whether every tuple of the group now has a result that is to be sent.
func (s *summarizer[K, T, R]) insertRun(run *slotRun[K, T, R], group keyGroup, now int64) bool {
	b := &s.bulk
	places := b.byKey.places[group.from:group.to]
	p := s.port.buffer.InsertRun(s.keys[group.first], len(places), now)
	slot := s.slotOf(p)
	*run = slotRun[K, T, R]{slot: slot, held: slot.added + len(slot.holes)}
	slot.unfired = 0
	if !p.Full() && !s.config.FireIncomplete {
		slot.unfired = p.Len()
	}
	if len(slot.holes) > 0 {
		return false
	}
	partial := min(max(b.size-run.held-1, 0), len(places))
	b.sliding, b.argument = run, KeyRun[K, T]{Key: slot.key, Span: s.tuples, Places: places, Partial: partial}
	if err := s.port.actors.Call(s.port.actorOf(&slot.actor, slot.key), slot.key, b.task); err != nil {
		s.failFirstAttempt(int(places[0]), err)
	}
	slot.added = min(run.held+run.done, b.size)
	s.measure(slot)
	return run.done == len(places) && (partial == 0 || s.config.FireIncomplete)
}

// slide runs in a partition's actor. It leaves a tuple's failure to the log, which counts attempts.
func (s *summarizer[K, T, R]) slide() error {
	b := &s.bulk
	run := b.sliding
	if run.slot.summary == nil {
		run.slot.summary = s.config.New()
	}
	var err error
	run.done, err = s.config.Slide(run.slot.summary, &b.argument, b.results)
	if err != nil {
		failed := run.done
		if ahead, ok := errors.AsType[*panics.Ahead](err); ok {
			failed, err = failed+ahead.Values, ahead.Err
		}
		s.failFirstAttempt(int(b.argument.Places[failed]), err)
	}
	return nil
}

// logRuns puts the span in the log, in its order: the firings that have their
// results, and all the events of the tuples that the summaries did not take.
func (s *summarizer[K, T, R]) logRuns() {
	b := &s.bulk
	runAt := b.byKey.numbers // which have served their purpose
	for i, group := range b.byKey.groups {
		for _, place := range b.byKey.places[group.from:group.to] {
			runAt[place] = int32(i)
		}
	}
	for place, i := range runAt {
		run := &b.runs[i]
		taken, evicts := run.done > 0, run.held >= b.size
		run.done, run.held = run.done-1, run.held+1
		if !taken {
			if evicts {
				s.record(run.slot, removeEvent, 0)
			}
			s.record(run.slot, addEvent, place)
		}
		_ = s.reach(place) // only panes can fail at a watermark
		firing := loggedFiring[K]{afterMarks: s.reached, Firing: Firing[K]{Key: run.slot.key, Partial: run.held < b.size}, time: s.timeOf(place)}
		switch {
		case firing.Partial && !s.config.FireIncomplete:
			continue
		case taken:
			firing.from, firing.to, s.results = len(s.results), len(s.results)+1, append(s.results, b.results[place])
		default:
			s.record(run.slot, fireEvent, len(s.firings))
		}
		s.firings = append(s.firings, firing)
	}
}
