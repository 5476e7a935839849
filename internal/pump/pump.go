// Package pump reads an [io.Reader] on a goroutine of its own, so that waiting
// for it can be interrupted.
package pump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/wait"
)

// ChunkSize is the most that a pump reads at once.
const ChunkSize = 64 << 10

// readAhead is how many chunks a pump may have waiting.
const readAhead = 4

// Pump holds what has been read until its one consumer takes it. Stop and Close may be called from any goroutine.
type Pump struct {
	// chunks is closed after the last. By then cause says why.
	chunks chan []byte
	cause  error
	// head is the rest of the chunk being taken, and end the error that follows the last.
	head []byte
	end  error

	// stopped ends the reading, and closed also the wait to hand a chunk over.
	stopped, closed, done chan struct{}
	mu                    sync.Mutex
	// interruptible is the reader, if it takes deadlines. It does not change once stopped is closed.
	interruptible deadliner
}

type deadliner interface{ SetReadDeadline(time.Time) error }

// Start reads r. It calls notify after each chunk, and after the end.
func Start(r io.Reader, notify func()) *Pump {
	return start(notify, func(p *Pump) error { return p.read(r, notify) })
}

// Open reads a file. Opening happens on the goroutine too, as a named pipe waits for its writer.
func Open(path string) *Pump {
	return start(func() {}, func(p *Pump) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		return p.read(f, func() {})
	})
}

func start(notify func(), read func(*Pump) error) *Pump {
	p := &Pump{chunks: make(chan []byte, readAhead), stopped: make(chan struct{}), closed: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.cause = cmp.Or(read(p), io.EOF)
		close(p.chunks)
		if !wait.Closed(p.closed) {
			notify()
		}
	}()
	return p
}

func (p *Pump) read(r io.Reader, notify func()) (err error) {
	defer panics.Into(&err)
	p.mu.Lock()
	if !wait.Closed(p.stopped) {
		p.interruptible, _ = r.(deadliner)
	}
	p.mu.Unlock()
	// One buffer is being filled and one taken while the others are queued.
	var buffers [readAhead + 2][]byte
	for sent := 0; err == nil && !wait.Closed(p.stopped); {
		buffer := &buffers[sent%len(buffers)]
		if *buffer == nil {
			*buffer = make([]byte, ChunkSize)
		}
		var n int
		n, err = r.Read(*buffer)
		if n < 0 || n > ChunkSize {
			return fmt.Errorf("the reader claims to have put %d bytes in a buffer of %d", n, ChunkSize)
		}
		if n > 0 && !wait.Closed(p.closed) {
			select {
			case p.chunks <- (*buffer)[:n]:
				sent++
				notify()
			case <-p.closed:
			}
		}
	}
	// The lock waits for a Stop in progress, whose deadline may be felt before stopped is closed.
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) && wait.Closed(p.stopped) {
		return nil
	}
	return err
}

// Ready reports whether Take has something to return.
func (p *Pump) Ready() bool {
	if len(p.head) == 0 && p.end == nil {
		select {
		case chunk, more := <-p.chunks:
			p.receive(chunk, more)
		default:
			return false
		}
	}
	return true
}

// Wait is Ready, but waits for that until ctx ends or timeout, which may be nil, delivers.
func (p *Pump) Wait(ctx context.Context, timeout <-chan time.Time) bool {
	for stopped := p.stopped; !p.Ready(); stopped = nil {
		select {
		case chunk, more := <-p.chunks:
			p.receive(chunk, more)
		case <-stopped:
			// A Read that could not be interrupted may never return.
			if p.interruptible == nil && !p.Ready() {
				p.end = io.EOF
			}
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (p *Pump) receive(chunk []byte, more bool) {
	p.head = chunk
	if !more {
		p.end = p.cause
	}
}

// Take returns up to most bytes, which are valid until the next Ready or Wait. After the last
// it returns the reader's error, or [io.EOF] for a proper end or a stop. The pump must be ready.
func (p *Pump) Take(most int) ([]byte, error) {
	taken := p.head[:min(most, len(p.head))]
	p.head = p.head[len(taken):]
	return taken, p.end
}

// Stop makes the pump read no more. What it has read can still be taken.
func (p *Pump) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait.Closed(p.stopped) {
		return
	}
	if p.interruptible != nil && p.interruptible.SetReadDeadline(time.Now()) != nil {
		p.interruptible = nil
	}
	close(p.stopped)
}

// Close ends the goroutine, and may be called once. If the reader has no deadlines, that happens when its Read returns.
func (p *Pump) Close() {
	p.Stop()
	close(p.closed)
	if p.interruptible != nil {
		<-p.done
		_ = p.interruptible.SetReadDeadline(time.Time{}) // fails only if it has been closed
	}
}
