package file

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/typesys"
)

// view returns b as a string, valid until b changes.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

const (
	// longestBuffer holds the longest record with its CRLF.
	longestBuffer = typesys.MaxMessageSize + 2
	// patience is how long a live input gets to complete a sample or a huge record.
	patience = 200 * time.Millisecond
)

// liveReader is input that may have to be waited for.
type liveReader interface {
	io.ReadCloser
	// ready reports whether Read can return at once, waiting for that until the deadline.
	ready(deadline time.Time) bool
	// bind makes ctx interrupt every wait from now on, and tells idle when waiting for a writer starts and stops.
	bind(ctx context.Context, idle func(bool))
}

// stream is the text of one file or pipe, handed out in whole records.
type stream struct {
	// file is set for a regular file, and live for a pipe or a followed file.
	file *os.File
	live liveReader
	raw  *countingReader
	text *textio.Reader
	// converted is set if the text comes from a [Converter].
	converted *conversion
	// pending[taken:] was read and given back.
	pending []byte
	taken   int
	// err ended the text.
	err error
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count.Add(int64(n))
	return n, err
}

func (st *stream) close() {
	// Nothing was written, so closing can lose nothing.
	st.converted.close()
	if st.live != nil {
		_ = st.live.Close()
	}
	if st.file != nil {
		_ = st.file.Close()
	}
}

// narrow leaves out of the text what is no part of it: leading zero bytes, and all around the wanted records.
func (st *stream) narrow(req *request, lay *layout) (err error) {
	if lay == nil || lay.SkipsZeros {
		most := int64(math.MaxInt64)
		if st.file == nil {
			most = 100 * longestBuffer // a device may give them for ever
		}
		err = st.text.SkipZeros(most)
	}
	if req.Follow && errors.Is(err, textio.ErrOnlyZeros) {
		err = nil // it was truncated again
	}
	if req.Records != "" && st.converted == nil {
		st.text.Reader, st.text.Start = newRecordsReader(st.text.Reader, req.Records), -1
	}
	return err
}

// seekable reports whether a place in the text can be found in the raw bytes.
func (st *stream) seekable() bool { return st.text.Start >= 0 }

// detach closes the file and keeps all else, for attach to go on with the file opened anew.
func (st *stream) detach() {
	if st.file != nil {
		_ = st.file.Close()
		st.file = nil
	}
}

func (st *stream) attach(f *os.File) error {
	st.file, st.raw.Reader = f, f
	_, err := f.Seek(st.raw.count.Load(), io.SeekStart)
	return err
}

// putBack makes text, which it keeps, the next to be read.
func (st *stream) putBack(text []byte) {
	st.pending, st.taken = append(text, st.pending[st.taken:]...), 0
}

// lineGoesOn reports whether there is more text before the next line end.
func (st *stream) lineGoesOn() bool {
	next := st.fill(nil, 1, 0)
	st.unread(next)
	return len(next) > 0 && next[0] != '\r' && next[0] != '\n'
}

// drained reports whether nothing is left to read, and ended whether that is the text's proper end.
func (st *stream) drained() bool { return st.err != nil && st.taken == len(st.pending) }
func (st *stream) ended() bool   { return st.drained() && errors.Is(st.err, io.EOF) }

// fill grows buf to size. A live input may add less: at least one read's worth,
// and what else comes within wait.
func (st *stream) fill(buf []byte, size int, wait time.Duration) []byte {
	start := len(buf)
	buf = slices.Grow(buf, size-start)
	n := copy(buf[start:size], st.pending[st.taken:])
	buf, st.taken = buf[:start+n], st.taken+n
	var deadline time.Time
	for len(buf) < size && st.err == nil {
		if st.live != nil && len(buf) > start {
			if deadline.IsZero() {
				deadline = time.Now().Add(wait)
			}
			if !st.live.ready(deadline) {
				break
			}
		}
		n, st.err = st.text.Read(buf[len(buf):size])
		buf = buf[:len(buf)+n]
	}
	return buf
}

// unread gives back the end of what fill returned.
func (st *stream) unread(rest []byte) {
	if st.taken < len(st.pending) {
		st.taken -= len(rest)
		return
	}
	if cap(st.pending) > 4*len(rest)+4096 {
		st.pending = nil
	}
	st.pending, st.taken = append(st.pending[:0], rest...), 0
}

// next reads about size bytes of whole records into buf's memory.
func (st *stream) next(buf []byte, size int, lay *layout) ([]byte, error) {
	buf = buf[:0]
	for wait := time.Duration(0); ; {
		buf = st.fill(buf, size, wait)
		n := len(buf)
		if !st.ended() {
			n = lay.cut(view(buf))
		}
		if lay.Format == formatCSV && n == 0 && len(buf) == longestBuffer {
			// A quote that stays open this long costs only its own line.
			n = strings.IndexByte(view(buf), lay.Newline) + 1
		}
		switch {
		case n > 0:
			st.unread(buf[n:])
			return buf[:n], nil
		case len(buf) == longestBuffer:
			return buf[:0], ErrTooLong
		case st.drained():
			return buf[:0], st.err
		case len(buf) == size:
			size, wait = min(4*size, longestBuffer), patience
		}
	}
}
