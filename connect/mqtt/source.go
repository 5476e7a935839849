package mqtt

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/actors"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/typesys"
)

// maxPayload leaves room for the topic in one send of a durable feed. Of a larger payload, shownBytes are kept.
const maxPayload, shownBytes = 9_900_000, 1000

var errNoCodec = errors.New("the codec is nil")

// Message is a tuple with the topic that it was published to.
type Message[T any] struct {
	Topic string `json:"topic"`
	Value T      `json:"value"`
}

// record is a message as it is logged. The payload stays as it came, so the log fits any later type of tuple.
type record struct {
	Topic   string
	Payload []byte
	// Number counts the messages of one run. Size is the length of the whole payload.
	Number int64
	Size   int
}

// From adds a source that subscribes to the topic filters, which may have wildcards and must not overlap.
//
// It writes messages to a [weir.DurableFeed] whose log is in the folder at logPath, and only then
// acknowledges them. So none that was published with QoS 1 or 2 is lost while the broker keeps the session. After a crash or a
// broken connection, those whose acknowledgement was on its way come twice. In a pipeline without checkpoints,
// logPath is not used, and a crash loses what has been acknowledged but not yet written.
//
// A payload that cannot be decoded goes to the error output; ask for that with weir.Errors[any].
// The feed is a stage of its own, NAME/source, and the report shows outages there.
func From[T any](p *weir.Pipeline, server Broker, filters []string, bodies payload.Codec[T], logPath string, options ...Option) weir.Stream[Message[T]] {
	s := &subscriber{
		server: server, filters: slices.Clone(filters), settings: option.Apply(settings{expiry: 7 * 24 * time.Hour}, options),
		feed: weir.NewDurableFeed[record](p, logPath, nil, weir.AllowNoCheckpoints()),
	}
	out := decoded(s.feed.Stream(), bodies)
	op := out.Operator()
	_, _, err := server.endpoint()
	op.Refuse("", err)
	op.Refuse("", checkFilters(filters))
	op.Require(s.expiry >= time.Second && s.expiry/time.Second < math.MaxUint32, "the session's expiry must be from a second to 136 years")

	s.op = s.feed.Stream().Operator()
	stage := *state.Held(s.op)
	stage.Main, stage.Endless = *state.Held(op), func() bool { return true }
	s.op.Persist("session", &s.saved)
	s.failed = weir.NewAlarm(s.op, func(time.Time) error { return weir.Fatal(s.failure) })
	s.op.OnOpen(s.open)
	s.op.OnClose(s.close)
	return out
}

func decoded[T any](records weir.Stream[record], bodies payload.Codec[T]) weir.Stream[Message[T]] {
	op := weir.NewOperator(records.Pipeline(), "mqtt").Stateless()
	op.Require(bodies != nil, "%v", errNoCodec)
	in, out := weir.NewInput(op, "in", records), weir.NewOutput[Message[T]](op, "out", weir.Preserving)
	reject := func(found weir.Unreadable) error {
		return actors.NodeOf(op.Context()).Reject(&actors.Failure{Place: fmt.Sprintf("%s:%d", found.Input, found.Position), Detail: found, Err: found.Err})
	}
	var fetch weir.Fetch[T]
	in.OnTuple(func(r record) error {
		if r.Size > len(r.Payload) {
			return reject(weir.Unreadable{Input: r.Topic, Position: r.Number, Text: string(r.Payload),
				Err: fmt.Errorf("%w: it has %d bytes, and the limit is %d", typesys.ErrTooLarge, r.Size, maxPayload)})
		}
		fetch.Values, fetch.Unreadable = fetch.Values[:0], nil
		if broker.Decode(&fetch, bodies, r.Payload, r.Topic, r.Number); fetch.Unreadable != nil {
			return reject(fetch.Unreadable[0])
		}
		out.Submit(Message[T]{r.Topic, fetch.Values[0]})
		return nil
	})
	return out.Stream()
}
