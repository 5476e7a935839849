package kafka

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

const (
	// longPoll is how long a broker may hold a fetch that it has nothing for.
	longPoll = 250 * time.Millisecond
	// quietFor is how long a broker's word that a partition has nothing more is believed.
	quietFor = 4 * longPoll
	// describeEvery is how often the topic is checked for new partitions and leaders.
	describeEvery = time.Second
)

// chunk is a run of one partition's committed records.
type chunk struct {
	records []*kgo.Record
	// after is the position once they are read.
	after position
	// skipped is a loss before them that the user chose to pass over.
	skipped error
}

// supply is what a partition has to offer.
type supply uint8

const (
	ready supply = iota
	// coming says that there are records to fetch, or that the broker has not lately said otherwise.
	coming
	// undecided says that all that is left waits for an open transaction.
	undecided
	quiet
)

// cursor is one partition as far as it has been fetched, which is ahead of the source.
type cursor struct {
	position
	partition, leader int32
	// fresh says that no record is owed yet, so reading starts at whichever is oldest.
	fresh bool
	// fetching says that a request is under way, which alone may move the cursor.
	fetching bool
	// chunks waits for the source. Nothing is fetched unless it is empty.
	chunks []*chunk
	// drainedAt is when the leader last had no committed record left, and open says whether it had others.
	drainedAt time.Time
	open      bool
}

// fetcher reads ahead of a source, by one chunk for each partition.
//
// It sends its own fetch requests. The consumer of franz-go does not say when a
// partition is empty rather than slow, and pausing one discards what it has fetched.
type fetcher struct {
	conn         *kgo.Client
	topic        string
	skipLost     bool
	decompressor kgo.Decompressor

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	outages broker.Outages
	// wake tells the source of news, and stale asks for the topic to be described again.
	wake, stale chan struct{}

	mu      sync.Mutex
	cursors []*cursor
	// added has the first position of each partition that the source has yet to hear of.
	added []position
	// work has, for each leader, the signal that one of its cursors can be fetched.
	work    map[int32]chan struct{}
	failure error
}

func newFetcher(conn *kgo.Client, topic string, skipLost bool, positions []position, fresh bool) *fetcher {
	f := &fetcher{conn: conn, topic: topic, skipLost: skipLost,
		wake: make(chan struct{}, 1), stale: make(chan struct{}, 1), work: map[int32]chan struct{}{}}
	f.decompressor, _ = conn.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	for partition, at := range positions {
		c := &cursor{position: at, partition: int32(partition), leader: -1, fresh: fresh}
		if at.ended() {
			c.push(nil, nil)
		}
		f.cursors = append(f.cursors, c)
	}
	return f
}

// start fetches until stop. If it fails, it closes the connection.
func (f *fetcher) start(ctx context.Context, found topicInfo) error {
	f.ctx, f.cancel = context.WithCancel(ctx)
	if err := f.adopt(found); broker.IsPermanent(err) {
		f.stop()
		f.conn.Close()
		return err
	}
	f.repeat(func(ctx context.Context) error {
		found, err := describe(ctx, f.conn, f.topic)
		if err != nil {
			return err
		}
		return f.adopt(found)
	}, func() { wait.For(f.ctx, f.stale, describeEvery) })
	return nil
}

func (f *fetcher) stop() {
	f.cancel()
	f.running.Wait()
}

// repeat runs a step and a rest by turns in a new goroutine, until the fetcher stops or the step fails for good.
func (f *fetcher) repeat(step func(context.Context) error, rest func()) {
	f.running.Go(func() {
		for ; f.ctx.Err() == nil; rest() {
			if err := retry(f.ctx, &f.outages, broker.FirstTimeout, step); isPermanent(err) {
				f.mu.Lock()
				f.failure = cmp.Or(f.failure, err)
				f.mu.Unlock()
				wait.Notify(f.wake)
				return
			}
		}
	})
}

// adopt brings the cursors in line with the topic.
func (f *fetcher) adopt(found topicInfo) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer wait.Notify(f.wake)
	if first := f.cursors[0]; len(found.leaders) < len(f.cursors) && first.TopicID != found.id {
		return broker.Permanentf("%w: topic %q was created anew, with %d partitions instead of %d", ErrPositionLost, f.topic, len(found.leaders), len(f.cursors))
	}
	for len(f.cursors) < len(found.leaders) && !f.cursors[0].Bounded {
		at := position{TopicID: found.id, Epoch: -1}
		f.cursors, f.added = append(f.cursors, &cursor{position: at, partition: int32(len(f.cursors)), leader: -1}), append(f.added, at)
	}
	// A broker that lags may not know of the newest partitions.
	for i, c := range f.cursors[:min(len(f.cursors), len(found.leaders))] {
		if c.ended() {
			continue
		}
		if c.TopicID != found.id && !c.fetching {
			// What a bounded source was to read went with the old topic.
			if err := f.lose(c, position{TopicID: found.id, Epoch: -1, Bounded: c.Bounded}, "the topic was deleted and created anew"); err != nil {
				return err
			}
			c.fresh = true
		}
		if c.leader = found.leaders[i]; c.leader < 0 {
			err = fmt.Errorf("partition %d of topic %q has no leader", i, f.topic)
		} else if f.work[c.leader] == nil {
			l := &leader{fetcher: f, id: c.leader, work: make(chan struct{}, 1)}
			f.work[c.leader] = l.work
			f.repeat(l.fetch, l.rest)
		}
	}
	return err
}

// lose moves a cursor past records that are gone, if the user chose that.
func (f *fetcher) lose(c *cursor, to position, why string) error {
	loss := broker.Permanentf("%w: topic %q, partition %d, offset %d: %s", ErrPositionLost, f.topic, c.partition, c.Offset, why)
	if !f.skipLost {
		return loss
	}
	c.position = to
	c.push(nil, loss)
	return nil
}

func (c *cursor) push(records []*kgo.Record, skipped error) {
	c.chunks = append(c.chunks, &chunk{records, c.position, skipped})
}

// news returns the partitions that were added since the last call, or why reading cannot go on.
func (f *fetcher) news() (added []position, failure error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	added, f.added = f.added, nil
	return added, f.failure
}

// take returns a partition's next chunk if it is ready, and so makes room for another.
func (f *fetcher) take(partition int) (*chunk, supply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch c := f.cursors[partition]; {
	case len(c.chunks) > 0:
		next := c.chunks[0]
		c.chunks[0], c.chunks = nil, c.chunks[1:]
		wait.Notify(f.work[c.leader])
		return next, ready
	case time.Since(c.drainedAt) > quietFor:
		return nil, coming
	case c.open:
		return nil, undecided
	default:
		return nil, quiet
	}
}
