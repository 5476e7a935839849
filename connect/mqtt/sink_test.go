package mqtt_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/mqtt"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/mosquitto"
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
	server := mosquitto.Start(t, dir, "acl_file acl", "max_packet_size 2000")
	collect := server.Subscribe("ok/#")
	bad := []string{"ok/+", "ok/#", "$SYS/x", "", "denied", "ok/large " + strings.Repeat("x", 2000)}
	var tuples, want []string
	for i, tuple := range numbers("ok/n ", 0, 6000) {
		if tuples, want = append(tuples, tuple), append(want, `ok/n "`+tuple+`"`); i%1000 == 500 {
			tuples = append(tuples, bad[i/1000])
		}
	}
	// Mosquitto hangs up over a topic with so many levels.
	bad = append(bad, "ok"+strings.Repeat("/x", 300))
	tuples, want = append(tuples, bad[6], "ok/last"), append(want, `ok/last "ok/last"`)

	p := weir.New("test")
	var failures []weir.Failure[string]
	sink := mqtt.To(weir.FromSlice(p, tuples), mqtt.Broker{Address: server.Address}, wholeTopic, payload.JSON[string]())
	weir.ToSlice(weir.Errors[string](sink), &failures)
	_, err := p.Run(t.Context())
	must(t, err)
	var refused []string
	for _, failure := range failures {
		refused = append(refused, failure.Tuple)
	}
	same(t, refused, bad)
	wantError(t, failures[4].Err, "Not authorized")
	same(t, collect(len(want)), want)
}

func TestSinkHoldsOnThroughAnOutage(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	t.Parallel()
	server := mosquitto.Start(t, t.TempDir(), "persistence true")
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
	same(t, server.Subscribe("n")(1), []string{`n "n 1"`})
}
