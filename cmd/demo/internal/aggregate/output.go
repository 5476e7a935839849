package aggregate

import (
	"cmp"
	"math"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/live"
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

// plot draws the first aggregate on the live page, a line for each key.
func (j *job) plot(page *ui.Server, results weir.Stream[result]) {
	title := j.query.aggregates.Names()[0]
	ui.Plot(page, title, results, func(r result) live.Point {
		value, err := r.Value[0].Float()
		if err != nil {
			value = math.NaN()
		}
		return live.Point{Series: cmp.Or(r.Key.String(), title), At: r.End, Value: value}
	})
}
