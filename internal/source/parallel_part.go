package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/wait"
)

// chunksAhead is how many Reads of up to a turn's length the parts of a [Parallel] source share.
const chunksAhead = 128

// part is one of the sources of [Parallel], with what has been read ahead of it.
type part[T any] struct {
	source   Source[T]
	position graph.Persistent
	// saving says that the position is noted after each Read.
	saving bool

	// Chunks go round: free, ahead, current. The channels have room for all of them.
	free, ahead chan *chunk[T]
	current     *chunk[T]
	// again lets the part be read after an error; failed says that it waits for that.
	again  chan struct{}
	failed bool
	// awaitedSince is when it was first found to have nothing, or zero.
	awaitedSince time.Time

	partProgress
}

// partProgress is how far a part's tuples have been handed over.
type partProgress struct {
	// Position is the part's snapshot from before the current chunk, and Taken
	// counts the tuples since. After a restore they are read again and skipped.
	Position []byte
	Taken    int
	Ended    bool
}

// chunk is the outcome of one Read of a part.
type chunk[T any] struct {
	Fetch[T]
	err   error
	after []byte
}

func (p *part[T]) check() error {
	switch p.source.(type) {
	case nil:
		return errors.New("the source is nil")
	case committer, backlogged:
		return errors.New("a Committer or a Backlogged source cannot be read ahead")
	}
	return nil
}

// prepare comes after the source's Open.
func (p *part[T]) prepare(saving bool, parts int) (err error) {
	if divided, ok := p.source.(splitter); ok && len(divided.Splits()) > 1 {
		return fmt.Errorf("it has %d splits, and a part can have only one", len(divided.Splits()))
	}
	depth := max(chunksAhead/parts, 2)
	p.free, p.ahead, p.again = make(chan *chunk[T], depth), make(chan *chunk[T], depth), make(chan struct{}, 1)
	for range depth {
		p.free <- new(chunk[T])
	}
	p.current, p.failed, p.awaitedSince = nil, false, time.Time{}
	p.saving = saving
	if saving {
		p.Position, err = p.snapshot()
	}
	return err
}

func (p *part[T]) snapshot() (_ []byte, err error) {
	defer panics.Into(&err)
	snapshot, err := p.position.Snapshot()
	return slices.Clone(snapshot), err
}

func (p *part[T]) close() (err error) {
	defer panics.Into(&err)
	p.free, p.ahead, p.current = nil, nil, nil
	return p.source.Close()
}

// readAhead runs on the part's own goroutine.
func (p *part[T]) readAhead(ctx context.Context, news chan<- struct{}) {
	// Large tuples get short chunks, so that all together take a few batches' memory.
	length := min(turnLength, max(footprint.BatchLen[T]()/16, 1))
	for order := []int{0}; ctx.Err() == nil; {
		var c *chunk[T]
		select {
		case c = <-p.free:
		case <-ctx.Done():
			return
		}
		*c = chunk[T]{Fetch: Fetch[T]{Values: slices.Grow(c.Values[:0], length)[:0:length], Order: order}}
		if !p.fill(ctx, c) {
			return
		}
		ended, failed := c.SplitEnded, c.err != nil
		p.ahead <- c
		wait.Notify(news)
		if ended {
			return
		}
		if failed {
			select {
			case <-p.again:
			case <-ctx.Done():
			}
		}
	}
}

// fill reads until there is something to hand over, and reports false if it was stopped before.
func (p *part[T]) fill(ctx context.Context, c *chunk[T]) bool {
	for !c.heard() && c.err == nil {
		if ctx.Err() != nil {
			return false
		}
		switch err := callRead(ctx, p.source, &c.Fetch); {
		case errors.Is(err, io.EOF):
			c.SplitEnded = true
		case ctx.Err() == nil || !errors.Is(err, ctx.Err()):
			c.err = err
		}
	}
	if p.saving {
		var err error
		c.after, err = p.snapshot()
		if err != nil {
			*c = chunk[T]{err: actors.Fatal(fmt.Errorf("saving its position: %w", err))}
		}
	}
	return true
}

func (p *part[T]) ready() bool { return p.current != nil || len(p.ahead) > 0 }

// retry has a part that failed read again. Waiting until it is wanted keeps to the restart policy's backoff.
func (p *part[T]) retry() {
	if p.failed {
		p.failed = false
		p.again <- struct{}{}
	}
}

// take moves tuples of a part that is ready to fetch, and with a chunk's last all else that its Read brought.
func (p *part[T]) take(fetch *Fetch[T]) error {
	if p.current == nil {
		p.current = <-p.ahead
	}
	c := p.current
	rest := c.Values[min(p.Taken, len(c.Values)):]
	count := min(len(rest), cap(fetch.Values)-len(fetch.Values))
	fetch.Values = append(fetch.Values, rest[:count]...)
	p.Taken, p.awaitedSince = p.Taken+count, time.Time{}
	if count < len(rest) {
		return nil
	}
	p.Taken -= len(c.Values)
	if p.Taken > 0 && c.SplitEnded {
		return actors.Fatal(fmt.Errorf("it ends %d tuples before the place that it had reached", p.Taken))
	}
	fetch.Unreadable, fetch.Marker, fetch.SplitEnded = append(fetch.Unreadable, c.Unreadable...), c.Marker, c.SplitEnded
	err := c.err
	if err == nil || c.after != nil {
		p.Position = c.after
	}
	p.Ended, p.failed, p.current = c.SplitEnded, err != nil, nil
	p.free <- c
	return err
}
