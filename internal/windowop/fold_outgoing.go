package windowop

import (
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// outgoing collects the results of windows with the marks between them, and submits many at once.
type outgoing[R any] struct {
	port    *graph.TypedOutput[R]
	results []R
	times   []int64
	marks   []mailbox.Mark
	// inWindow says that a window has begun, and unmarked that it is owed a marker.
	inWindow, unmarked bool
	// watermarks are to be passed on, less the delay. The first few are among the marks.
	watermarks []mailbox.Mark
	passed     int
	delay      int64
	// err says that the port may not have markers.
	err error
}

func (o *outgoing[R]) begin(watermarks []mailbox.Mark, delay int64) {
	o.watermarks, o.passed, o.delay, o.inWindow, o.unmarked, o.err = watermarks, 0, delay, false, false, nil
}

// beginWindow ends the last window, and passes on the watermarks that come before the end of the next.
func (o *outgoing[R]) beginWindow(end int64) {
	o.mark()
	o.inWindow = true
	for ; o.passed < len(o.watermarks) && o.watermarks[o.passed].Value < end; o.passed++ {
		if watermark := &o.watermarks[o.passed]; watermark.Kind == punctuation.Watermark && watermark.Value > punctuation.BeginningOfTime+o.delay {
			o.addMark(punctuation.Watermark, watermark.Value-o.delay)
		}
	}
}

// room is empty. What is appended to it needs no copying in add.
func (o *outgoing[R]) room() []R { return o.results[len(o.results):] }

// add takes the results of a firing.
func (o *outgoing[R]) add(results []R, time int64) {
	for range results {
		o.times = append(o.times, time)
	}
	o.results, o.unmarked = append(o.results, results...), true
	if len(o.results) >= fewFirings {
		o.submit()
	}
}

// mark adds the window marker that is owed.
func (o *outgoing[R]) mark() {
	switch {
	case !o.unmarked:
	case o.port.Mode != punctuation.Generating:
		o.err = o.port.Punctuate()
	case o.port.Outlet.MarkersRead():
		o.addMark(punctuation.Window, 0)
	}
	o.unmarked = false
}

func (o *outgoing[R]) addMark(kind punctuation.Kind, value int64) {
	o.marks = append(o.marks, mailbox.Mark{})
	added := &o.marks[len(o.marks)-1]
	added.Kind, added.Value, added.At = kind, value, len(o.results)
}

func (o *outgoing[R]) submit() {
	if len(o.results) > 0 || len(o.marks) > 0 {
		results, times := o.port.Typed.Reserve(len(o.results))
		copy(results, o.results)
		copy(times, o.times)
		clear(o.results)
		count, marks := len(o.results), o.marks
		o.results, o.times, o.marks = o.results[:0], o.times[:0], o.marks[:0]
		state.Held(o.port.Typed).FillAmong(count, marks)
	}
	// The other ports have yet to get them.
	o.port.Op.Node.SubmitWatermarks(o.watermarks[:o.passed], o.delay)
	o.watermarks, o.passed = o.watermarks[o.passed:], 0
}

// finish submits all that is left.
func (o *outgoing[R]) finish() error {
	o.mark()
	o.passed = len(o.watermarks)
	o.submit()
	return o.err
}
