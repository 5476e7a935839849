package kafka

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// patientDialer dials as a client does, with TLS if it has that, and makes each connection a [patientConn].
func patientDialer(like *kgo.Client) kgo.Opt {
	dial := like.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &patientConn{Conn: conn}, nil
	})
}

// patientConn renews its read deadline whenever bytes arrive. franz-go gives a
// whole response ten seconds, so on a slow link it would ask for a large one for ever.
type patientConn struct {
	net.Conn
	mu       sync.Mutex
	patience time.Duration
}

func (c *patientConn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.patience = time.Until(deadline)
	return c.Conn.SetReadDeadline(deadline)
}

func (c *patientConn) Read(buffer []byte) (int, error) {
	c.mu.Lock()
	if c.patience > 0 {
		_ = c.Conn.SetReadDeadline(time.Now().Add(c.patience)) // the read reports a broken connection
	}
	c.mu.Unlock()
	return c.Conn.Read(buffer)
}
