package file

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// Record is the row that a [Decoder] is looking at. Its methods take a field's
// index in the list given to [Project].
//
// The record, and all text from Value, Values and Text, is valid only until the decoder
// returns: the memory is then reused. Text from Intern and Row stays valid.
type Record struct {
	fields []Field
	values []typesys.Value
	clocks []timeparse.Parser
	text   string
	input  string
	line   int64
	// scanner filled the record.
	scanner  scanner
	interned *intern.Cache
	deferred func()
	// maker is what RowMaker gives while the header stays.
	maker func(text string, line int64) typesys.Row

	// parts has, for a time from several columns, their places in values, which lie beyond the fields'.
	parts   [][]int
	pieces  []string
	joined  []byte
	keepers []trailKeeper
	// passes is what the latest text that held no row does to the carry.
	passes change
}

// Decoder fills in a tuple, which starts as zero, from a record. It must not keep
// either pointer, except as [Record.Defer] allows. An error makes the row unreadable,
// unless it is about an ambiguous date or number, which ends the run.
type Decoder[T any] func(r *Record, tuple *T) error

// scanner finds the records of one format.
type scanner interface {
	// scan reads the first record of s, which ends with a whole one, into r's
	// text and values. It returns the bytes and line ends that it used. If they
	// held no record, the text is empty.
	scan(s string, r *Record) (size, breaks int, err error)
	// row returns every field of the latest record, in memory of its own.
	row(text string) typesys.Row
}

// newRecord returns a record that reads inputs laid out as lay.
func newRecord(req *request, lay *layout, input string) *Record {
	r := isolate(Record{fields: req.fields, input: input, parts: make([][]int, len(req.fields))})
	clock, _ := timeparse.New(req.TimeFormat, req.Zone) // readSettings.check has seen the format
	clock.SetYear(req.Year)
	scanned := *req
	for i, field := range req.fields {
		r.clocks = append(r.clocks, clock)
		parts := r.clocks[i].OrderParts(field.parts(lay.Columns))
		r.clocks[i].Adopt(lay.Times[field.Name])
		for _, part := range parts {
			r.parts[i] = append(r.parts[i], len(scanned.fields))
			scanned.fields = append(slices.Clip(scanned.fields), Field{Name: part, Optional: field.Optional})
		}
	}
	r.values = isolated[typesys.Value](len(scanned.fields))
	switch lay.Format {
	case formatCSV:
		r.scanner = newCSVScanner(&scanned, lay)
	case formatLines:
		r.scanner = newLineScanner(&scanned, lay)
	default:
		r.scanner = newJSONScanner(&scanned, lay)
	}
	return r
}

// Value returns a field as written.
func (r *Record) Value(field int) typesys.Value { return r.values[field] }

// Values returns all the fields as written. The slice must not be changed.
func (r *Record) Values() []typesys.Value { return r.values[:len(r.fields)] }

// Intern returns a field's text in lasting memory. Text that repeats, as keys
// do, costs no allocation.
func (r *Record) Intern(field int) string { return r.interned.Get(r.values[field].String()) }

// Float returns a field as a number, or an error that names the field.
func (r *Record) Float(field int) (float64, error) {
	f, err := r.values[field].Float()
	if err != nil {
		return 0, r.fault(field, err)
	}
	return f, nil
}

// Int returns a field as an integer, or an error that names the field.
func (r *Record) Int(field int) (int64, error) {
	n, err := r.values[field].Int()
	if err == typesys.ErrNotInteger { //nolint:errorlint // the bare error lacks the text
		err = fmt.Errorf("%.60q %w", r.values[field], err)
	}
	if err != nil {
		return 0, r.fault(field, err)
	}
	return n, nil
}

// Time returns a field in nanoseconds since the Unix epoch, or an error that
// names the field. A missing time is an error.
func (r *Record) Time(field int) (int64, error) {
	t, err := r.clocks[field].Parse(r.values[field].String())
	if err != nil {
		return r.timeFromParts(field, err)
	}
	return t, nil
}

// timeFromParts is for a field whose own value is no time, which one from several columns never is.
func (r *Record) timeFromParts(field int, err error) (t int64, _ error) {
	switch text := r.timeText(field); {
	case text == "":
		err = timeparse.ErrEmpty
	case r.values[field].Missing():
		t, err = r.clocks[field].Parse(text)
	}
	if err != nil {
		return 0, r.fault(field, err)
	}
	return t, nil
}

// timeText returns a time as written, or "" if it or a part of it is missing. It is valid until the next call.
func (r *Record) timeText(field int) string {
	if v := r.values[field]; !v.Missing() {
		return v.String()
	}
	r.pieces = r.pieces[:0]
	for _, part := range r.parts[field] {
		if r.values[part].Missing() {
			return ""
		}
		r.pieces = append(r.pieces, r.values[part].String())
	}
	r.joined = r.clocks[field].Join(r.joined[:0], r.pieces)
	return view(r.joined)
}

func (r *Record) fault(field int, err error) error {
	return fmt.Errorf("field %q: %w", r.fields[field].Name, err)
}

// Row returns the whole row with its origin. It allocates.
func (r *Record) Row() typesys.Row { return r.scanner.row(r.text).WithOrigin(r.input, r.line) }

// Defer lets a decoder finish several tuples together, as lookups in a large table are faster
// so. It may keep the pointer to a tuple that it returns without an error until finish is called.
// That happens between records, on the decoder's goroutine and before the tuple leaves. Only the
// latest function is called, once. A panic in it ends the run.
func (r *Record) Defer(finish func()) { r.deferred = finish }

// Text returns the row as written, in UTF-8 and without its line end.
func (r *Record) Text() string { return r.text }

// Input names the file.
func (r *Record) Input() string { return r.input }

// Line returns the line on which the row starts, counted from 1.
func (r *Record) Line() int64 { return r.line }

// detachedError is an error whose message was copied while the text it may quote was still valid.
type detachedError struct {
	message string
	cause   error
}

func detach(err error) error { return &detachedError{strings.Clone(err.Error()), err} }

func (e *detachedError) Error() string { return e.message }
func (e *detachedError) Unwrap() error { return e.cause }
