// Package pgtest runs PostgreSQL on loopback for tests. It needs initdb and postgres on the PATH.
package pgtest

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// Password is that of the server's one user.
const Password = "s3cret-w0rd"

// Server is one server, which lasts as long as the test that started it.
type Server struct {
	// Address is its host and port, and URL logs in there.
	Address, URL string
	// DB is for the test's own statements.
	DB *sql.DB

	dir      string
	settings []string
	user     *syscall.SysProcAttr
	process  *os.Process
	exited   chan struct{}
}

// Start starts a server with settings such as "fsync=off", or skips the test if it cannot be run here.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	// The server's user could not reach t.TempDir.
	dir, err := os.MkdirTemp("", "weir-postgres")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	s := &Server{dir: dir, settings: settings}
	if s.user, err = handOver(dir); err != nil {
		t.Skipf("PostgreSQL cannot be run here: %v", err)
	}
	for _, program := range []string{"initdb", "postgres"} {
		if err := s.command(program, "--version").Run(); err != nil {
			t.Skipf("PostgreSQL's %s is not on the PATH, or cannot be run by a user other than root: %v", program, err)
		}
	}
	password := filepath.Join(dir, "password")
	must(t, errors.Join(os.WriteFile(password, []byte(Password), 0o600), os.Chmod(password, 0o644)))
	said, err := s.command("initdb", "-D", "data", "-U", "weir", "-A", "password", "--pwfile", password, "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, said)
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	s.Address = free.Addr().String()
	must(t, free.Close())
	s.URL = fmt.Sprintf("postgres://weir:%s@%s/postgres?sslmode=disable", Password, s.Address)
	s.DB, err = sql.Open("pgx", s.URL)
	must(t, err)
	s.DB.SetMaxIdleConns(0) // so that none is stale after a restart
	t.Cleanup(func() {
		s.Crash()
		must(t, s.DB.Close())
	})
	s.Resume(t)
	return s
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.user
	return cmd
}

// Resume starts the server again, and waits until it answers.
func (s *Server) Resume(t testing.TB) {
	t.Helper()
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	must(t, err)
	cmd := s.command("postgres", "-D", "data", "-h", address.IP.String(), "-p", strconv.Itoa(address.Port), "-k", "", "-c", "timezone=UTC")
	for _, setting := range s.settings {
		cmd.Args = append(cmd.Args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(t, err)
	defer log.Close()
	cmd.Stderr = log
	must(t, cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the log says more
	}()
	for s.DB.PingContext(t.Context()) != nil {
		select {
		case <-exited:
			said, _ := os.ReadFile(log.Name())
			t.Fatalf("postgres has ended:\n%s", said)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Crash stops the server without a checkpoint or a word to its clients, so that it has to recover.
func (s *Server) Crash() { s.stop(syscall.SIGQUIT) }

// Shutdown stops the server in order, ending its clients' sessions.
func (s *Server) Shutdown() { s.stop(syscall.SIGINT) }

func (s *Server) stop(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // it may have ended
		<-s.exited
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
