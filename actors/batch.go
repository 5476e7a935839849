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
	inlet *receiver
	// marks are as the node sees them: merged with its other inputs, and placed from the first tuple.
	marks []mailbox.Mark
	// done is the Done of a handler of batches, while that runs.
	done *int
	// behind is how many of the marks lie before the tuple or span that is being
	// handled. A port passes them on only when something is submitted to it, or at the end.
	behind int
	// watermark is the last of those.
	watermark int64
}

// reached returns the last watermark of the batch that lies before the tuple in progress.
func (b *openBatch) reached() int64 {
	if b.done != nil {
		return lastWatermark(upTo(b.marks, *b.done))
	}
	return b.watermark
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
func (n *Node) watermarkDue(in *receiver) int64 {
	// Where silence has moved the watermark, the node has one and passes on another.
	if len(n.Hooks.watermarkDue) < in.watermarkSteps() || n.merger.Watermark() != n.merger.Merged() {
		return punctuation.BeginningOfTime
	}
	due := punctuation.EndOfTime
	for _, next := range n.Hooks.watermarkDue {
		due = min(due, next())
	}
	return due
}

// gatherMarks fills the open batch with the leading marks that need no step of
// their own, up to the tuple at end, and returns how many of marks that covers.
func (n *Node) gatherMarks(l *link, marks []mailbox.Mark, end int) int {
	marks = upTo(marks, end)
	in, first := l.inlet, l.value
	watermark, ceiling, due := n.merger.Merged(), punctuation.BeginningOfTime, n.watermarkDue(in)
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
		} else if len(in.forwards) > 0 {
			gathered[count].Kind, gathered[count].Value, gathered[count].At = punctuation.Window, 0, mark.At-first
			count++
		}
	}
	n.batch.marks = gathered[:count]
	return covered
}

// runsThroughMarks reports whether the input's next step may cover marks.
func (in *receiver) runsThroughMarks() bool {
	return !in.Pausable && !in.node.stepsSingly() && (in.takesBatches || in.watermarkSteps() == 0)
}

// watermarkSteps counts the node's watermark handlers that cannot run between the input's tuples.
func (in *receiver) watermarkSteps() int {
	hooks := &in.node.Hooks
	if hooks.firstInPassing && !in.takesBatches {
		return len(hooks.Watermark) - 1
	}
	return len(hooks.Watermark)
}

// handleBatch hands over what is next on the link, unless that is a mark that needs a step of its own.
func (in *receiver) handleBatch(l *link) error {
	n, ahead, covered := in.node, l.marks[l.mark:], 0
	end := min(l.count, l.value+n.spanLimit())
	n.batch.marks = n.batch.marks[:0]
	if in.runsThroughMarks() {
		covered = n.gatherMarks(l, ahead, end)
	}
	if covered < len(ahead) {
		end = min(end, ahead[covered].At)
	}
	switch {
	case end == l.value && covered == 0:
		return n.takeMark(l)
	case end == l.value:
		n.begin(nil, true)
	case !in.beginTuples(l):
		return nil
	}
	n.batch.inlet = in
	if in.takesBatches {
		return in.callOnce(l, end, ahead[:covered])
	}
	return in.callBetweenMarks(l, end, ahead[:covered])
}

// callOnce runs a handler of batches, and commits what it did, also if it failed.
func (in *receiver) callOnce(l *link, end int, covered []mailbox.Mark) error {
	n, first := in.node, l.value
	defer func() {
		done := min(max(*n.batch.done, 0), end-first)
		n.batch.done = nil
		in.advance(l, first+done)
		if done > 0 && len(l.times) > 0 {
			n.time = l.times[l.value-1]
		}
		n.closeBatch(l, covered, first, done)
		n.Commit()
		if done > 0 {
			n.Progressed()
		}
	}()
	err := in.typed.callBatch(l, end)
	if err == nil && in.pause == Flowing {
		*n.batch.done = end - first
	} else if err != nil && *n.batch.done >= end-first {
		return Fatal(err) // there is no tuple to try again
	}
	return err
}

// callBetweenMarks runs a handler of tuples or spans on each stretch between two marks.
func (in *receiver) callBetweenMarks(l *link, end int, covered []mailbox.Mark) error {
	n, batch, first, done := in.node, &in.node.batch, l.value, 0
	defer func() { n.closeBatch(l, covered, first, done) }()
	for marks := batch.marks; ; {
		for ; batch.behind < len(marks) && marks[batch.behind].At <= done; batch.behind++ {
			if err := n.passInBatch(&marks[batch.behind]); err != nil {
				return err
			}
		}
		if l.value == end || done > 0 && n.yield {
			break
		}
		next := end
		if batch.behind < len(marks) {
			next = first + marks[batch.behind].At
		}
		if len(l.times) > 0 {
			n.time = l.times[l.value]
		}
		if err := in.typed.handleTuples(l, next); err != nil {
			return err
		}
		done = l.value - first
		n.Progressed()
	}
	n.Commit()
	return nil
}

func (n *Node) passInBatch(mark *mailbox.Mark) error {
	if mark.Kind != punctuation.Watermark {
		return nil
	}
	n.batch.watermark = mark.Value
	if !n.Hooks.firstInPassing || !n.Timed || mark.Value <= n.notified {
		return nil
	}
	if err := n.Hooks.Watermark[0](); err != nil {
		return err
	}
	n.notified = mark.Value
	n.Commit()
	return nil
}

// closeBatch passes on the marks before the first tuple that is not done. Covered has them as they came.
func (n *Node) closeBatch(l *link, covered []mailbox.Mark, first, done int) {
	// A failure between two of the batch's marks may have left some behind that came to nothing.
	covered = upTo(covered, max(first+done, l.value-1))
	l.mark += len(covered)
	if watermark := lastWatermark(covered); watermark != punctuation.BeginningOfTime && l.merged >= 0 {
		n.merger.Advance(l.merged, watermark)
		n.notified, n.furthest = max(n.notified, n.merger.Watermark()), max(n.furthest, watermark)
	}
	passed := upTo(n.batch.marks, done)
	for _, out := range n.outlets {
		out.catchUp(len(passed))
		out.taken = 0
	}
	if !n.ManualWatermark {
		n.noteSubmitted(lastWatermark(passed))
	}
	n.batch.behind, n.batch.watermark = 0, punctuation.BeginningOfTime
}

// SubmitWatermarks is [Node.SubmitWatermark] for each watermark among marks, less a delay.
func (n *Node) SubmitWatermarks(marks []mailbox.Mark, delay int64) {
	last := lastWatermark(marks)
	if last <= punctuation.BeginningOfTime+delay {
		return
	}
	for _, out := range n.outlets {
		out.pass(marks, delay, true, false)
	}
	n.noteSubmitted(last - delay)
}
