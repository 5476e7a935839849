package file

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/typesys"
)

// Parser reads one record, such as a broker's payload, and keeps no reference
// to it. It is for one goroutine at a time.
type Parser[T any] func(record []byte) (T, error)

// Formatter appends one record without a line end. It is for one goroutine at a time.
type Formatter[T any] func(dst []byte, value T) ([]byte, error)

// JSONParser returns a parser of one JSON value, read as [JSONLines] reads a line.
func JSONParser[T any](options ...Option) (Parser[T], error) {
	return newParser[T](option.Apply(readSettings{}, options), &layout{Format: formatJSONLines})
}

// CSVParser returns a parser of one CSV record with the given columns, read as
// [CSV] reads a row. With no columns, they are T's own in order.
func CSVParser[T any](columns []string, options ...Option) (Parser[T], error) {
	settings := option.Apply(readSettings{}, options)
	lay := &layout{Format: formatCSV, Newline: '\n', Delimiter: ',', Columns: slices.Clone(columns), Quote: settings.Quote}
	if settings.Delimiter != 0 {
		lay.Delimiter = byte(settings.Delimiter)
	}
	return newParser[T](settings, lay)
}

func newParser[T any](options readSettings, lay *layout) (Parser[T], error) {
	fields, newDecoder, err := planDecoder[T](lay.Format)
	if err := errors.Join(err, options.check()); err != nil {
		return nil, err
	}
	req := &request{readSettings: options, fields: fields}
	if lay.Format == formatCSV {
		if len(lay.Columns) == 0 {
			for _, field := range fields {
				lay.Columns = append(lay.Columns, field.Name)
			}
		}
		if len(lay.Columns) == 0 {
			return nil, errors.New("parsing CSV into rows needs the names of the columns")
		}
		lay.Marks = make([]typesys.DecimalMark, len(lay.Columns))
		lay.chooseMarks(options.Decimal, make([]markSurvey, len(lay.Columns)))
		if err := lay.checkColumns(req, "the record"); err != nil {
			return nil, err
		}
	}
	r, decode := newRecord(req, lay, ""), newDecoder()
	r.interned = new(intern.Cache)
	anyValue := fields == nil && reflect.TypeFor[T]() != reflect.TypeFor[typesys.Row]()
	value := new(T)
	return func(record []byte) (zero T, err error) {
		if err = r.scanOne(record, anyValue); err == nil {
			*value = zero
			if err = decode(r, value); err == nil {
				return *value, nil
			}
		}
		return zero, detach(err)
	}, nil
}

// scanOne fills r from exactly one record. With anyValue, JSON need not be an object.
func (r *Record) scanOne(record []byte, anyValue bool) (err error) {
	if len(record) > typesys.MaxMessageSize {
		return ErrTooLong
	}
	text := textio.UTF8(strings.TrimPrefix(view(record), textio.BOM))
	if strings.TrimSpace(text) == "" {
		return errors.New("the record is empty")
	}
	if json, ok := r.scanner.(*jsonScanner); ok {
		if r.text = text[jsonscan.Space(text, 0):]; anyValue {
			_, err = jsonscan.Check(text)
			return err
		}
		return json.object(r.text, r.values)
	}
	size, _, err := r.scanner.scan(text, r)
	switch {
	case err != nil:
		return err
	case r.text == "":
		return errors.New("the record is empty")
	case strings.TrimSpace(text[size:]) != "":
		return errors.New("there is more than one record")
	}
	return nil
}

// JSONFormatter returns a formatter that writes as [JSONLinesSink] does.
func JSONFormatter[T any]() (Formatter[T], error) {
	return newFormatter[T](formatJSONLines, writeSettings{})
}

// CSVFormatter returns a formatter that writes as [CSVSink] does, with no header.
func CSVFormatter[T any](options ...SinkOption) (Formatter[T], error) {
	return newFormatter[T](formatCSV, option.Apply(writeSettings{}, options))
}

func newFormatter[T any](f format, options writeSettings) (Formatter[T], error) {
	e, err := newEncoder[T](f, options)
	if err != nil {
		return nil, err
	}
	return e.append, nil
}
