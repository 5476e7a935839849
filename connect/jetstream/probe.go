package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// placements is how many consumers are tried for one that the cluster puts on the stream's leader.
const placements = 8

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
	if c.owed = false; last > at.Through {
		if c.owed, err = c.hasMore(ctx, found); c.owed || err != nil {
			c.quietAt.Store(0)
			return err
		}
		// Moving past other partitions' messages keeps an idle one ahead of retention.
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

// hasMore reports whether a message waits, and if so leaves a consumer for it.
//
// A new consumer counts what waits, but one on a replica may lag. The leader answers only with
// the message itself, which must be small; so it is asked last, when there is most likely none.
// A partition that has had a large message takes the count of a consumer on the leader instead.
func (c *cursor) hasMore(ctx context.Context, found streamInfo) (bool, error) {
	if c.consumer != nil {
		if delivered, err := c.consumer.hasDelivered(); delivered || err != nil {
			return delivered, err
		}
	}
	for try := 1; c.consumer == nil || c.hadLarge && try <= placements; try++ {
		c.detach()
		if err := c.attach(ctx); err != nil {
			return false, err
		}
		if created := c.consumer.created; created.NumPending > 0 || c.hadLarge && found.leads(created.Cluster) {
			return created.NumPending > 0, nil
		}
	}
	at := c.position
	next, err := c.client.get(ctx, c.name, query{Sequence: at.Through + 1, NextOn: c.filter})
	if err != nil || next == nil || at.Bounded && next.Sequence > at.End {
		return false, err
	}
	// The consumer should have brought it.
	c.detach()
	return true, c.attach(ctx)
}

// verify checks that the stream still has everything after the position. It drops a consumer that no longer fits.
func (c *cursor) verify(ctx context.Context) (streamInfo, error) {
	found, err := c.client.inspect(ctx, c.name)
	if err != nil {
		return found, err
	}
	c.stream, c.checkedAt = found.handle, time.Now()
	switch first := found.State.FirstSeq; {
	case found.partitions != c.partitions:
		err = broker.Permanentf("%w: stream %q was created anew, with %d partitions instead of %d", ErrPositionLost, c.name, found.partitions, c.partitions)
	case found.identity != c.position.Stream:
		c.position.End = found.State.LastSeq
		err = c.lose(found, "it was deleted and created anew")
	case first > c.position.Through+1 && !c.fresh && !c.trimmed && !c.position.ended():
		err = c.lose(found, fmt.Sprintf("reading goes on at sequence %d, but retention or a purge has removed all before %d", c.position.Through+1, first))
	}
	if err != nil || c.strays == nil {
		return found, err
	}
	filter, err := c.strays.filter(ctx, found)
	if err == nil && filter != c.filter {
		c.filter = filter
		c.detach()
	}
	return found, err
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
		last, err := c.client.headOf(ctx, found, query{Sequence: at.Last}, at.LastSmall)
		if err != nil {
			c.position.LastSmall = false // another message may have its sequence
			return err
		}
		rewritten = last.sequence != 0 && last.time != at.LastTime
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
