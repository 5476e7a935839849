package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/codec"
)

// concurrentBacklogs stays well below the 50 open batches that a server allows a stream.
const concurrentBacklogs = 8

// outbox holds one writer's messages until they may be published. It has a backlog,
// and so a subject, for each partition. Messages are numbered within their backlog.
type outbox struct {
	client *Client
	// streamLimit is the stream's max_msg_size, if it is above zero.
	streamLimit int
	maxSmall    int
	savedOutbox
	// sealed is, for each backlog, the number of the last message in the latest snapshot.
	sealed []uint64
	// gathered is the size of what has been added since.
	gathered broker.Gathered
	outages  outages
}

type savedOutbox struct {
	Stream, StreamIdentity, Writer string
	// Lineage tells this writer's messages from those of another of its name,
	// all of which are at or before the sequence Since.
	Lineage string
	Since   uint64
	// Lanes has a backlog for each partition. Checkpoints hold it under this name.
	Lanes []backlog
	// AllSmall says that every message of the lineage is small; see [Client.maxSmall].
	AllSmall bool
}

type backlog = broker.Backlog[[]byte]

// open starts a new lineage, or checks that a restored one fits the stream.
func (o *outbox) open(client *Client, found streamInfo, writer string) error {
	name := found.Config.Name
	o.client, o.streamLimit, o.maxSmall = client, int(found.Config.MaxMsgSize), client.maxSmall()
	switch {
	case !found.partitioned || !found.Config.AllowAtomicPublish:
		return fmt.Errorf("stream %q cannot be written exactly once: create it with CreateStream, on nats-server 2.12 or later", name)
	case o.Lineage == "":
		o.savedOutbox = savedOutbox{name, found.identity, writer, rand.Text()[:13], found.State.LastSeq, make([]backlog, found.partitions), true}
	case o.Stream != name || o.Writer != writer:
		return fmt.Errorf("%w: it wrote to stream %q as %q, and would now write to %q as %q", weir.ErrIncompatible, o.Stream, o.Writer, name, writer)
	case o.StreamIdentity != found.identity || len(o.Lanes) != found.partitions:
		return fmt.Errorf("%w: stream %q was deleted and created anew, so earlier output is gone", weir.ErrIncompatible, name)
	}
	o.seal()
	return nil
}

func (o *outbox) subject(partition int) string { return subjectOf(o.Stream, partition, o.Writer) }

// checkSize refuses a message that the server would, since one in a checkpoint would stop every later run.
func (o *outbox) checkSize(body []byte) error {
	if limit := o.client.maxBody(); len(body) > limit {
		return fmt.Errorf("a message of %d bytes is over the %d that the server's max_payload allows", len(body), limit)
	}
	if limit := o.streamLimit - headerRoom; o.streamLimit > 0 && len(body) > limit {
		return fmt.Errorf("a message of %d bytes is over the %d that the stream's max_msg_size allows", len(body), max(limit, 0))
	}
	return nil
}

func (o *outbox) hold(partition int, body []byte) {
	b := &o.Lanes[partition]
	b.Pending = append(b.Pending, body)
	o.AllSmall = o.AllSmall && len(body) <= o.maxSmall
}

// add holds a message, and asks for a checkpoint once the outbox holds too much.
func (o *outbox) add(ctx context.Context, partition int, body []byte) {
	o.hold(partition, body)
	o.gathered.Add(ctx, len(body))
}

// seal marks all that is held as what the next release publishes.
func (o *outbox) seal() {
	o.sealed, o.gathered = o.sealed[:0], 0
	for _, b := range o.Lanes {
		o.sealed = append(o.sealed, b.Last())
	}
}

// release publishes the sealed messages, several backlogs at a time. Each call of
// step must get the first of bodies out, or more, and drop them from the backlog.
func (o *outbox) release(ctx context.Context, step func(ctx context.Context, partition int, bodies [][]byte) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	slots := make(chan struct{}, concurrentBacklogs)
	for partition, through := range o.sealed {
		b := &o.Lanes[partition]
		if b.Published >= through {
			continue
		}
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			for b.Published < through && ctx.Err() == nil {
				err := o.outages.retry(ctx, o.client, func(ctx context.Context) error {
					return step(ctx, partition, b.Pending[:through-min(b.Published, through)])
				})
				if err != nil {
					cancel(fmt.Errorf("publish to %s: %w", o.subject(partition), err))
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// Snapshot implements [weir.Persistent].
func (o *outbox) Snapshot() ([]byte, error) {
	o.seal()
	return codec.Marshal(o.savedOutbox)
}

// Restore implements [weir.Persistent].
func (o *outbox) Restore(snapshot []byte) error {
	if err := codec.Unmarshal(snapshot, &o.savedOutbox); err != nil {
		return err
	}
	if o.Lineage == "" || slices.ContainsFunc(o.Lanes, func(b backlog) bool { return b.Published > 1<<62 }) {
		return errors.New("its saved output is incomplete")
	}
	return nil
}
