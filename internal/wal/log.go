// Package wal is the write-ahead log behind a durable feed.
package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// log is a sequence of frames on disk. One goroutine may append while another reads and trims.
type log struct {
	folder      folder
	name        string
	segmentSize int64
	identity    identity

	// The appender's. Dirty says that tail may hold bytes beyond the end.
	tail      file
	tailStart int64
	dirty     bool
	frame     []byte

	// The reader's.
	reading      file
	readingStart int64

	// headMu orders the writes of the head.
	headMu sync.Mutex
	head   head

	mu     sync.Mutex
	starts []int64
	end    int64
}

func (l *log) headName() string { return l.name + ".head" }

func (l *log) segmentName(start int64) string { return fmt.Sprintf("%s-%020d.log", l.name, start) }

// list finds the segments.
func (l *log) list() error {
	names, err := l.folder.names()
	for _, name := range names {
		start, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, l.name+"-"), ".log"), 10, 64)
		if err == nil && name == l.segmentName(start) {
			l.starts = append(l.starts, start)
		}
	}
	slices.Sort(l.starts)
	return err
}

// load checks the whole log and shows visit each frame. It changes nothing, and finds no log in a folder without one.
func (l *log) load(visit func(at int64, body []byte) error) (found bool, err error) {
	if err := l.list(); err != nil {
		return false, err
	}
	data, err := l.folder.read(l.headName())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// The head is written last when a log is created.
	if len(strings.Trim(string(data), "\x00")) == 0 && l.holdsNothing() {
		return false, nil
	}
	if l.head, err = decodeHead(data); err != nil {
		return false, fmt.Errorf("%s: %w", l.headName(), err)
	}
	l.identity, l.end = identity(l.head.Identity), l.head.First
	for _, start := range []int64{l.head.First, l.head.Last} {
		if !slices.Contains(l.starts, start) {
			return false, fmt.Errorf("%w: %s is missing", ErrDamaged, l.segmentName(start))
		}
	}
	for _, start := range l.starts[slices.Index(l.starts, l.head.First):] {
		if err := l.loadSegment(start, visit); err != nil {
			return false, fmt.Errorf("%s: %w", l.segmentName(start), err)
		}
	}
	if l.end < l.head.End {
		return false, fmt.Errorf("%s: %w: its last %d bytes are lost", l.segmentName(l.tailStart), ErrDamaged, l.head.End-l.end)
	}
	return true, nil
}

func (l *log) holdsNothing() bool {
	if len(l.starts) == 0 {
		return true
	}
	data, err := l.folder.read(l.segmentName(0))
	return len(l.starts) == 1 && err == nil && len(data) == 0
}

func (l *log) loadSegment(start int64, visit func(at int64, body []byte) error) error {
	if start != l.end {
		return fmt.Errorf("%w: the segment before it ends at %d", ErrDamaged, l.end)
	}
	data, err := l.folder.read(l.segmentName(start))
	l.tailStart = start
	for offset := 0; err == nil && offset < len(data); offset = int(l.end - start) {
		body := l.identity.body(data[offset:], l.end)
		if body == nil {
			if start == l.starts[len(l.starts)-1] && l.identity.torn(data, start, offset) {
				break
			}
			return fmt.Errorf("%w: the checksum at byte %d does not match", ErrDamaged, offset)
		}
		err = visit(l.end, body)
		l.end += int64(frameHeaderLen + len(body))
	}
	return err
}

// begin readies a loaded log for appending, or creates it. What a killed run
// wrote without syncing becomes durable here, before anything is built on it.
func (l *log) begin() error {
	if l.identity == 0 {
		l.identity, l.starts = identity(rand.Uint64()|1), []int64{0}
	}
	if err := l.useSegment(l.tailStart); err != nil {
		return err
	}
	l.dirty = true
	if err := l.mend(); err != nil {
		return err
	}
	return l.folder.sync() // the head may be new
}

