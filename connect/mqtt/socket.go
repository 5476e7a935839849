package mqtt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/internal/wait"
)

const (
	// silenceLimit is how long a broker that is pinged may send nothing before it counts as gone.
	silenceLimit = 7 * time.Second
	pingEvery    = 2 * time.Second
	chunkBytes   = 32 << 10
)

// socket buffers a connection, which Paho reads and writes a few bytes at a time.
// Paho holds the lock while it writes a packet.
type socket struct {
	net.Conn
	in *bufio.Reader
	// inbox, if not nil, has a say in when to read.
	inbox *inbox
	// failure is the error that ended reading.
	failure atomic.Pointer[error]

	mu  sync.Mutex
	out *bufio.Writer
}

func newSocket(conn net.Conn, messages *inbox) *socket {
	return &socket{Conn: conn, inbox: messages, in: bufio.NewReaderSize(timedConn{conn}, chunkBytes), out: bufio.NewWriterSize(timedConn{conn}, chunkBytes)}
}

func (s *socket) Read(into []byte) (int, error) {
	if s.inbox != nil && s.in.Buffered() == 0 {
		s.inbox.awaitRoom()
	}
	n, err := s.in.Read(into)
	if err != nil {
		s.failure.CompareAndSwap(nil, new(err))
	}
	return n, err
}

// Write leaves it to Read to find that the connection is broken, as the broker may have said why.
func (s *socket) Write(data []byte) (int, error) {
	_, _ = s.out.Write(data)
	return len(data), nil
}

func (s *socket) Lock() { s.mu.Lock() }

func (s *socket) Unlock() {
	defer s.mu.Unlock()
	_ = s.out.Flush() // as in Write
}

// timedConn gives up when no byte moves, where a limit for each packet would never let a large one pass a slow link.
type timedConn struct{ net.Conn }

func (c timedConn) Read(into []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silenceLimit)) // it fails only if Read will
	n, err := c.Conn.Read(into)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("the broker has been silent for %v", silenceLimit)
	}
	return n, err
}

func (c timedConn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		deadline := time.Now().Add(silenceLimit)
		// No ping gets out during a long write, so no answer is due.
		if _ = c.SetWriteDeadline(deadline); len(chunk) == chunkBytes {
			_ = c.SetReadDeadline(deadline)
		}
		n, err := c.Conn.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// pinger only keeps the broker talking. Paho's own drops a connection whose
// answer is late, as it is behind a backlog that the pipeline has no room for.
type pinger struct{ paho.Pinger }

func (pinger) Run(ctx context.Context, conn net.Conn, keepAlive uint16) error {
	every := pingEvery
	if keepAlive > 0 {
		every = min(every, time.Duration(keepAlive)*time.Second/2)
	}
	for wait.Sleep(ctx, every) {
		if _, err := packets.NewControlPacket(packets.PINGREQ).WriteTo(conn); err != nil {
			return err
		}
	}
	return nil
}
