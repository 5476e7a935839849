package aggregate

import (
	"cmp"
	"math"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/typesys"
)

func (j *job) resultSink() weir.Sink[line] {
	options := output.Options{Columns: j.query.columns, RawText: j.rawCSV}
	target := output.Target{Format: j.format, Path: j.out, Stdout: j.stdout, Options: options, Live: j.mayWait()}
	return output.SinkOf(target, (&rowMaker{query: j.query}).row)
}

// mayWait reports whether some input may keep the run waiting, so that results must not wait for more.
func (j *job) mayWait() bool {
	_, total := j.source.Progress()
	return total == 0
}

// plotter draws the first aggregate on the live page, a line for each key.
type plotter func(*ui.Server)

// plotterOf takes a function that gives a result's key, time and first aggregate.
func plotterOf[R any](q *query, results weir.Stream[R], read func(R) (key, time.Time, typesys.Value)) plotter {
	title := q.aggregates.Names()[0]
	return func(page *ui.Server) {
		ui.Plot(page, title, results, func(r R) live.Point {
			k, at, first := read(r)
			value, err := first.Float()
			if err != nil {
				value = math.NaN()
			}
			return live.Point{Series: cmp.Or(k.String(), title), At: at, Value: value}
		})
	}
}
