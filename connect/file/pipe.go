package file

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weir/weir/internal/panics"
)

// pipe reads on a goroutine of its own, so that waiting for a reader can be interrupted.
type pipe struct {
	ctx    context.Context
	chunks chan pipeChunk
	head   pipeChunk
	closed chan struct{}
	done   chan struct{}
	idle   func(bool)
	// credit is how much longer it may keep the source waiting before it is idle.
	credit time.Duration

	mu sync.Mutex
	// interruptible is the reader, if it has deadlines.
	interruptible interface{ SetReadDeadline(time.Time) error }
}

type pipeChunk struct {
	data []byte
	err  error
}

const (
	pipeChunkSize = 64 << 10
	pipeQueue     = 4
	// pipeCredit is the most credit that a pipe has, and what pipeChunkSize bytes earn it.
	// So a file that is piped in keeps its turn, and a trickle holds no other input up.
	pipeCredit = time.Second
)

// newPipe starts reading. Opening happens on the goroutine too, as a named pipe waits for its writer.
func newPipe(open func() (r io.Reader, release func(), err error)) *pipe {
	p := &pipe{chunks: make(chan pipeChunk, pipeQueue), closed: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		r, release, err := open()
		if err != nil {
			p.chunks <- pipeChunk{err: err}
			return
		}
		defer release()
		p.mu.Lock()
		p.interruptible, _ = r.(interface{ SetReadDeadline(time.Time) error })
		p.mu.Unlock()
		p.pump(r)
	}()
	return p
}

func (p *pipe) pump(r io.Reader) {
	// One buffer is being filled and one read while the others are queued.
	var buffers [pipeQueue + 2][]byte
	for i := 0; ; i = (i + 1) % len(buffers) {
		select {
		case <-p.closed:
			return
		default:
		}
		if buffers[i] == nil {
			buffers[i] = make([]byte, pipeChunkSize)
		}
		n, err := readSome(r, buffers[i])
		select {
		case p.chunks <- pipeChunk{buffers[i][:n], err}:
		case <-p.closed:
		}
		if err != nil {
			return
		}
	}
}

// readSome turns a panic of the user's reader into an error.
func readSome(r io.Reader, into []byte) (n int, err error) {
	defer panics.Into(&err)
	if n, err = io.ReadAtLeast(r, into, 1); n < 0 || n > len(into) {
		return 0, fmt.Errorf("the reader claims to have put %d bytes in a buffer of %d", n, len(into))
	}
	return n, err
}

func (p *pipe) bind(ctx context.Context, idle func(bool)) {
	p.ctx, p.idle, p.credit = ctx, idle, pipeCredit
}

func (p *pipe) Read(into []byte) (int, error) {
	if len(p.head.data) == 0 && p.head.err == nil {
		if err := p.await(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.head.data)
	p.head.data = p.head.data[n:]
	p.credit = min(p.credit+time.Duration(n)*pipeCredit/pipeChunkSize, pipeCredit)
	return n, p.head.err
}

func (p *pipe) await() error {
	deadline := time.Now().Add(p.credit)
	ready := p.ready(deadline)
	if p.credit = max(time.Until(deadline), 0); ready {
		return nil
	}
	p.idle(true)
	defer p.idle(false)
	select {
	case p.head = <-p.chunks:
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p *pipe) ready(deadline time.Time) bool {
	if len(p.head.data) > 0 || p.head.err != nil {
		return true
	}
	if len(p.chunks) > 0 {
		p.head = <-p.chunks
		return true
	}
	wait := time.Until(deadline)
	if wait <= 0 {
		return false
	}
	select {
	case p.head = <-p.chunks:
		return true
	case <-time.After(wait):
	case <-p.ctx.Done():
	}
	return false
}

// Close stops the goroutine. If the reader has no deadlines, that happens when its Read returns.
func (p *pipe) Close() error {
	close(p.closed)
	p.mu.Lock()
	r := p.interruptible
	p.mu.Unlock()
	if r != nil && r.SetReadDeadline(time.Now()) == nil {
		<-p.done
		return r.SetReadDeadline(time.Time{})
	}
	return nil
}
