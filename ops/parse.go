package ops

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/typesys"
)

// ParseOption changes how [Parse] finds its records.
type ParseOption func(*parseSettings)

type parseSettings struct {
	csv, header bool
	delimiter   rune
}

// CSVRecords lets a record go on over line ends inside a quoted cell. The
// delimiter is the ASCII character between cells.
func CSVRecords(delimiter rune) ParseOption {
	return func(s *parseSettings) { s.csv, s.delimiter = true, delimiter }
}

// SkipHeader makes [Parse] pass over the first record, and the first after each window marker.
func SkipHeader() ParseOption { return func(s *parseSettings) { s.header = true } }

// unfinishedRecord is all that Parse carries from one blob to the next.
type unfinishedRecord struct {
	Text []byte
	// Quoted says that Text ends inside quotes, and InCell that it ends where a quote opens none.
	Quoted, InCell bool
	// Number counts the records since the last marker.
	Number int64
}

type recordParser[T any] struct {
	parseSettings
	in    *weir.Input[[]byte]
	out   *weir.Output[T]
	calls attempts[int64, []byte, T]
	// unreadable is the error that the user's function last returned.
	unreadable error
	record     unfinishedRecord
}

// Parse cuts blobs into lines, which may straddle blobs, and makes a tuple of
// each that is not empty. The function gets a line without its end, and must keep
// no reference to it; package connect/file has some for CSV and JSON. A line for
// which it returns an error goes to the error output.
//
// An incoming marker, as after a file, ends the line and is dropped. Parse sends
// one marker of its own, at the end.
func Parse[T any](blobs weir.Stream[[]byte], parse func(record []byte) (T, error), options ...ParseOption) weir.Stream[T] {
	op := weir.NewOperator(blobs.Pipeline(), "parse")
	p := &recordParser[T]{parseSettings: option.Apply(parseSettings{}, options)}
	op.Require(parse != nil, "the function is nil")
	op.Require(!p.csv || p.delimiter > 0 && p.delimiter < utf8.RuneSelf && !bytes.ContainsRune([]byte("\"\r\n"), p.delimiter),
		"the delimiter cannot be %q", p.delimiter)
	p.in, p.out = weir.NewInput(op, "in", blobs), weir.NewOutput[T](op, "out", weir.Generating)
	// Only a panic is tried again: the same text would give the same error.
	p.calls = newAttempts[int64](op, func(record []byte) (tuple T, _ error) {
		tuple, p.unreadable = parse(record)
		return tuple, nil
	})
	settings := "records that are lines"
	if p.csv {
		settings = fmt.Sprintf("CSV records delimited by %q", p.delimiter)
	}
	op.Persist("record", savedAs[unfinishedRecord]{
		settings: settings,
		save:     func() unfinishedRecord { return p.record },
		load:     func(saved unfinishedRecord) error { p.record = saved; return nil },
	})
	p.in.OnTuple(func(blob []byte) error {
		if err := p.take(blob); err != nil {
			return err
		}
		return op.SetStateSize(0, 0, int64(cap(p.record.Text)))
	})
	p.in.OnMarker(func(weir.Marker) error { return p.endText() })
	op.OnEnd(p.endText)
	op.OnEnd(p.out.Punctuate)
	return p.out.Stream()
}

func (p *recordParser[T]) take(blob []byte) error {
	for {
		end := p.findEnd(blob)
		if len(p.record.Text)+end > typesys.MaxMessageSize+len("\r") {
			return p.tooLong()
		}
		if end == len(blob) {
			p.record.Text = append(p.record.Text, blob...)
			return nil
		}
		text := blob[:end]
		if len(p.record.Text) > 0 {
			text = append(p.record.Text, text...)
		}
		if err := p.emit(text); err != nil {
			return err
		}
		blob = blob[end+1:]
	}
}

func (p *recordParser[T]) tooLong() error {
	return weir.Fatal(fmt.Errorf("record %d is longer than the limit of 10,000,000 bytes", p.record.Number+1))
}

// findEnd returns the place of the line feed that ends the record, or else the blob's length.
func (p *recordParser[T]) findEnd(blob []byte) int {
	if !p.csv {
		if end := bytes.IndexByte(blob, '\n'); end >= 0 {
			return end
		}
		return len(blob)
	}
	r := &p.record
	for i, c := range blob {
		switch {
		case r.Quoted:
			r.Quoted = c != '"'
		case c == '\n':
			return i
		case c == '"' && !r.InCell:
			r.Quoted = true
		default:
			r.InCell = rune(c) != p.delimiter
		}
	}
	return len(blob)
}

func (p *recordParser[T]) emit(text []byte) error {
	text = bytes.TrimSuffix(text, []byte("\r"))
	if len(text) > typesys.MaxMessageSize {
		return p.tooLong()
	}
	p.record = (unfinishedRecord{Number: p.record.Number})
	if len(text) == 0 {
		return nil
	}
	p.record.Number++
	if p.header && p.record.Number == 1 {
		return nil
	}
	tuple, err := p.calls.run(p.record.Number, slices.Clip(text))
	if err == nil && p.unreadable != nil {
		err = fmt.Errorf("record %d: %w", p.record.Number, p.unreadable)
	}
	if err != nil {
		return p.in.Reject(bytes.Clone(text), err)
	}
	p.out.Submit(tuple)
	return nil
}

func (p *recordParser[T]) endText() error {
	err := p.emit(p.record.Text)
	p.record.Number = 0
	return err
}

// FormatOption adds to what [Format] writes.
type FormatOption func(*formatSettings)

type formatSettings struct{ header string }

// HeaderLine makes [Format] put a line before its first record.
func HeaderLine(text string) FormatOption { return func(s *formatSettings) { s.header = text + "\n" } }

// Format turns each tuple into a blob: what the function appends, and a line
// feed. Package connect/file has functions for CSV and JSON.
func Format[T any](stream weir.Stream[T], format func(dst []byte, tuple T) ([]byte, error), options ...FormatOption) weir.Stream[[]byte] {
	op, in, out := preserving[T, []byte](stream, "format")
	op.Require(format != nil, "the function is nil")
	header := option.Apply(formatSettings{}, options).header
	var started *weir.State[bool]
	if header != "" {
		started = weir.NewState(op, "started", false)
	}
	var scratch []byte
	in.OnTuple(func(tuple T) (err error) {
		if scratch, err = format(scratch[:0], tuple); err != nil {
			return err
		}
		var before []byte
		if started != nil && !started.Get() {
			before = []byte(header)
			started.Set(true)
		}
		out.Submit(slices.Concat(before, scratch, []byte("\n")))
		return nil
	})
	return out.Stream()
}
