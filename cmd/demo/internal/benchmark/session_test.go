package benchmark

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/bench"
)

func TestEnginesMustAgreeWhereNoAnswerIsKnown(t *testing.T) {
	w, seen := workloads()[0], answers{}
	for _, c := range []struct {
		events, rows int64
		want         error
	}{{10, 7, nil}, {10, 7, nil}, {20, 15, nil}, {10, 8, bench.ErrWrongAnswer}, {quickEvents, 1, bench.ErrWrongAnswer}} {
		r := run{events: c.events}
		r.Rows = c.rows
		if err := seen.check(w, r); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTableSaysHowFlinkRan(t *testing.T) {
	var text strings.Builder
	p := &printer{out: &text}
	if err := errors.Join(p.add(run{workload: "W3", engine: flink, events: flinkHoppingEvents, parallelism: 2, capped: true}), p.table()); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(text.String(), "parallelism 2") || !strings.Contains(text.String(), "only 3000000 events") {
		t.Error(text.String())
	}
}

func TestTableGivesCPUTimeBesideWallTime(t *testing.T) {
	var text strings.Builder
	p := &printer{out: &text}
	for _, engine := range []bench.Engine{bench.Weir, bench.Loop, duckDB, flink} {
		r := run{workload: "W5", engine: engine, events: 1}
		r.Wall, r.CPU = 1250*time.Millisecond, 2*time.Second
		if err := p.add(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.table(); err != nil || !strings.Contains(text.String(), "wall s  CPU s") || strings.Count(text.String(), "1.250  2.000") != 4 {
		t.Error(text.String(), err)
	}
}

func TestFlinkSkipsAWorkloadThatItLacks(t *testing.T) {
	var said strings.Builder
	cmd := Command()
	cmd.SetErr(&said)
	cmd.SetArgs([]string{"O1", "--engine", "flink"})
	if err := cmd.ExecuteContext(t.Context()); err != nil || !strings.Contains(said.String(), "O1: skipping: the Flink job does not have") {
		t.Error(said.String(), err)
	}
}
