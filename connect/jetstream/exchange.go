package jetstream

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
)

// Rekey moves each tuple to the instance that its new key belongs to. Put it
// before an ops.KeyBy whose key is not the one that the input is partitioned by,
// and after EventTime. Before ops.Unkeyed, rekey by the empty string.
//
// Outside a worker group it returns the stream as it is. In one, tuples cross a
// stream of their own exactly once, with their event times; the watermark on
// the far side is the least of all instances'. They cross at each checkpoint,
// and window markers do not. The name must be unique within the pipeline, and T
// must be a type that checkpoints can hold.
func Rekey[K comparable, T any](stream weir.Stream[T], name string, key func(T) K) weir.Stream[T] {
	p := stream.Pipeline()
	in, grouped := p.Share().(*instance)
	if !grouped {
		return stream
	}
	link := exchange{instance: in, stream: ownStream(in.group) + "~" + name}
	sender := addSender(link, stream, key).Named(name + "-send")
	sender.Refuse("", checkName("re-keying", name))
	sender.Refuse("in", codec.Check[batch[T]]())
	return addReceiver[T](link, p, name, sender)
}

func isExchangeOf(stream, group string) bool { return strings.HasPrefix(stream, ownStream(group)+"~") }

// exchange is one instance's end of an intermediate stream. Instance w writes
// to instance r on the subject STREAM.r.w.
type exchange struct {
	*instance
	stream string
}

func (e exchange) open(ctx context.Context) (streamInfo, error) {
	return e.client.ensureStream(ctx, e.stream, streamSettings{partitions: e.partitions, replicas: e.replicas})
}

// batch is a message of an exchange: tuples, and where the writer stands after them.
type batch[T any] struct {
	Values   []T
	Times    []int64
	Progress progress
}

type progress struct {
	Watermark int64
	Silent    bool
	Silence   time.Duration
}

// batchTuples is the most tuples in a batch.
const batchTuples = 1024

// sender sorts tuples into batches, and publishes them after each checkpoint.
// It needs no guard against repeats, since the receiver drops them.
type sender[T any] struct {
	op *weir.Operator
	outbox
	filling []batch[T]
	// told is what each receiver last heard in this run.
	told []progress
}

func addSender[K comparable, T any](link exchange, stream weir.Stream[T], key func(T) K) *weir.Operator {
	op := weir.NewOperator(stream.Pipeline(), "rekeySend")
	op.Require(key != nil, "the key function is nil")
	s := &sender[T]{op: op}
	in := weir.NewInput(op, "in", stream)
	in.OnTuple(func(tuple T) error {
		partition := PartitionOf(keyed.Text(key(tuple)), link.partitions)
		b := &s.filling[partition]
		if b.Values = append(b.Values, tuple); op.HasEventTime() {
			b.Times = append(b.Times, op.EventTime())
		}
		if len(b.Values) < batchTuples {
			return nil
		}
		return weir.Fatal(s.cut(partition))
	})
	op.OnEnd(func() error { return weir.Fatal(s.end()) })
	op.OnOpen(func() error {
		found, err := link.open(op.Context())
		if err != nil {
			return err
		}
		s.filling, s.told = make([]batch[T], link.partitions), make([]progress, link.partitions)
		for i := range s.told {
			s.told[i].Watermark = punctuation.BeginningOfTime
		}
		if err := s.open(link.client, found, strconv.Itoa(link.partition)); err != nil {
			return err
		}
		return s.release(op.Context(), s.step)
	})
	op.OnCommit(func() error { return weir.Fatal(s.release(op.Context(), s.step)) })
	op.Persist("output", senderState[T]{s, in})
	return op
}

// cut closes a backlog's batch, unless it has no news.
func (s *sender[T]) cut(partition int) error {
	b := &s.filling[partition]
	b.Progress.Watermark, b.Progress.Silence, b.Progress.Silent = s.op.Progress()
	if !s.op.HasEventTime() {
		b.Progress.Watermark = punctuation.BeginningOfTime
	}
	if len(b.Values) == 0 && b.Progress == s.told[partition] {
		return nil
	}
	if err := s.encode(partition, *b); err != nil {
		return err
	}
	clear(b.Values)
	s.told[partition], b.Values, b.Times = b.Progress, b.Values[:0], b.Times[:0]
	return nil
}

// encode halves a batch until the server would take it.
func (s *sender[T]) encode(partition int, b batch[T]) error {
	body, err := codec.Marshal(b)
	if err != nil {
		return err
	}
	if err = s.checkSize(body); err == nil {
		s.add(s.op.Context(), partition, body)
	}
	half := len(b.Values) / 2
	if err == nil || half == 0 {
		return err
	}
	timed := min(half, len(b.Times))
	if err := s.encode(partition, batch[T]{b.Values[:half], b.Times[:timed], progress{Watermark: punctuation.BeginningOfTime}}); err != nil {
		return err
	}
	return s.encode(partition, batch[T]{b.Values[half:], b.Times[timed:], b.Progress})
}

// end closes every backlog with an empty message.
func (s *sender[T]) end() error {
	for partition := range s.filling {
		if err := s.cut(partition); err != nil {
			return err
		}
		s.add(s.op.Context(), partition, nil)
	}
	weir.RequestCheckpoint(s.op.Context())
	return nil
}

// step waits for each message to be stored before it sends the next, so that the first copies are in order.
func (s *sender[T]) step(ctx context.Context, partition int, bodies [][]byte) error {
	b := &s.Lanes[partition]
	message := &nats.Msg{Subject: s.subject(partition), Data: bodies[0], Header: nats.Header{}}
	message.Header.Set(numberHeader, s.Lineage+"-"+strconv.FormatUint(b.Published+1, 10))
	_, err := s.client.js.PublishMsg(ctx, message, natsjs.WithRetryAttempts(0))
	if err == nil {
		b.Drop(b.Published + 1)
	}
	return err
}

// senderState closes the open batches before the outbox is saved.
type senderState[T any] struct {
	*sender[T]
	in *weir.Input[T]
}

// Snapshot implements [weir.Persistent].
func (s senderState[T]) Snapshot() ([]byte, error) {
	for partition := 0; partition < len(s.filling) && !s.in.Closed(); partition++ {
		if err := s.cut(partition); err != nil {
			return nil, err
		}
	}
	return s.outbox.Snapshot()
}
