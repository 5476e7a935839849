package weir

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/weir/weir/internal/source"
	"github.com/weir/weir/internal/wait"
)

// Feed is a source that the application sends tuples to. It cannot replay: a
// crash loses what was sent since the last checkpoint, so acknowledge a request
// only after [Run.Checkpoint], or use a [DurableFeed].
type Feed[T any] struct {
	queue  *feedQueue[T]
	stream Stream[T]
	times  timeCheck[T]
}

// NewFeed adds a feed to the pipeline.
func NewFeed[T any](p *Pipeline) *Feed[T] {
	queue := newFeedQueue[T]()
	return &Feed[T]{queue: queue, stream: fromQueue(p, queue, queue)}
}

// Stream returns what is sent.
func (f *Feed[T]) Stream() Stream[T] { return f.stream }

// CheckTimes makes Send refuse a tuple, with [ErrBadTuple], if its time is zero or further ahead
// of the wall clock than a limit. It is called while building. TimeOf runs on the senders' goroutines.
func (f *Feed[T]) CheckTimes(timeOf func(T) time.Time, ahead time.Duration) *Feed[T] {
	f.stream.op.Require(timeOf != nil && ahead >= 0, "CheckTimes needs a time function and a limit that is not negative")
	f.times = timeCheck[T]{timeOf, ahead}
	return f
}

// Send hands a tuple to the pipeline, and waits while the pipeline is full. It
// is safe from many goroutines. After an error, which is [ErrClosed], [ErrBadTuple] or the
// context's, the tuple has not been taken.
func (f *Feed[T]) Send(ctx context.Context, tuple T) error {
	if f.times.timeOf != nil {
		if err := f.times.check(tuple, f.stream.op.declared.Pipeline.Config.Clock.Now()); err != nil {
			return err
		}
	}
	return f.queue.send(ctx, tuple)
}

// Close ends the feed's stream after what has been sent. A feed also closes
// when its run is drained, suspended or over. One whose stream had ended by a
// checkpoint is closed in a run that resumes from it, so a service that will be
// started again calls [Run.Suspend], and neither Close nor [Run.Drain].
func (f *Feed[T]) Close() { f.queue.seal(io.EOF) }

func fromQueue[T any](p *Pipeline, input Source[T], queue *feedQueue[T]) Stream[T] {
	stream := from(p, input, queue.backlog)
	op := stream.Operator()
	queue.limit = source.BatchSize[T](op.declared)
	op.node.Hooks.Seal = func() { queue.seal(nil) }
	unread := op.DropCounter("never read")
	op.node.Hooks.Finish = func() {
		queue.seal(nil)
		unread.Add(queue.backlog(false))
	}
	return stream
}

// feedQueue is the [Source] behind a feed.
type feedQueue[T any] struct {
	limit int
	// filled is signalled when there is something for Read.
	filled chan struct{}

	mu     sync.Mutex
	tuples []T
	// overdrawn counts tuples that were pushed on for all that the pipeline was
	// full. They count against the limit, or each checkpoint would let more in.
	overdrawn int
	// room is raised when senders should look again.
	room   wait.Broadcast
	sealed bool
	// end is what Read returns after the last tuple. A suspended feed is sealed but has no end.
	end error
}

func newFeedQueue[T any]() *feedQueue[T] { return &feedQueue[T]{filled: make(chan struct{}, 1)} }

func (q *feedQueue[T]) send(ctx context.Context, tuple T) error {
	q.mu.Lock()
	for !q.sealed && len(q.tuples)+q.overdrawn >= q.limit {
		room := q.room.Next()
		q.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	if q.sealed {
		return ErrClosed
	}
	q.tuples = append(q.tuples, tuple)
	if len(q.tuples) == 1 {
		wait.Notify(q.filled)
	}
	return nil
}

func (q *feedQueue[T]) seal(end error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.sealed {
		q.sealed, q.end = true, end
	}
	wait.Notify(q.filled)
	q.room.Raise()
}

func (q *feedQueue[T]) backlog(outOfCredit bool) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if outOfCredit {
		q.overdrawn += len(q.tuples)
	}
	return len(q.tuples)
}

func (q *feedQueue[T]) Open(context.Context) error { return nil }

func (q *feedQueue[T]) Close() error { return nil }

// Read always has room for the whole queue, whose limit is the batch size.
func (q *feedQueue[T]) Read(ctx context.Context, fetch *Fetch[T]) error {
	for {
		interrupted := ctx.Err()
		q.mu.Lock()
		if interrupted == nil {
			q.overdrawn = 0
		}
		fetch.Values = append(fetch.Values, q.tuples...)
		clear(q.tuples)
		q.tuples = q.tuples[:0]
		q.room.Raise()
		end := q.end
		q.mu.Unlock()
		if end != nil || len(fetch.Values) > 0 || interrupted != nil {
			return end
		}
		select {
		case <-q.filled:
		case <-ctx.Done():
		}
	}
}
