package file

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// encoder writes values of one type as records, without a line end.
type encoder[T any] struct {
	format  format
	options writeSettings
	// columns is the CSV header. For rows it may be unknown until the first.
	columns []string

	// scratch holds the value being written; row points at it if T is a row.
	scratch *T
	row     *typesys.Row
	parts   []part
	cells   cells

	// names is the latest row's list, and keys holds each of those as JSON, with its colon.
	names, keys []string
}

// part is a leaf of the encoder's scratch value.
type part struct {
	name  string
	value reflect.Value
	get   getter
	// direct is Int or String for a CSV cell of such a kind that needs no getter.
	direct reflect.Kind
	// keys holds the leaf's path as JSON, each name with its colon. It is empty if T is no struct.
	keys []string
	// omitIfZero holds the values whose being zero leaves the part out.
	omitIfZero []reflect.Value
}

func newEncoder[T any](f format, options writeSettings) (*encoder[T], error) {
	if err := (readSettings{Delimiter: options.Delimiter}).check(); err != nil {
		return nil, err
	}
	if options.Delimiter == 0 {
		options.Delimiter = ','
	}
	e := &encoder[T]{format: f, options: options, columns: options.Columns, scratch: new(T), cells: cells{spellsNaN: f == formatCSV}}
	if e.row, _ = any(e.scratch).(*typesys.Row); e.row != nil {
		return e, nil
	}
	whole := reflect.ValueOf(e.scratch).Elem()
	leaves, err := leavesOf(whole.Type(), f)
	if err != nil {
		return nil, err
	}
	e.columns = nil
	for _, l := range leaves {
		p := part{name: l.name(), value: fieldAt(whole, l.index), get: getterFor(l.typ)}
		if f == formatCSV {
			p.direct = directKind(l.typ, options.Delimiter)
		}
		for _, name := range l.path[:min(len(l.path), len(l.index))] {
			p.keys = append(p.keys, jsonKey(name))
		}
		for _, index := range l.omitIfZero {
			p.omitIfZero = append(p.omitIfZero, fieldAt(whole, index))
		}
		e.parts, e.columns = append(e.parts, p), append(e.columns, p.name)
	}
	return e, nil
}

// directKind leaves types with a text of their own to their getters, and numbers that may hold the delimiter.
func directKind(t reflect.Type, delimiter rune) reflect.Kind {
	switch {
	case marshals(t):
	case t.Kind() == reflect.String:
		return reflect.String
	case reflect.Zero(t).CanInt() && !strings.ContainsRune("-0123456789", delimiter):
		return reflect.Int
	}
	return reflect.Invalid
}

// append adds one record. After an error, dst is as long as before.
func (e *encoder[T]) append(dst []byte, value T) ([]byte, error) {
	*e.scratch = value
	return e.appendScratch(dst)
}

// appendScratch is append for a value that is in its place, which spares a copy.
func (e *encoder[T]) appendScratch(dst []byte) ([]byte, error) {
	if e.row != nil {
		return e.appendRow(dst, e.row)
	}
	e.cells.reset()
	start := len(dst)
	var previous []string
	for i := range e.parts {
		p := &e.parts[i]
		if p.direct == reflect.Int {
			dst = strconv.AppendInt(e.beginCell(dst, i), p.value.Int(), 10)
			continue
		} else if p.direct == reflect.String {
			dst = e.appendText(e.beginCell(dst, i), p.value.String(), true)
			continue
		}
		v, err := p.get(&e.cells, p.value)
		switch {
		case err != nil:
			return dst[:start], fmt.Errorf("field %q: %w", p.name, err)
		case e.format == formatCSV:
			dst = e.appendCell(dst, i, v)
		case p.keys == nil:
			return v.AppendJSON(dst), nil
		case !slices.ContainsFunc(p.omitIfZero, reflect.Value.IsZero):
			dst, previous = v.AppendJSON(appendKeys(dst, previous, p.keys)), p.keys
		}
	}
	if e.format != formatCSV && previous == nil {
		return append(dst, "{}"...), nil
	}
	return append(dst, strings.Repeat("}", len(previous))...), nil
}

