package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/option"
)

var errNoCodec = errors.New("the payload codec is nil")

// NewSource returns a source that reads a stream from its oldest message until
// it is sealed, and resumes from a checkpoint at the exact message.
//
// Each partition is a split with its own watermark; in a worker group, an
// instance reads only its own. A stream that [Client.CreateStream] did not make
// is read as one partition.
//
// A message that the codec refuses goes to the source's error output, and so does one
// whose subject is in no partition. An outage is waited out, and shows in the report.
func NewSource[T any](client *Client, stream string, bodies payload.Codec[T], options ...SourceOption) weir.Source[T] {
	return &source[T]{client: client, stream: stream, bodies: bodies, sourceSettings: option.Apply(sourceSettings{}, options)}
}

type source[T any] struct {
	client *Client
	stream string
	bodies payload.Codec[T]
	sourceSettings

	saved  *savedSource
	splits []string
	reader *reader
}

type savedSource struct {
	Stream    string
	Splits    []string
	Positions []position
}

func (s *source[T]) Open(ctx context.Context) error {
	if s.bodies == nil {
		return errNoCodec
	}
	found, err := s.client.open(ctx, s.stream)
	if err != nil {
		return err
	}
	if s.splits, err = splitsOf(found, instanceOf(ctx)); err != nil {
		return err
	}
	if s.saved != nil && !slices.Equal(s.saved.Splits, s.splits) {
		return fmt.Errorf("%w: it read the subjects %v of stream %q, and would now read %v", weir.ErrIncompatible, s.saved.Splits, s.stream, s.splits)
	}
	var cursors []*cursor
	for i, filter := range s.splits {
		c := &cursor{client: s.client, name: s.stream, filter: filter, partitions: found.partitions, skipLost: s.skipLost != nil}
		if found.partitioned && filter == found.filter(0) {
			c.strays = newStrayWatch(found)
		}
		if c.fresh = s.saved == nil; c.fresh {
			c.position = position{Stream: found.identity, Through: max(found.State.FirstSeq, 1) - 1}
		} else {
			c.position = s.saved.Positions[i]
		}
		if s.stopAtEnd && !c.position.Bounded {
			c.position.End, c.position.Bounded = found.State.LastSeq, true
		}
		cursors = append(cursors, c)
	}
	s.reader = startReader(ctx, cursors)
	return nil
}

// splitsOf returns the subjects of each partition that is to be read.
func splitsOf(found streamInfo, in *instance) (filters []string, err error) {
	config := found.Config
	if config.Retention != natsjs.LimitsPolicy || config.MaxMsgsPerSubject > 0 {
		return nil, fmt.Errorf("stream %q cannot be replayed: it removes messages by interest, as a work queue or by a limit for each subject", config.Name)
	}
	if in != nil {
		if found.partitions != in.partitions {
			return nil, fmt.Errorf("stream %q has %d partitions, but group %q has %d", config.Name, found.partitions, in.group, in.partitions)
		}
		return []string{found.filter(in.partition)}, nil
	}
	for partition := range found.partitions {
		filters = append(filters, found.filter(partition))
	}
	return filters, nil
}

func (s *source[T]) Splits() []string { return s.splits }

// Endless implements [weir.Endless].
func (s *source[T]) Endless() bool { return !s.stopAtEnd }

func (s *source[T]) Read(ctx context.Context, fetch *weir.Fetch[T]) error {
	if len(fetch.Order) == 0 {
		return io.EOF
	}
	split, behind, err := s.reader.await(ctx, fetch.Order)
	if fetch.Behind = behind; err != nil {
		return err
	}
	t := &s.reader.tracks[split]
	if t.current.err != nil {
		return weir.Fatal(t.current.err)
	}
	if loss := t.current.skipped; loss != nil {
		s.skipLost(loss)
		t.current.skipped = nil
	}
	fetch.Split = split
	t.take(func(next message) bool {
		if len(fetch.Values) == cap(fetch.Values) {
			return false
		}
		if next.stray {
			cause := strayError(s.stream, t.cursor.partitions)
			fetch.Unreadable = append(fetch.Unreadable, weir.Unreadable{Input: next.Subject, Position: int64(next.sequence), Text: string(next.Data), Err: cause})
		} else {
			broker.Decode(fetch, s.bodies, next.Data, next.Subject, int64(next.sequence))
		}
		return true
	})
	fetch.SplitEnded = !t.loaded && t.position.ended()
	return nil
}

func (s *source[T]) Close() error {
	s.reader.stop()
	return nil
}

func (s *source[T]) Snapshot() ([]byte, error) {
	saved := savedSource{Stream: s.stream, Splits: s.splits}
	for i := range s.reader.tracks {
		saved.Positions = append(saved.Positions, s.reader.tracks[i].position)
	}
	return codec.Marshal(saved)
}

func (s *source[T]) Restore(snapshot []byte) error {
	var saved savedSource
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if saved.Stream != s.stream {
		return fmt.Errorf("it read stream %q, and would now read %q", saved.Stream, s.stream)
	}
	if len(saved.Positions) != len(saved.Splits) {
		return errors.New("its saved positions are incomplete")
	}
	s.saved = &saved
	return nil
}
