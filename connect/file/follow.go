package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/weir/weir/internal/wait"
)

const (
	followInterval = 100 * time.Millisecond
	followTail     = 256
)

// follower reads a file as it grows. Its text ends once the file is truncated,
// or is read to its end and another has taken its path.
type follower struct {
	ctx    context.Context
	file   *os.File
	path   string
	offset int64
	// tail is the last bytes read. A file that was truncated and has grown back no longer has them.
	tail []byte
	// idle is told when waiting for the writer starts and stops.
	idle func(bool)
}

func (f *follower) bind(ctx context.Context, idle func(bool)) { f.ctx, f.idle = ctx, idle }

func (f *follower) Close() error { return nil }

func (f *follower) ready(time.Time) bool {
	info, err := f.file.Stat()
	return err != nil || info.Size() != f.offset
}

func (f *follower) seek(offset int64) error {
	f.offset, f.tail = offset, make([]byte, min(offset, followTail))
	_, err := f.file.ReadAt(f.tail, offset-int64(len(f.tail)))
	return err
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
			return 0, io.EOF
		case n > 0:
			f.offset += int64(n)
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
