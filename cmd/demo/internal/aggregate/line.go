package aggregate

import (
	"time"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

// line is a result on its way out. It becomes a row only where one is read, so that it costs no allocation.
type line struct {
	// bounds is nil for a window that is not in event time.
	bounds  *[2]typesys.Value
	rank    int
	key     key
	values  expr.Columns
	partial bool
}

// lineMaker spells a window's bounds once for all its keys.
type lineMaker struct {
	*query
	start, end time.Time
	bounds     *[2]typesys.Value
}

func (m *lineMaker) boundsOf(start, end time.Time) *[2]typesys.Value {
	if m.spec.EventTime() && (m.bounds == nil || !start.Equal(m.start) || !end.Equal(m.end)) {
		m.start, m.end, m.bounds = start, end, &[2]typesys.Value{expr.TimeValue(start, m.zone), expr.TimeValue(end, m.zone)}
	}
	return m.bounds
}

func (m *lineMaker) ofResult(r result) line {
	return line{bounds: m.boundsOf(r.Start, r.End), key: r.Key, values: r.Value, partial: r.Partial}
}

func (m *lineMaker) ofEntrant(r entrant) line {
	return line{bounds: m.boundsOf(r.Start, r.End), key: r.Key, values: expr.ColumnsOf(r.Value), partial: r.Partial}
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
	values := m.values[:0]
	if l.bounds != nil {
		values = append(values, l.bounds[0], l.bounds[1])
	}
	if m.top > 0 {
		values = append(values, typesys.IntValue(int64(l.rank)))
	}
	for text := range l.key.Fields {
		values = append(values, typesys.TextValue(text))
	}
	m.values, m.text = l.values.Append(values, m.text[:0])
	if l.partial || m.markPartial {
		m.values = expr.ShowPartial(m.values, len(m.aggregates.Names()), l.partial, l.bounds != nil, m.markPartial)
	}
	return typesys.NewRow(m.columns, m.values)
}
