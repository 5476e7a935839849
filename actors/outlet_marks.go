package actors

import (
	"slices"

	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// Mark adds a mark after the tuples so far.
func (o *Outlet) Mark(mark punctuation.Mark) {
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
	if o.prepare(0); o.forwarded >= source.markers {
		return false
	}
	o.forwarded++
	o.Mark(punctuation.Mark{Kind: punctuation.Window})
	return true
}

func (o *Outlet) wants(watermark int64) bool { return watermark > o.watermark && o.Timed && !o.closed }

// raise adds a watermark after the tuples so far, unless the port has reached it.
func (o *Outlet) raise(watermark int64) {
	if !o.wants(watermark) {
		return
	}
	if len(o.lanes) > 0 {
		o.prepare(0)
		o.marks = append(o.marks, mailbox.Mark{Mark: punctuation.Mark{Kind: punctuation.Watermark, Value: watermark}, At: o.count})
	}
	o.watermark = watermark
}

// raiseEach is raise for each watermark among marks, less a delay. With no tuple
// between them, only a watermark handler could tell them from the last.
func (o *Outlet) raiseEach(marks []mailbox.Mark, last, delay int64) {
	if !o.watermarksRead {
		o.raise(last - delay)
		return
	}
	if !o.wants(last - delay) {
		return
	}
	o.prepare(0)
	added, at, reached := o.marks, o.count, o.watermark+delay
	for i := range marks {
		if mark := &marks[i]; mark.Kind == punctuation.Watermark && mark.Value > reached {
			added = append(added, mailbox.Mark{Mark: punctuation.Mark{Kind: punctuation.Watermark, Value: mark.Value - delay}, At: at})
		}
	}
	o.marks, o.watermark = added, last-delay
}

func (o *Outlet) forwards(in *Inlet) bool { return o.markersRead && slices.Contains(in.Forwards, o) }

// place adds marks among the tuples from first on.
func (o *Outlet) place(marks []mailbox.Mark, first int, before []int32, watermarks, markers bool) {
	if o.filled = true; o.closed {
		return
	}
	reached := o.watermark
	if watermarks = watermarks && o.Timed; !watermarks {
		reached = punctuation.EndOfTime
	}
	end := len(o.marks)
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
		added[end] = mailbox.Mark{Mark: punctuation.Mark{Kind: mark.Kind, Value: mark.Value}, At: first + at}
		end++
	}
	if o.marks = added[:end]; watermarks {
		o.watermark = reached
	}
}

// passRest ends a batch: unless the port has placed its marks, they follow what was submitted.
func (o *Outlet) passRest(marks []mailbox.Mark) {
	n, filled := o.node, o.filled
	switch o.filled = false; {
	case filled || len(marks) == 0:
	case o.forwards(n.batch.inlet):
		for _, mark := range marks {
			if mark.Kind == punctuation.Window {
				o.Mark(mark.Mark)
			} else if !n.ManualWatermark {
				o.raise(mark.Value)
			}
		}
	case !n.ManualWatermark && o.Timed:
		if last := lastWatermark(marks); last != punctuation.BeginningOfTime {
			o.raiseEach(marks, last, 0)
		}
	}
}

// findReaders works out which marks of each port could have an effect further down.
func findReaders(nodes []*Node) {
	for changed := true; changed; {
		changed = false
		for _, n := range nodes {
			watermarks := len(n.Hooks.Watermark) > 0 || slices.ContainsFunc(n.outlets, func(out *Outlet) bool { return out.watermarksRead })
			for _, l := range n.links {
				from, markers := l.outlet, l.inlet.readsMarkers()
				changed = changed || markers && !from.markersRead || watermarks && !from.watermarksRead
				from.markersRead, from.watermarksRead = from.markersRead || markers, from.watermarksRead || watermarks
			}
		}
	}
}
