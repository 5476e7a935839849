package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// pull passes messages on until the position ends, or none has come for pullWait.
func (c *cursor) pull(ctx context.Context) error {
	for {
		done := c.outages.watch(ctx)
		messages, left, broken := c.gather(ctx)
		late := len(messages) == 0 && broken == nil && c.owed && c.arrivesLate(ctx)
		if done(); late {
			continue
		} else if len(messages) == 0 {
			return c.endPull(ctx, broken)
		}
		if err := cmp.Or(c.pass(ctx, messages, left == 0 && broken == nil), broken); err != nil {
			return err
		}
		if c.position.ended() || c.position.Bounded && left == 0 {
			return nil
		}
	}
}

// arrivesLate waits for a message that a slow link is still carrying. That comes before the answer to a later request.
func (c *cursor) arrivesLate(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, broker.OpenPatience)
	defer cancel()
	if _, err := c.client.inspect(ctx, c.name); err != nil {
		return false
	}
	_, err := c.consumer.hasDelivered()
	return err == nil && c.consumer.early != nil
}

// endPull fails a pull that left a message waiting: one without permission ends as if there were none.
func (c *cursor) endPull(ctx context.Context, err error) error {
	if err == nil && c.owed {
		err = fmt.Errorf("the server has a message of stream %q, but %w", c.name, errUndelivered)
	}
	if err == nil {
		c.stalls.End(ctx)
	}
	return err
}

// gather waits for one message and takes those behind it. Left is how many more
// the server has. The messages count even if an error comes after them.
func (c *cursor) gather(ctx context.Context) (messages []message, left uint64, err error) {
	from := c.consumer
	silence := time.NewTimer(pullWait)
	defer silence.Stop()
	maxSmall := c.client.maxSmall()
	for size := 0; len(messages) < chunkSize && size < pullBytes; {
		if err := from.ask(); err != nil {
			return messages, left, err
		}
		if len(from.arriving) == 0 && len(messages) > 0 {
			// Each chunk with a gap costs a request, so let more arrive first.
			if !c.needsCheck(messages) || !wait.Sleep(ctx, checkPause-time.Since(c.checkedAt)) || len(from.arriving) == 0 {
				break
			}
		}
		delivery := from.await(ctx, silence.C)
		if delivery == nil {
			return messages, left, ctx.Err()
		}
		next, behind, err := from.accept(delivery)
		if err != nil {
			return messages, left, err
		}
		if next.Msg == nil {
			continue
		}
		next.small = next.Size() <= maxSmall
		c.hadLarge = c.hadLarge || !next.small
		if messages == nil {
			messages = make([]message, 0, min(chunkSize, 1+behind))
		}
		messages, left, size = append(messages, next), behind, size+len(next.Data)
	}
	return messages, left, nil
}

// needsCheck reports whether the sequences have a gap, which is either other
// partitions' messages, strays or lost ones: a consumer passes over all without a word.
func (c *cursor) needsCheck(messages []message) bool {
	return !c.trimmed && (!c.fresh || c.strays != nil) && messages[len(messages)-1].sequence != c.position.Through+uint64(len(messages))
}

func (c *cursor) pass(ctx context.Context, messages []message, caughtUp bool) error {
	if c.needsCheck(messages) {
		limited, cancel := context.WithTimeout(ctx, broker.FirstTimeout)
		defer cancel()
		if _, err := c.verify(limited); err != nil {
			return err
		}
		if c.consumer == nil {
			return errors.New("the stream was created anew, or has other subjects to read")
		}
	}
	at := &c.position
	for at.Bounded && len(messages) > 0 && messages[len(messages)-1].sequence > at.End {
		messages, at.Through = messages[:len(messages)-1], at.End
	}
	if len(messages) > 0 {
		last := messages[len(messages)-1]
		at.Through = max(at.Through, last.sequence)
		at.note(last)
	}
	if c.strays != nil && c.filter != c.strays.own {
		messages = sift(messages, c.name, c.partitions)
	}
	c.fresh, c.owed = false, false
	c.stalls.End(ctx)
	c.send(ctx, chunk{messages: messages}, caughtUp && !at.Bounded)
	return nil
}
