package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/option"
)

// To adds a sink that publishes each tuple, with QoS 1, to the topic that topicOf returns; see [Topic].
//
// It publishes as it goes, and no checkpoint covers a tuple until the broker has acknowledged it. After a
// crash it publishes again what came since the last checkpoint, and after a broken connection what had no answer.
//
// A tuple goes to the error output if topicOf or the codec fails on it, if its topic has a wildcard
// or a control character or starts with $, or if the broker refuses it.
func To[T any](stream weir.Stream[T], server Broker, topicOf func(T) (string, error), bodies payload.Codec[T], options ...Option) *weir.Operator {
	op := weir.NewOperator(stream.Pipeline(), "sink")
	s := &sink[T]{op: op, in: weir.NewInput(op, "in", stream), topicOf: topicOf, bodies: bodies}
	s.server, s.settings = server, option.Apply(settings{}, options)
	s.clientID = cmp.Or(s.clientID, randomClientID())
	_, _, err := server.endpoint()
	op.Refuse("", err)
	op.Require(bodies != nil, "%v", errNoCodec)
	op.Require(topicOf != nil, "the topic function is nil")
	op.OnOpen(s.open)
	op.OnClose(func() error {
		s.disconnect()
		return nil
	})
	s.in.OnBatch(s.write)
	return op
}

type sink[T any] struct {
	publisher
	op      *weir.Operator
	in      *weir.Input[T]
	topicOf func(T) (string, error)
	bodies  payload.Codec[T]
}

func (s *sink[T]) open() error {
	if broker.InWorkerGroup(s.op.Context()) {
		return errors.New("an MQTT sink cannot be part of a worker group")
	}
	ctx, cancel := context.WithTimeout(s.op.Context(), broker.OpenPatience)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return fmt.Errorf("MQTT: %w", err)
	}
	return nil
}

// write does not fail for one tuple, as trying again from there would publish those after it twice.
func (s *sink[T]) write(batch *weir.Batch[T]) error {
	for batch.Done < len(batch.Tuples) {
		var parcels []*parcel
		for bytes := 0; bytes < broker.EagerLimit && batch.Done+len(parcels) < len(batch.Tuples); {
			next := s.wrap(batch.Tuples[batch.Done+len(parcels)])
			parcels, bytes = append(parcels, next), bytes+next.size()
		}
		if err := s.deliver(s.op.Context(), parcels); err != nil {
			return weir.Fatal(fmt.Errorf("MQTT: %w", err))
		}
		for _, p := range parcels {
			if p.refusal != nil {
				if err := s.in.Reject(batch.Tuples[batch.Done], fault.BadTuple(p.refusal)); err != nil {
					return err
				}
			}
			batch.Done++
		}
	}
	return nil
}

func (s *sink[T]) wrap(tuple T) *parcel {
	p := &parcel{Publish: packets.Publish{QoS: 1, Retain: s.retain, Properties: &packets.Properties{}}}
	p.refusal = fault.Guard(func() (err error) {
		if p.Topic, err = s.topicOf(tuple); err != nil {
			return err
		}
		p.Payload, err = s.bodies.Encode(tuple)
		return cmp.Or(err, checkTopic(p.Topic))
	})
	return p
}
