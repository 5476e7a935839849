package aggregate

import (
	"time"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/typesys"
)

// line is a result on its way out. It becomes a row only where one is read, so that it costs no allocation.
type line struct {
	// bounds is nil for a window that is not in event time.
	bounds *[2]typesys.Value
	rank   int
	key    key
	values []typesys.Value
}

// lineMaker spells a window's bounds once for all its keys.
type lineMaker struct {
	*query
	start, end time.Time
	bounds     *[2]typesys.Value
}

func (m *lineMaker) unranked(r result) line {
	if m.spec.EventTime() && (m.bounds == nil || !r.Start.Equal(m.start) || !r.End.Equal(m.end)) {
		m.start, m.end, m.bounds = r.Start, r.End, &[2]typesys.Value{expr.TimeValue(r.Start, m.zone), expr.TimeValue(r.End, m.zone)}
	}
	return line{bounds: m.bounds, key: r.Key, values: r.Value}
}

func (m *lineMaker) ranked(r ranked) line {
	l := m.unranked(r.Result)
	l.rank = r.Rank
	return l
}

// rowMaker lays lines out as the output's columns.
type rowMaker struct {
	*query
	values []typesys.Value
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
	for _, v := range l.values {
		values = append(values, v)
	}
	m.values = values
	return typesys.NewRow(m.columns, values)
}
