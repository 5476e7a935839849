package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"go.uber.org/zap"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
)

// window is how many messages the broker may send ahead of their acknowledgements. A default of 20 or so would allow
// only that many for each sync, and leave a burst in the broker's queue, which drops what does not fit.
const window = 32768

// savedSession is what a later run needs to know of the session at the broker.
type savedSession struct {
	ClientID string
	Filters  []string
}

func (s *savedSession) Snapshot() ([]byte, error) { return codec.Marshal(*s) }

func (s *savedSession) Restore(snapshot []byte) error { return codec.Unmarshal(snapshot, s) }

// join connects and subscribes. It subscribes every time, as a session may be there without its subscriptions after a crash.
func (s *subscriber) join(ctx context.Context) error {
	return retry(ctx, &s.outages, func(attempt context.Context) (err error) {
		s.inbox = newInbox()
		s.conn, err = s.server.connect(attempt, &paho.Connect{ClientID: s.saved.ClientID, Properties: &paho.ConnectProperties{
			SessionExpiryInterval: new(uint32(s.expiry / time.Second)), ReceiveMaximum: new(uint16(window)),
		}}, s.inbox)
		if err != nil {
			return err
		}
		if s.expected && !s.conn.welcome.SessionPresent {
			s.warnOfLostSession()
		}
		// The answers come behind the session's backlog, so they may take longer than a login.
		if err := s.subscribe(ctx); err != nil {
			s.leave(false)
			return err
		}
		s.expected = true
		s.inbox.bound(true)
		return nil
	})
}

func (s *subscriber) warnOfLostSession() {
	(*state.Held(s.op)).Pipeline.Config.Logger.Named("outage").Warn("messages may be lost", zap.String("operator", s.op.Name()),
		zap.Error(fmt.Errorf("MQTT: the broker has no session for %q, so it kept nothing while the source was away", s.saved.ClientID)))
}

func (s *subscriber) subscribe(ctx context.Context) error {
	for _, old := range s.saved.Filters {
		if slices.Contains(s.filters, old) {
			continue
		}
		if _, err := s.conn.client.Unsubscribe(ctx, &paho.Unsubscribe{Topics: []string{old}}); err != nil {
			return fmt.Errorf("unsubscribing from %q: %w", old, err)
		}
	}
	for _, filter := range s.filters {
		wanted := paho.SubscribeOptions{Topic: filter, QoS: 1, RetainHandling: packets.RetainSendOnSubscribeIfNew}
		if s.skipRetained {
			wanted.RetainHandling = packets.RetainDoNotSend
		}
		answer, err := s.conn.client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{wanted}})
		switch {
		case answer != nil && len(answer.Reasons) > 0 && answer.Reasons[0] != packets.SubackGrantedQoS1:
			return broker.Permanentf("the broker refused to send %q with QoS 1: %s", filter, describe(answer.Reasons[0], (&packets.Suback{Reasons: answer.Reasons}).Reason(0)))
		case errors.Is(err, paho.ErrInvalidArguments):
			return broker.Permanent(err)
		case err != nil:
			return fmt.Errorf("subscribing to %q: %w", filter, err)
		}
	}
	return nil
}
