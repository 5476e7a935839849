package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/weir/weir/internal/browsertest"
	"github.com/weir/weir/internal/natsd"
)

// pagedRun is a command with a live page. Nothing reads its standard output.
type pagedRun struct {
	*process
	in  io.WriteCloser
	url string
}

func startPaged(t *testing.T, dir, command string) pagedRun {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such signals")
	}
	r := pagedRun{process: newProcess(t, dir, strings.Fields(command+" --ui 0")...)}
	r.Stdout, r.Stderr = nil, nil
	_, err := r.StdoutPipe()
	must(t, err)
	messages, err := r.StderrPipe()
	must(t, err)
	r.in, err = r.StdinPipe()
	must(t, err)
	must(t, r.Start())
	t.Cleanup(func() { _ = r.Wait() }) // the test's context has killed it, if it was still running
	said := ""
	for lines := bufio.NewScanner(messages); r.url == "" && lines.Scan(); said += lines.Text() + "\n" {
		r.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(lines.Text())
	}
	if r.url == "" {
		t.Fatalf("demo %s served no page:\n%s", command, said)
	}
	go func() { _, _ = io.Copy(io.Discard, messages) }()
	return r
}

func (r pagedRun) openIn(tab *browsertest.Tab) {
	tab.Open(r.url, 1280, 800)
	tab.AwaitText("#status", "running")
}

