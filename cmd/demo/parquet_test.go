package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestKillsChangeNoByteOfParquet(t *testing.T) {
	t.Parallel()
	j := newCrashJob(t, strings.Fields("--time ts --lag 1s --window 20s --format parquet")...)
	// One of the two inputs becomes Parquet.
	dir, last := t.TempDir(), len(j.args)-1
	writePipeline(t, dir, "p.yaml", "operators: {in: {kind: file-source, path: %q}, out: {kind: file-sink, path: b.parquet}}\nconnections: [in -> out]", j.args[last])
	runDemo(t, dir, 0, "run", "p.yaml")
	fromText := readFile(t, j.clean, "out.csv")
	j.args[last] = filepath.Join(dir, "b.parquet")
	if j.summary = runDemo(t, j.clean, 0, j.args...).stderr.String(); readFile(t, j.clean, "out.csv") != fromText {
		t.Fatal("the results differ from those of the same rows as text")
	}

	const mostKills = 9
	for kills := 0; ; kills++ {
		p, exited := j.start(t)
		due := j.moment(t, kills)
		code := signalWhen(p, exited, os.Kill, func() bool { return kills < mostKills && due() })
		if code == 0 && kills > 0 {
			j.checkOutputs(t, p)
			return
		}
		if code != -1 && (runtime.GOOS != "windows" || kills >= mostKills) {
			t.Fatalf("exit code %d after %d kills:\n%s", code, kills, &p.stderr)
		}
	}
}
