package jetstream

import (
	"context"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/option"
)

// NewSink returns a sink that publishes each tuple as one message, to a stream
// made by [Client.CreateStream]. Within a partition they keep their order.
//
// With a checkpoint store the output is exactly-once: it is saved in each
// checkpoint, and published when that is durable. The sink asks for a checkpoint
// whenever it has gathered 16 MiB, and notes how far it got in the stream STREAM~receipts,
// which outlasts the output's retention. Without a store it publishes as it goes, and
// stores each tuple once through any outage; but a crash loses what was not yet
// out, and a new run publishes all that it produces.
func NewSink[T any](client *Client, stream string, bodies payload.Codec[T], options ...SinkOption) weir.Sink[T] {
	return &sink[T]{client: client, stream: stream, bodies: bodies, settings: option.Apply(sinkSettings{writer: "out"}, options)}
}

type sink[T any] struct {
	client   *Client
	stream   string
	bodies   payload.Codec[T]
	settings sinkSettings

	key func(T) string
	writer
	// home is the partition of tuples without a key.
	home int
	// eager says that there are no checkpoints to wait for.
	eager bool
}

func (s *sink[T]) Open(ctx context.Context) (err error) {
	if s.bodies == nil {
		return errNoCodec
	}
	if s.key, err = broker.KeyOf[T](s.settings.key); err != nil {
		return err
	}
	name := s.settings.writer
	if err := checkName("writer", name); err != nil {
		return err
	}
	found, err := s.client.open(ctx, s.stream)
	if err != nil {
		return err
	}
	if in := instanceOf(ctx); in != nil {
		name, s.home = name+"~"+strconv.Itoa(in.partition), in.partition%found.partitions
	}
	if s.eager = !weir.HasCheckpoints(ctx); !s.eager {
		s.receipts = receiptsOf(s.client, found)
	}
	if err := s.open(s.client, found, name); err != nil {
		return err
	}
	return s.publish(ctx)
}

func (s *sink[T]) Write(ctx context.Context, value T) error {
	if s.gathered >= broker.EagerLimit {
		if err := s.Flush(ctx); err != nil {
			return err
		}
	}
	body, err := s.bodies.Encode(value)
	if err == nil {
		err = s.checkSize(body)
	}
	if err != nil {
		return fault.BadTuple(err)
	}
	partition := s.home
	if s.key != nil {
		partition = PartitionOf(s.key(value), len(s.Lanes))
	}
	s.add(ctx, partition, body)
	return nil
}

func (s *sink[T]) Flush(ctx context.Context) error {
	if !s.eager {
		return nil
	}
	s.seal()
	return s.Commit(ctx)
}

func (s *sink[T]) Commit(ctx context.Context) error { return weir.Fatal(s.publish(ctx)) }

// Close finds nothing left after a run that ended well, since Flush or Commit comes first.
func (s *sink[T]) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), broker.FirstTimeout)
	defer cancel()
	return s.Flush(ctx)
}
