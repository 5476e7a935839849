package jetstream

import (
	"context"
	"errors"
	"fmt"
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
	// End is the sequence to stop at, if the position is Bounded.
	End     uint64
	Bounded bool
}

func (p position) ended() bool { return p.Bounded && p.Through >= p.End }

type message struct {
	*nats.Msg
	sequence uint64
	time     int64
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
	// owed is the sequence that the last probe found waiting, until a message is passed on.
	owed uint64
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

// probe asks the stream's leader whether anything is left to read, and makes sure of a consumer.
func (c *cursor) probe(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			c.quietAt.Store(0)
			c.detach()
		}
	}()
	found, err := c.verify(ctx)
	if err == nil && c.consumer == nil {
		err = c.verifyHistory(ctx, found)
	}
	if err != nil {
		return err
	}
	at, last := &c.position, found.State.LastSeq
	if found.Config.Sealed && !at.Bounded {
		at.End, at.Bounded = last, true
	}
	var next *storedMessage
	c.owed = 0
	if last > at.Through {
		if next, err = c.client.get(ctx, c.name, query{Sequence: at.Through + 1, NextOn: c.filter}); err != nil {
			return err
		}
	}
	if next != nil && (!at.Bounded || next.Sequence <= at.End) {
		// The consumer should have brought it.
		c.quietAt.Store(0)
		c.detach()
		c.owed = next.Sequence
		return c.attach(ctx)
	}
	// Moving past other partitions' messages keeps an idle one ahead of retention.
	if last > at.Through {
		if _, err := c.verify(ctx); err != nil {
			return err
		}
		if at.Through = max(at.Through, last); at.Bounded {
			at.Through = min(at.Through, at.End)
		}
	}
	if c.fresh = false; at.ended() {
		return nil
	}
	if c.consumer == nil {
		if err := c.attach(ctx); err != nil {
			return err
		}
	}
	c.quietAt.Store(time.Now().UnixNano())
	return nil
}

// verify checks that the stream still has everything after the position.
func (c *cursor) verify(ctx context.Context) (streamInfo, error) {
	found, err := c.client.inspect(ctx, c.name)
	if err != nil {
		return found, err
	}
	c.stream, c.checkedAt = found.handle, time.Now()
	switch first := found.State.FirstSeq; {
	case found.partitions != c.partitions:
		return found, broker.Permanentf("%w: stream %q was created anew, with %d partitions instead of %d", ErrPositionLost, c.name, found.partitions, c.partitions)
	case found.identity != c.position.Stream:
		c.position.End = found.State.LastSeq
		return found, c.lose(found, "it was deleted and created anew")
	case first > c.position.Through+1 && !c.fresh && !c.trimmed && !c.position.ended():
		return found, c.lose(found, fmt.Sprintf("reading goes on at sequence %d, but retention or a purge has removed all before %d", c.position.Through+1, first))
	}
	return found, nil
}

// verifyHistory checks that the server still knows of what has been read.
func (c *cursor) verifyHistory(ctx context.Context, found streamInfo) (err error) {
	at := c.position
	if found.State.LastSeq < at.Through {
		// A replica may have delivered a message a moment before the leader stored it.
		wait.Sleep(ctx, broker.FirstTimeout/4)
		if found, err = c.client.inspect(ctx, c.name); err != nil {
			return err
		}
	}
	rewritten := found.State.LastSeq < at.Through
	if !rewritten && at.Last != 0 && !c.trimmed {
		last, err := c.client.get(ctx, c.name, query{Sequence: at.Last})
		if err != nil {
			return err
		}
		rewritten = last != nil && last.Time.UnixNano() != at.LastTime
	}
	if rewritten {
		// Which messages are new cannot be told, so there is nowhere to skip to.
		return broker.Permanentf("%w: stream %q was read up to sequence %d, but the server has since lost messages; see its setting sync_interval", ErrPositionLost, c.name, at.Through)
	}
	return nil
}

// lose fails, or moves on to the oldest message if the user chose that.
func (c *cursor) lose(found streamInfo, why string) error {
	loss := broker.Permanentf("%w: stream %q, subjects %s: %s", ErrPositionLost, c.name, c.filter, why)
	if !c.skipLost {
		return loss
	}
	if found.identity != c.position.Stream {
		c.detach()
	}
	c.skipped, c.fresh = errors.Join(c.skipped, loss), true
	c.position = position{Stream: found.identity, Through: max(found.State.FirstSeq, 1) - 1, End: c.position.End, Bounded: c.position.Bounded}
	return nil
}
