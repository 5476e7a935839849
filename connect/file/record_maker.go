package file

import "github.com/weir/weir/typesys"

// RowMaker returns a function that gives this record's [Record.Row] for its [Record.Text] and [Record.Line], at any
// later time and on any goroutine. Where few rows turn out to be needed, a copy of the text is much cheaper to keep.
func (r *Record) RowMaker() func(text string, line int64) typesys.Row {
	switch s := r.scanner.(type) {
	case *jsonScanner:
		if r.maker == nil {
			lay, mark, twins := s.layout, s.mark, s.knownTwins()
			r.maker = withOrigin(r.input, func(text string) typesys.Row {
				return (&jsonScanner{layout: lay, mark: mark, twins: twins}).row(text)
			})
		}
		return r.maker
	case *csvScanner:
		// How any other record splits may depend on the lines after it.
		if !s.located {
			break
		}
		if r.maker == nil {
			lay, columns, marks := s.layout, s.columns, s.marks
			r.maker = withOrigin(r.input, func(text string) typesys.Row {
				dialect := lay.dialect()
				_, _, _ = dialect.SplitAny(text, true) // it has been split before
				return rowOf(columns, dialect.Cells, marks, len(text))
			})
		}
		return r.maker
	}
	row := r.Row()
	return func(string, int64) typesys.Row { return row }
}

func withOrigin(input string, parse func(text string) typesys.Row) func(string, int64) typesys.Row {
	return func(text string, line int64) typesys.Row { return parse(text).WithOrigin(input, line) }
}
