package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/weir/weir/internal/wait"
)

const (
	followInterval = 100 * time.Millisecond
	followTail     = 256
	followHead     = 4 << 10
)

// follower reads a file as it grows. Its text ends once the file is truncated,
// or is read to its end and another has taken its path. It goes on, though, where
// the file at the path starts with all that was read, as a longer copy of it does.
type follower struct {
	ctx    context.Context
	file   *os.File
	path   string
	offset int64
	// tail is the last bytes read. A file that was truncated and has grown back no longer has them.
	tail []byte
	// head is the first bytes read, and sum the CRC-32 of all.
	head []byte
	sum  uint32
	// idle is told when waiting for the writer starts and stops.
	idle func(bool)
}

func (f *follower) bind(ctx context.Context, idle func(bool)) { f.ctx, f.idle = ctx, idle }

func (f *follower) Close() error { return f.file.Close() }

func (f *follower) ready(time.Time) bool {
	info, err := f.file.Stat()
	return err != nil || info.Size() != f.offset
}

func (f *follower) seek(offset int64) error {
	f.offset, f.head, f.tail = offset, make([]byte, min(offset, followHead)), make([]byte, min(offset, followTail))
	_, headErr := f.file.ReadAt(f.head, 0)
	_, tailErr := f.file.ReadAt(f.tail, offset-int64(len(f.tail)))
	sum, err := checksum(f.ctx, io.NewSectionReader(f.file, 0, offset), offset)
	f.sum = sum
	return cmp.Or(headErr, tailErr, err)
}

func (f *follower) Read(p []byte) (int, error) {
	defer f.idle(false)
	for {
		// Asked before reading, so that what was written before the rotation is not missed.
		replaced := f.replaced()
		n, err := f.file.ReadAt(p, f.offset)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case f.truncated(), n == 0 && replaced:
			if !f.takeUpCopy() {
				return 0, cmp.Or(f.ctx.Err(), io.EOF)
			}
			continue
		case n > 0:
			f.offset, f.sum = f.offset+int64(n), crc32.Update(f.sum, crc32.IEEETable, p[:n])
			f.head = append(f.head, p[:min(n, followHead-len(f.head))]...)
			f.tail = append(f.tail, p[max(0, n-followTail):n]...)
			f.tail = f.tail[max(0, len(f.tail)-followTail):]
			return n, nil
		}
		f.idle(true)
		if !wait.Sleep(f.ctx, followInterval) {
			return 0, f.ctx.Err()
		}
	}
}

// replaced waits for the new file to have content: until then the writer may still be using the old one.
func (f *follower) replaced() bool {
	mine, err := f.file.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(f.path)
	return err == nil && current.Size() > 0 && !os.SameFile(mine, current)
}

func (f *follower) truncated() bool {
	var now [followTail]byte
	n, _ := f.file.ReadAt(now[:len(f.tail)], f.offset-int64(len(f.tail)))
	return !bytes.Equal(now[:n], f.tail)
}

// takeUpCopy changes to the file at the path, if that starts with all that was read.
func (f *follower) takeUpCopy() bool {
	next, err := openShared(f.path)
	if err != nil {
		return false
	}
	copied := f.awaitCopy(next)
	if copied {
		sum, err := checksum(f.ctx, io.NewSectionReader(next, 0, f.offset), f.offset)
		copied = err == nil && sum == f.sum
	}
	if copied {
		f.file, next = next, f.file
	}
	_ = next.Close() // nothing was written
	return copied
}

// awaitCopy reports whether a file is as long as what was read. While it starts alike and grows, it is
// waited for, as it may be a copy that is being written in place.
func (f *follower) awaitCopy(next *os.File) bool {
	head := make([]byte, len(f.head))
	for size, stalls := int64(-1), 0; ; stalls++ {
		info, err := next.Stat()
		n, _ := next.ReadAt(head, 0)
		if err != nil || !bytes.HasPrefix(f.head, head[:n]) {
			return false
		}
		if info.Size() != size {
			size, stalls = info.Size(), 0
		}
		// A short start may be no more than the header of a new log.
		mostStalls := 3
		if n == followHead {
			mostStalls = 100
		}
		if size >= f.offset || stalls == mostStalls {
			return size >= f.offset
		}
		f.idle(true)
		if !wait.Sleep(f.ctx, followInterval) {
			return false
		}
	}
}
