// Package natsd runs nats-server inside the process, on free loopback ports.
// It is for tests and the demo: no package of the library may import it.
package natsd

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	loopback  = "127.0.0.1"
	startWait = 2 * time.Minute
)

// Server is one server with JetStream.
type Server struct {
	options server.Options
	// Running is the server that was started last. It may have stopped since.
	Running *server.Server
}

// Start starts a server that keeps its streams in dir. Each change may adjust its options first.
func Start(dir string, changes ...func(*server.Options)) (*Server, error) {
	s := &Server{options: server.Options{Host: loopback, Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true}}
	for _, change := range changes {
		change(&s.options)
	}
	return s, s.Restart()
}

// Restart starts a stopped server again, at the same address.
func (s *Server) Restart() (err error) {
	if s.Running, err = server.NewServer(s.options.Clone()); err != nil {
		return err
	}
	s.Running.Start()
	if !s.Running.ReadyForConnections(startWait) {
		s.Stop()
		return errors.New("the embedded nats-server did not start")
	}
	if address, ok := s.Running.Addr().(*net.TCPAddr); ok {
		s.options.Port = address.Port
	}
	return nil
}

// Stop stops the server, if it is running.
func (s *Server) Stop() {
	s.Running.Shutdown()
	s.Running.WaitForShutdown()
}

// URL returns the address for clients.
func (s *Server) URL() string { return fmt.Sprintf("nats://%s:%d", loopback, s.options.Port) }
