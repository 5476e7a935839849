package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/option"
)

// NewSink returns a sink that publishes each tuple as one record, in
// transactions, to a topic that must exist. Within a partition they keep their
// order. Readers must ask for committed records only, as [NewSource] does.
//
// With a checkpoint store the output is exactly-once: it is saved in each
// checkpoint, and published when that is durable. The sink asks for a checkpoint
// whenever it has gathered 16 MiB. Without a store it publishes as it goes, and
// stores each tuple once through any outage; but a crash loses what was not yet
// out, and a new run publishes all that it produces.
func NewSink[T any](client *Client, topic string, bodies payload.Codec[T], options ...SinkOption) weir.Sink[T] {
	return &sink[T]{bodies: bodies, outbox: outbox{client: client, topic: topic, sinkSettings: option.Apply(sinkSettings{writer: "out"}, options)}}
}

type sink[T any] struct {
	bodies     payload.Codec[T]
	keyOf      func(T) string
	metadataOf func(T) (Metadata, error)
	outbox
}

func (s *sink[T]) Open(ctx context.Context) (err error) {
	if s.bodies == nil {
		return errNoCodec
	}
	if s.writer == "" {
		return errors.New("the writer's name is empty")
	}
	if s.keyOf, err = broker.KeyOf[T](s.key); err != nil {
		return err
	}
	s.metadataOf, err = funcOf[func(T) (Metadata, error)]("WriteMetadata", s.metadata)
	if err != nil {
		return err
	}
	return s.open(ctx)
}

func (s *sink[T]) Write(ctx context.Context, value T) (err error) {
	var next record
	if next.Value, err = s.bodies.Encode(value); err != nil {
		return fault.BadTuple(err)
	}
	if s.keyed() {
		next.Key = s.keyOf(value)
	}
	if s.metadataOf != nil {
		metadata, err := s.metadataOf(value)
		if err := cmp.Or(err, s.rules.check(metadata, s.keyed())); err != nil {
			return fault.BadTuple(err)
		}
		next.describe(metadata, s.keyed())
	}
	return s.add(ctx, next)
}

type savedOutbox struct {
	Topic, Writer string
	TopicID       [16]byte
	// Lineage tells this writer's numbers from those of another of its name.
	Lineage string
	Output  broker.Backlog[record]
}

// outbox holds a sink's records, numbered from 1, until they may be published.
type outbox struct {
	client *Client
	topic  string
	sinkSettings

	saved savedOutbox
	// sealed is the number of the last record in the latest snapshot.
	sealed   uint64
	gathered broker.Gathered
	// eager says that there are no checkpoints to wait for.
	eager    bool
	producer *producer
	rules    topicRules
}

func (o *outbox) keyed() bool { return o.key != nil }

func (o *outbox) open(ctx context.Context) error {
	conn, found, err := o.client.open(ctx, o.topic)
	if err != nil {
		return err
	}
	defer conn.Close()
	if conn.OptValue(kgo.DefaultProduceTopicAlways) == true || conn.OptValue(kgo.ManualFlushing) == true {
		return errors.New("a sink picks its topic and flushes by itself; remove DefaultProduceTopicAlways and ManualFlushing from the client's options")
	}
	fresh := o.saved.Lineage == ""
	if fresh {
		o.saved = savedOutbox{Topic: o.topic, Writer: o.writer, TopicID: found.id, Lineage: rand.Text()[:13]}
	}
	o.rules, err = readRules(ctx, conn, o.topic)
	if err != nil {
		return err
	}
	if o.rules.compacted && !o.keyed() && o.metadata == nil {
		return fmt.Errorf("topic %q is compacted, so its records need a key", o.topic)
	}
	o.eager, o.producer = !weir.HasCheckpoints(ctx), newProducer(o, conn, fresh)
	o.seal()
	return o.producer.catchUp(ctx)
}

const (
	// These are room for what Kafka puts around a record, and around a batch.
	batchOverhead, requestOverhead = 128, 2 << 10
	// defaultBatchLimit is franz-go's, which stands for a topic's limit only if that is not known.
	defaultBatchLimit = 1_000_012
)

