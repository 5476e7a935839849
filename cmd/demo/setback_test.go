package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestAWatermarkIsSetBack(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such signals")
	}
	const pipeline = `
operators:
  rows: {kind: file-source, path: in.csv, follow: %v}
  time: {kind: event-time, column: ts, time-format: s, lag: 0s}
  counts: {kind: aggregate, window: {size: 10s}}
  out: {kind: file-sink, path: out.csv}
connections: [rows -> time -> counts -> out]
`
	const before, aggregate = "ts\n1\n9000000000\n", "aggregate in.csv --time ts --time-format s --window 10s --lag 0 --out out.csv"
	for following, resuming := range map[string]string{aggregate + " --follow": aggregate, "run follow.yaml": "run finish.yaml"} {
		dir := t.TempDir()
		writePipeline(t, dir, "follow.yaml", pipeline, true)
		writePipeline(t, dir, "finish.yaml", pipeline, false)
		writeFile(t, []byte(before), dir, "in.csv")
		p := newProcess(t, dir, strings.Fields(following+" --state state")...)
		must(t, p.Start())
		exited := make(chan int, 1)
		go func() { exited <- exitCode(p.Wait()) }()
		if code := signalWhen(p, exited, os.Interrupt, func() bool {
			out, _ := os.ReadFile(filepath.Join(dir, "out.csv")) // it may not be there yet
			return strings.Contains(string(out), "00:00:10Z,1")
		}); code != 130 {
			t.Fatalf("exit code %d\n%s", code, &p.stderr)
		}
		writeFile(t, []byte(before+"21\n22\n"), dir, "in.csv")
		last := runDemo(t, dir, 0, strings.Fields(resuming+" --state state --set-watermark-back 1970-01-01T00:00:10Z")...)
		if out := readFile(t, dir, "out.csv"); !strings.Contains(last.stderr.String(), "resumed") || !strings.Contains(out, "00:00:30Z,2") {
			t.Errorf("%s wrote\n%s%s", resuming, out, &last.stderr)
		}
	}
}
