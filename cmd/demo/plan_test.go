package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// writeUntidyRows writes rows of which some are late, some have no time and some have text for a number.
func writeUntidyRows(t *testing.T, dir string) {
	random, text := rand.New(rand.NewPCG(3, 4)), []byte("ts,city,price,size\n")
	orText := func(n int) string {
		if random.IntN(60) == 0 {
			return "soon"
		}
		return fmt.Sprint(n)
	}
	for i := range 1500 {
		text = fmt.Appendf(text, "%s,city %d,%s,%s\n", orText(1_741_000_000+3*i-random.IntN(40)), random.IntN(1+i/100), orText(random.IntN(90)), orText(random.IntN(4)))
	}
	writeFile(t, text, dir, "a.csv")
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

// A type on a port keeps the source from doing the other operators' work, so that file is the naive twin.
func TestAChainGivesWhatItsOperatorsDo(t *testing.T) {
	const job = `
operators:
  rows: {kind: file-source, path: a.csv%s}
  time: {kind: event-time, column: ts, lag: 10s%s}
  large: {kind: filter, where: size > 0}
  totals: {kind: aggregate, compute: {n: count(), total: sum(price)}, %s}
  out: {kind: file-sink, path: out.csv}
  late: {kind: file-sink, path: late.jsonl}
  errors: {kind: file-sink, path: errors.jsonl}
connections:
  - rows -> time -> large -> totals -> out
  - totals.late -> late
  - time.errors -> errors
  - large.errors -> errors
  - totals.errors -> errors
`
	for i, query := range []string{
		`window: {size: 1m}, by: city`,
		`window: {size: 1m, every: 20s}, by: [city, odd], derive: {odd: size % 2}, where: price > 20, having: n > 1`,
		`window: {size: 20s}, by: city, where: price > 60, fill: true, top: 3, rank: n, ties: true`,
		`window: {size: 5m}, emit-every: 1m`,
		`window: "sliding, delta(ts, 60), count(5)", by: city`,
	} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			var outputs [2][]string
			for twin, ports := range []string{"", ", ports: {out: message.record.orders}"} {
				dir := t.TempDir()
				writeUntidyRows(t, dir)
				writePipeline(t, dir, "p.yaml", job, ports, []string{"", ", time-format: s"}[i%2], query)
				summary := runDemo(t, dir, 0, "run", "p.yaml").stderr.String()
				outputs[twin] = slices.Concat([]string{summary, readFile(t, dir, "out.csv"), readFile(t, dir, "late.jsonl")}, sortedLines(readFile(t, dir, "errors.jsonl")))
			}
			if len(outputs[0]) < 20 || len(outputs[0]) != len(outputs[1]) {
				t.Fatalf("%d and %d errors", len(outputs[0])-3, len(outputs[1])-3)
			}
			for i, got := range outputs[0] {
				if got != outputs[1][i] {
					t.Fatalf("the chain gave\n%.600s\nbut its operators\n%.600s", got, outputs[1][i])
				}
			}
		})
	}
}

func TestThePrintedPipelineAsksTheSameQuestion(t *testing.T) {
	for _, question := range []string{
		"--time ts --window 1m --lag 10s --by city --agg sum(price) --where size>0",
		"--time ts --window 1h --every 30m --offset 5m --align zone --tz Asia/Kathmandu --by c=upper(city) --top 2 --rank count --having rank>1 --shards 2",
		"--time ts --session 10s --by city --format jsonl --state state",
		"--time ts --time-format s --spl tumbling,delta(ts,60) --agg null=max(price)",
		"--window all --by city --mark-partial",
	} {
		t.Run(question, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields("aggregate a.csv --out out --late late --rejects rejects " + question)
			byFlags, byFile := t.TempDir(), t.TempDir()
			writeUntidyRows(t, byFlags)
			writeUntidyRows(t, byFile)
			writeFile(t, runDemo(t, byFlags, 0, append(args, "--print-pipeline")...).stdout.Bytes(), byFile, "p.yaml")
			runDemo(t, byFlags, 0, args...)
			runDemo(t, byFile, 0, "run", "p.yaml")
			for _, name := range []string{"out", "late", "rejects"} {
				if got, want := readFile(t, byFile, name), readFile(t, byFlags, name); got != want || name == "out" && strings.Count(got, "\n") < 3 {
					t.Errorf("%s is\n%.600swant\n%.600s", name, got, want)
				}
			}
		})
	}
}

// The first file is saved as the first release saved the second: its source does not know how the event-time reads times.
func TestASourceResumesUnderItsEventTimesFormat(t *testing.T) {
	const job = `
checkpoints: state
operators:
  rows: {kind: file-source, path: a.csv}
  time: {kind: event-time, column: ts, time-format: s, zone: Asia/Tokyo}
  totals: {kind: aggregate, window: {size: 1h}}
  out: {kind: file-sink, path: out.csv}
  %s
connections:
  - rows -> %s time -> totals -> out
`
	dir := t.TempDir()
	writeUntidyRows(t, dir)
	writePipeline(t, dir, "p.yaml", job, "same: {kind: map}", "same ->")
	runDemo(t, dir, 3, "run", "p.yaml")
	writePipeline(t, dir, "p.yaml", job, "", "")
	expectSaid(t, runDemo(t, dir, 3, "run", "p.yaml"), "had already finished")
}
