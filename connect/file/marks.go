package file

import (
	"cmp"
	"strings"

	"github.com/weir/weir/typesys"
)

// markEvidence records which decimal marks some numbers can only be read with.
type markEvidence struct{ point, comma bool }

func (e *markEvidence) add(cell string) {
	if !strings.ContainsAny(cell, ".,") || strings.Trim(cell, "0123456789.,+-−eE '’\u00a0\u202f") != "" {
		return
	}
	_, byPoint := typesys.TextValue(cell).WithDecimal(typesys.DecimalPoint).Decimal()
	_, byComma := typesys.TextValue(cell).WithDecimal(typesys.DecimalComma).Decimal()
	e.point = e.point || byPoint == nil && byComma != nil
	e.comma = e.comma || byComma == nil && byPoint != nil && strings.Contains(cell, ",")
}

// or returns the mark that the evidence shows, or fallback if there is none.
func (e markEvidence) or(fallback typesys.DecimalMark) typesys.DecimalMark {
	switch {
	case e.point && e.comma:
		return typesys.DecimalUnknown
	case e.point:
		return typesys.DecimalPoint
	case e.comma:
		return typesys.DecimalComma
	}
	return fallback
}

// chooseMarks gives each column the mark that its own numbers show, else the whole file's.
func (l *layout) chooseMarks(chosen typesys.DecimalMark, columns []markSurvey) {
	var file markEvidence
	for _, column := range columns {
		file.point, file.comma = file.point || column.point, file.comma || column.comma
	}
	usual := typesys.DecimalDefault
	if l.Delimiter == ';' {
		usual = typesys.DecimalUnknown
	}
	// Beside comma delimiters, one column of "1,5" says little about the others.
	if l.Delimiter != ',' || !file.comma {
		usual = file.or(usual)
	}
	if l.tabular() {
		l.TextMark = cmp.Or(chosen, usual)
	}
	for i, column := range columns {
		l.Marks[i] = cmp.Or(chosen, column.or(usual))
	}
}
