package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/mqtttest"
)

func TestMQTTWithTLSAndALogin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeLoopbackCertificate(t, dir)
	mqtttest.WriteUser(t, filepath.Join(dir, "users"), "me", "s3cret")
	server := mqtttest.Start(t, dir, "certfile cert.pem", "keyfile key.pem", "password_file users", "allow_anonymous false")
	server.Login = []string{"--cafile", "cert.pem", "-u", "me", "-P", "s3cret"}
	const rest = `
operators:
  in: {kind: mqtt-source, mqtt: *mqtt, topic: [rooms/+/t, other/#]}
  out: {kind: mqtt-sink, mqtt: *mqtt, topic: "alerts/{room}"}
  bad: {kind: file-sink, path: bad.jsonl}
connections: [in -> out, in.errors -> bad, out.errors -> bad]`
	writeFile(t, []byte("hunter2"), dir, "wrong")
	for login, words := range map[string]string{"password: {file: wrong}, ca-file: cert.pem": "refused the login", "password: {file: wrong}, tls: true": "certificate"} {
		writePipeline(t, dir, "p.yaml", "anchors: [&mqtt {broker: %q, user: me, %s}]%s", server.Address, login, rest)
		if said := runDemo(t, dir, 1, "run", "p.yaml").stderr.String(); !strings.Contains(said, words) || strings.Contains(said, "hunter2") {
			t.Errorf("with %s it said %s", login, said)
		}
	}

	writePipeline(t, dir, "p.yaml", "anchors: [&mqtt {broker: %q, user: me, password: {env: TOKEN}, ca-file: cert.pem}]%s", server.Address, rest)
	collect := server.Subscribe("alerts/#")
	r := startServing(t, dir, "p.yaml")
	r.await(`in: subscribed to rooms/\+/t, other/#`)
	server.Publish("rooms/1/t", `{"room":"007"}`, `21.5`, `{"room":"a/b"}`, `{"room":"#"}`, `{}`, `{"room":"NA","topic":"forged"}`)
	if got := collect(2); !slices.Equal(got, []string{`alerts/007 {"room":"007","topic":"rooms/1/t"}`, `alerts/NA {"room":"NA","topic":"rooms/1/t"}`}) {
		t.Errorf("it published %q", got)
	}
	r.stop(os.Interrupt)
	bad := readFile(t, dir, "bad.jsonl")
	for _, words := range []string{`"file":"rooms/1/t","line":2,"reason":"not a JSON object","text":"21.5"`, "would add a level", "are wildcards", "which is empty"} {
		if !strings.Contains(bad, words) || strings.Count(bad, "\n") != 4 {
			t.Fatalf("want 4 errors, one with %s, but they are\n%s", words, bad)
		}
	}
}

func TestMQTTLosesNothingThroughKills(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := mqtttest.Start(t, dir)
	writePipeline(t, dir, "p.yaml", `
operators:
  in: {kind: mqtt-source, mqtt: %[1]q, topic: in/+}
  once: {kind: deduplicate, by: n}
  file: {kind: file-sink, path: out.jsonl}
  out: {kind: mqtt-sink, mqtt: %[1]q, topic: out}
connections: [in -> once -> file, once -> out]`, server.Address)
	writePipeline(t, dir, "copy.yaml", `
checkpoints: {dir: copy}
operators:
  in: {kind: mqtt-source, mqtt: %q, topic: out, topic-column: copied}
  once: {kind: deduplicate, by: n}
  file: {kind: file-sink, path: copy.jsonl}
connections: [in -> once -> file]`, server.Address)
	start := func(args ...string) *servedRun {
		r := startServing(t, dir, args...)
		r.await("subscribed")
		return r
	}
	start("copy.yaml").stop(os.Kill)
	start("p.yaml", "--state", "state").stop(os.Kill)

	const rounds, each = 6, 3000
	var want []string
	for round := range rounds {
		var messages []string
		for n := round * each; n < (round+1)*each; n++ {
			messages, want = append(messages, fmt.Sprintf(`{"n":%d}`, n)), append(want, fmt.Sprintf(`{"n":%d,"topic":"in/a"}`, n))
		}
		server.Publish("in/a", messages...)
		r := start("p.yaml", "--state", "state", "--checkpoint-every", []string{"1h", "5ms"}[round%2])
		if round%3 > 0 {
			r.awaitOutput("out.jsonl", want[round*each])
		}
		r.stop(os.Kill)
	}
	for _, job := range [][]string{{"out.jsonl", "p.yaml", "--state", "state"}, {"copy.jsonl", "copy.yaml"}} {
		output, r := job[0], start(job[1:]...)
		r.awaitOutput(output, fmt.Sprintf(`{"n":%d,`, rounds*each-1))
		r.stop(os.Interrupt)
		if got := strings.Fields(strings.ReplaceAll(readFile(t, dir, output), `,"copied":"out"`, "")); !slices.Equal(got, want) {
			t.Errorf("%s has %d rows, and should have %d in order", output, len(got), len(want))
		}
	}
}
