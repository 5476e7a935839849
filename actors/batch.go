package actors

import (
	"slices"
	"sort"

	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// Batch is what [TypedInlet.OnBatch] gets: tuples, and among them the marks that no handler needs.
type Batch[T any] struct {
	Tuples []T
	Times  []int64
	Marks  []mailbox.Mark
	Done   int
}

// openBatch is the part of the batch in progress that does not depend on its tuple type.
type openBatch struct {
	inlet *Inlet
	// marks are as the node sees them: merged with its other inputs, and placed from the first tuple.
	marks []mailbox.Mark
	// done is nil between batches.
	done *int
}

// upTo returns the marks that lie before the tuple at a place.
func upTo(marks []mailbox.Mark, place int) []mailbox.Mark {
	if len(marks) == 0 || marks[len(marks)-1].At <= place {
		return marks
	}
	return marks[:sort.Search(len(marks), func(i int) bool { return marks[i].At > place })]
}

// lastWatermark returns the last watermark among marks, or the beginning of time.
func lastWatermark(marks []mailbox.Mark) int64 {
	for _, mark := range slices.Backward(marks) {
		if mark.Kind == punctuation.Watermark {
			return mark.Value
		}
	}
	return punctuation.BeginningOfTime
}

// watermarkDue returns the least watermark that must be handled by itself.
func (n *Node) watermarkDue() int64 {
	// Where silence has moved the watermark, the node has one and passes on another.
	if len(n.Hooks.WatermarkDue) < len(n.Hooks.Watermark) || n.merger.Watermark() != n.merger.Merged() {
		return punctuation.BeginningOfTime
	}
	due := punctuation.EndOfTime
	for _, next := range n.Hooks.WatermarkDue {
		due = min(due, next())
	}
	return due
}

// gatherMarks fills the open batch with the leading marks that need no step of
// their own, up to the tuple at end, and returns how many of marks that covers.
func (n *Node) gatherMarks(l *link, marks []mailbox.Mark, end int) int {
	marks = upTo(marks, end)
	in, first := l.inlet, l.value
	watermark, ceiling, due := n.merger.Merged(), punctuation.BeginningOfTime, n.watermarkDue()
	if l.merged >= 0 {
		ceiling = n.merger.Ceiling(l.merged)
	}
	if ceiling < due {
		due = punctuation.EndOfTime
	}
	gathered, count, covered := slices.Grow(n.batch.marks[:0], len(marks))[:len(marks)], 0, 0
	for ; covered < len(marks); covered++ {
		mark := &marks[covered]
		if mark.Kind == punctuation.Watermark && mark.Value < due {
			if merged := min(mark.Value, ceiling); merged > watermark {
				watermark = merged
				gathered[count].Kind, gathered[count].Value, gathered[count].At = punctuation.Watermark, merged, mark.At-first
				count++
			}
		} else if mark.Kind != punctuation.Window || len(in.OnMarker) > 0 {
			break
		} else if len(in.Forwards) > 0 {
			gathered[count].Kind, gathered[count].Value, gathered[count].At = punctuation.Window, 0, mark.At-first
			count++
		}
	}
	n.batch.marks = gathered[:count]
	return covered
}

// handleBatch hands over what is next on the link, unless that is a mark that needs a step of its own.
func (in *Inlet) handleBatch(l *link) error {
	n, ahead, covered := in.node, l.marks[l.mark:], 0
	end := min(l.count, l.value+n.spanLimit())
	if n.batch.marks = n.batch.marks[:0]; !n.stepsSingly() && !in.Pausable {
		covered = n.gatherMarks(l, ahead, end)
	}
	if covered < len(ahead) {
		end = min(end, ahead[covered].At)
	}
	count := end - l.value
	switch {
	case count == 0 && covered == 0:
		return n.takeMark(l)
	case count == 0:
		n.begin(nil, true)
	case !in.beginTuples(l):
		return nil
	}
	defer in.closeBatch(l, count, ahead[:covered])
	err := in.typed.callBatch(l, end)
	if err == nil && in.pause == Flowing {
		*n.batch.done = count
	} else if err != nil && *n.batch.done >= count {
		return Fatal(err) // there is no tuple to try again
	}
	return err
}

// closeBatch commits what the handler did, also if it failed, and passes on the
// marks before the first tuple that it has not done.
func (in *Inlet) closeBatch(l *link, count int, covered []mailbox.Mark) {
	n := in.node
	done := min(max(*n.batch.done, 0), count)
	n.batch.done = nil
	in.advance(l, l.value+done)
	if done > 0 && len(l.times) > 0 {
		n.time = l.times[l.value-1]
	}
	covered = upTo(covered, l.value)
	l.mark += len(covered)
	if watermark := lastWatermark(covered); watermark != punctuation.BeginningOfTime && l.merged >= 0 {
		n.merger.Advance(l.merged, watermark)
		n.notified = max(n.notified, n.merger.Watermark())
	}
	passed := upTo(n.batch.marks, done)
	for _, out := range n.outlets {
		out.passRest(passed)
	}
	if !n.ManualWatermark {
		n.noteSubmitted(lastWatermark(passed))
	}
	if n.Commit(); done > 0 {
		n.Progressed()
	}
}

// SubmitWatermarks is [Node.SubmitWatermark] for each watermark among marks, less a delay.
func (n *Node) SubmitWatermarks(marks []mailbox.Mark, delay int64) {
	last := lastWatermark(marks)
	if last <= punctuation.BeginningOfTime+delay {
		return
	}
	for _, out := range n.outlets {
		out.raiseEach(marks, last, delay)
	}
	n.noteSubmitted(last - delay)
}
