package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/option"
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
	// decoder is bodies, with the metadata of record if that is wanted.
	decoder payload.Codec[T]
	record  *kgo.Record
	consumer
}

func (s *source[T]) Open(ctx context.Context) error {
	if s.bodies == nil {
		return errNoCodec
	}
	attach, err := funcOf[func(T, Metadata) T]("ReadMetadata", s.attach)
	if err != nil {
		return err
	}
	s.decoder = s.bodies
	if attach != nil {
		s.decoder = attaching[T]{s.bodies, attach, &s.record}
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
		s.record = c.records[0]
		broker.Decode(fetch, s.decoder, s.record.Value, s.splits[split], s.record.Offset)
		at.TopicID, at.Offset, at.Epoch = c.after.TopicID, s.record.Offset+1, s.record.LeaderEpoch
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
	// sealed is what the latest snapshot holds, and untold a durable one that the group has yet to hear of.
	sealed  []position
	untold  atomic.Pointer[[]position]
	fetcher *fetcher
}

func (c *consumer) open(ctx context.Context) error {
	conn, found, err := c.client.open(ctx, c.topic)
	if err != nil {
		return err
	}
	fresh := len(c.positions) == 0
	c.fetcher = &fetcher{client: c.client, conn: conn, topic: c.topic, skipLost: c.skipLost != nil}
	err = c.locate(ctx, conn, found)
	if err == nil {
		c.splits, c.current = nil, nil
		c.grow(c.positions)
		err = c.fetcher.start(ctx, found, c.positions, fresh, c.tellGroup)
	}
	if err != nil {
		conn.Close()
	}
	return err
}

// locate finds the positions that no checkpoint has given.
func (c *consumer) locate(ctx context.Context, conn *kgo.Client, found topicInfo) error {
	fresh := len(c.positions) == 0
	if !fresh && c.positions[0].Bounded {
		return nil
	}
	positions, anyEpoch := slices.Clone(c.positions), map[int32]int32{}
	for i := range found.leaders {
		anyEpoch[int32(i)] = -1
		if i >= len(positions) {
			positions = append(positions, position{TopicID: found.id, Epoch: -1})
		}
	}
	return prepare(ctx, func(ctx context.Context) (err error) {
		var starts, ends map[int32]int64
		if fresh {
			starts, err = listOffsets(ctx, conn, c.topic, anyEpoch, logStart)
		}
		// The last stable offset would leave out what was committed behind an open transaction.
		if c.stopAtEnd && err == nil {
			ends, err = listOffsets(ctx, conn, c.topic, anyEpoch, logEnd)
		}
		if err != nil {
			return err
		}
		for i := range positions {
			at := &positions[i]
			at.Offset = max(at.Offset, starts[int32(i)])
			at.End, at.Bounded = ends[int32(i)]
		}
		c.positions = positions
		return nil
	})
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
	for polled := false; ; polled = true {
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
		if polled && ctx.Err() != nil {
			return -1, behind, ctx.Err()
		}
		c.fetcher.poll(ctx)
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
