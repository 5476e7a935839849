package expr

import "github.com/weir/weir/typesys"

// PartialColumn is the column that marks results which cover only some of their window's rows.
const PartialColumn = "partial"

// ShowPartial ends a row whose last values are so many aggregates. It adds the mark if there is a column for one.
// Otherwise it empties the aggregates of a partial window with bounds, which would pass for whole.
func ShowPartial(row []typesys.Value, aggregates int, partial, hasBounds, hasColumn bool) []typesys.Value {
	if hasColumn {
		return append(row, typesys.BoolValue(partial))
	}
	for i := len(row) - aggregates; partial && hasBounds && i < len(row); i++ {
		row[i] = typesys.NullValue()
	}
	return row
}
