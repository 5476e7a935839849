package main

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const kafkaPassword = "s3cret-w0rd"

// guardedKafka returns a cluster that needs TLS and a login, and a directory with ca.pem and password for it.
func guardedKafka(t *testing.T) (cluster *kfake.Cluster, admin *kadm.Client, dir string) {
	// httptest has a certificate for loopback.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "sales", "totals"),
		kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "me", kafkaPassword))
	must(t, err)
	t.Cleanup(cluster.Close)
	plain, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DisableClientMetrics(),
		kgo.DialTLSConfig(lender.Client().Transport.(*http.Transport).TLSClientConfig), kgo.SASL(scram.Auth{User: "me", Pass: kafkaPassword}.AsSha512Mechanism()))
	must(t, err)
	t.Cleanup(plain.Close)
	dir = t.TempDir()
	writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), dir, "ca.pem")
	writeFile(t, []byte(kafkaPassword+"\n"), dir, "password")
	return cluster, kadm.NewClient(plain), dir
}

func writeKafkaPipeline(t *testing.T, cluster *kfake.Cluster, dir, name, rest string) {
	writePipeline(t, dir, name, "anchors: [&kafka {brokers: %q, user: me, password: {file: password}, ca-file: ca.pem}]%s", cluster.ListenAddrs()[0], rest)
}

func TestRunOnKafka(t *testing.T) {
	t.Parallel()
	cluster, admin, dir := guardedKafka(t)
	writeKafkaPipeline(t, cluster, dir, "fill.yaml", `
checkpoints: {dir: fill}
operators:
  rows: {kind: beacon, count: 60, select: {ts: iteration, user: iteration % 7, shop: iteration % 2}}
  out: {kind: kafka-sink, kafka: *kafka, topic: sales, by: user, payload: msgpack}
connections: [rows -> out]`)
	writeKafkaPipeline(t, cluster, dir, "count.yaml", `
checkpoints: {dir: count}
operators:
  in: {kind: kafka-source, kafka: *kafka, topic: sales, payload: msgpack, stop-at-end: true, consumer-group: lag}
  time: {kind: event-time, column: ts, time-format: s, lag: 0s}
  totals: {kind: aggregate, window: {size: 1m}, by: shop, compute: {total: sum(ts)}}
  out: {kind: kafka-sink, kafka: *kafka, topic: totals}
connections: [in -> time -> totals -> out]`)
	writeKafkaPipeline(t, cluster, dir, "show.yaml", `
operators:
  in: {kind: kafka-source, kafka: *kafka, topic: totals, stop-at-end: true}
  out: {kind: file-sink, columns: [shop, total]}
connections: [in -> out]`)

	// The second of each has finished already, so it adds nothing.
	for _, name := range []string{"fill.yaml", "fill.yaml", "count.yaml", "count.yaml"} {
		runDemo(t, dir, 0, "run", name)
	}
	if got := runDemo(t, dir, 0, "run", "show.yaml").stdout.String(); got != "shop,total\n0,870\n1,900\n" {
		t.Fatalf("the output is\n%s", got)
	}
	told, err := admin.FetchOffsets(t.Context(), "lag")
	must(t, err)
	if sales := told["sales"]; sales[0].At+sales[1].At+sales[2].At < 60 || max(sales[0].At, sales[1].At, sales[2].At) >= 60 {
		t.Fatalf("want 60 records over several partitions, but the group was told %+v", sales)
	}
}

func TestKafkaMetadataInPipelineFiles(t *testing.T) {
	t.Parallel()
	cluster, _, dir := guardedKafka(t)
	must(t, cluster.CreateTopic("one", 1, nil))
	must(t, cluster.CreateTopic("two", 1, nil))
	writeFile(t, []byte(`{"n":1,"id":"NA","tags":{"a":"é","b":null,"a":7},"at":"2021-02-03T05:05:06.007+01:00"}
{"n":2,"id":null,"at":1600000000}
{"n":3,"id":"","tags":[],"at":1600000000}
{"n":4,"id":"","at":"soon"}
{"n":5,"id":"","tags":{},"at":1600000000123}
`), dir, "in.jsonl")
	writeKafkaPipeline(t, cluster, dir, "fill.yaml", `
operators:
  in: {kind: file-source, path: in.jsonl}
  out: {kind: kafka-sink, kafka: *kafka, topic: one, metadata: {key: id, headers: tags, timestamp: at}}
  bad: {kind: file-sink, columns: [line, reason]}
connections: [in -> out, out.errors -> bad]`)
	writeKafkaPipeline(t, cluster, dir, "copy.yaml", `
operators:
  in: {kind: kafka-source, kafka: *kafka, topic: one, stop-at-end: true, metadata: &all {key: k, headers: h, timestamp: t}}
  out: {kind: kafka-sink, kafka: *kafka, topic: two, payload: msgpack, metadata: *all}
connections: [in -> out]`)
	writeKafkaPipeline(t, cluster, dir, "show.yaml", `
operators:
  in: {kind: kafka-source, kafka: *kafka, topic: two, payload: msgpack, stop-at-end: true, metadata: {key: key, headers: headers, timestamp: ts}}
  time: {kind: event-time, column: ts}
  out: {kind: file-sink, format: jsonl}
connections: [in -> time -> out]`)

	refused := runDemo(t, dir, 0, "run", "fill.yaml").stdout.String()
	if !regexp.MustCompile(`^line,reason\n3,.*headers in column.*\n4,.*timestamp in column.*\n$`).MatchString(refused) {
		t.Fatalf("the error output is\n%s", refused)
	}
	runDemo(t, dir, 0, "run", "copy.yaml")
	const want = `{"n":1,"key":"NA","headers":{"a":"é","b":null,"a":"7"},"ts":"2021-02-03T04:05:06.007Z"}
{"n":2,"key":null,"headers":{},"ts":"2020-09-13T12:26:40.000Z"}
{"n":5,"key":"","headers":{},"ts":"2020-09-13T12:26:40.123Z"}
`
	if got := runDemo(t, dir, 0, "run", "show.yaml").stdout.String(); got != want {
		t.Fatalf("the output is\n%s", got)
	}
}

