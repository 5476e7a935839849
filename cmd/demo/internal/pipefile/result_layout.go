package pipefile

import (
	"fmt"
	"time"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

const columnRank = "rank"

// result is one key's computed columns in one window.
type result = ops.Result[key, []typesys.Value]

// resultLayout lays results out as rows. It spells a window's bounds once for all its keys, so each stage has a copy.
type resultLayout struct {
	names    []string
	zone     *time.Location
	computed int
	// early, ranked and marked say that as_of, rank and partial are among the columns, and bounded that the window follows event time.
	early, ranked, marked, bounded bool

	start, end, asOf time.Time
	bounds           []typesys.Value
}

// heading is all of a result but its computed columns.
type heading struct {
	start, end, asOf time.Time
	rank             int
	key              key
	partial          bool
}

func headingOf[R any](r *ops.Result[key, R]) heading {
	return heading{start: r.Start, end: r.End, key: r.Key, partial: r.Partial}
}

// begin appends the values that come before the computed ones.
func (l *resultLayout) begin(values []typesys.Value, h *heading) []typesys.Value {
	if l.bounds == nil || !h.start.Equal(l.start) || !h.end.Equal(l.end) || !h.asOf.Equal(l.asOf) {
		l.start, l.end, l.asOf, l.bounds = h.start, h.end, h.asOf, span.Times(h.start, h.end, h.asOf, l.early, l.zone)
	}
	values = append(values, l.bounds...)
	if l.ranked {
		values = append(values, typesys.IntValue(int64(h.rank)))
	}
	for text := range h.key.Fields {
		values = append(values, typesys.TextValue(text))
	}
	return values
}

// finish ends the values of a row: it marks a partial result, or else empties its computed columns.
func (l *resultLayout) finish(values []typesys.Value, partial bool) []typesys.Value {
	return expr.ShowPartial(values, l.computed, partial, l.bounded, l.marked)
}

// rows returns a function that makes each row in memory of its own.
func (l resultLayout) rows() func(heading, []typesys.Value) row {
	return func(h heading, computed []typesys.Value) row {
		values := append(l.begin(make([]typesys.Value, 0, len(l.names)), &h), computed...)
		return typesys.NewRow(l.names, l.finish(values, h.partial))
	}
}

// scratchRows returns a function that allocates nothing, and whose row is valid until its next call.
func (l resultLayout) scratchRows() func(ops.Result[key, expr.Columns]) row {
	values, text := make([]typesys.Value, len(l.names)), []byte(nil)
	scratch := typesys.NewRow(l.names, values) // making it anew for each result would stall the processor
	return func(r ops.Result[key, expr.Columns]) row {
		var h heading // so would a copy from headingOf
		h.start, h.end, h.key = r.Start, r.End, r.Key
		var filled []typesys.Value
		filled, text = r.Value.Append(l.begin(values[:0], &h), text[:0])
		if count := len(l.finish(filled, r.Partial)); count != len(values) {
			panic(fmt.Sprintf("a result has %d values for %d columns", count, len(values)))
		}
		return scratch
	}
}
