package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// steadyAfter is how long a connection must last for its loss to be a new trouble, and not more of the last one.
const steadyAfter = time.Second

// subscriber moves messages from a broker to a feed, on a goroutine of its own.
type subscriber struct {
	settings
	server  Broker
	filters []string
	feed    *weir.DurableFeed[record]
	op      *weir.Operator
	// saved changes only while the operator opens.
	saved   savedSession
	outages broker.Outages
	// failed is rung once failure is set.
	failed  *weir.Alarm
	failure error

	stop    context.CancelFunc
	running sync.WaitGroup

	// The rest is the goroutine's while that runs.
	conn  *connection
	inbox *inbox
	// expected says that the broker should have a session.
	expected bool
	received int64
}

func (s *subscriber) open() error {
	ctx := s.op.Context()
	if broker.InWorkerGroup(ctx) {
		return errors.New("an MQTT source cannot be part of a worker group")
	}
	s.expected = s.saved.ClientID != ""
	s.saved.ClientID = cmp.Or(s.clientID, s.saved.ClientID, randomClientID())
	limited, cancel := context.WithTimeout(ctx, broker.OpenPatience)
	defer cancel()
	if err := s.join(limited); err != nil {
		return fmt.Errorf("MQTT: %w", err)
	}
	s.saved.Filters = s.filters
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() {
		if err := s.run(ctx); ctx.Err() == nil && !errors.Is(err, weir.ErrClosed) {
			s.failure = fmt.Errorf("MQTT: %w", err)
			s.failed.Ring()
		}
	})
	return nil
}

func (s *subscriber) close() error {
	if s.stop != nil {
		s.stop()
	}
	s.running.Wait()
	return nil
}

// run returns when ctx ends, the feed closes, or trying again cannot help.
func (s *subscriber) run(ctx context.Context) error {
	losses := s.outages.Streak(policy())
	defer losses.End(ctx)
	for {
		if err := s.relay(ctx, &losses); err != nil {
			// Nothing could find a session again whose random name is not saved.
			s.leave(s.clientID == "" && !weir.HasCheckpoints(ctx))
			return err
		}
		loss := s.conn.loss()
		if broker.IsPermanent(loss) || !losses.Fail(ctx, loss) {
			return loss
		}
		if err := s.join(ctx); err != nil {
			return err
		}
	}
}

// relay returns nil once the connection is lost. It logs all that came before, as the broker may have lost that too.
func (s *subscriber) relay(ctx context.Context, losses *broker.Streak) error {
	steady := time.NewTimer(steadyAfter)
	defer steady.Stop()
	for lost := false; ; {
		for batch := s.inbox.take(); batch != nil; batch = s.inbox.take() {
			if err := s.log(ctx, batch); err != nil {
				return err
			}
			for _, message := range batch {
				if message.QoS > 0 {
					_ = s.conn.session.State.Ack(message.Packet()) // what the broker does not hear of, it sends again
				}
			}
		}
		if lost {
			return nil
		}
		select {
		case <-s.inbox.filled:
		case <-steady.C:
			losses.End(ctx)
		case <-s.conn.client.Done():
			lost = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// log waits for the run to start, and for a disk that fails. The feed reports that outage.
func (s *subscriber) log(ctx context.Context, batch []*paho.Publish) error {
	records := make([]record, len(batch))
	for i, message := range batch {
		s.received++
		records[i] = record{Topic: message.Topic, Payload: message.Payload, Number: s.received, Size: len(message.Payload)}
		if len(message.Payload) > maxPayload {
			records[i].Payload = message.Payload[:shownBytes]
		}
	}
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := s.feed.Send(ctx, records...)
		if !errors.Is(err, weir.ErrNotRunning) && !errors.Is(err, weir.ErrUnavailable) || !wait.Sleep(ctx, pause) {
			return err
		}
	}
}

func (s *subscriber) leave(forget bool) {
	s.inbox.bound(false)
	s.conn.close(forget)
}
