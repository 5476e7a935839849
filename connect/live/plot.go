package live

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
)

const (
	maxSeries = 8
	// maxCandidates is how many series are kept, so that one which grows into the largest has its past.
	maxCandidates = 64
	maxPoints     = 120
)

// Point is one value on a plot.
type Point struct {
	// Series names the line, usually after the result's key.
	Series string
	// At is usually the end of the result's window. If zero, it is the time on the pipeline's clock.
	At time.Time
	// Value is left off the plot if it is NaN or infinite.
	Value float64
}

// Plot adds a chart to the page, and a sink that feeds it from the stream. Call it
// before the pipeline starts. A point replaces any that its series has for that time.
//
// A chart shows the latest 120 points of the 8 series that reach furthest from zero,
// and counts the results of the others; a series that has fallen silent leaves. The sink
// saves nothing, so it needs no name and may come and go between runs that share
// checkpoints. A tuple for which point panics is counted as dropped.
func Plot[T any](page *Page, title string, stream weir.Stream[T], point func(T) Point) {
	op := weir.NewOperator(stream.Pipeline(), plotKind).ToleratesReplay()
	in := weir.NewInput(op, "in", stream)
	chart := graph.Attach(*state.Held(op), func() *plot { return newPlot(title) })
	panicked := op.DropCounter("plot function panicked")
	var points []Point
	in.OnSpan(func(tuples []T, _ []int64) error {
		for points = points[:0]; len(tuples) > 0; {
			before := len(points)
			points = appendUntilPanic(points, tuples, point)
			if tuples = tuples[len(points)-before:]; len(tuples) > 0 {
				panicked.Add(1)
				tuples = tuples[1:]
			}
		}
		chart.addAll(points, op.Now())
		clear(points)
		return nil
	})
	if op.Require(page != nil && point != nil, "the page or the point function is nil") {
		page.mu.Lock()
		defer page.mu.Unlock()
		page.plots = append(page.plots, chart)
	}
}

// appendUntilPanic recovers because a display is no reason to fail a run.
func appendUntilPanic[T any](points []Point, tuples []T, point func(T) Point) (result []Point) {
	defer func() { _ = recover() }()
	result = points
	for i := range tuples {
		result = append(result, point(tuples[i]))
	}
	return result
}
