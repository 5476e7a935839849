package source

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/punctuation"
)

// turnLength is how many tuples a source reads before it asks again which split
// is furthest behind. It is fixed so that the batch size changes no result.
const turnLength = 1024

// splitTracker decides which split a source reads next, and tells the EventTime
// operators after it which split each tuple came from.
//
// Event time is only known further down. So after each turn the source waits to
// hear how far the splits have come, which makes the order of reading a function
// of the data alone. Only a turn that drags on is cut short by the clock; see [splitTracker.listened].
type splitTracker struct {
	out      *graph.Output
	splitter splitter
	// guide is the EventTime operator that answers at the end of a turn, if there is one.
	guide   *stamper
	names   atomic.Pointer[[]string]
	silence silenceWatch
	ranking splitRanking
	// ended counts the splits whose end has been announced.
	ended int
	// live says that the source has passed over a split, so its order depends on timing.
	live bool

	splitProgress
}

// splitProgress is the stored part of a splitTracker.
type splitProgress struct {
	Splits   []split
	Current  int
	TurnUsed int
	Awaiting bool
	// Unguided says that the guide has ended before the source.
	Unguided bool
}

type split struct {
	Newest int64
	// Exhausted says that the source has no more for it, and Ended that this has been announced.
	Exhausted, Ended bool
}

func newSplitTracker(out *graph.Output, source any) *splitTracker {
	t := &splitTracker{out: out}
	t.splitter, _ = source.(splitter)
	t.silence.attach(out)
	return t
}

// SplitNames returns the names of a source's splits so far, or nil. Any goroutine may call it, and none may change them.
func SplitNames(op *graph.Operator) []string {
	if t := graph.Attached[splitTracker](op); t != nil && t.names.Load() != nil {
		return *t.names.Load()
	}
	return nil
}

func (t *splitTracker) addFollower(follower *stamper) {
	follower.source = t
	if t.guide == nil {
		t.guide = follower
	}
}

func (t *splitTracker) mark(kind punctuation.Kind, split int, value int64) {
	if t.out.Outlet.CarriesSplits {
		t.out.Outlet.Mark(punctuation.Mark{Kind: kind, Split: int32(split), Value: value})
	}
}

// discover announces the splits that are new.
func (t *splitTracker) discover() {
	count := 1
	if t.splitter != nil {
		names := t.splitter.Splits()
		if known := t.names.Load(); known == nil || len(*known) < len(names) {
			copied := slices.Clone(names)
			t.names.Store(&copied)
		}
		count = max(count, len(names))
	}
	if count > len(t.Splits) {
		t.Splits = append(t.Splits, slices.Repeat([]split{{Newest: punctuation.BeginningOfTime}}, count-len(t.Splits))...)
		t.ranking.valid = false
		t.mark(punctuation.SplitCount, 0, int64(count))
	}
}

// prepare returns the splits to offer to Read, and how many tuples it may return.
func (t *splitTracker) prepare(batchSize int) (order []int, room int) {
	t.discover()
	t.ranking.update(t.Splits, t.end)
	if t.timed() {
		t.silence.beforeRead()
	}
	t.out.Op.Node.Commit()
	if t.takesTurns() {
		return t.ranking.order, min(batchSize, turnLength-t.TurnUsed)
	}
	return t.ranking.order, batchSize
}

func (t *splitTracker) timed() bool { return t.live || t.silence.timeout > 0 }

func (t *splitTracker) takesTurns() bool {
	return t.guide != nil && !t.Unguided && len(t.Splits)-t.ended > 1
}

func (t *splitTracker) end(split int) {
	if !t.Splits[split].Ended {
		t.ended++
	}
	t.Splits[split].Ended = true
	t.mark(punctuation.SplitEnd, split, 0)
}

// enter comes before the tuples of a Read, and leave after them.
func (t *splitTracker) enter(split int) error {
	t.discover()
	if split < 0 || split >= len(t.Splits) {
		return fmt.Errorf("it read from split %d, but has only %d", split, len(t.Splits))
	}
	if split != t.Current {
		t.Current = split
		t.mark(punctuation.SplitStart, split, 0)
	}
	return nil
}

func (t *splitTracker) leave(tuples int, exhausted bool) {
	if t.takesTurns() {
		t.TurnUsed += tuples
		if t.TurnUsed >= turnLength {
			t.TurnUsed, t.Awaiting = 0, true
			t.mark(punctuation.SplitTurn, 0, 0)
		}
	}
	if exhausted {
		t.Splits[t.Current].Exhausted = true
		t.ranking.changed(t.Current)
		// A source may learn of an end with the last tuple or only on the next
		// Read. At the end of a turn that would show, so both wait for the next.
		if !t.Awaiting {
			t.end(t.Current)
		}
	}
}

// listened comes after a Read that did not fail.
//
// The ranking is as old as the turn, and a slow stream takes minutes over one.
// So once a turn drags, the split that was read goes to the back: then none with
// tuples is starved, and one without is passed over and so found silent. That is
// only for a source whose results depend on timing anyway.
func (t *splitTracker) listened(read reading) {
	t.live = t.live || read.heard && len(read.offered) > 0 && read.split != read.offered[0]
	if !t.timed() {
		return
	}
	t.silence.afterRead(read, len(t.Splits))
	switch {
	case !t.live && !t.takesTurns():
		t.silence.beginTurn()
	case t.silence.turnDrags():
		t.ranking.rotate(read)
	}
}

// splitReach is the newest event time of a split.
type splitReach struct {
	split  int
	newest int64
}

// endTurn is called by the guide, in its own actor, with the splits that have moved.
func (t *splitTracker) endTurn(reached []splitReach) {
	node := t.out.Op.Node
	node.Post(func() {
		for _, r := range reached {
			if r.split < len(t.Splits) && t.Splits[r.split].Newest != r.newest {
				t.Splits[r.split].Newest = r.newest
				t.ranking.changed(r.split)
			}
		}
		t.Awaiting = false
		t.ranking.beginTurn()
		t.silence.beginTurn()
		node.Mailbox().RequestTurn()
	})
}

// loseGuide is called by the guide, in its own actor, once it will end no more turns.
func (t *splitTracker) loseGuide() {
	t.out.Op.Node.Post(func() { t.Unguided = true })
	t.endTurn(nil)
}

// Snapshot implements [graph.Persistent].
func (t *splitTracker) Snapshot() ([]byte, error) { return codec.Marshal(t.splitProgress) }

// Restore implements [graph.Persistent].
func (t *splitTracker) Restore(snapshot []byte) error {
	err := codec.Unmarshal(snapshot, &t.splitProgress)
	t.ranking, t.ended = splitRanking{}, 0
	for _, s := range t.Splits {
		if s.Ended {
			t.ended++
		}
	}
	return err
}
