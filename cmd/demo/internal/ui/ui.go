// Package ui serves the live page and /metrics for the --ui flag.
package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/connect/metrics"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/internal/state"
)

// Usage is the help text of the --ui flag.
const Usage = "serve the live page and /metrics at `ADDR`; a bare port or :port binds loopback"

// KeysUsage is the help text of the --ui-keys flag.
const KeysUsage = "let the live page look up what an operator holds for any key"

// Server serves one pipeline. A nil Server stands for no --ui, and does nothing.
type Server struct {
	// URL is the address of the page.
	URL string

	page     *live.Page
	registry *prometheus.Registry
	http     *http.Server
	stopped  chan struct{}
}

// Serve starts serving at address, and prints the URL to messages. With an empty
// address it returns nil. Call it before the pipeline starts, so that a bad
// address costs nothing; then [Plot], start the pipeline, and [Server.Watch].
func Serve(ctx context.Context, address string, p *weir.Pipeline, messages io.Writer) (*Server, error) {
	if address == "" {
		return nil, nil // the nil Server is usable
	}
	host, port, err := splitAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("--ui: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr) // the network is tcp
	shown := host
	if bound.IP.IsUnspecified() {
		shown = "localhost"
	}
	s := &Server{
		URL:  "http://" + net.JoinHostPort(shown, strconv.Itoa(bound.Port)) + "/",
		page: live.NewPage(p), registry: prometheus.NewRegistry(), stopped: make(chan struct{}),
	}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("/{$}", s.page)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	if bound.IP.IsLoopback() {
		s.http.Handler = refuseForeignHosts(host, mux)
	} else {
		fmt.Fprintf(messages, "Warning: anyone who can reach %s can see this pipeline's keys, errors and the rows that it leaves out.\n", bound)
	}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // returns when closed; losing the page must not end the run
	}()
	fmt.Fprintf(messages, "Live page: %s  Metrics: %smetrics\n", s.URL, s.URL)
	return s, nil
}

// Check returns the error, if any, in the values of --ui and --ui-keys. Neither need be given.
func Check(address string, keys bool) error {
	if address == "" && keys {
		return errors.New("--ui-keys needs --ui")
	}
	if address == "" {
		return nil
	}
	_, _, err := splitAddress(address)
	return err
}

func splitAddress(address string) (host, port string, err error) {
	if port = address; strings.Contains(address, ":") {
		host, port, err = net.SplitHostPort(address)
	}
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return "", "", fmt.Errorf("--ui %q: give a port from 0 to 65535, such as 8080, or a host and a port, such as 0.0.0.0:8080", address)
	}
	return cmp.Or(host, "127.0.0.1"), port, nil
}

// refuseForeignHosts stops DNS rebinding, by which a web site could read a
// loopback server under its own name. Any port passes, so that tunnels work.
func refuseForeignHosts(ownHost string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		ip, _ := netip.ParseAddr(host) // the zero Addr is not loopback
		if !ip.IsLoopback() && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, ownHost) {
			http.Error(w, "this server answers only to localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Plot is [live.Plot] on the server's page.
func Plot[T any](s *Server, title string, stream weir.Stream[T], point func(T) live.Point) {
	if s != nil {
		live.Plot(s.page, title, stream, point)
	}
}

// Watch shows the run on the page and in the metrics. Call it once. A nil run is ignored.
func (s *Server) Watch(run *weir.Run) {
	if s != nil && run != nil {
		s.page.Watch(run)
		s.registry.MustRegister(metrics.NewCollector(run))
	}
}

// AllowKeyLookups is [live.Page.AllowKeyLookups].
func (s *Server) AllowKeyLookups() {
	if s != nil {
		s.page.AllowKeyLookups()
	}
}

// Speak has the page use a dialect, and wait for [Server.End] to say how the run ended. Call it before the pipeline starts.
func (s *Server) Speak(dialect pagelink.Dialect) {
	if s != nil {
		state.Held(s.page).Dialect = dialect
	}
}

// End tells the open pages how the run ended, and stops serving.
func (s *Server) End(ending pagelink.Ending) {
	if s == nil {
		return
	}
	state.Held(s.page).End(ending)
	// Shutdown lets the last answers leave, but would also wait for a connection that a browser keeps in reserve.
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswerPatience)
	defer cancel()
	_ = s.http.Shutdown(ctx)
	_ = s.http.Close()
	<-s.stopped
}

const lastAnswerPatience = 500 * time.Millisecond

// Close is [Server.End] with the run's own account of its end.
func (s *Server) Close() { s.End(pagelink.Ending{}) }
