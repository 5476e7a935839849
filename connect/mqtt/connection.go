package mqtt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

const keepAliveSeconds = 30

var errSlow = errors.New("the broker is slow to answer")

func policy() broker.Policy {
	return broker.Policy{System: "MQTT", Timeout: broker.FirstTimeout, Permanent: broker.IsPermanent}
}

// retry calls attempt until it succeeds, and reports an outage meanwhile.
func retry(ctx context.Context, outages *broker.Outages, attempt func(context.Context) error) error {
	defer outages.Watch(ctx, policy(), errSlow)()
	return outages.Retry(ctx, policy(), attempt)
}

// connection is one connection to a broker, from the login to its loss.
type connection struct {
	client  *paho.Client
	socket  *socket
	session *session
	welcome *paho.Connack
}

// session keeps Paho from acknowledging. Its own way to do that sends acknowledgements
// on a timer, which would slow the broker down and could lose the last of them.
type session struct {
	*state.State
	// farewell is what the broker said as it closed the connection.
	farewell atomic.Pointer[packets.Disconnect]
}

func (*session) Ack(*packets.Publish) error { return nil }

func (s *session) ConnectionLost(farewell *packets.Disconnect) error {
	s.farewell.CompareAndSwap(nil, farewell)
	return s.State.ConnectionLost(farewell)
}

// connect logs in. The inbox is nil for a client that does not subscribe.
func (b Broker) connect(ctx context.Context, hello *paho.Connect, messages *inbox) (*connection, error) {
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: newSocket(conn, messages), session: &session{State: state.NewInMemory()}}
	c.client = paho.NewClient(paho.ClientConfig{
		Conn: c.socket, Session: c.session, PingHandler: pinger{paho.NewDefaultPinger()}, PacketTimeout: time.Minute,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(received paho.PublishReceived) (bool, error) {
			if messages != nil {
				messages.put(received.Packet)
			}
			return true, nil
		}},
	})
	hello.KeepAlive = keepAliveSeconds
	hello.Username, hello.UsernameFlag, hello.Password, hello.PasswordFlag = b.User, b.User != "", []byte(b.Password), b.Password != ""
	if c.welcome, err = c.client.Connect(ctx, hello); err == nil {
		return c, nil
	}
	if c.welcome == nil {
		return nil, fmt.Errorf("logging in to %s with MQTT 5: %w", conn.RemoteAddr(), err)
	}
	return nil, refusedLogin(c.welcome.ReasonCode)
}

func (b Broker) dial(ctx context.Context) (net.Conn, error) {
	address, secure, err := b.endpoint()
	if err != nil {
		return nil, broker.Permanent(err)
	}
	if !secure {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	conn, err := (&tls.Dialer{Config: b.TLS}).DialContext(ctx, "tcp", address)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		err = broker.Permanent(err)
	}
	return conn, err
}

// refusedLogin leaves out the broker's own words, which may quote the password.
func refusedLogin(code byte) error {
	err := fmt.Errorf("the broker refused the login: %s", describe(code, (&packets.Connack{ReasonCode: code}).Reason()))
	switch code {
	case packets.ConnackUnsupportedProtocolVersion, packets.ConnackInvalidClientID, packets.ConnackBadUsernameOrPassword,
		packets.ConnackNotAuthorized, packets.ConnackBanned, packets.ConnackBadAuthenticationMethod:
		return broker.Permanent(err)
	}
	return err
}

// describe shortens Paho's text for a reason code to the code's name.
func describe(code byte, text string) string {
	name, _, _ := strings.Cut(text, " - ")
	return strings.TrimSpace(fmt.Sprintf("%s (code 0x%02X)", name, code))
}

// closedError says that the broker closed the connection on purpose, and why.
type closedError struct{ code byte }

func (e closedError) Error() string {
	return "the broker closed the connection: " + describe(e.code, (&packets.Disconnect{ReasonCode: e.code}).Reason())
}

// loss waits for the end of a connection that has failed, and returns the cause.
func (c *connection) loss() error {
	<-c.client.Done()
	farewell, failure := c.session.farewell.Load(), c.socket.failure.Load()
	switch {
	case farewell != nil && farewell.ReasonCode == packets.DisconnectSessionTakenOver:
		return broker.Permanentf("another client has connected as %q; give each a client id of its own", c.client.ClientID())
	case farewell != nil:
		return closedError{farewell.ReasonCode}
	case failure != nil:
		return fmt.Errorf("the connection was lost: %w", *failure)
	}
	return errors.New("the broker broke the rules of MQTT 5")
}

// close says goodbye, and with forget ends the session too. It lets the broker hang up
// first, as closing a socket that has unread input can destroy what was last written to it.
func (c *connection) close(forget bool) {
	goodbye := &packets.Disconnect{Properties: &packets.Properties{}}
	if forget {
		goodbye.Properties.SessionExpiryInterval = new(uint32)
	}
	if !wait.Closed(c.client.Done()) {
		limit := time.AfterFunc(broker.FirstTimeout, func() { _ = c.socket.Close() })
		defer limit.Stop()
		_, _ = goodbye.WriteTo(c.socket) // the socket reports no errors
	}
	<-c.client.Done()
}
