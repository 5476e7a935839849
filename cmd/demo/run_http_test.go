package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const listening = `in: listening on (https?://127\.0\.0\.1:\d+)\n`

func needCurl(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skipf("the test needs curl: %v", err)
	}
}

// curl returns the body of the answer and then its status, which is 000 if there was none.
func curl(t *testing.T, dir, url string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "curl", append([]string{"-q", "-s", "--noproxy", "*", "-w", "%{http_code}", url}, args...)...)
	cmd.Dir = dir
	output, _ := cmd.Output() // the status says it all
	return string(output)
}

func TestHTTPSourceWithCurl(t *testing.T) {
	needCurl(t)
	t.Parallel()
	dir := t.TempDir()
	writeLoopbackCertificate(t, dir)
	writePipeline(t, dir, "p.yaml", `
operators:
  in: {kind: http-source, listen: 0, token: {env: TOKEN}, max-body: 1000, cert-file: cert.pem, key-file: key.pem}
  out: {kind: file-sink, path: out.jsonl}
connections: [in -> out]`)
	writeFile(t, []byte("{\"n\":2}\n{\"n\":3}\n"), dir, "good.jsonl")
	writeFile(t, []byte("{\"n\":-1}\n\n[7]\n"), dir, "bad.jsonl")
	writeFile(t, []byte("\x81\xa1n\x05"), dir, "row.msgpack")
	writeFile(t, []byte(strings.Repeat("{}\n", 1000)), dir, "large.jsonl")
	r := startServing(t, dir, "p.yaml")
	url := r.await(listening)
	if got := curl(t, dir, url, "--cacert", "cert.pem", "-d", "{}"); !strings.HasSuffix(got, "401") {
		t.Errorf("without the token it answered %s", got)
	}
	for _, c := range [][]string{
		{"{\"accepted\":1}\n200", "-d", `{"n":1,"id":"007","text":"a+b&c"}`},
		{"{\"accepted\":2}\n200", "-d", "@good.jsonl"},
		{"{\"accepted\":1}\n200", "-d", `[{"n":4}]`, "-H", "Content-Type: application/json", "-H", "Idempotency-Key: k"},
		{"\"repeated\":true}\n200", "-d", `[{"n":4}]`, "-H", "Idempotency-Key: k"},
		{"{\"accepted\":1}\n200", "--data-binary", "@row.msgpack", "-H", "Content-Type: application/msgpack"},
		{"line 3, item 1: not a JSON object\"}\n400", "--data-binary", "@bad.jsonl"},
		{"413", "--data-binary", "@large.jsonl"},
		{"413", "--data-binary", "@large.jsonl", "-H", "Transfer-Encoding: chunked"},
		{"403", "-d", "{}", "-H", "Sec-Fetch-Site: cross-site"},
		{"405"},
	} {
		if got := curl(t, dir, url+"/any/path", append(c[1:], "--cacert", "cert.pem", "-H", "Authorization: Bearer s3cret")...); !strings.HasSuffix(got, c[0]) {
			t.Errorf("curl %q got %s", c[1:], got)
		}
	}
	r.awaitOutput("out.jsonl", `{"n":5}`)

	writePipeline(t, dir, "second.yaml", "operators: {in: {kind: http-source, listen: %q}, out: {kind: file-sink, path: out.jsonl}}\nconnections: [in -> out]", strings.TrimPrefix(url, "https://"))
	if said := runDemo(t, dir, 1, "run", "second.yaml").stderr.String(); !strings.Contains(said, "address already in use") {
		t.Errorf("a second run on the port said %s", said)
	}
	r.stop(os.Interrupt)
	if got := readFile(t, dir, "out.jsonl"); got != "{\"n\":1,\"id\":\"007\",\"text\":\"a+b&c\"}\n{\"n\":2}\n{\"n\":3}\n{\"n\":4}\n{\"n\":5}\n" {
		t.Errorf("the output is\n%s", got)
	}
	if said := r.said(); !strings.Contains(said, "in: 5 out") || strings.Contains(said, "s3cret") {
		t.Errorf("it said\n%s", said)
	}
}

// Two clients send each request under one key until it is acknowledged, and a third sends others once, with no key.
func TestHTTPSourceCountsOnceThroughKills(t *testing.T) {
	needCurl(t)
	t.Parallel()
	dir := t.TempDir()
	writePipeline(t, dir, "p.yaml", `
operators:
  in: {kind: http-source, listen: 0}
  out: {kind: file-sink, path: out.jsonl}
connections: [in -> out]`)
	rows := func(request string) (lines []string) {
		for i := range 200 {
			lines = append(lines, fmt.Sprintf(`{"request":%q,"row":%d}`, request, i))
		}
		return lines
	}
	post := func(url, request string, args ...string) bool {
		return strings.HasSuffix(curl(t, dir, url, append(args, "--data-binary", strings.Join(rows(request), "\n"))...), "200")
	}
	var next [2]int
	var unkeyed []bool
	for round, signal := range []os.Signal{os.Kill, os.Kill, os.Kill, os.Interrupt, os.Kill, os.Kill, os.Kill} {
		r := startServing(t, dir, "p.yaml", "--state", "state", "--checkpoint-every", []string{"1h", "5ms"}[round%2])
		url := r.await(listening)
		var clients sync.WaitGroup
		var answers atomic.Int64
		for client := range next {
			clients.Go(func() {
				for ; post(url, fmt.Sprint(next[client]), "-H", fmt.Sprint("Idempotency-Key: ", next[client])); next[client]++ {
					answers.Add(1)
				}
			})
		}
		clients.Go(func() {
			for answered := true; answered; unkeyed = append(unkeyed, answered) {
				answered = post(url, fmt.Sprint("unkeyed ", len(unkeyed)))
			}
		})
		r.until("answers", func() bool { return answers.Load() > int64(6+round) })
		r.stop(signal)
		clients.Wait()
	}
	r := startServing(t, dir, "p.yaml", "--state", "state")
	url, last := r.await(listening), slices.Max(next[:])
	for _, request := range []int{0, last} {
		if !post(url, fmt.Sprint(request), "-H", fmt.Sprint("Idempotency-Key: ", request)) {
			t.Fatalf("request %d was refused", request)
		}
	}
	r.awaitOutput("out.jsonl", rows(fmt.Sprint(last))[199])
	r.stop(os.Interrupt)

	output := readFile(t, dir, "out.jsonl")
	var want []string
	for request := range last + 1 {
		want = append(want, rows(fmt.Sprint(request))...)
	}
	for request, answered := range unkeyed {
		if whole := rows(fmt.Sprint("unkeyed ", request)); answered || strings.Contains(output, whole[0]) {
			want = append(want, whole...)
		}
	}
	got := strings.Split(strings.TrimSpace(output), "\n")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the output has %d rows, and should have %d", len(got), len(want))
	}
}
