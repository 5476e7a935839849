package simulation

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
)

var update = flag.Bool("update", false, "write the golden checkpoints that are missing")

const (
	// goldenCut is the step of the script after which the checkpoints were taken.
	goldenCut, goldenSteps = 13, 26
	// goldenID is not one that the test's own runs reach.
	goldenID = 1000
	// goldenRows is how many rows of the files are out at the cut.
	goldenRows = 5
)

// goldens names the pipeline of each checkpoint in testdata/v1.
var goldens = map[string]func(*golden){
	"aggregates": goldenAggregates, "windows": goldenWindows, "operators": goldenOperators, "user-state": goldenUserState, "files": goldenFiles,
	"pacing": goldenPacing, "duplicates": goldenDuplicates, "watermarks": goldenWatermarks, "long-windows": goldenLongWindows,
	"meetings": goldenMeetings, "splits": goldenSplits, "groups": goldenGroups,
	"running": goldenRunning, "regrouping": goldenRegrouping, "running-joins": goldenRunningJoins, "sequences": goldenSequences,
}

// golden is one playing of the script.
type golden struct {
	h           *weirtest.Harness
	p           *weir.Pipeline
	left, right weir.Stream[event]
	recorders   map[string]*weirtest.Recorder[event]
	// rowsAtCut is how many rows the file sink has at the cut.
	rowsAtCut int64
}

func (g *golden) record(name string, stream weir.Stream[event]) {
	if g.recorders[name] == nil {
		g.recorders[name] = weirtest.NewRecorder[event](g.h, name+" recorder")
	}
	g.recorders[name].Record(stream)
}

// awaitFiles waits for a file source, which a harness step does not cover.
func (g *golden) awaitFiles(t testing.TB, done func(sink weir.OperatorReport) bool) {
	for deadline := time.Now().Add(patience); ; g.h.Settle() {
		if sink := g.h.Run().Report().Operator("file sink"); sink.Name == "" || done(sink) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the rows of the files did not come")
		}
	}
}

// writeGoldenInputs makes files longer than the connections hold, so that the cut falls in mid-file.
func writeGoldenInputs(t *testing.T) {
	for i, name := range []string{"a.jsonl", "b.jsonl"} {
		var text []byte
		for row := range 200 {
			text = fmt.Appendf(text, "{\"ID\":%d,\"At\":%d}\n", 1000*i+row, row)
		}
		must(t, os.WriteFile(name, text, 0o600))
	}
	for i, rows := range []int{3, 1500, 1500} {
		text := []byte("ID,At\n")
		for row := range rows {
			text = fmt.Appendf(text, "%d,%d\n", 10000*i+row, row*(i+1))
		}
		must(t, os.WriteFile(fmt.Sprintf("split%d.csv", i), text, 0o600))
	}
}

// goldenOutcome holds, by name, all that came out of a pipeline.
type goldenOutcome map[string][]weirtest.Event

// playGolden plays the script in the current directory. It calls atCut in mid-script.
func playGolden(t testing.TB, build func(*golden), atCut func(*weirtest.Harness, supervisor.Store)) goldenOutcome {
	store := supervisor.Memory()
	h := weirtest.New(t, weir.WithCheckpoints(store, 0), weir.WithActorSystem(system()), weir.WithShards(2), weir.WithBatchSize(4), weir.WithCredits(16))
	g := &golden{h: h, recorders: map[string]*weirtest.Recorder[event]{}, rowsAtCut: goldenRows}
	left, right := weirtest.NewInput[event](h, "left"), weirtest.NewInput[event](h, "right")
	h.Start(func(p *weir.Pipeline) {
		g.p, g.left, g.right = p, inSeconds(left.Stream(p), "left time", weir.Lag(2*time.Second)), inSeconds(right.Stream(p), "right time")
		build(g)
	})
	for step := uint64(1); step <= goldenSteps; step++ {
		e := event{ID: step, Key: int(mix(step) % 3), At: int64(step + mix(step, 1)%5), Value: int64(mix(step, 2) % 7)}
		if left.Send(e); step%9 == 0 {
			left.Marker()
		}
		if step%3 == 0 || step > 20 {
			right.Send(event{ID: step, Key: e.Key, At: int64(step)})
		}
		if h.Advance(time.Second); step == goldenCut {
			g.awaitFiles(t, func(sink weir.OperatorReport) bool { return sink.In() == g.rowsAtCut })
			h.Checkpoint()
			atCut(h, store)
		}
	}
	openGates := func() { right.Send(event{ID: goldenSteps, At: 100}) }
	g.awaitFiles(t, func(sink weir.OperatorReport) bool { openGates(); return sink.Finished })
	for range 40 {
		openGates()
	}
	left.Final()
	h.Advance(time.Minute)
	output := goldenOutcome{}
	for _, op := range h.Drain().Operators {
		output["report of "+op.Name] = []weirtest.Event{weirtest.Tuple(fmt.Sprint(op.Late, op.Failed, op.Dropped, op.Strays, op.SmallestLag))}
	}
	for name, recorder := range g.recorders {
		if output[name] = recorder.Events(); len(recorder.Tuples()) == 0 {
			t.Errorf("nothing came out of %q", name)
		}
	}
	for _, name := range []string{"out.jsonl", "out.csv", "parts/0/part.csv", "parts/1/part.csv"} {
		if text, err := os.ReadFile(name); err == nil {
			output[name] = []weirtest.Event{weirtest.Tuple(string(text))}
		}
	}
	return output
}

// resumeGolden plays the second half from a checkpoint. The first is played only for the inputs' scripts and the output so far.
func resumeGolden(t testing.TB, build func(*golden), saved []byte) goldenOutcome {
	return playGolden(t, build, func(h *weirtest.Harness, store supervisor.Store) {
		if err := store.Save(t.Context(), goldenID, saved); err != nil {
			t.Error(err)
		}
		if h.Kill(); h.Run().Report().Checkpoints.ResumedFrom != goldenID {
			t.Error("the run did not resume from the golden checkpoint")
		}
	})
}

// openGolden returns a stored checkpoint and the outcome of an unbroken run, and moves to a directory with the inputs.
func openGolden(t *testing.T, name string) (saved []byte, want goldenOutcome) {
	path, err := filepath.Abs(filepath.Join("testdata", "v1", name+".weir"))
	must(t, err)
	t.Chdir(t.TempDir())
	writeGoldenInputs(t)
	want = playGolden(t, goldens[name], func(_ *weirtest.Harness, store supervisor.Store) {
		if _, err := os.Stat(path); err != nil && *update {
			writeGolden(t, store, path)
		}
	})
	saved, err = os.ReadFile(path)
	must(t, err)
	return saved, want
}

func TestGoldenCheckpointsResume(t *testing.T) {
	for name, build := range goldens {
		t.Run(name, func(t *testing.T) {
			saved, want := openGolden(t, name)
			got := resumeGolden(t, build, saved)
			for output := range want {
				if !reflect.DeepEqual(got[output], want[output]) {
					t.Errorf("%s is\n%v, want\n%v", output, got[output], want[output])
				}
			}
		})
	}
}

func writeGolden(t *testing.T, store supervisor.Store, path string) {
	latest, err := supervisor.Latest(t.Context(), store)
	must(t, err)
	latest.Checkpoint.ID = goldenID
	data, err := latest.Checkpoint.Encode()
	must(t, err)
	must(t, os.WriteFile(path, data, 0o600))
}
