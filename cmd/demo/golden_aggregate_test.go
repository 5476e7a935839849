package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These hold the state and the outputs of jobs over the inputs that writeGoldenRows makes.
const (
	goldenSuspendedQuery = "testdata/v1/suspended-query"
	goldenFinishedQuery  = "testdata/v1/finished-query"
	goldenFinishedFile   = "testdata/v1/finished-file"

	goldenHalf, goldenWhole = 30, 60
)

func goldenQuery(more ...string) []string {
	return slices.Concat(strings.Fields("aggregate a.csv b.csv --time ts --window 20s --every 10s --lag 2s --by city --agg count() --agg sum(price) "+
		"--agg median(price) --out out.csv --late late.jsonl --rejects rejects.jsonl --state state"), more)
}

// writeGoldenRows writes two inputs. The first half of one has an unreadable row and a late one.
func writeGoldenRows(t *testing.T, dir string, rows int) {
	for i, name := range []string{"a.csv", "b.csv"} {
		text := []byte("ts,city,price\n")
		for row := range rows {
			text = fmt.Appendf(text, "%d,city %d,%d.5\n", 100+row, (row+i)%3, row*7%11)
			if i == 0 && row == 5 {
				text = append(text, "one,cell,too,many\n"...)
			} else if i == 1 && row == 20 {
				text = append(text, "1,city 0,1\n"...)
			}
		}
		writeFile(t, text, dir, name)
	}
}

// copyGoldenState returns a directory with a stored job in it. With -update, record makes one that is missing.
func copyGoldenState(t *testing.T, stored string, rows int, record func(dir string)) string {
	if _, err := os.Stat(stored); err != nil && *update {
		dir := t.TempDir()
		writeGoldenRows(t, dir, rows)
		record(dir)
		for _, name := range []string{"a.csv", "b.csv", "state/lock"} {
			must(t, os.Remove(filepath.Join(dir, name)))
		}
		must(t, os.CopyFS(stored, os.DirFS(dir)))
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(stored)))
	writeGoldenRows(t, dir, rows)
	return dir
}

func expectSaid(t *testing.T, p *process, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.stderr.String(), phrase) {
			t.Errorf("want %q, but it said\n%s", phrase, &p.stderr)
		}
	}
}

func TestAVersion1QueryResumes(t *testing.T) {
	dir := copyGoldenState(t, goldenSuspendedQuery, goldenHalf, func(dir string) {
		p := newProcess(t, dir, goldenQuery("--follow")...)
		must(t, p.Start())
		exited := make(chan int, 1)
		go func() { exited <- exitCode(p.Wait()) }()
		if code := signalWhen(p, exited, os.Interrupt, func() bool {
			late, _ := os.ReadFile(filepath.Join(dir, "late.jsonl")) // it may not be there yet
			return len(late) > 0
		}); code != 130 {
			t.Fatalf("exit code %d\n%s", code, &p.stderr)
		}
	})
	unbroken := t.TempDir()
	writeGoldenRows(t, dir, goldenWhole)
	writeGoldenRows(t, unbroken, goldenWhole)
	runDemo(t, unbroken, 0, goldenQuery()...)

	expectSaid(t, runDemo(t, dir, 1, goldenQuery("--where", "price > 1")...), "--where was not given")
	expectSaid(t, runDemo(t, dir, 0, goldenQuery()...), "resumed from checkpoint", "1 late", "b.csv:23", "1 unreadable", "a.csv:8")
	for _, name := range []string{"out.csv", "late.jsonl", "rejects.jsonl"} {
		if got, want := readFile(t, dir, name), readFile(t, unbroken, name); got != want {
			t.Errorf("%s is\n%swant\n%s", name, got, want)
		}
	}
}

func TestAFinishedVersion1QueryKnowsItsInputs(t *testing.T) {
	dir := copyGoldenState(t, goldenFinishedQuery, goldenHalf, func(dir string) { runDemo(t, dir, 0, goldenQuery()...) })
	expectSaid(t, runDemo(t, dir, 0, goldenQuery()...), "had already finished", "b.csv:23", "a.csv:8")
	writeGoldenRows(t, dir, goldenWhole)
	expectSaid(t, runDemo(t, dir, 1, goldenQuery()...), "grown")
}

func TestAFinishedVersion1FileKnowsItsSettingsAndTally(t *testing.T) {
	const job = `
checkpoints: {dir: state, keep: 1}
operators:
  rows: {kind: file-source, path: a.csv}
  unique: {kind: deduplicate, by: %s, within-rows: 100}
  out: {kind: file-sink, path: out.csv}
connections:
  - rows -> unique -> out
`
	dir := copyGoldenState(t, goldenFinishedFile, goldenHalf, func(dir string) {
		writePipeline(t, dir, "job.yaml", job, "city")
		runDemo(t, dir, 3, "run", "job.yaml")
	})
	expectSaid(t, runDemo(t, dir, 3, "run", "job.yaml"), "a.csv:8")
	writePipeline(t, dir, "job.yaml", job, "price")
	expectSaid(t, runDemo(t, dir, 1, "run", "job.yaml"), "by was [city] and is now [price]")
}
