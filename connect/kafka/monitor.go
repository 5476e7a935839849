package kafka

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// monitor commits a source's durable positions to a consumer group, for lag monitors to read.
type monitor struct {
	fetcher *fetcher
	group   string
	// unsent is the newest offer, until the brokers have it.
	unsent  atomic.Pointer[[]position]
	offered chan struct{}
}

// startMonitor runs a monitor until the fetcher stops.
func startMonitor(f *fetcher, group string) *monitor {
	m := &monitor{fetcher: f, group: group, offered: make(chan struct{}, 1)}
	f.repeat(m.send, func() {
		select {
		case <-m.offered:
		case <-f.ctx.Done():
		}
	})
	return m
}

func (m *monitor) offer(positions []position) {
	m.unsent.Store(&positions)
	wait.Notify(m.offered)
}

func (m *monitor) send(ctx context.Context) error {
	positions := m.unsent.Load()
	if positions == nil {
		return nil
	}
	var offsets kadm.Offsets
	for partition, at := range *positions {
		offsets.AddOffset(m.fetcher.topic, int32(partition), at.Offset, at.Epoch)
	}
	if err := kadm.NewClient(m.fetcher.conn).CommitAllOffsets(ctx, m.group, offsets); err != nil {
		return fmt.Errorf("commit offsets to group %q: %w", m.group, err)
	}
	m.unsent.CompareAndSwap(positions, nil)
	return nil
}

// finish sends the last offer. An outage is no error here: nothing resumes from the group.
func (m *monitor) finish() error {
	if m.fetcher.failure != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), broker.FirstTimeout)
	defer cancel()
	if err := retry(ctx, new(broker.Outages), broker.FirstTimeout, m.send); isPermanent(err) {
		return err
	}
	return nil
}
