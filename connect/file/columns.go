package file

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/typesys"
)

// mostColumns bounds a table's columns, and the field names gathered from JSON.
const mostColumns = csvscan.MaxCells

// nameColumns gives a header's cells names of their own: column3 for an empty one, and v_1 and v_2
// for two that say v. Where v_1 is taken, the first is v_1_1. It also returns the names that were there more than once.
func nameColumns(cells []string) (names, twice []string) {
	counts := make(map[string]int, len(cells))
	for i, name := range cells {
		name = strings.Clone(strings.TrimSpace(name))
		if name == "" {
			name = fmt.Sprintf("column%d", i+1)
		}
		counts[name]++
		if counts[name] == 2 {
			twice = append(twice, name)
		}
		names = append(names, name)
	}
	numbers := map[string]int{}
	for i, name := range names {
		if counts[name] == 1 {
			continue
		}
		numbers[name]++
		for counts[names[i]] > 0 {
			names[i] = fmt.Sprintf("%s_%d", names[i], numbers[name])
		}
		counts[names[i]] = 1
	}
	return names, twice
}

// parts names the columns that a time is joined from, unless one has its very name.
func (f Field) parts(columns []string) []string {
	if !f.Time || !strings.Contains(f.Name, ",") || typesys.FindName(columns, f.Name) >= 0 {
		return nil
	}
	parts := strings.Split(f.Name, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}

// needs names the columns that the field is read from.
func (f Field) needs(columns []string) []string {
	if parts := f.parts(columns); parts != nil {
		return parts
	}
	return []string{f.Name}
}

// lacks returns a name that the field needs and the columns do not have.
func (f Field) lacks(columns []string) (name string, lacking bool) {
	for _, name := range f.needs(columns) {
		if typesys.FindName(columns, name) < 0 {
			return name, true
		}
	}
	return "", false
}

func (f Field) isIn(columns []string) bool {
	_, lacking := f.lacks(columns)
	return !lacking
}

// checkNames refuses columns that lack a wanted field or have it twice.
func checkNames(fields []Field, input string, columns, twice []string) *ColumnError {
	for _, field := range fields {
		for _, name := range field.needs(columns) {
			// A layout from a checkpoint may have a name twice.
			switch i := typesys.FindName(columns, name); {
			case i < 0 && typesys.FindName(twice, name) >= 0, i >= 0 && slices.Contains(columns[:i], columns[i]):
				return &ColumnError{Input: input, Name: name, Columns: columns, Repeated: true}
			case i < 0 && !field.Optional:
				return missingColumn(input, name, columns)
			}
		}
	}
	return nil
}

// checkColumns is [checkNames] for an input whose every row has the same columns.
func (l *layout) checkColumns(req *request, input string) error {
	if !l.tabular() || len(l.Columns) == 0 {
		return nil
	}
	if missing := checkNames(req.fields, input, l.Columns, l.Twice); missing != nil {
		return l.advise(req, missing)
	}
	return nil
}
