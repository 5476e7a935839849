package jetstream

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// ErrPositionLost says that messages which a source had yet to read may be gone:
// retention or a purge removed them, the server lost them, or the stream was created anew.
var ErrPositionLost = errors.New("the position in the stream is lost")

const (
	// pullWait is how long a pull waits before the cursor asks whether there really is nothing.
	pullWait = time.Second
	// quietFor is how long that answer is believed.
	quietFor = pullWait + pullWait/2
	// checkPause spaces the checks for lost messages while a partition only trickles.
	checkPause = 10 * time.Millisecond
	chunkSize  = 1024
)

// position is how far one partition has been read.
type position struct {
	// Stream is the stream's identity.
	Stream string
	// Through says that no message of the partition up to this sequence is left to read.
	Through uint64
	// Last and LastTime are those of the last message read. Another time at
	// that sequence means that the server lost messages and used it again.
	Last     uint64
	LastTime int64
	// LastSmall says that it is known to be small; see [Client.maxSmall].
	LastSmall bool
	// End is the sequence to stop at, if the position is Bounded.
	End     uint64
	Bounded bool
}

func (p position) ended() bool { return p.Bounded && p.Through >= p.End }

type message struct {
	*nats.Msg
	sequence uint64
	time     int64
	// small is as in [Client.maxSmall], and stray says that the subject is in no partition.
	small, stray bool
}

// note makes a message the last that was read.
func (p *position) note(last message) {
	p.Last, p.LastTime, p.LastSmall = last.sequence, last.time, last.small
}

// chunk is a cursor's next news. Its position holds once its messages have been read.
type chunk struct {
	messages []message
	position position
	// skipped is a loss that the user chose to pass over, and err one that ends the cursor.
	skipped, err error
}

// cursor follows one partition on a goroutine of its own. The server keeps no
// state that matters: after any doubt a new consumer starts from the position.
type cursor struct {
	client  *Client
	outages *outages
	name    string
	filter  string
	// partitions is how many the stream must keep.
	partitions int
	skipLost   bool
	// trimmed says that the reader removes messages itself, and has its own way to notice a loss.
	trimmed bool
	// strays is nil unless the cursor reads those too. It then sets the filter.
	strays *strayWatch

	chunks chan chunk
	wake   chan<- struct{}
	// quietAt is when the server last said that it has no more, in Unix nanoseconds; zero while it has.
	quietAt atomic.Int64

	position position
	// fresh says that reading starts at whatever is oldest, so nothing can be lost yet.
	fresh     bool
	skipped   error
	checkedAt time.Time
	stream    natsjs.Stream
	consumer  *consumer
	// owed says that the last probe found a message waiting, until one is passed on.
	owed bool
	// hadLarge says that a message has come that is not small.
	hadLarge bool
	// stalls counts the pulls that failed although the stream's leader answers.
	stalls broker.Streak
}

// quiet reports whether the partition is known to have nothing beyond the chunks already sent.
func (c *cursor) quiet() bool {
	return time.Now().UnixNano()-c.quietAt.Load() < int64(quietFor) && c.client.conn.IsConnected()
}

func (c *cursor) run(ctx context.Context) {
	c.stalls = c.outages.Streak(policy)
	defer c.stalls.End(ctx)
	defer c.detach()
	for ctx.Err() == nil {
		if c.position.ended() {
			c.send(ctx, chunk{}, false)
			return
		}
		if err := c.outages.retry(ctx, c.client, c.probe); err != nil {
			c.send(ctx, chunk{err: err}, false)
			return
		}
		if c.send(ctx, chunk{}, c.quietAt.Load() != 0); c.position.ended() {
			return
		}
		if err := c.client.explain(c.pull(ctx)); isPermanent(err) {
			c.send(ctx, chunk{err: err}, false)
			return
		} else if err != nil {
			c.quietAt.Store(0)
			c.detach()
			c.stalls.Fail(ctx, err)
		}
	}
}

// send hands a chunk over. Quiet is set after it and cleared before it, so a
// reader that sees a quiet cursor and then no chunk has missed nothing.
func (c *cursor) send(ctx context.Context, next chunk, quiet bool) {
	if !quiet {
		c.quietAt.Store(0)
	}
	next.position, next.skipped, c.skipped = c.position, c.skipped, nil
	select {
	case c.chunks <- next:
	case <-ctx.Done():
	}
	if quiet {
		c.quietAt.Store(time.Now().UnixNano())
	}
	wait.Notify(c.wake)
}
