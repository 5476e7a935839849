package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/connect/internal/broker"
)

// Commit does not wait for the brokers, so that a checkpoint needs only the store.
func (c *consumer) Commit(context.Context) error {
	if c.group != "" {
		c.untold.Store(new(c.sealed))
	}
	return nil
}

// tellGroup commits the durable positions to the consumer group, for lag monitors to read.
func (c *consumer) tellGroup(ctx context.Context) error {
	positions := c.untold.Load()
	if positions == nil {
		return nil
	}
	var offsets kadm.Offsets
	for partition, at := range *positions {
		offsets.AddOffset(c.topic, int32(partition), at.Offset, at.Epoch)
	}
	if err := kadm.NewClient(c.fetcher.conn).CommitAllOffsets(ctx, c.group, offsets); err != nil {
		return fmt.Errorf("commit offsets to group %q: %w", c.group, err)
	}
	c.untold.CompareAndSwap(positions, nil)
	return nil
}

// Close tells the group a last time. An outage is no error here: nothing resumes from the group.
func (c *consumer) Close() error {
	defer c.fetcher.conn.Close()
	if failed := c.fetcher.stop(); failed {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), broker.FirstTimeout)
	defer cancel()
	if err := retry(ctx, new(broker.Outages), broker.FirstTimeout, c.tellGroup); isPermanent(err) {
		return err
	}
	return nil
}