// appendKeys leaves the objects that only the previous member is in, and enters those of the next.
func appendKeys(dst []byte, previous, next []string) []byte {
	shared, separator := 0, byte('{')
	if previous != nil {
		for shared < min(len(previous), len(next))-1 && previous[shared] == next[shared] {
			shared++
		}
		dst, separator = append(dst, strings.Repeat("}", len(previous)-1-shared)...), ','
	}
	for _, key := range next[shared:] {
		dst, separator = append(append(dst, separator), key...), '{'
	}
	return dst
}

func (e *encoder[T]) appendRow(dst []byte, row *typesys.Row) ([]byte, error) {
	if e.format != formatCSV {
		return e.appendObject(dst, row), nil
	}
	if e.columns == nil {
		e.columns = row.Names()
	}
	if slices.Equal(row.Names(), e.columns) {
		column := 0
		for _, v := range row.All() { // each call of At would copy the row
			dst, column = e.appendCell(dst, column, v), column+1
		}
		return dst, nil
	}
	for name, v := range row.All() {
		if e.options.Columns == nil && v.Kind() != typesys.KindAbsent && typesys.FindName(e.columns, name) < 0 {
			return dst, fmt.Errorf("the row has a field %q that the first row lacked; name the columns to write", name)
		}
	}
	for i, name := range e.columns {
		dst = e.appendCell(dst, i, row.Get(name))
	}
	return dst, nil
}

// appendObject is [typesys.Row.AppendJSON], but quotes a list of names only once for the rows that share it.
func (e *encoder[T]) appendObject(dst []byte, row *typesys.Row) []byte {
	names := row.Names()
	if len(names) == 0 || len(names) != len(e.names) || &names[0] != &e.names[0] {
		e.names, e.keys = names, e.keys[:0]
		return row.AppendJSON(dst)
	}
	for _, name := range names[len(e.keys):] {
		e.keys = append(e.keys, jsonKey(name))
	}
	dst = append(dst, '{')
	start, keys := len(dst), e.keys
	for _, v := range row.All() {
		key := keys[0]
		keys = keys[1:]
		if v.Kind() == typesys.KindAbsent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = v.AppendJSON(append(dst, key...))
	}
	return append(dst, '}')
}

func jsonKey(name string) string { return string(jsonscan.AppendQuoted(nil, name)) + ":" }

func (e *encoder[T]) appendHeader(dst []byte) []byte {
	for i, name := range e.columns {
		dst = e.appendCell(dst, i, typesys.TextValue(name))
	}
	return dst
}

func (e *encoder[T]) appendCell(dst []byte, column int, v typesys.Value) []byte {
	return e.appendText(e.beginCell(dst, column), v.String(), v.Kind() == typesys.KindText)
}

func (e *encoder[T]) beginCell(dst []byte, column int) []byte {
	if column == 0 {
		return dst
	}
	return append(dst, byte(e.options.Delimiter))
}

func (e *encoder[T]) appendText(dst []byte, text string, guarded bool) []byte {
	switch {
	case text == "" && len(e.columns) == 1:
		return append(dst, `""`...) // an empty line would be no record
	case guarded && !e.options.RawText && runsAsFormula(text):
		text = "'" + text
	}
	return csvscan.AppendCell(dst, text, byte(e.options.Delimiter))
}

// runsAsFormula reports whether a spreadsheet would evaluate text. A signed number it would only read.
func runsAsFormula(text string) bool {
	if text == "" || text[0] > '-' && text[0] != '=' && text[0] != '@' {
		return false
	}
	trimmed := strings.TrimLeft(text, " ")
	if trimmed == "" {
		return false
	}
	switch trimmed[0] {
	case '=', '@', '\t', '\r', '\n':
		return true
	case '+', '-':
		_, err := typesys.TextValue(text).WithDecimal(typesys.DecimalPoint).Decimal()
		if err != nil {
			_, err = typesys.TextValue(text).WithDecimal(typesys.DecimalComma).Decimal()
		}
		return err != nil
	}
	return false
}
