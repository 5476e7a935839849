package file

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync/atomic"

	"github.com/weir/weir/internal/pump"
)

// input is one path or reader.
type input struct {
	name   string
	reader io.Reader
	// rotated is where the file that a restored position is in has been moved, if it has.
	rotated string
	// stream is the text, if it has been opened. Spent says that a pipe was ever read.
	stream *stream
	spent  bool
	// surveyed is the layout that was found before the run.
	surveyed *layout
	// seen is a regular file as it was when last measured or opened.
	seen os.FileInfo
	// closable says that the file may be closed and opened again during the run, and wasClosed that it has been.
	closable, wasClosed bool
	// unverified says that it has changed since the text that was read of it was last checked.
	unverified bool

	bytesRead, size atomic.Int64
	// idle says that it waits for a writer, and changing that a closable file has had one during the run.
	idle, changing atomic.Bool
}

// isPipe reports whether the input can be read only once.
func (in *input) isPipe() bool {
	if in.reader != nil {
		return true
	}
	info, err := os.Stat(in.name)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// measure checks that the input is there, and notes its size, or -1.
func (in *input) measure() error {
	in.size.Store(-1)
	var info os.FileInfo
	if f, ok := in.reader.(*os.File); ok {
		info, _ = f.Stat()
	} else if in.reader == nil {
		var err error
		if info, err = os.Stat(in.name); err != nil {
			return err
		}
		if info.IsDir() {
			return fmt.Errorf("%s is a directory, not a file", in.name)
		}
		if info.Mode().IsRegular() {
			in.see(info)
		}
	}
	if info != nil && info.Mode().IsRegular() {
		in.size.Store(info.Size())
	}
	return nil
}

// see notes the state of a regular file, and reports whether it differs from the last.
func (in *input) see(now os.FileInfo) (changed bool) {
	before := in.seen
	in.seen = now
	changed = before == nil || !os.SameFile(before, now) || before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime())
	if changed {
		in.surveyed = nil
	}
	return changed
}

// forgetSurvey has a file surveyed again. A pipe cannot be.
func (in *input) forgetSurvey() {
	if in.stream == nil {
		in.surveyed = nil
	}
}

func (in *input) closeStream() {
	if in.stream != nil {
		in.stream.close()
		in.stream = nil
	}
}

// setAside closes a file that is to be read further. Compressed text cannot be
// entered in the middle, so its decoder is kept, but only from the second time:
// files that follow each other in time are each set aside once, near their start.
func (in *input) setAside() {
	if in.stream != nil && !in.stream.seekable() && in.wasClosed {
		in.stream.detach()
	} else {
		in.closeStream()
	}
	in.wasClosed = true
}

func (in *input) openPipe(ctx context.Context, req *request, idle func(bool)) (*stream, error) {
	if in.spent {
		return nil, ErrNotReplayable
	}
	in.spent = true
	live := &pipe{}
	if in.reader != nil {
		live.pump = pump.Start(in.reader, func() {})
	} else {
		live.pump = pump.Open(in.name)
	}
	return startStream(ctx, req, &stream{live: live, raw: &countingReader{live, &in.bytesRead}}, nil, idle)
}

// openFile opens a regular file apart from the run: it is not followed and adds no progress.
func openFile(req *request, path string, lay *layout) (*stream, error) {
	f, err := openShared(path)
	if err != nil {
		return nil, err
	}
	return startStream(context.Background(), req, &stream{file: f, raw: &countingReader{f, new(atomic.Int64)}}, lay, nil)
}

// open makes the input's stream ready to be read at a position.
func (in *input) open(ctx context.Context, req *request, path string, from position, idle func(bool)) (err error) {
	switch {
	case in.closable, in.stream == nil && !in.isPipe():
		err = in.openAt(ctx, req, path, from, idle)
	case in.stream == nil:
		in.stream, err = in.openPipe(ctx, req, idle)
	default:
		in.stream.live.bind(ctx, idle)
	}
	return err
}

func (in *input) openAt(ctx context.Context, req *request, path string, from position, idle func(bool)) error {
	f, err := openShared(path)
	if err != nil {
		return err
	}
	changed, err := in.recognise(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	if in.stream != nil && !changed {
		return in.stream.attach(f)
	}
	in.closeStream()
	in.bytesRead.Store(0)
	st := &stream{file: f, raw: &countingReader{f, &in.bytesRead}}
	seek := func(offset int64) error {
		_, err := f.Seek(offset, io.SeekStart)
		return err
	}
	if req.Follow {
		tail := &follower{file: f, path: in.name}
		st.live, st.raw.Reader, seek = tail, tail, tail.seek
	}
	st, err = startStream(ctx, req, st, from.Layout, idle)
	if err != nil {
		return err
	}
	switch {
	case from.Offset == 0:
	case in.unverified || !st.seekable():
		err = skipVerified(ctx, st, from)
	default:
		err = seek(st.text.Start + from.Offset)
		in.bytesRead.Store(st.text.Start + from.Offset)
		st.text.Reader = st.raw
	}
	if err != nil {
		st.close()
		return err
	}
	in.stream, in.unverified = st, false
	return nil
}

// recognise reports whether a closable file was written to while it was closed, and refuses one that has lost rows.
func (in *input) recognise(f *os.File) (changed bool, err error) {
	now, err := f.Stat()
	switch {
	case err != nil:
		return false, err
	case !in.closable:
		in.see(now)
		return false, nil
	case !os.SameFile(in.seen, now):
		return false, errors.New("another file has taken its name since the run began")
	case now.Size() < in.seen.Size():
		return false, fmt.Errorf("it was cut from %d to %d bytes during the run", in.seen.Size(), now.Size())
	}
	if changed = in.see(now); changed {
		in.unverified = true
		in.changing.Store(true)
	}
	return changed, nil
}

// skipVerified reads past the text before a position, which must be as it was.
func skipVerified(ctx context.Context, st *stream, to position) error {
	sum, err := checksum(ctx, st.text, to.Offset)
	if errors.Is(err, io.EOF) || err == nil && (sum != to.Sum || to.MidLine && st.lineGoesOn()) {
		return errors.New("the text up to here has changed since it was read")
	}
	return err
}

// startStream opens the text. Lay is its layout, if that is known.
func startStream(ctx context.Context, req *request, st *stream, lay *layout, idle func(bool)) (_ *stream, err error) {
	if st.live != nil {
		st.live.bind(ctx, idle)
	}
	if st.text, err = st.openText(req); err != nil {
		st.close()
		return nil, err
	}
	if err := st.narrow(req, lay); err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

// checksum returns the CRC-32 of the next size bytes, or io.EOF if there are fewer. It reads in steps, so that it can be interrupted.
func checksum(ctx context.Context, r io.Reader, size int64) (uint32, error) {
	sum := crc32.NewIEEE()
	for size > 0 && ctx.Err() == nil {
		n, err := io.CopyN(sum, r, min(size, 16<<20))
		if size -= n; err != nil {
			return 0, err
		}
	}
	return sum.Sum32(), ctx.Err()
}
