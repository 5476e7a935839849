package window_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/windowtrace"
	"github.com/weir/weir/window"
)

func TestIBMTraces(t *testing.T) {
	traces, skipped, err := windowtrace.Load("testdata/ibm")
	if err != nil {
		t.Fatal(err)
	}
	passed := 0
	for _, trace := range traces {
		if err := replayTrace(trace, false); err != nil {
			t.Errorf("%s: %v", trace.Name, err)
		} else {
			passed++
		}
	}
	t.Logf("%d traces passed, %d skipped", passed, skipped)
}

func TestTracesSurviveARestoreAfterEveryStep(t *testing.T) {
	traces, _, err := windowtrace.Load("testdata/ibm")
	if err != nil {
		t.Fatal(err)
	}
	for _, trace := range traces {
		if err := replayTrace(trace, true); err != nil {
			t.Errorf("%s: %v", trace.Name, err)
		}
	}
}

type traceBuffer = window.Buffer[string, windowtrace.Tuple, []int64]

func replayTrace(trace windowtrace.Trace, restoring bool) error {
	var now int64
	recorder := &windowtrace.Recorder{Window: trace.Window, Now: func() int64 { return now / 1e6 }}
	build := func() (*traceBuffer, error) {
		return window.NewBuffer(trace.Window.Spec(), window.BufferConfig[string, windowtrace.Tuple, []int64]{
			Key: trace.Window.Key(), Summarized: trace.Window.Summarizer, Handlers: recorder.Handlers(),
		})
	}
	buffer, err := build()
	if err != nil {
		return err
	}
	buffer.Start(0)
	for i, step := range trace.Steps {
		if err = applyStep(buffer, trace.Window.Spec(), step, &now); err == nil {
			err = recorder.Check(step)
		}
		if err == nil && restoring {
			buffer, err = restoredCopy(buffer, build)
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", i, err)
		}
	}
	return nil
}

func applyStep(buffer *traceBuffer, spec window.Spec, step windowtrace.Step, now *int64) error {
	switch step.Op {
	case "tuple":
		at := *now
		if spec.EventTime() {
			at = step.TS * 1e6
		}
		_, err := buffer.Insert(step.Tuple, at)
		return err
	case "punct", "final": // the recorded operator passed its final on to the window
		return buffer.Marker(*now)
	case "watermark":
		return buffer.Advance(step.TS * 1e6)
	case "advance":
		for *now < step.To*1e6 {
			*now = step.To * 1e6
			if due, ok := buffer.Deadline(); ok {
				*now = min(*now, due)
			}
			if err := buffer.Tick(*now); err != nil {
				return err
			}
		}
		return nil
	default:
		return fmt.Errorf("unknown step %q", step.Op)
	}
}

func restoredCopy(buffer *traceBuffer, build func() (*traceBuffer, error)) (*traceBuffer, error) {
	snapshot, err := buffer.Snapshot(func(p *windowtrace.Partition) ([]byte, error) { return codec.Marshal(p.State) })
	if err != nil {
		return nil, err
	}
	restored, err := build()
	if err != nil {
		return nil, err
	}
	err = restored.Restore(snapshot, func(p *windowtrace.Partition, state []byte) error { return codec.Unmarshal(state, &p.State) })
	if err == nil && (counts(restored.Size()) != counts(buffer.Size()) || restored.Losses() != buffer.Losses()) {
		err = fmt.Errorf("restored %+v %+v, saved %+v %+v", restored.Size(), restored.Losses(), buffer.Size(), buffer.Losses())
	}
	return restored, err
}
