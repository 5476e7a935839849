package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/wait"
)

// workshop is what the feeders of one run share.
type workshop[T any] struct {
	req *request
	// depth is how many blocks of blockSize a feeder may have waiting for Read.
	depth, blockSize int
	work             chan *block[T]
	spare            sync.Pool
	// news holds a token when a block may have become ready.
	news chan struct{}
	// ended is closed when the parsers stop.
	ended <-chan struct{}
}

func (w *workshop[T]) wake() { wait.Notify(w.news) }

// recycle takes back a block, unless a parser may still be at it or a long record has stretched it.
func (w *workshop[T]) recycle(b *block[T]) {
	if b.parsed.Load() && cap(b.text) <= 2*w.blockSize {
		w.spare.Put(b)
	}
}

// feeder cuts an input's text into blocks, on a goroutine that has the input
// to itself. It can be stopped and started again.
type feeder[T any] struct {
	*workshop[T]
	*input
	path string
	at   position
	// limit is the offset at which it waits to be allowed more.
	limit atomic.Int64
	// guess is the latest carry that is known.
	guess atomic.Pointer[carry]

	ordered chan *block[T]
	// more holds a token when the limit has risen or a block has left ordered.
	more   chan struct{}
	cancel context.CancelFunc
	done   sync.WaitGroup
}

func (f *feeder[T]) running() bool { return f.cancel != nil }

func (f *feeder[T]) start(ctx context.Context) {
	if f.ordered == nil {
		f.ordered, f.more = make(chan *block[T], f.depth), make(chan struct{}, 1)
	}
	ctx, f.cancel = context.WithCancel(ctx)
	f.done.Go(func() { f.run(ctx) })
}

func (f *feeder[T]) stop() {
	f.cancel()
	f.done.Wait()
	f.cancel = nil
	f.limit.Store(0)
}

// allow lets the feeder read up to an offset.
func (f *feeder[T]) allow(limit int64) {
	if limit > f.limit.Load() {
		f.limit.Store(limit)
		wait.Notify(f.more)
	}
}

// next returns the next block, which may not be parsed yet, or nil.
func (f *feeder[T]) next() *block[T] {
	select {
	case b := <-f.ordered:
		wait.Notify(f.more)
		return b
	default:
		return nil
	}
}

func (f *feeder[T]) run(ctx context.Context) {
	for {
		err := f.feed(ctx)
		if ctx.Err() != nil {
			return
		}
		ended := errors.Is(err, io.EOF)
		again := ended && f.req.Follow && !f.isPipe()
		switch {
		case again:
			// The empty block moves the position off a file that may soon be gone.
			f.at, f.path, err = position{Previous: cmp.Or(f.at.Layout, f.at.Previous), Rotations: listRotations(f.req, f.name)}, f.name, nil
			f.closeStream()
		case !ended:
			err = f.located(f.at.Lines, err)
		}
		b := f.borrow(ctx, false)
		if b == nil {
			return
		}
		b.from, b.err = f.at, err
		b.parsed.Store(true)
		f.ordered <- b
		if f.wake(); !again {
			return
		}
	}
}

// feed reads one file to its end, which it returns as io.EOF.
func (f *feeder[T]) feed(ctx context.Context) error {
	err := f.open(ctx, f.req, f.path, f.at, f.setIdle)
	if err != nil {
		return err
	}
	st, lay := f.stream, cmp.Or(f.at.Layout, f.surveyed)
	if lay == nil {
		lay, err = f.sniff(ctx, f.req, st, f.at.Previous, nil)
	} else {
		err = lay.checkColumns(f.req, f.name)
	}
	if err != nil {
		return err
	}
	if f.at.Layout == nil {
		f.at.Layout = lay
		f.at = f.at.after(st.fill(nil, lay.Start, 0))
	}
	// The first block ignores the limit, which was set without knowing how long the header is.
	for limited := false; ; limited = true {
		b := f.borrow(ctx, limited)
		if b == nil {
			return ctx.Err()
		}
		// A little more than is allowed, so that the last whole record reaches the limit.
		const slack = 1 << 10
		size := min(f.blockSize, slack+int(min(max(f.limit.Load()-f.at.Offset, 0), largestBlock)))
		if b.text, err = st.next(b.text, size, lay); err != nil {
			if len(lay.Columns) == 0 && f.at.Offset == 0 {
				f.at.Layout = nil // an empty file decides nothing about what it may grow into
			}
			f.spare.Put(b)
			return err
		}
		b.from, f.at = f.at, f.at.after(b.text)
		b.from.Carry = *f.guess.Load()
		f.ordered <- b
		select {
		case f.work <- b:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *feeder[T]) setIdle(idle bool) {
	if f.idle.Swap(idle) != idle {
		f.wake()
	}
}

// borrow waits until a block may be filled, or returns nil when the feeder is to stop.
func (f *feeder[T]) borrow(ctx context.Context, limited bool) *block[T] {
	for len(f.ordered) == cap(f.ordered) || limited && f.at.Offset >= f.limit.Load() {
		select {
		case <-f.more:
		case <-ctx.Done():
			return nil
		}
	}
	b, ok := f.spare.Get().(*block[T])
	if !ok {
		return newBlock[T](f.name)
	}
	b.reset()
	b.input, b.text = f.name, b.text[:0]
	return b
}
