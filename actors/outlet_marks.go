package actors

import (
	"slices"

	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// Mark adds a mark after the tuples so far.
func (o *Outlet) Mark(mark punctuation.Mark) { (*sender)(o).mark(mark) }

func (o *sender) mark(mark punctuation.Mark) {
	if o.closed || mark.Kind == punctuation.Window && !o.markersRead {
		return
	}
	o.prepare(0)
	switch mark.Kind {
	case punctuation.Window:
		if o.skip > 0 {
			o.skip--
			return
		}
	case punctuation.Watermark:
		o.watermark = mark.Value
	case punctuation.Final:
		o.closed = true
	default:
	}
	o.marks = append(o.marks, mailbox.Mark{Mark: mark, At: o.count})
}

// Forward passes on a window marker of the source input, and reports false if
// all that it has received have been passed on.
func (o *Outlet) Forward(source *Inlet) bool {
	(*sender)(o).prepare(0)
	if o.forwarded >= source.markers {
		return false
	}
	o.forwarded++
	o.Mark(punctuation.Mark{Kind: punctuation.Window})
	return true
}

func (o *sender) wants(watermark int64) bool { return watermark > o.watermark && o.Timed && !o.closed }

// raise adds a watermark after the tuples so far, unless the port has reached it.
func (o *sender) raise(watermark int64) {
	if !o.wants(watermark) {
		return
	}
	if len(o.lanes) > 0 {
		o.prepare(0)
	}
	o.addWatermark(watermark)
}

func (o *sender) addWatermark(watermark int64) {
	if watermark > o.watermark && len(o.lanes) > 0 {
		o.marks = append(o.marks, mailbox.Mark{})
		added := &o.marks[len(o.marks)-1]
		added.Kind, added.Value, added.At = punctuation.Watermark, watermark, o.count
	}
	o.watermark = max(o.watermark, watermark)
}

// pass adds the watermarks among marks, less a delay, or the window markers, or both, after the tuples so far.
func (o *sender) pass(marks []mailbox.Mark, delay int64, watermarks, markers bool) {
	watermarks = watermarks && o.Timed
	if o.closed || !watermarks && !markers {
		return
	}
	if !o.watermarksRead && !markers {
		// With no tuple between them, only a watermark handler could tell them from the last.
		o.addWatermark(max(lastWatermark(marks), punctuation.BeginningOfTime+delay) - delay)
		return
	}
	for i := range marks {
		if mark := &marks[i]; mark.Kind != punctuation.Watermark && markers {
			o.marks = append(o.marks, mailbox.Mark{Mark: mark.Mark, At: o.count})
		} else if mark.Kind == punctuation.Watermark && watermarks {
			o.addWatermark(max(mark.Value, punctuation.BeginningOfTime+delay) - delay)
		}
	}
}

// catchUp passes on the first count marks of the node's open batch, but for those that the port has had.
func (o *sender) catchUp(count int) {
	if o.taken < count {
		batch := &o.node.batch
		o.pass(batch.marks[o.taken:count], 0, !o.node.ManualWatermark, o.forwards(batch.inlet))
		o.taken = count
	}
}

func (o *sender) forwards(in *receiver) bool { return o.markersRead && o.forwardsFrom == in }

// place adds marks among the tuples from first on.
func (o *sender) place(marks []mailbox.Mark, first int, before []int32, watermarks, markers bool) {
	if o.node.batch.done != nil {
		o.taken = len(o.node.batch.marks)
	}
	if o.closed {
		return
	}
	reached := o.watermark
	watermarks = watermarks && o.Timed
	if !watermarks {
		reached = punctuation.EndOfTime
	}
	end, keepsAll := len(o.marks), o.watermarksRead || markers
	added := slices.Grow(o.marks, len(marks))[:end+len(marks)]
	for i := range marks {
		mark := &marks[i]
		if mark.Kind == punctuation.Watermark && mark.Value > reached {
			reached = mark.Value
		} else if mark.Kind == punctuation.Watermark || !markers {
			continue
		}
		at := mark.At
		if before != nil {
			at = int(before[at])
		}
		// With no tuple between them, only a watermark handler could tell a watermark from the next.
		if !keepsAll && end > len(o.marks) && added[end-1].At == first+at && added[end-1].Kind == punctuation.Watermark {
			end--
		}
		to := &added[end]
		to.Kind, to.Split, to.Value, to.At = mark.Kind, 0, mark.Value, first+at
		end++
	}
	o.marks = added[:end]
	if watermarks {
		o.watermark = reached
	}
}

// findReaders works out which marks of each port could have an effect further down.
func findReaders(nodes []*Node) {
	for _, n := range nodes {
		for _, in := range n.inlets {
			for _, out := range in.forwards {
				out.forwardsFrom = in
			}
		}
	}
	for changed := true; changed; {
		changed = false
		for _, n := range nodes {
			watermarks := len(n.Hooks.Watermark) > 0 || slices.ContainsFunc(n.outlets, func(out *sender) bool { return out.watermarksRead })
			for _, l := range n.links {
				from, markers := l.outlet, l.inlet.readsMarkers()
				changed = changed || markers && !from.markersRead || watermarks && !from.watermarksRead
				from.markersRead, from.watermarksRead = from.markersRead || markers, from.watermarksRead || watermarks
			}
		}
	}
}
