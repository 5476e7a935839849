package mqtt_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/mqtt"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/mqtttest"
	"github.com/weir/weir/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func same(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d: %.500s\nwant %d: %.500s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened: %s", what)
		}
	}
}

func numbers(prefix string, from, to int) (all []string) {
	for n := from; n < to; n++ {
		all = append(all, fmt.Sprint(prefix, n))
	}
	return all
}

// reader is a job with a source of numbers, which can be started again and again.
type reader struct {
	t      testing.TB
	broker mqtt.Broker
	dir    string
	run    *weir.Run
	logs   *observer.ObservedLogs

	mu           sync.Mutex
	seen, failed []string
}

func newReader(t testing.TB, server *mqtttest.Server) *reader {
	return &reader{t: t, broker: mqtt.Broker{Address: server.Address}, dir: t.TempDir()}
}

func (r *reader) start(filters string, options ...mqtt.Option) (err error) {
	core, logs := observer.New(zap.WarnLevel)
	p := weir.New("test", weir.WithCheckpoints(supervisor.Dir(r.dir), 0), weir.WithLogger(zap.New(core)))
	messages := mqtt.From(p, r.broker, strings.Fields(filters), payload.JSON[int](), filepath.Join(r.dir, "log"), options...).Named("in")
	note := func(list *[]string, line string) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		*list = append(*list, line)
		return nil
	}
	weir.ToFunc(messages, func(_ context.Context, m mqtt.Message[int]) error {
		return note(&r.seen, fmt.Sprint(m.Topic, " ", m.Value))
	})
	weir.ToFunc(weir.Errors[any](messages.Operator()), func(_ context.Context, f weir.Failure[any]) error {
		return note(&r.failed, fmt.Sprintf("%s:%d %.5s: %.17s", f.Input, f.Position, f.Text, f.Reason))
	})
	run, err := p.Start(r.t.Context())
	if r.run, r.logs = run, logs; err == nil {
		r.t.Cleanup(func() { <-run.Done() })
	}
	return err
}

func (r *reader) await(count int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(count, " messages"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.seen) >= count
	})
}

func (r *reader) suspend() {
	r.t.Helper()
	_, err := r.run.Suspend(r.t.Context())
	must(r.t, err)
}

func awaitOutage(t *testing.T, run *weir.Run, operator string, out bool) {
	t.Helper()
	eventually(t, fmt.Sprint("outage: ", out), func() bool { return (run.Report().Operator(operator).Outage != "") == out })
}
