package peers

import (
	"errors"
	"testing"

	"github.com/weir/weir/bench"
)

func TestParseFlink(t *testing.T) {
	m, err := ParseFlink([]byte("a warning\nRESULT 2000 f2d9acfcd4df3cd7 1500 2000\n"))
	if err != nil || m != (bench.Measurement{Digest: bench.Digest{Rows: 2000, Checksum: 0xf2d9acfcd4df3cd7}, Wall: 1500, CPU: 2000}) {
		t.Error(m, err)
	}
	if _, err := ParseFlink([]byte("Exception")); err == nil {
		t.Error("a crash passed for a result")
	}
}

func TestAbsentPeers(t *testing.T) {
	t.Setenv("FLINK_HOME", "")
	t.Setenv("PATH", t.TempDir())
	_, flinkErr := CompileFlink(t.Context(), t.TempDir())
	_, duckErr := DuckDB(t.Context(), "in.csv", "out.jsonl")
	if !errors.Is(flinkErr, ErrAbsent) || !errors.Is(duckErr, ErrAbsent) {
		t.Error(flinkErr, duckErr)
	}
}

func TestFlinkHas(t *testing.T) {
	for name, want := range map[string]bool{"W1": true, "W2a": true, "W2b": true, "W3": true, "W4": true, "W5": true, "W6s": true, "W2": false, "O1": false, "q1": false} {
		if FlinkHas(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
