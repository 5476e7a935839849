package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/typesys"
)

// Converter returns the rows of a binary file as JSON Lines, and the names of all its columns. Unless
// fields is nil, it may leave out what those do not name. Equal arguments must give equal text.
type Converter func(file io.ReaderAt, size int64, fields []string) (rows io.Reader, columns []string, err error)

// Convert has inputs that begin with magic read through a converter, as package parquet does.
// Such an input cannot be followed, and a pipe is first copied to a temporary file.
func Convert(magic string, converter Converter) Option {
	return func(s *readSettings) {
		s.converters = append(slices.Clip(s.converters), binaryFormat{magic, converter})
	}
}

// OnlyFields lets a [Converter] skip the columns that the source's fields do not name.
// [Record.Row], [Record.Text] and the text of an unreadable row then lack those.
func OnlyFields() Option { return func(s *readSettings) { s.onlyFields = true } }

type binaryFormat struct {
	magic   string
	convert Converter
}

// conversion is what a stream keeps of an input that is converted.
type conversion struct {
	columns []string
	// copied holds a pipe's bytes.
	copied *os.File
}

func (c *conversion) close() {
	if c != nil && c.copied != nil {
		_ = c.copied.Close()
		_ = os.Remove(c.copied.Name())
	}
}

// picked returns the fields for a converter. The text that it gives depends on them.
func (r *request) picked() []string {
	if !r.onlyFields {
		return nil
	}
	names := []string{}
	for _, field := range r.fields {
		names = append(append(names, field.Name), field.parts(nil)...)
	}
	return names
}

// openText makes text of the raw bytes.
func (st *stream) openText(req *request) (*textio.Reader, error) {
	raw, found, err := findFormat(st.raw, req.converters)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return textio.Open(raw, req.Encoding)
	case st.file != nil && st.live != nil:
		return nil, errors.New("a file of its format is whole once it is written, so it cannot be followed")
	}
	st.converted = new(conversion)
	whole, size, err := st.whole(raw)
	if err != nil {
		return nil, err
	}
	text := &textio.Reader{Start: -1}
	text.Reader, st.converted.columns, err = found.convert(whole, size, req.picked())
	return text, err
}

// findFormat returns the format whose magic begins raw, or nil, and a reader of all the bytes.
// It reads on only while they match, as a live input may have no more for now.
func findFormat(raw io.Reader, formats []binaryFormat) (all io.Reader, found *binaryFormat, err error) {
	var head []byte
	for i, f := range formats {
		for len(head) < len(f.magic) && strings.HasPrefix(f.magic, string(head)) {
			var next [1]byte
			if _, err := io.ReadFull(raw, next[:]); errors.Is(err, io.EOF) {
				return bytes.NewReader(head), nil, nil
			} else if err != nil {
				return nil, nil, err
			}
			head = append(head, next[0])
		}
		if strings.HasPrefix(string(head), f.magic) {
			found = &formats[i]
			break
		}
	}
	return io.MultiReader(bytes.NewReader(head), raw), found, nil
}

// whole returns the input in a form that can be read in any order.
func (st *stream) whole(raw io.Reader) (_ io.ReaderAt, size int64, err error) {
	if st.file != nil {
		info, err := st.file.Stat()
		if err != nil {
			return nil, 0, err
		}
		return attachedFile{st}, info.Size(), nil
	}
	if st.converted.copied, err = os.CreateTemp("", "weir-input"); err != nil {
		return nil, 0, err
	}
	_ = os.Remove(st.converted.copied.Name()) // where the system allows it, even a kill then leaves nothing
	size, err = io.Copy(st.converted.copied, raw)
	return st.converted.copied, size, err
}

// attachedFile reads a stream's file, which may be closed and opened anew between two reads.
type attachedFile struct{ st *stream }

func (f attachedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.st.file.ReadAt(p, offset)
	f.st.raw.count.Add(int64(n))
	return n, err
}

// adapt returns the request by which to work out a stream's layout. It refuses a field that a converted input lacks.
func (c *conversion) adapt(req *request, input string) (*request, error) {
	if c == nil {
		return req, nil
	}
	for _, field := range req.required() {
		for _, name := range field.needs(c.columns) {
			if !c.mayHave(name) {
				return nil, missingColumn(input, name, c.columns)
			}
		}
	}
	adapted := *req
	adapted.format, adapted.Pattern = formatJSONLines, nil
	return &adapted, nil
}

// mayHave reports whether name is a column, or a.b for some column a.
func (c *conversion) mayHave(name string) bool {
	for dot := range len(name) {
		if name[dot] == '.' && typesys.FindName(c.columns, name[:dot]) >= 0 {
			return true
		}
	}
	return typesys.FindName(c.columns, name) >= 0
}

// picking returns a request that picks the given fields, or all for nil.
func (r *request) picking(names []string) *request {
	other := *r
	other.onlyFields, other.fields = names != nil, nil
	for _, name := range names {
		other.fields = append(other.fields, Field{Name: name})
	}
	return &other
}

// verifyPicked is [verify] for a position that was reached with other fields picked, as before
// an upgrade. In a converted input it moves the position to the same row of the new text.
func verifyPicked(req *request, before []string, path string, at *position) (more bool, err error) {
	more, err = verify(req.picking(before), path, *at)
	if now := req.picked(); err != nil || at.Offset == 0 || slices.Equal(before, now) && (before == nil) == (now == nil) {
		return more, err
	}
	st, err := openFile(req, path, at.Layout)
	if err != nil {
		return false, err
	}
	defer st.close()
	if st.converted == nil {
		return more, nil
	}
	moved, text := position{Layout: at.Layout, Carry: at.Carry}, bufio.NewReaderSize(st.text, largestBlock)
	for moved.Lines < at.Lines {
		line, err := text.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false, fmt.Errorf("%s: %w", path, err)
		}
		moved = moved.after(line)
	}
	*at = moved
	return more, nil
}
