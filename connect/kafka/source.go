package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/wait"
)

// ErrPositionLost says that records which a source had yet to read may be gone:
// retention removed them, the brokers lost them, or the topic was created anew.
var ErrPositionLost = errors.New("the position in the topic is lost")

// NewSource returns a source that reads a topic's committed records from the
// oldest on, and resumes from a checkpoint at the exact offset. Each partition is
// a split with its own watermark, and one that is added to the topic is found
// within about a second.
//
// A record whose value the codec refuses goes to the source's error output. An
// outage is waited out, and shows in the report.
func NewSource[T any](client *Client, topic string, bodies payload.Codec[T], options ...SourceOption) weir.Source[T] {
	return &source[T]{bodies: bodies, consumer: consumer{client: client, topic: topic, sourceSettings: option.Apply(sourceSettings{}, options)}}
}

type source[T any] struct {
	bodies payload.Codec[T]
	consumer
}

func (s *source[T]) Open(ctx context.Context) error {
	if s.bodies == nil {
		return errNoCodec
	}
	return s.open(ctx)
}

func (s *source[T]) Read(ctx context.Context, fetch *weir.Fetch[T]) error {
	if len(fetch.Order) == 0 {
		return io.EOF
	}
	split, behind, err := s.await(ctx, fetch.Order)
	if fetch.Behind = behind; err != nil || split < 0 {
		return err
	}
	c, at := s.current[split], &s.positions[split]
	if loss := c.skipped; loss != nil {
		s.skipLost(loss)
		c.skipped = nil
	}
	fetch.Split = split
	for ; len(c.records) > 0; c.records = c.records[1:] {
		if len(fetch.Values)+len(fetch.Unreadable) >= cap(fetch.Values) {
			return nil
		}
		record := c.records[0]
		broker.Decode(fetch, s.bodies, record.Value, s.splits[split], record.Offset)
		at.TopicID, at.Offset, at.Epoch = c.after.TopicID, record.Offset+1, record.LeaderEpoch
	}
	*at, s.current[split] = c.after, nil
	fetch.SplitEnded = at.ended()
	return nil
}

// position is a place in one partition.
type position struct {
	TopicID [16]byte
	// Offset is the next to read, and Epoch the leader epoch of the one before it, or -1.
	Offset int64
	Epoch  int32
	// End is where reading stops, if it is Bounded.
	End     int64
	Bounded bool
}

func (p position) ended() bool { return p.Bounded && p.Offset >= p.End }

type savedSource struct {
	Topic     string
	Positions []position
}

// consumer is the part of a source that does not depend on the type of its tuples.
// Its slices have an element for each partition, and belong to the source's actor.
type consumer struct {
	client *Client
	topic  string
	sourceSettings

	splits    []string
	positions []position
	// current is the chunk that is being handed over, if there is one.
	current []*chunk
	// sealed is what the latest snapshot holds.
	sealed []position

	fetcher *fetcher
	monitor *monitor
}

func (c *consumer) open(ctx context.Context) error {
	conn, found, err := c.client.open(ctx, c.topic)
	if err != nil {
		return err
	}
	fresh := len(c.positions) == 0
	if err := c.locate(ctx, conn, found); err != nil {
		conn.Close()
		return err
	}
	c.splits, c.current = nil, nil
	c.grow(c.positions)
	c.fetcher = newFetcher(conn, c.topic, c.skipLost != nil, c.positions, fresh)
	if err := c.fetcher.start(ctx, found); err != nil {
		return err
	}
	if c.monitor = nil; c.group != "" {
		c.monitor = startMonitor(c.fetcher, c.group)
	}
	return nil
}

