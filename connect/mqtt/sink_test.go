package mqtt_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/mqtt"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/mqtttest"
)

// wholeTopic takes a tuple up to its first space as the topic.
func wholeTopic(tuple string) (string, error) {
	topic, _, _ := strings.Cut(tuple, " ")
	return topic, nil
}

func TestSinkKeepsOrderAndSetsRefusedTuplesAside(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "acl"), []byte("topic readwrite ok/#\n"), 0o600))
	server := mqtttest.Start(t, dir, "acl_file acl", "max_packet_size 2000")
	collect := server.Subscribe("ok/#")
	bad := []string{"ok/+", "ok/#", "$SYS/x", "", "denied", "ok/large " + strings.Repeat("x", 2000)}
	var tuples, want []string
	for i, tuple := range numbers("ok/n ", 0, 6000) {
		if tuples, want = append(tuples, tuple), append(want, `ok/n "`+tuple+`"`); i%1000 == 500 {
			tuples = append(tuples, bad[i/1000])
		}
	}
	wantError(t, publishAll(t, server, tuples, bad)[4].Err, "Not authorized")
	same(t, collect(len(want)), want)
}

// A broken connection may repeat messages, so each has a topic of its own, whose last message is retained.
func TestSinkFindsTheTupleThatTheBrokerHangsUpOver(t *testing.T) {
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir())
	tooDeep := "ok" + strings.Repeat("/x", 300)
	failures := publishAll(t, server, slices.Insert(numbers("ok/", 100, 200), 50, tooDeep), []string{tooDeep}, mqtt.Retain())
	wantError(t, failures[0].Err, "the broker closed the connection")
	for _, topic := range []string{"ok/149", "ok/150", "ok/199"} {
		if got := server.Retained(topic); got != `"`+topic+`"` {
			t.Errorf("%s has %s", topic, got)
		}
	}
}

func publishAll(t *testing.T, server *mqtttest.Server, tuples, bad []string, options ...mqtt.Option) (failures []weir.Failure[string]) {
	t.Helper()
	p := weir.New("test")
	sink := mqtt.To(weir.FromSlice(p, tuples), mqtt.Broker{Address: server.Address}, wholeTopic, payload.JSON[string](), options...)
	weir.ToSlice(weir.Errors[string](sink), &failures)
	_, err := p.Run(t.Context())
	must(t, err)
	var refused []string
	for _, failure := range failures {
		refused = append(refused, failure.Tuple)
	}
	same(t, refused, bad)
	return failures
}

func TestSinkHoldsOnThroughAnOutage(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir(), "persistence true")
	p := weir.New("test")
	feed := weir.NewFeed[string](p)
	mqtt.To(feed.Stream(), mqtt.Broker{Address: server.Address}, wholeTopic, payload.JSON[string](), mqtt.Retain()).Named("out")
	run, err := p.Start(t.Context())
	must(t, err)
	server.Stop(syscall.SIGTERM)
	must(t, feed.Send(t.Context(), "n 1"))
	awaitOutage(t, run, "out", true)
	server.Restart()
	report, err := run.Drain(t.Context())
	must(t, err)
	same(t, []string{report.Operator("out").Outage}, []string{""})
	same(t, []string{server.Retained("n")}, []string{`"n 1"`})
}