func TestKafkaRecordMayBeAsLargeAsTheTopicAllows(t *testing.T) {
	t.Parallel()
	cluster, admin, dir := guardedKafka(t)
	must(t, cluster.CreateTopic("large", 1, map[string]string{"max.message.bytes": "10000000"}))
	line := `{"text":"` + strings.Repeat("x", 9_000_000) + `"}` + "\n"
	writeFile(t, []byte(line), dir, "in.jsonl")
	writeKafkaPipeline(t, cluster, dir, "fill.yaml", `
checkpoints: {dir: fill}
operators:
  in: {kind: file-source, path: in.jsonl}
  out: {kind: kafka-sink, kafka: *kafka, topic: large}
connections: [in -> out]`)
	writeKafkaPipeline(t, cluster, dir, "show.yaml", `
operators:
  in: {kind: kafka-source, kafka: *kafka, topic: large, stop-at-end: true}
  out: {kind: file-sink, format: jsonl}
connections: [in -> out]`)
	runDemo(t, dir, 0, "run", "fill.yaml")
	// The job has finished, so it needs no receipt to know that it has nothing to add.
	_, err := admin.DeleteGroup(t.Context(), "weir.large.out")
	must(t, err)
	runDemo(t, dir, 0, "run", "fill.yaml")
	if got := runDemo(t, dir, 0, "run", "show.yaml").stdout.String(); got != line {
		t.Fatalf("the output has %d bytes, want %d", len(got), len(line))
	}
}

func TestKafkaPasswordIsShownNowhere(t *testing.T) {
	t.Parallel()
	cluster, _, dir := guardedKafka(t)
	writeKafkaPipeline(t, cluster, dir, "p.yaml", `
operators:
  in: {kind: kafka-source, kafka: *kafka, topic: sales}
  out: {kind: kafka-sink, kafka: *kafka, topic: totals}
connections: [in -> out]`)
	shown := runDemo(t, dir, 0, "check", "p.yaml").stdout.String() + runDemo(t, dir, 0, "graph", "p.yaml").stdout.String()

	p := newProcess(t, dir, "run", "p.yaml", "--ui", "127.0.0.1:0")
	p.Stderr = nil
	pipe, err := p.StderrPipe()
	must(t, err)
	must(t, p.Start())
	messages := bufio.NewReader(pipe)
	line, err := messages.ReadString('\n')
	must(t, err)
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(line)
	awaitPage(t, address+"metrics", `operator="out"`)

	// The brokers drop the run's connections, and then quote the password as they refuse its login.
	var refusing atomic.Bool
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response, login := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if !login || !refusing.Load() {
			return nil, errors.New("closed"), request.Key() == kmsg.Fetch.Int16()
		}
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(kafkaPassword+" has expired")
		return response, nil, true
	})
	shown += awaitPage(t, address+"?part=state.json", "Kafka: ") + awaitPage(t, address+"metrics", "")
	refusing.Store(true)
	refusal, err := io.ReadAll(messages)
	must(t, err)
	shown += line + string(refusal)
	if exitCode(p.Wait()) != 1 || !strings.Contains(string(refusal), "SASL_AUTHENTICATION_FAILED") || strings.Contains(shown, kafkaPassword) {
		t.Fatalf("it showed\n%s", shown)
	}
}

// awaitPage returns a page once it holds the words.
func awaitPage(t *testing.T, address, words string) string {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		response, err := http.Get(address)
		must(t, err)
		page, err := io.ReadAll(response.Body)
		if must(t, errors.Join(err, response.Body.Close())); strings.Contains(string(page), words) {
			return string(page)
		}
	}
	t.Fatalf("%s never showed %q", address, words)
	return ""
}
