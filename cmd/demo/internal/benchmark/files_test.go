package benchmark

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/weir/weir/bench"
)

// digestByLoop answers a job without files or a pipeline.
func digestByLoop(t *testing.T, j *fileJob, events int64) (digest bench.Digest) {
	rows := map[[2]int64]resultRow{}
	for i := range events {
		e := j.event(i, j.keys)
		group := [2]int64{e.Key, e.Time - e.Time%j.Window.Milliseconds()}
		row := rows[group]
		rows[group] = resultRow{Count: row.Count + 1, Sum: row.Sum + e.Value, Max: max(row.Max, e.Value)}
	}
	for group, row := range rows {
		row.Key, row.Start, row.End = uuid(group[0], j.keys), time.UnixMilli(group[1]), time.UnixMilli(group[1]).Add(j.Window)
		if j.Wide {
			row.Key = fmt.Sprint("k", group[0])
		}
		if err := j.add(&digest, row); err != nil {
			t.Fatal(err)
		}
	}
	return digest
}

func TestFileJobsAgreeWithALoop(t *testing.T) {
	const events = 12_000
	t.Chdir(t.TempDir())
	for _, w := range fileWorkloads() {
		var input bytes.Buffer
		if err := w.files.writeInput(&input, events); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(w.files.Input, input.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd, err := w.files.command()
		if err != nil {
			t.Fatal(err)
		}
		cmd.SetErr(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		got, err := w.files.digestOutput(".")
		if want := digestByLoop(t, w.files, events); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", w.Name, got, err, want)
		}
	}
}

func TestKnownAnswersAreTheLoops(t *testing.T) {
	if os.Getenv("WEIR_LONG_TESTS") == "" {
		t.Skip("set WEIR_LONG_TESTS=1")
	}
	for _, w := range fileWorkloads() {
		for _, events := range []int64{quickEvents, w.Events} {
			known, _ := w.known(events)
			if want := digestByLoop(t, w.files, events); known != want {
				t.Errorf("%s at %d: %v is on record, but the loop gives %v", w.Name, events, known, want)
			}
		}
	}
}
