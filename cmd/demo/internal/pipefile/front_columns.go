package pipefile

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/yamldoc"
	"github.com/weir/weir/connect/file"
)

// Columns returns those of a source's files and of its standard input, which loses no row. What is wrong with them is left to the run.
func (f *Front) Columns(ctx context.Context, root *yamldoc.Node, name string) (columns []string) {
	h := f.host()
	p := newPlan(ctx, read("", root, nil), &h)
	s := &step{value: p.get("operators").get(name), plan: p}
	for _, path := range s.strings("path") {
		source := file.Rows(path)
		if info, err := os.Stat(path); path == cli.Standard && f.stdin == nil {
			f.stdin = &replay{source: os.Stdin}
			source = file.Rows().Reader(standardInput, readerFunc(f.stdin.record))
		} else if err != nil || !info.Mode().IsRegular() {
			continue
		}
		found, _ := source.With(s.reading().ForSource()...).Columns(ctx)
		columns = append(columns, found...)
		_ = source.Close() // it has only read
	}
	return columns
}

const standardInput = "standard input"

// project is [file.Project], but with the standard input that a [Front] may have looked at.
func project[T any](p *plan, fields []file.Field, newDecoder func() file.Decoder[T], paths []string) *file.Source[T] {
	if p.front == nil || p.front.stdin == nil {
		return file.Project(fields, newDecoder, paths...)
	}
	source := file.Project(fields, newDecoder)
	for _, path := range paths {
		if path == cli.Standard {
			source.Reader(standardInput, p.front.stdin)
		} else {
			source.Reader(path, nil)
		}
	}
	return source
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

// replay reads again what was recorded, and then the rest. A recording that still waits for input when that begins loses nothing.
type replay struct {
	source io.Reader
	// reading is held across a read of the source, and mu guards the rest.
	reading, mu sync.Mutex
	recorded    bytes.Buffer
	begun       bool
}

func (r *replay) record(into []byte) (int, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	r.mu.Lock()
	begun := r.begun
	r.mu.Unlock()
	if begun {
		return 0, io.EOF
	}
	n, err := r.source.Read(into)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorded.Write(into[:n])
	return n, err
}

func (r *replay) Read(into []byte) (int, error) {
	if n := r.take(into); n > 0 {
		return n, nil
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	if n := r.take(into); n > 0 {
		return n, nil
	}
	return r.source.Read(into)
}

func (r *replay) take(into []byte) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begun = true
	n, _ := r.recorded.Read(into) // its only error is that it is empty
	return n
}
