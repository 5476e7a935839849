package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// mostHeaderBytes is the most that a packet adds to a topic and a payload, and mostPacketBytes what MQTT allows.
const mostHeaderBytes, mostPacketBytes = 10, 1 << 28

// parcel is a message on its way. It is answered once it has been taken or refused.
type parcel struct {
	packets.Publish
	taken   bool
	refusal error
}

func (p *parcel) size() int      { return len(p.Topic) + len(p.Payload) + mostHeaderBytes }
func (p *parcel) answered() bool { return p.taken || p.refusal != nil }

// publisher keeps no session at the broker: it sends again by itself what has had no answer.
type publisher struct {
	settings
	server  Broker
	outages broker.Outages
	// conn is nil between connections.
	conn *connection
}

func (p *publisher) connect(ctx context.Context) error {
	return retry(ctx, &p.outages, func(attempt context.Context) (err error) {
		if p.conn, err = p.server.connect(attempt, &paho.Connect{ClientID: p.clientID, CleanStart: true}, nil); err != nil {
			return err
		}
		switch offered := p.conn.welcome.Properties; {
		case offered.MaximumQoS != nil && *offered.MaximumQoS == 0:
			err = broker.Permanentf("the broker does not take messages with QoS 1")
		case p.retain && !offered.RetainAvailable:
			err = broker.Permanentf("the broker does not retain messages")
		}
		if err != nil {
			p.disconnect()
		}
		return err
	})
}

// reconnect replaces a connection that is gone. One that was lost while idle says nothing about the next message.
func (p *publisher) reconnect(ctx context.Context) error {
	if p.conn != nil {
		if !wait.Closed(p.conn.client.Done()) {
			return nil
		}
		if loss := p.conn.loss(); broker.IsPermanent(loss) {
			return loss
		}
	}
	return p.connect(ctx)
}

func (p *publisher) disconnect() {
	if p.conn != nil {
		p.conn.close(false)
		p.conn = nil
	}
}

// deliver gets an answer for every parcel, through any outage.
func (p *publisher) deliver(ctx context.Context, parcels []*parcel) error {
	failures := p.outages.Streak(policy())
	defer failures.End(ctx)
	open := slices.DeleteFunc(slices.Clone(parcels), (*parcel).answered)
	for atOnce := len(open); len(open) > 0; {
		if err := p.reconnect(ctx); err != nil {
			return err
		}
		sent := open[:min(atOnce, len(open))]
		err := p.exchange(ctx, sent)
		switch {
		case err == nil:
			failures.End(ctx)
			atOnce = 2 * len(sent)
		case blamesMessage(err) && len(sent) == 1:
			sent[0].refusal = err
		case broker.IsPermanent(err) || !failures.Fail(ctx, err):
			return err
		default:
			// This narrows down a message that the broker hangs up over. With more behind it, the reason may get lost.
			atOnce = 1
		}
		open = slices.DeleteFunc(open, (*parcel).answered)
	}
	return nil
}

// blamesMessage reports whether the broker hung up over something that it was sent.
func blamesMessage(err error) bool {
	closed, ok := errors.AsType[closedError](err)
	return ok && slices.Contains([]byte{
		packets.DisconnectMalformedPacket, packets.DisconnectProtocolError, packets.DisconnectNotAuthorized,
		packets.DisconnectTopicNameInvalid, packets.DisconnectPacketTooLarge, packets.DisconnectPayloadFormatInvalid,
	}, closed.code)
}

// exchange sends parcels in order, as many at a time as the broker allows, and notes the answers.
// Paho's own Publish either waits for each answer or discards it.
func (p *publisher) exchange(ctx context.Context, parcels []*parcel) (err error) {
	limit := mostPacketBytes
	if most := p.conn.welcome.Properties.MaximumPacketSize; most != nil {
		limit = min(limit, int(*most))
	}
	answers := make([]<-chan packets.ControlPacket, len(parcels))
	for i := 0; i < len(parcels) && err == nil; i++ {
		if next := parcels[i]; next.size() > limit {
			next.refusal = fmt.Errorf("a packet of %d bytes is over the broker's limit of %d", next.size(), limit)
		} else {
			answers[i], err = p.send(ctx, next)
		}
	}
	for i, answer := range answers {
		if answer != nil {
			err = cmp.Or(err, parcels[i].note(p.await(ctx, answer)))
		}
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errQuota):
		return errQuota
	case err != nil:
		conn := p.conn
		p.disconnect()
		return conn.loss()
	}
	return nil
}

func (p *publisher) send(ctx context.Context, next *parcel) (<-chan packets.ControlPacket, error) {
	defer p.outages.Watch(ctx, policy(), errSlow)()
	answer, err := p.conn.session.AddToSession(ctx, &next.Publish)
	if err == nil {
		_, err = next.WriteTo(p.conn.socket)
	}
	return answer, err
}

// await returns nil if no answer will come.
func (p *publisher) await(ctx context.Context, answer <-chan packets.ControlPacket) *packets.Puback {
	defer p.outages.Watch(ctx, policy(), errSlow)()
	var packet packets.ControlPacket
	select {
	case packet = <-answer:
	case <-ctx.Done():
	case <-p.conn.client.Done():
		if len(answer) > 0 {
			packet = <-answer
		}
	}
	ack, _ := packet.Content.(*packets.Puback)
	return ack
}

var errQuota, errUnanswered = errors.New("the broker says that a quota is exceeded"), errors.New("no answer")

func (p *parcel) note(ack *packets.Puback) error {
	switch {
	case ack == nil:
		return errUnanswered
	case ack.ReasonCode == packets.PubackQuotaExceeded:
		return errQuota
	case ack.ReasonCode >= packets.PubackUnspecifiedError:
		// These codes have the same names where they close a connection.
		p.refusal = fmt.Errorf("the broker refused the message to %.100q: %s", p.Topic, describe(ack.ReasonCode, (&packets.Disconnect{ReasonCode: ack.ReasonCode}).Reason()))
	default:
		p.taken = true
	}
	return nil
}
