package mqtt_test

import (
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/connect/mqtt"
	"github.com/weir/weir/internal/mqtttest"
)

func TestWildcardsAndUnreadablePayloads(t *testing.T) {
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir())
	r := newReader(t, server)
	must(t, r.start("a/+/t b/#"))
	server.Publish("a/1/t", "1", "oops", "2")
	server.Publish("a/1/other", "3")
	server.PublishOne("b/large", strings.Repeat("7", 10_500_000))
	server.PublishOne("b/fits", strings.Repeat(" ", 9_899_999)+"4")
	server.PublishOne("b", "5", "-q", "2")
	server.PublishOne("b/c/d", "6", "-q", "0")
	r.await(5)
	r.suspend()
	slices.Sort(r.seen) // order holds only within a topic
	same(t, r.seen, []string{"a/1/t 1", "a/1/t 2", "b 5", "b/c/d 6", "b/fits 4"})
	same(t, r.failed, []string{"a/1/t:2 oops: invalid character", "b/large:4 77777: message too large"})
}

func TestSuspendingInMidStreamLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir())
	r := newReader(t, server)
	must(t, r.start("n"))
	r.suspend()
	const count = 20_000
	server.Publish("n", numbers("", 0, count)...)
	for len(r.seen) < count {
		next := len(r.seen) + 1
		must(t, r.start("n"))
		r.await(next)
		r.suspend()
	}
	same(t, r.seen, numbers("n ", 0, count))
}

func TestRetainedMessagesComeOnceAndOldTopicsStop(t *testing.T) {
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir())
	server.PublishOne("a", "1", "-r")
	server.PublishOne("c", "2", "-r")
	r := newReader(t, server)
	must(t, r.start("a b"))
	r.await(1)
	r.suspend()
	must(t, r.start("a"))
	server.Publish("b", "3")
	server.Publish("a", "4")
	r.await(2)
	r.suspend()
	must(t, r.start("a c", mqtt.SkipRetained()))
	server.Publish("c", "5")
	r.await(3)
	r.suspend()
	same(t, r.seen, []string{"a 1", "a 4", "c 5"})
}

func TestSourceRidesOutARestartAndTellsOfALostSession(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	t.Parallel()
	for config, warnings := range map[string]int{"persistence true": 0, "persistence false": 1} {
		server := mqtttest.Start(t, t.TempDir(), config)
		r := newReader(t, server)
		must(t, r.start("n"))
		server.Stop(syscall.SIGTERM)
		awaitOutage(t, r.run, "in/source", true)
		must(t, r.run.Checkpoint(t.Context()))
		server.Restart()
		awaitOutage(t, r.run, "in/source", false)
		server.Publish("n", "1")
		r.await(1)
		r.suspend()
		if got := r.logs.FilterMessage("messages may be lost").Len(); got != warnings {
			t.Errorf("with %s there are %d warnings", config, got)
		}
	}
}

func TestASilentBrokerIsReported(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	// It grants one login and one subscription, and then says nothing more.
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		answers := []string{"\x20\x03\x00\x00\x00", "\x90\x04\x00\x01\x00\x01"}
		for packet := make([]byte, 1000); err == nil; {
			if _, err = conn.Read(packet); len(answers) > 0 && packet[0] != 0xC0 {
				_, err = conn.Write([]byte(answers[0]))
				answers = answers[1:]
			}
		}
	}()
	r := newReader(t, &mqtttest.Server{Address: listener.Addr().String()})
	must(t, r.start("n"))
	awaitOutage(t, r.run, "in/source", true)
	r.suspend()
}

func TestASharedClientIDFailsTheEarlierRun(t *testing.T) {
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir())
	first, second := newReader(t, server), newReader(t, server)
	must(t, first.start("n", mqtt.ClientID("one")))
	must(t, second.start("n", mqtt.ClientID("one")))
	_, err := first.run.Wait()
	wantError(t, err, `another client has connected as "one"`)
	server.Publish("n", "1")
	second.await(1)
}

func TestRefusalsFailTheStart(t *testing.T) {
	t.Parallel()
	r := newReader(t, mqtttest.Start(t, t.TempDir(), "allow_anonymous false"))
	wantError(t, r.start("n"), "refused the login: Not authorized")
	r = newReader(t, mqtttest.Start(t, t.TempDir(), "max_qos 0"))
	wantError(t, r.start("n"), `refused to send "n" with QoS 1`)
	wantError(t, r.start("n #"), "overlap")
}

func TestStoppingDuringAnOutage(t *testing.T) {
	t.Parallel()
	server := mqtttest.Start(t, t.TempDir())
	r := newReader(t, server)
	must(t, r.start("n"))
	server.Publish("n", "1")
	r.await(1)
	server.Stop(os.Kill)
	awaitOutage(t, r.run, "in/source", true)
	_, err := r.run.Drain(t.Context())
	must(t, err)
	same(t, r.seen, []string{"n 1"})
}

// BenchmarkSource reads a backlog from a broker with its default window.
func BenchmarkSource(b *testing.B) {
	server := mqtttest.Start(b, b.TempDir())
	r := newReader(b, server)
	must(b, r.start("n"))
	r.suspend()
	// The broker's own publisher loses count of more than 65,535 at once.
	for part := range slices.Chunk(numbers("", 0, b.N), 50_000) {
		server.Publish("n", part...)
	}
	b.ResetTimer()
	must(b, r.start("n"))
	r.await(b.N)
	r.suspend()
}