// useSegment appends to a segment from now on.
func (l *log) useSegment(start int64) error {
	f, err := l.folder.open(l.segmentName(start))
	if err != nil {
		return err
	}
	if err = l.folder.sync(); err == nil {
		err = l.changeHead(func(h *head) { h.Identity, h.Last = uint64(l.identity), start })
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	if l.tail != nil {
		_ = l.tail.Close() // it has been synced
		l.mu.Lock()
		l.starts = append(l.starts, start)
		l.mu.Unlock()
	}
	l.tail, l.tailStart = f, start
	return nil
}

func (l *log) changeHead(change func(*head)) error {
	l.headMu.Lock()
	defer l.headMu.Unlock()
	changed := l.head
	change(&changed)
	f, err := l.folder.open(l.headName())
	if err != nil {
		return err
	}
	if err = errors.Join(writeSynced(f, changed.encode(), 0), f.Close()); err == nil {
		l.head = changed
	}
	return err
}

// mend takes back what a failed or torn append left.
func (l *log) mend() error {
	if !l.dirty {
		return nil
	}
	err := l.tail.Truncate(l.end - l.tailStart)
	if err == nil {
		err = l.tail.Sync()
	}
	l.dirty = err != nil
	return err
}

// append returns once a frame is durable. After an error the log can still be used.
func (l *log) append(body []byte) error {
	err := l.mend()
	if err == nil && l.end-l.tailStart >= l.segmentSize {
		err = l.useSegment(l.end)
	}
	if err != nil {
		return err
	}
	l.frame = l.identity.appendFrame(l.frame[:0], body, l.end)
	if err := writeSynced(l.tail, l.frame, l.end-l.tailStart); err != nil {
		l.dirty = true
		_ = l.mend() // the next append tries again
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end += int64(len(l.frame))
	return nil
}

// length returns the position after the last durable frame.
func (l *log) length() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// first returns the position before which the log has been trimmed.
func (l *log) first() int64 {
	l.headMu.Lock()
	defer l.headMu.Unlock()
	return l.head.First
}

// segmentOf returns the start of the segment with a position in it, or of the first.
func (l *log) segmentOf(at int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	next, _ := slices.BinarySearch(l.starts, at+1)
	return l.starts[max(next-1, 0)]
}

// read returns the body of the frame at a position.
func (l *log) read(at int64) (body []byte, err error) {
	start := l.segmentOf(at)
	if l.reading == nil || l.readingStart != start {
		l.stopReading()
		f, err := l.folder.open(l.segmentName(start))
		if err != nil {
			return nil, err
		}
		l.reading, l.readingStart = f, start
	}
	frame := make([]byte, frameHeaderLen)
	if _, err = l.reading.ReadAt(frame, at-start); err == nil {
		frame = make([]byte, l.identity.frameLen(frame, at))
		_, err = l.reading.ReadAt(frame, at-start)
	}
	// The end of a file must not pass for the end of a source.
	body = l.identity.body(frame, at)
	if errors.Is(err, io.EOF) || err == nil && body == nil {
		return nil, fmt.Errorf("%s: %w: the frame at byte %d is changed or cut short", l.segmentName(start), ErrDamaged, at-start)
	}
	return body, err
}

func (l *log) stopReading() {
	if l.reading != nil {
		_ = l.reading.Close() // nothing was written through it
		l.reading = nil
	}
}

// trim deletes the segments that end at or before a position, but for the last.
func (l *log) trim(before int64) error {
	first := l.segmentOf(before)
	if first == l.segmentOf(0) {
		return nil
	}
	l.stopReading()
	err := l.changeHead(func(h *head) { h.First = max(h.First, first) })
	for err == nil && l.segmentOf(0) < first {
		err = l.folder.remove(l.segmentName(l.segmentOf(0)))
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			l.mu.Lock()
			l.starts, err = l.starts[1:], nil
			l.mu.Unlock()
		}
	}
	return err
}

// noteEnd saves the log's length, so that the next run can tell a lost end from a torn one.
// It must not run beside an append.
func (l *log) noteEnd() error { return l.changeHead(func(h *head) { h.End = l.end }) }

func (l *log) close() error {
	l.stopReading()
	if l.tail == nil {
		return nil
	}
	err := l.mend()
	if err == nil {
		err = l.noteEnd()
	}
	return errors.Join(err, l.tail.Close())
}
