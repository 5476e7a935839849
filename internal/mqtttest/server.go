// Package mqtttest runs the Mosquitto broker and its clients for a test, on a free loopback port.
//
//nolint:misspell // that is the name of the broker
package mqtttest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const patience = 2 * time.Minute

// Server is one broker. It saves its sessions when it gets SIGTERM, if its configuration says "persistence true".
type Server struct {
	// Address is its host and port, and Dir its working directory.
	Address, Dir string
	// Login is added to the arguments of its clients.
	Login []string

	t       testing.TB
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a broker in dir until the test ends, with further lines of configuration. It skips the test if there is no mosquitto.
func Start(t testing.TB, dir string, config ...string) *Server {
	t.Helper()
	for _, program := range []string{"mosquitto", "mosquitto_pub", "mosquitto_sub"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("the test needs Mosquitto: %v", err)
		}
	}
	s := &Server{Dir: dir, t: t}
	// Another program may take the port before the broker does.
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		s.Address = listener.Addr().String()
		s.must(listener.Close())
		// As root it would become another user, who cannot read dir. Anyone else stays who they are.
		text := fmt.Sprintf("user root\nlistener %s 127.0.0.1\nallow_anonymous true\nmax_queued_messages 1000000\n%s\n", s.port(), strings.Join(config, "\n"))
		s.must(os.WriteFile(filepath.Join(dir, "mosquitto.conf"), []byte(text), 0o600))
		if err = s.start(); err == nil || attempt == 3 {
			s.must(err)
			t.Cleanup(func() { s.Stop(os.Kill) })
			return s
		}
	}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) port() string { return s.Address[strings.LastIndex(s.Address, ":")+1:] }

func (s *Server) start() error {
	path := filepath.Join(s.Dir, "mosquitto.log")
	log, err := os.Create(path)
	s.must(err)
	defer log.Close()
	process, exited := exec.Command("mosquitto", "-c", "mosquitto.conf"), make(chan struct{})
	process.Dir, process.Stderr = s.Dir, log
	s.must(process.Start())
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait() // tests kill it
	}()
	for {
		select {
		case <-exited:
			said, _ := os.ReadFile(path)
			return fmt.Errorf("mosquitto ended:\n%s", said)
		case <-time.After(5 * time.Millisecond):
		}
		if said, _ := os.ReadFile(path); strings.Contains(string(said), " running") {
			return nil
		}
	}
}

// Stop ends the broker with a signal.
func (s *Server) Stop(signal os.Signal) {
	_ = s.process.Process.Signal(signal) // it may have ended
	<-s.exited
}

// Restart runs a stopped broker again, at the same address.
func (s *Server) Restart() { s.t.Helper(); s.must(s.start()) }

func (s *Server) client(program, input string, args ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(append([]string{"-h", "127.0.0.1", "-p", s.port(), "-q", "1"}, s.Login...), args...)...)
	var complaints strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = s.Dir, strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%.2000s", program, err, &complaints, output)
	}
	return string(output)
}

// Publish sends each line as a message with QoS 1, and returns when the broker has them.
func (s *Server) Publish(topic string, lines ...string) {
	s.t.Helper()
	s.client("mosquitto_pub", strings.Join(lines, "\n")+"\n", "-t", topic, "-l")
}

// PublishOne sends any bytes as one message, with further arguments for mosquitto_pub.
func (s *Server) PublishOne(topic, message string, args ...string) {
	s.t.Helper()
	s.client("mosquitto_pub", message, append(args, "-t", topic, "-s")...)
}

// Retained returns the message that the broker has retained for a topic.
func (s *Server) Retained(topic string) string {
	s.t.Helper()
	return strings.TrimSpace(s.client("mosquitto_sub", "", "-t", topic, "-C", "1"))
}

// Subscribe makes the broker keep what matches a filter. Collect waits for so many messages, and gives each as "topic payload".
func (s *Server) Subscribe(filter string) (collect func(count int) []string) {
	s.t.Helper()
	s.client("mosquitto_sub", "", "-c", "-i", "collector", "-t", filter, "-E")
	return func(count int) []string {
		s.t.Helper()
		output := s.client("mosquitto_sub", "", "-c", "-i", "collector", "-t", filter, "-v", "-C", strconv.Itoa(count))
		return strings.Split(strings.TrimSpace(output), "\n")
	}
}

// WriteUser writes a password file with one user. It skips the test if there is no mosquitto_passwd.
func WriteUser(t testing.TB, path, user, password string) {
	t.Helper()
	program, err := exec.LookPath("mosquitto_passwd")
	if err != nil {
		t.Skipf("the test needs Mosquitto: %v", err)
	}
	if said, err := exec.CommandContext(t.Context(), program, "-b", "-c", path, user, password).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
}