func wantOnPage(t *testing.T, tab *browsertest.Tab, expression, want string) {
	t.Helper()
	if got := tab.Eval(expression); got != want {
		t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

const (
	cardNames  = `[...document.querySelectorAll(".card .name")].map(name => name.textContent)`
	showsRates = `/\d\/s/.test(document.body.innerText)`
)

func TestThePageCountsAllRowsThatAreRead(t *testing.T) {
	t.Parallel()
	tab, dir := browsertest.New(t), t.TempDir()
	writePipeline(t, dir, "p.yaml", `
operators:
  in: {kind: stdin}
  blobs: {kind: read-blobs}
  rows: {kind: parse, format: csv, columns: [t, n]}
  out: {kind: discard}
connections: [in -> blobs -> rows -> out]`)
	for command, header := range map[string]string{"run p.yaml": "", "aggregate --time t --window 1h --lag 1s --agg sum(n) --rejects rejects.csv": "t,n\n"} {
		r := startPaged(t, dir, command)
		send(t, r.in, header+"2025-03-03T09:00:00Z,1\n2025-03-03T09:00:01Z,many\n2025-03-03T09:00:02Z,3\n")
		r.openIn(tab)
		tab.AwaitText("#tiles", "3 rows read")
		must(t, r.in.Close())
		tab.AwaitText("#alerts .ending", "finished", "3 rows read")
		wantOnPage(t, tab, `document.body.innerText.includes("No window can close")`, "false")
	}
}

func TestThePageSaysHowTheCommandEnded(t *testing.T) {
	t.Parallel()
	tab, dir := browsertest.New(t), t.TempDir()
	writePipeline(t, dir, "p.yaml", `
operators:
  in: {kind: file-source, path: "-"}
  double: {kind: map, set: {twice: 2 * n}}
  out: {kind: file-sink, path: out.csv}
connections: [in -> double -> out]`)
	for _, c := range []struct {
		end   func(pagedRun) error
		code  int
		words []string
	}{
		{func(r pagedRun) error { return r.in.Close() }, 0, []string{"finished", "2 rows read, out took 2"}},
		{func(r pagedRun) error {
			send(t, r.in, "many\n")
			return nil
		}, 1, []string{"failed", "standard input:4", `"many"`}},
		{func(r pagedRun) error { return r.Process.Signal(os.Interrupt) }, 130, []string{"interrupted", "2 rows read"}},
		{func(r pagedRun) error { return r.Process.Kill() }, -1, []string{"lost", "UTC"}},
	} {
		r := startPaged(t, dir, "run p.yaml")
		send(t, r.in, "n\n1\n2\n")
		r.openIn(tab)
		tab.AwaitText("#tiles", "2 rows read")
		must(t, c.end(r))
		_ = r.Wait() // the exit code says more
		if r.ProcessState.ExitCode() != c.code {
			t.Fatalf("%v, want exit code %d", r.ProcessState, c.code)
		}
		tab.AwaitText("#alerts .ending", c.words...)
		tab.AwaitText("#status", c.words[0])
		wantOnPage(t, tab, showsRates, "false")
	}
}

func TestThePageExplainsACommand(t *testing.T) {
	t.Parallel()
	tab, dir := browsertest.New(t), t.TempDir()
	const orders = "a-file-of-orders-whose-name-is-much-too-long-for-a-card.csv"
	writeFile(t, []byte("ts,city,price\n1,Oslo,1\n25,Oslo,2\n3,Lima,3\n26,Lima,<b>\n27,Oslo,5\n"), dir, orders)
	many := []byte("ts,city\n")
	for i := range 100_000 {
		many = fmt.Appendf(many, "%d,Oslo\n", i)
	}
	writeFile(t, many, dir, "many.csv")
	writePipeline(t, dir, "bad.yaml", `
operators:
  in: {kind: file-source, path: %s, follow: true}
  double: {kind: map, set: {twice: 2 * price}}
  out: {kind: discard}
  bad: {kind: file-sink, path: bad.jsonl}
connections: [in -> double -> out, double.errors -> bad]`, orders)
	writePipeline(t, dir, "slow.yaml", `
operators:
  in: {kind: file-source, path: many.csv}
  slowly: {kind: throttle, rate: 200}
  out: {kind: discard}
connections: [in -> slowly -> out]`)
	// They start together, as each trouble must last some seconds to be named.
	followed := startPaged(t, dir, "aggregate "+orders+" --follow --time ts --window 10s --lag 2s --by city --agg who=first(city) --agg total=sum(price) --rejects rejects.jsonl --ui-keys")
	badCell, throttled := startPaged(t, dir, "run bad.yaml"), startPaged(t, dir, "run slow.yaml")
	unread, lagless := startPaged(t, dir, "aggregate many.csv --time ts --window 1s --lag 0"), startPaged(t, dir, "aggregate --time ts --window 1s")
	tab.Open(lagless.url, 1280, 800)
	tab.AwaitText("#alerts", "waiting for the first line")
	send(t, lagless.in, "ts\n1\n9\n")

	followed.openIn(tab)
	wantOnPage(t, tab, cardNames, "read,time,window,results,unreadable")
	tab.AwaitText("#left-out .late", orders+":4", "A lag of 22s would have let it in", "--late FILE")
	tab.AwaitText("#left-out .failed", orders+":5", "<b>", "Kept in rejects.jsonl")
	tab.AwaitText("#plots section", "total", "Oslo1")
	tab.AwaitText("#state", "window", "in memory", "Oslo 75%")
	tab.Eval(`(byId("lookup-key").value = "Oslo", byId("lookup").requestSubmit())`)
	tab.AwaitText("#lookup-result", "00:00:20", `{"who":"Oslo","total":7}`)
	tab.AwaitText("#alerts .cause", "No row has come from "+orders+" for ")
	wantOnPage(t, tab, `document.querySelectorAll("#left-out b").length`, "0")
	if texts := tab.Unreadable(); texts != "" {
		t.Errorf("hard to read:\n%s", texts)
	}

	badCell.openIn(tab)
	tab.AwaitText("#left-out .failed", "double: 1 row", orders+":5", "Kept in bad.jsonl")
	wantOnPage(t, tab, `/panic|Restarts\n/.test(document.body.innerText) || state.lookups || state.run.cards.some(card => card.restarts)`, "false")

	throttled.openIn(tab)
	tab.AwaitText(".card.culprit", "slowly", "sets the pace")
	tab.Await(`state.run.cards[0].rate > 0 && state.run.cards[0].rate < 400`)

	unread.openIn(tab)
	tab.AwaitText("#alerts .cause", "results is blocked", "standard output")
	tab.Await(`document.querySelectorAll(".culprit").length === 1`)

	lagless.openIn(tab)
	tab.AwaitText("#alerts .cause", "has no lag", "--lag")
}

func TestThePageThroughABrokerOutage(t *testing.T) {
	t.Parallel()
	tab, dir := browsertest.New(t), t.TempDir()
	server, err := natsd.Start(t.TempDir())
	must(t, err)
	defer server.Stop()
	writePipeline(t, dir, "p.yaml", `
operators:
  in: {kind: file-source, path: "-"}
  publish: {kind: jetstream-sink, nats: %q, stream: orders, create: {partitions: 1}}
connections: [in -> publish]`, server.URL())
	r := startPaged(t, dir, "run p.yaml")
	send(t, r.in, "n\n1\n")
	r.openIn(tab)
	tab.Await(`state.run.cards[1].in === 1`)
	server.Stop()
	send(t, r.in, "2\n")
	tab.AwaitText(".card.culprit.severe", "publish", "outage")
	tab.AwaitText("#alerts .cause", "publish cannot reach")
	must(t, server.Restart())
	tab.Await(`!state.run.cause?.severe`)
	must(t, r.in.Close())
	tab.AwaitText("#alerts .ending", "finished", "publish took 2")
}

func TestLookingUpKeysNeedsAPage(t *testing.T) {
	if said := runDemo(t, t.TempDir(), 2, "aggregate", "--window", "all", "--ui-keys").stderr.String(); !strings.Contains(said, "--ui-keys needs --ui") {
		t.Errorf("it said %s", said)
	}
}
