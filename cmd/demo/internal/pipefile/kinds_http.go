package pipefile

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/connect/httpsource"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/wal"
	"github.com/weir/weir/typesys"
)

// shutdownPatience is how long the last answers get to reach their clients.
const shutdownPatience = 2 * time.Second

func httpKinds() []kind {
	return []kind{
		{name: "http-source", help: "Takes rows that are POSTed as JSON, JSON Lines or msgpack. With checkpoints, it answers 200 once they are durable.",
			ports: "→ out", local: true, build: buildHTTPSource, settings: []setting{
				required("listen", address(true), "Where to serve. A bare port binds loopback."),
				optional("token", secretForm(), "Where the bearer token is kept that requests must have."),
				optional("cert-file", path(), "The server's TLS certificate; goes with `key-file`."),
				optional("key-file", path(), "That certificate's key."),
				optional("max-body", size(), "A larger body gets 413. The default, and the most, is 10,000,000 bytes."),
				optional("max-wait", duration(), "How long a request waits for a pipeline that is behind, before it gets 429.").or("5s"),
				optional("remember-keys", duration(), "For how long an `Idempotency-Key` is known.").or("1h"),
				logSetting(),
			}},
	}
}

// logSetting is the folder of a durable feed; see [step.logPath].
func logSetting() setting {
	return optional("log", path(), "The folder that holds input until a checkpoint covers it: `logs/NAME` in the directory of checkpoints. Other stores need it.")
}

// logPath returns the folder of the step's durable feed. Without checkpoints, the feed does not use it.
func (s *step) logPath() string {
	dir := s.plan.stateDir()
	if s.has("log") {
		return s.path("log")
	}
	inDirectory := dir != "" && !cli.InS3(dir)
	s.require(inDirectory || s.plan.storeName() == "" || s.plan.group != "", s.value, "the checkpoints are not in a directory, so name a local folder under log")
	folderOf := func(name string) string { return filepath.Join(dir, "logs", url.QueryEscape(name)) }
	if old := folderOf(s.string("renamed-from")); inDirectory && s.has("renamed-from") && wal.Used(old) && !wal.Used(folderOf(s.name)) {
		whole, _ := filepath.Abs(old) // a path in the file would be relative to that
		s.fault(s.get("renamed-from"), fmt.Errorf("its log is under the old name; add log: %s", whole))
	}
	return folderOf(s.name)
}

func buildHTTPSource(s *step) {
	s.require(s.has("cert-file") == s.has("key-file"), s.value, "cert-file goes with key-file")
	options := []httpsource.Option{httpsource.MaxWait(s.duration("max-wait"))}
	if s.has("max-body") {
		if bytes := s.bytes("max-body"); bytes < 1 || bytes > typesys.MaxMessageSize {
			s.fault(s.get("max-body"), errors.New("it must be from 1 to 10,000,000 bytes"))
		}
		options = append(options, httpsource.MaxBody(int64(s.bytes("max-body"))))
	}
	if s.has("token") {
		options = append(options, httpsource.BearerToken(s.plan.secret(s.get("token"))))
	}
	if s.duration("remember-keys") == 0 {
		s.fault(s.get("remember-keys"), errors.New("it must be above zero"))
	}
	feed := weir.NewDurableFeed[row](s.plan.pipeline, s.logPath(), nil, weir.AllowNoCheckpoints(), weir.RememberIDs(max(s.duration("remember-keys"), 1)))
	(*state.Held(s.main(feed.Stream().Operator()))).Endless = func() bool { return true }
	s.plan.endless = true
	if !s.plan.live || s.plan.upgrade.DryRun || len(s.plan.troubles.list) > 0 {
		return
	}
	if err := s.serve(httpsource.NewHandler(feed, options...)); err != nil {
		s.plan.troubles.add(s.get("listen").at, "%s: %v", s.name, err)
	}
}

// serve begins before the run, so that a port in use costs nothing, and clients are told to wait while the run recovers.
func (s *step) serve(handler http.Handler) error {
	config, err := s.plan.tlsConfig(s.value)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(s.plan.ctx, "tcp", s.string("listen"))
	if err != nil {
		return err
	}
	bound, scheme := listener.Addr().(*net.TCPAddr), "http" // the network is tcp
	if s.has("cert-file") {
		listener, scheme = tls.NewListener(listener, config), "https"
	}
	server := &http.Server{
		// Any web page can make a browser post text to loopback.
		Handler:           http.NewCrossOriginProtection().Handler(handler),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2*time.Minute + s.duration("max-wait"), IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cli.Say(s.plan.stderr, "warning: %s: the server has stopped: %v", s.name, err)
		}
	}()
	s.plan.whenStarted = append(s.plan.whenStarted, func() {
		if !bound.IP.IsLoopback() && !s.has("token") {
			cli.Say(s.plan.stderr, "warning: %s: anyone who can reach %s can send rows; give it a token", s.name, bound)
		}
		cli.Say(s.plan.stderr, "%s: listening on %s://%s", s.name, scheme, bound)
	})
	s.plan.closers = append(s.plan.closers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownPatience)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // the feed is closed, so the requests that are left were not taken
		}
		<-stopped
	})
	return nil
}
