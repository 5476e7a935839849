package actors

import (
	"slices"
	"time"

	"github.com/weir/weir/punctuation"
)

// takeMark handles the link's next mark. It may run again for the same mark after
// a failure, so each part of it either repeats harmlessly or records that it is done.
func (n *Node) takeMark(l *link) (err error) {
	switch mark := &l.marks[l.mark].Mark; mark.Kind {
	case punctuation.Window:
		err = n.handleMarker(l.inlet)
	case punctuation.Final:
		err = n.handleFinal(l)
	case punctuation.Watermark, punctuation.Idle:
		if l.merged < 0 {
			break
		}
		if mark.Kind == punctuation.Idle {
			n.merger.Silence(l.merged, time.Duration(mark.Value))
		} else if err = n.advance(l, mark.Value); err != nil {
			return err
		}
		if err = n.notifyWatermark(); err == nil {
			n.passWatermark()
		}
	default:
		n.passSplitMark(*mark)
	}
	if err == nil {
		l.mark++
	}
	return err
}

// advance records a link's watermark. Before the last link ends, time goes as far as it
// has on any, as it would have if that link had been the last. So the order in which they end does not matter.
func (n *Node) advance(l *link, watermark int64) error {
	if watermark != punctuation.EndOfTime {
		n.furthest = max(n.furthest, watermark)
	} else if n.Timed && n.notified < n.furthest && n.isLast(l) {
		n.merger.Advance(l.merged, n.furthest)
		if err := n.notifyWatermark(); err != nil {
			return err
		}
		n.passWatermark()
	}
	n.merger.Advance(l.merged, watermark)
	l.timeEnded = l.timeEnded || watermark == punctuation.EndOfTime
	return nil
}

// isLast reports whether time has ended on all other links. One that is only silent may yet send tuples.
func (n *Node) isLast(l *link) bool {
	return !slices.ContainsFunc(n.links, func(other *link) bool { return other != l && other.merged >= 0 && !other.ended && !other.timeEnded })
}

func (n *Node) handleMarker(in *receiver) error {
	if !n.retrying() {
		in.markers++
	}
	if err := n.stepEach(in.OnMarker); err != nil {
		return err
	}
	for _, out := range in.forwards {
		out.mark(punctuation.Mark{Kind: punctuation.Window})
	}
	return nil
}

func (n *Node) handleFinal(l *link) error {
	l.ended = true
	if l.merged >= 0 {
		if err := n.advance(l, punctuation.EndOfTime); err != nil {
			return err
		}
	}
	if err := n.notifyWatermark(); err != nil {
		return err
	}
	if in := l.inlet; !in.closed && allEnded(in.links) {
		if err := n.stepEach(in.OnFinal); err != nil {
			return err
		}
		in.closed = true
	}
	if allEnded(n.links) {
		if err := n.endNow(); err != nil {
			return err
		}
	}
	n.passWatermark()
	n.closeOutputs()
	return nil
}

func allEnded(links []*link) bool {
	for _, l := range links {
		if !l.ended {
			return false
		}
	}
	return true
}

func (n *Node) notifyWatermark() error {
	watermark := n.merger.Watermark()
	if !n.Timed || watermark <= n.notified {
		return nil
	}
	if err := n.stepEach(n.Hooks.Watermark); err != nil {
		return err
	}
	n.notified = watermark
	return nil
}

// passWatermark tells the outputs what the inputs have said about time and silence.
func (n *Node) passWatermark() {
	silence, silent := n.merger.Silent()
	if n.Hooks.Signal != nil {
		if silent {
			n.Hooks.Signal(punctuation.Mark{Kind: punctuation.Idle, Value: int64(silence)})
		}
		return
	}
	if n.ManualWatermark {
		// Time may not run on by itself past tuples that the node still holds.
		silence, silent = 0, silent && n.caughtUp()
	} else if merged := n.merger.Merged(); n.Timed && (merged != punctuation.EndOfTime || !n.hasLastWords()) {
		n.SubmitWatermark(merged)
	}
	if silent {
		n.SubmitSilence(silence)
	}
}

func (n *Node) caughtUp() bool {
	for _, out := range n.outlets {
		if out.Timed && out.watermark < n.merger.Merged() {
			return false
		}
	}
	return true
}

// hasLastWords reports whether a handler that runs at the end of input may yet
// submit tuples, which the infinite watermark must not overtake.
func (n *Node) hasLastWords() bool {
	for _, in := range n.inlets {
		if in.OnFinal != nil && !in.closed && !in.Control {
			return true
		}
	}
	return n.Hooks.End != nil && !n.ended
}

func (n *Node) passSplitMark(mark punctuation.Mark) {
	if n.Hooks.Signal != nil {
		n.Hooks.Signal(mark)
		return
	}
	for _, out := range n.outlets {
		if out.CarriesSplits {
			out.mark(mark)
		}
	}
}

// Progress returns the input watermark without what silence has added, and the silence.
func (n *Node) Progress() (watermark int64, silence time.Duration, silent bool) {
	silence, silent = n.merger.Silent()
	return max(n.merger.Merged(), n.batch.reached()), silence, silent
}

// SubmitWatermark raises the watermark of every event-time output.
func (n *Node) SubmitWatermark(watermark int64) {
	for _, out := range n.outlets {
		out.raise(watermark)
	}
	n.noteSubmitted(watermark)
}

func (n *Node) noteSubmitted(watermark int64) {
	if watermark != punctuation.EndOfTime {
		n.time, n.submitted = max(n.time, watermark), max(n.submitted, watermark)
	}
}

// SubmitSilence tells every output that the node has had no input for so long.
func (n *Node) SubmitSilence(length time.Duration) {
	for _, out := range n.outlets {
		out.mark(punctuation.Mark{Kind: punctuation.Idle, Value: int64(length)})
	}
}
