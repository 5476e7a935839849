package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connect/payload"
)

// Metadata is what a record has besides its value.
type Metadata struct {
	// Key is nil for a record without one.
	Key []byte
	// Headers keep their order, and may repeat a key.
	Headers []Header
	// Time is the timestamp, which Kafka keeps in milliseconds. It is zero for a record without one.
	Time time.Time
}

// Header is one of a record's headers. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// ReadMetadata passes each decoded value through attach, with its record's
// metadata, which attach may keep. If it panics, the record goes to the error output.
func ReadMetadata[T any](attach func(T, Metadata) T) SourceOption {
	return func(s *sourceSettings) { s.attach = attach }
}

// WriteMetadata gives each record's key, headers and timestamp. [Key] overrides
// the key, and a zero Time stands for the time of publishing. A tuple for which
// it returns an error goes to the sink's error output.
func WriteMetadata[T any](metadata func(T) (Metadata, error)) SinkOption {
	return func(s *sinkSettings) { s.metadata = metadata }
}

// funcOf returns the function that an option was given, or nil if the option was not.
func funcOf[F any](option string, given any) (F, error) {
	function, fits := given.(F)
	if given != nil && (!fits || reflect.ValueOf(given).IsNil()) {
		return function, fmt.Errorf("%s needs a %T that is not nil; it has a %T", option, function, given)
	}
	return function, nil
}

// attaching is a codec for the value of the record that it points to.
type attaching[T any] struct {
	payload.Codec[T]
	attach func(T, Metadata) T
	record **kgo.Record
}

func (a attaching[T]) Decode(data []byte) (T, error) {
	value, err := a.Codec.Decode(data)
	if err != nil {
		return value, err
	}
	r := *a.record
	metadata := Metadata{Key: bytes.Clone(r.Key)}
	if r.Timestamp.UnixMilli() >= 0 {
		metadata.Time = r.Timestamp.UTC()
	}
	for _, header := range r.Headers {
		metadata.Headers = append(metadata.Headers, Header(header))
	}
	return a.attach(value, metadata), nil
}

// record is one that a sink holds. Key is what the [Key] option gave.
type record struct {
	Key      string
	Value    []byte
	Metadata *Metadata
}

// headerOverhead is room for the lengths of a header's key and value.
const headerOverhead = 10

func (r record) size() int {
	size := len(r.Key) + len(r.Value)
	if r.Metadata != nil {
		size += len(r.Metadata.Key)
		for _, header := range r.Metadata.Headers {
			size += len(header.Key) + len(header.Value) + headerOverhead
		}
	}
	return size
}

// describe keeps a copy of the metadata, since the record waits for a checkpoint.
func (r *record) describe(given Metadata, keyed bool) {
	r.Metadata = &Metadata{Time: given.Time.UTC()}
	if !keyed {
		r.Metadata.Key = bytes.Clone(given.Key)
	}
	for _, header := range given.Headers {
		r.Metadata.Headers = append(r.Metadata.Headers, Header{header.Key, bytes.Clone(header.Value)})
	}
}

func (r record) forKafka(topic string, keyed bool) *kgo.Record {
	out := &kgo.Record{Topic: topic, Value: r.Value}
	if r.Metadata != nil {
		out.Key, out.Timestamp = r.Metadata.Key, r.Metadata.Time
		for _, header := range r.Metadata.Headers {
			out.Headers = append(out.Headers, kgo.RecordHeader(header))
		}
	}
	if keyed && out.Key == nil {
		out.Key = []byte(r.Key)
	}
	return out
}

// byKey hashes a key as Kafka's own client does. Records without one keep their order, in partition 0.
func byKey(topic string) func(*kgo.Record, int) int {
	hash := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(r *kgo.Record, partitions int) int {
		if r.Key == nil {
			return 0
		}
		return hash.Partition(r, partitions)
	}
}

// check refuses metadata that the brokers would.
func (rules topicRules) check(m Metadata, keyed bool) error {
	switch ahead := m.Time.UnixMilli() - time.Now().UnixMilli(); {
	case rules.compacted && !keyed && m.Key == nil:
		return errors.New("the topic is compacted, so the record needs a key")
	case m.Time.IsZero():
	case m.Time.Year() < 1970 || m.Time.Year() > 2261: // franz-go counts in nanoseconds
		return fmt.Errorf("the timestamp %v is not in the years 1970 to 2261", m.Time)
	case !rules.stampsItself && (ahead > rules.mostAhead || -ahead > rules.mostBehind):
		return fmt.Errorf("the timestamp %v is further from the clock than the topic's message.timestamp settings allow", m.Time)
	}
	return nil
}
