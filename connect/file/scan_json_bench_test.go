package file

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/buger/jsonparser"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fastjson"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// picked adds up the three fields that are taken from each row, so that all readers can be held to one answer.
type picked struct{ tsBytes, keyBytes, values int }

// add takes a field as JSON text without escapes.
func (p *picked) add(name, raw string) (err error) {
	var value int
	switch name {
	case `"ts"`:
		p.tsBytes += len(raw) - 2
	case `"key"`:
		p.keyBytes += len(raw) - 2
	case `"value"`:
		value, err = strconv.Atoi(raw)
	}
	p.values += value
	return err
}

// BenchmarkJSONLibraries checks each line and takes three of its six fields, on one goroutine.
// The readers named "unchecked" do less: they accept lines that are not JSON.
func BenchmarkJSONLibraries(b *testing.B) {
	const rows = 100_000
	text := []byte(eventText("", eventJSON, rows))
	want, err := pickWithJSONText(text)
	must(b, err)
	for _, reader := range []struct {
		name string
		pick func([]byte) (picked, error)
	}{
		{"source", pickWithScanner},
		{"jsonscan", pickWithJSONScan},
		{"jsontext", pickWithJSONText},
		{"fastjson", func(text []byte) (picked, error) { return pickWithFastJSON(text, fastjson.ValidateBytes) }},
		{"fastjson-unchecked", func(text []byte) (picked, error) { return pickWithFastJSON(text, func([]byte) error { return nil }) }},
		{"jsonparser-unchecked", pickWithJSONParser},
	} {
		b.Run(reader.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if got, err := reader.pick(text); err != nil || got != want {
					b.Fatalf("got %v, %v; want %v", got, err, want)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

// pickWithScanner reads as a file source does: with jsonscan, and expecting each row to be spelled like the last.
func pickWithScanner(text []byte) (p picked, err error) {
	fields := []Field{{Name: "ts"}, {Name: "key"}, {Name: "value"}}
	scanner := newJSONScanner(&request{fields: fields}, &layout{Format: formatJSONLines, Newline: '\n'})
	r := &Record{values: make([]typesys.Value, len(fields))}
	for rest := view(text); rest != "" && err == nil; {
		size, _, scanErr := scanner.scan(rest, r)
		if scanErr != nil {
			return p, scanErr
		}
		p.tsBytes += len(r.values[0].String())
		p.keyBytes += len(r.values[1].String())
		rest, err = rest[size:], p.add(`"value"`, r.values[2].String())
	}
	return p, err
}

func pickWithJSONScan(text []byte) (p picked, err error) {
	for line := range strings.Lines(view(text)) {
		i := jsonscan.Space(line, 0)
		for opener := "{"; strings.HasPrefix(line[i:], opener); opener = "," {
			i = jsonscan.Space(line, i+1)
			nameEnd, start := jsonscan.Key(line, i)
			if start < 0 {
				return p, jsonscan.Explain(line, start)
			}
			end := jsonscan.Value(line, start, 1)
			if end < 0 {
				return p, jsonscan.Explain(line, end)
			}
			if err := p.add(line[i:nameEnd], line[start:end]); err != nil {
				return p, err
			}
			i = jsonscan.Space(line, end)
		}
		if !endsObject(line[i:], 1) {
			return p, jsonscan.Explain(line, jsonscan.Invalid)
		}
	}
	return p, nil
}

func pickWithJSONText(text []byte) (p picked, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var name []byte
	for err == nil {
		if decoder.PeekKind() != '"' {
			_, err = decoder.ReadToken() // a brace
			continue
		}
		var raw jsontext.Value
		if raw, err = decoder.ReadValue(); err != nil {
			return p, err
		}
		name = append(name[:0], raw...)
		if raw, err = decoder.ReadValue(); err == nil {
			err = p.add(view(name), view(raw))
		}
	}
	if errors.Is(err, io.EOF) {
		return p, nil
	}
	return p, err
}

func pickWithFastJSON(text []byte, check func([]byte) error) (p picked, err error) {
	var parser fastjson.Parser
	for line := range bytes.Lines(text) {
		if err := check(line); err != nil {
			return p, err
		}
		row, err := parser.ParseBytes(line)
		if err != nil {
			return p, err
		}
		p.tsBytes += len(row.GetStringBytes("ts"))
		p.keyBytes += len(row.GetStringBytes("key"))
		p.values += row.GetInt("value")
	}
	return p, nil
}

// pickWithJSONParser does not even look at what follows the third field.
func pickWithJSONParser(text []byte) (p picked, err error) {
	paths := [][]string{{"ts"}, {"key"}, {"value"}}
	for line := range bytes.Lines(text) {
		jsonparser.EachKey(line, func(field int, value []byte, _ jsonparser.ValueType, fault error) {
			switch {
			case fault != nil:
				err = fault
			case field == 0:
				p.tsBytes += len(value)
			case field == 1:
				p.keyBytes += len(value)
			case err == nil:
				err = p.add(`"value"`, view(value))
			}
		}, paths...)
	}
	return p, err
}
