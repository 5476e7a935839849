package pipefile

import (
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

func (l *resultLayout) finish(values []typesys.Value, h *heading) row {
	return typesys.NewRow(l.names, expr.ShowPartial(values, l.computed, h.partial, l.bounded, l.marked))
}

// rows returns a function that makes each row in memory of its own.
func (l resultLayout) rows() func(heading, []typesys.Value) row {
	return func(h heading, computed []typesys.Value) row {
		return l.finish(append(l.begin(make([]typesys.Value, 0, len(l.names)), &h), computed...), &h)
	}
}

// scratchRows returns a function that allocates nothing, and whose row is valid until its next call.
func (l resultLayout) scratchRows() func(ops.Result[key, expr.Columns]) row {
	values, text := make([]typesys.Value, 0, len(l.names)), []byte(nil)
	return func(r ops.Result[key, expr.Columns]) row {
		h := headingOf(&r)
		values, text = r.Value.Append(l.begin(values[:0], &h), text[:0])
		return l.finish(values, &h)
	}
}