// topicRules says which records the brokers take.
type topicRules struct {
	// These are the largest batch and record that both the client and the topic allow.
	batchLimit, recordLimit int64
	// These bound a timestamp's distance from the clock, in milliseconds, unless the brokers replace it.
	mostAhead, mostBehind   int64
	compacted, stampsItself bool
}

// readRules does without the topic's settings if it must: reading them needs a permission that writing does not.
func readRules(ctx context.Context, conn *kgo.Client, topic string) (rules topicRules, err error) {
	settings := map[string]string{}
	err = prepare(ctx, func(ctx context.Context) error {
		described, err := kadm.NewClient(conn).DescribeTopicConfigs(ctx, topic)
		for _, resource := range described {
			for _, setting := range resource.Configs {
				settings[setting.Key] = setting.MaybeValue()
			}
		}
		if errors.As(err, new(*kadm.AuthError)) {
			return nil
		}
		return err
	})
	number := func(name string, otherwise int64) int64 {
		if value, err := strconv.ParseInt(settings[name], 10, 64); err == nil {
			return value
		}
		return otherwise
	}
	chosen := int64(conn.OptValue(kgo.ProducerBatchMaxBytes).(int32))
	rules.batchLimit = number("max.message.bytes", chosen)
	if chosen == defaultBatchLimit {
		chosen = int64(conn.OptValue(kgo.BrokerMaxWriteBytes).(int32)) - requestOverhead
	}
	rules.batchLimit = min(rules.batchLimit, chosen)
	rules.recordLimit = rules.batchLimit - batchOverhead
	if buffer, _ := conn.OptValue(kgo.MaxBufferedBytes).(int64); buffer > 0 {
		rules.recordLimit = min(rules.recordLimit, buffer)
	}
	either := number("message.timestamp.difference.max.ms", math.MaxInt64)
	rules.mostAhead, rules.mostBehind = min(either, number("message.timestamp.after.max.ms", either)), min(either, number("message.timestamp.before.max.ms", either))
	rules.compacted, rules.stampsItself = strings.Contains(settings["cleanup.policy"], "compact"), settings["message.timestamp.type"] == "LogAppendTime"
	return rules, err
}

// add refuses a record that the brokers would, since one in a checkpoint would stop every later run.
func (o *outbox) add(ctx context.Context, next record) error {
	if o.gathered >= broker.EagerLimit {
		if err := o.Flush(ctx); err != nil {
			return err
		}
	}
	if size := next.size(); int64(size) > o.rules.recordLimit {
		return fault.BadTuple(fmt.Errorf("a record of %d bytes is over the %d that the topic's max.message.bytes and the client's ProducerBatchMaxBytes and MaxBufferedBytes allow",
			size, o.rules.recordLimit))
	}
	o.saved.Output.Pending = append(o.saved.Output.Pending, next)
	o.gathered.Add(ctx, next.size())
	return nil
}

// seal marks all that is held as what the next Commit publishes.
func (o *outbox) seal() { o.sealed, o.gathered = o.saved.Output.Last(), 0 }

func (o *outbox) Snapshot() ([]byte, error) {
	o.seal()
	return codec.Marshal(o.saved)
}

func (o *outbox) Restore(snapshot []byte) error {
	var saved savedOutbox
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if saved.Topic != o.topic || saved.Writer != o.writer {
		return fmt.Errorf("it wrote to topic %q as %q, and would now write to %q as %q", saved.Topic, saved.Writer, o.topic, o.writer)
	}
	if saved.Lineage == "" || saved.Output.Published > 1<<62 {
		return errors.New("its saved output is incomplete")
	}
	o.saved = saved
	return nil
}

func (o *outbox) Commit(ctx context.Context) error { return weir.Fatal(o.producer.publish(ctx)) }

func (o *outbox) Flush(ctx context.Context) error {
	if !o.eager {
		return nil
	}
	o.seal()
	return o.Commit(ctx)
}

// Close finds nothing left after a run that ended well, since Flush or Commit comes first.
func (o *outbox) Close() error {
	defer o.producer.disconnect()
	if o.producer.failed {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), broker.FirstTimeout)
	defer cancel()
	return o.Flush(ctx)
}