// locate finds the positions that no checkpoint has given.
func (c *consumer) locate(ctx context.Context, conn *kgo.Client, found topicInfo) error {
	fresh, bounded := len(c.positions) == 0, len(c.positions) > 0 && c.positions[0].Bounded
	if bounded {
		return nil
	}
	positions := slices.Clone(c.positions)
	for len(positions) < len(found.leaders) {
		positions = append(positions, position{TopicID: found.id, Epoch: -1})
	}
	admin := kadm.NewClient(conn)
	list := func(offsets func(context.Context, ...string) (kadm.ListedOffsets, error), set func(*position, int64)) error {
		return prepare(ctx, func(ctx context.Context) error {
			listed, err := offsets(ctx, c.topic)
			for i := 0; i < len(found.leaders) && err == nil; i++ {
				offset, ok := listed.Lookup(c.topic, int32(i))
				if err = offset.Err; !ok {
					err = fmt.Errorf("the brokers gave no offset for partition %d of topic %q", i, c.topic)
				}
				set(&positions[i], offset.Offset)
			}
			return err
		})
	}
	var err error
	if fresh {
		err = list(admin.ListStartOffsets, func(p *position, offset int64) { p.Offset = offset })
	}
	if c.stopAtEnd && err == nil {
		err = list(admin.ListCommittedOffsets, func(p *position, offset int64) { p.End, p.Bounded = offset, true })
	}
	if err == nil {
		c.positions = positions
	}
	return err
}

// grow adds a split for each of the positions that has none.
func (c *consumer) grow(positions []position) {
	for i := len(c.splits); i < len(positions); i++ {
		c.splits, c.current = append(c.splits, fmt.Sprintf("%s/%d", c.topic, i)), append(c.current, nil)
	}
	c.positions = positions
}

// await returns the first split in order that has a current chunk, or -1 if
// there are new splits. It does not pass over one that has records on their way.
func (c *consumer) await(ctx context.Context, order []int) (split int, behind bool, err error) {
	for {
		added, err := c.fetcher.news()
		if err != nil {
			return -1, true, weir.Fatal(err)
		}
		if len(added) > 0 {
			c.grow(slices.Concat(c.positions, added))
			return -1, behind, nil
		}
		for _, split := range order {
			state := c.load(split)
			if state == ready {
				return split, behind, nil
			}
			if behind = behind || state != quiet; state == coming {
				break
			}
		}
		if ctx.Err() != nil {
			return -1, behind, ctx.Err()
		}
		// The pause ends by itself too, since a quiet partition stops being so without a signal.
		wait.For(ctx, c.fetcher.wake, longPoll)
	}
}

// load finds a split's next chunk. One that only moves the position, as past a
// transaction's marker, it takes itself.
func (c *consumer) load(split int) supply {
	for c.current[split] == nil {
		next, state := c.fetcher.take(split)
		if state != ready {
			return state
		}
		if len(next.records) > 0 || next.skipped != nil || next.after.ended() {
			c.current[split] = next
		} else {
			c.positions[split] = next.after
		}
	}
	return ready
}

func (c *consumer) Splits() []string { return c.splits }

// Endless implements [weir.Endless].
func (c *consumer) Endless() bool { return !c.stopAtEnd }

func (c *consumer) Snapshot() ([]byte, error) {
	c.sealed = slices.Clone(c.positions)
	return codec.Marshal(savedSource{c.topic, c.positions})
}

func (c *consumer) Restore(snapshot []byte) error {
	var saved savedSource
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if saved.Topic != c.topic {
		return fmt.Errorf("it read topic %q, and would now read %q", saved.Topic, c.topic)
	}
	if len(saved.Positions) == 0 || slices.ContainsFunc(saved.Positions, func(p position) bool { return p.Offset < 0 }) {
		return errors.New("its saved positions are incomplete")
	}
	c.positions = saved.Positions
	return nil
}

// Commit does not wait for the brokers, so that a checkpoint needs only the store.
func (c *consumer) Commit(context.Context) error {
	if c.monitor != nil {
		c.monitor.offer(c.sealed)
	}
	return nil
}

func (c *consumer) Close() (err error) {
	c.fetcher.stop()
	if c.monitor != nil {
		err = c.monitor.finish()
	}
	c.fetcher.conn.Close()
	return err
}
