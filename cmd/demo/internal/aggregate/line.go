package aggregate

import (
	"time"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

// line is a result on its way out. It becomes a row only where one is read, so that it costs no allocation.
type line struct {
	// bounds has the times that come with the window, which may be none.
	bounds  *[]typesys.Value
	rank    int
	key     key
	values  expr.Columns
	partial bool
}

// lineMaker spells a window's bounds once for all its keys.
type lineMaker struct {
	*query
	start, end, asOf time.Time
	bounds           *[]typesys.Value
}

func (m *lineMaker) boundsOf(start, end, asOf time.Time) *[]typesys.Value {
	if m.bounds == nil || !start.Equal(m.start) || !end.Equal(m.end) || m.early && !asOf.Equal(m.asOf) {
		m.start, m.end, m.asOf, m.bounds = start, end, asOf, new(span.Times(start, end, asOf, m.early, m.zone))
	}
	return m.bounds
}

func (m *lineMaker) ofResult(r result) line {
	return line{bounds: m.boundsOf(r.Start, r.End, r.End), key: r.Key, values: r.Value, partial: r.Partial}
}

func (m *lineMaker) ofEarly(r ops.Early[key, expr.Columns]) line {
	return line{bounds: m.boundsOf(r.Start, r.End, r.AsOf), key: r.Key, values: r.Value, partial: r.Partial}
}

func (m *lineMaker) ofEntrant(r entrant) line {
	return line{bounds: m.boundsOf(r.Start, r.End, r.End), key: r.Key, values: expr.ColumnsOf(r.Value), partial: r.Partial}
}

func (m *lineMaker) ofRanked(r ops.Ranked[key, []typesys.Value]) line {
	l := m.ofEntrant(r.Result)
	l.rank = r.Rank
	return l
}

// rowMaker lays lines out as the output's columns.
type rowMaker struct {
	*query
	values []typesys.Value
	text   []byte
}

// row returns a row that is valid until the next call.
func (m *rowMaker) row(l line) typesys.Row {
	values := append(m.values[:0], *l.bounds...)
	if m.top > 0 {
		values = append(values, typesys.IntValue(int64(l.rank)))
	}
	for text := range l.key.Fields {
		values = append(values, typesys.TextValue(text))
	}
	m.values, m.text = l.values.Append(values, m.text[:0])
	if l.partial || m.markPartial {
		m.values = expr.ShowPartial(m.values, len(m.aggregates.Names()), l.partial, m.spec.EventTime(), m.markPartial)
	}
	return typesys.NewRow(m.columns, m.values)
}
