package bench

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"testing"
)

func TestGeneratorAndChecksum(t *testing.T) {
	if first, last := Generate(0, 1000), Generate(999_999, 1000); first != (Event{516, 655, 1699999999545}) || last != (Event{922, 797, 1700000000718}) {
		t.Errorf("generated %v and %v", first, last)
	}
	var digest Digest
	if digest.Add(1, 2, 3); digest != (Digest{1, 0xd0734750fde362b3}) {
		t.Error(digest)
	}
}

func TestKnownAnswers(t *testing.T) {
	const events = 1_000_000
	for _, w := range Workloads() {
		if underRaceDetector() && w.Name[0] == 'O' {
			t.Run(w.Name, func(t *testing.T) { matchLoop(t, w, events/5) })
			continue
		}
		events := int64(events)
		if underRaceDetector() && w.seeded {
			events /= 10
		}
		for _, engine := range w.Engines() {
			t.Run(w.Name+"/"+string(engine), func(t *testing.T) {
				m, err := w.Run(t.Context(), Job{Engine: engine, Events: events})
				if want, ok := w.Known(events); err != nil || !ok || m.Digest != want {
					t.Errorf("got %v, %v; want %v", m.Digest, err, want)
				}
			})
		}
	}
}

// matchLoop is for a size that has no known answer. The detector makes many small windows too slow for one that has.
func matchLoop(t *testing.T, w Workload, events int64) {
	got, err := w.Run(t.Context(), Job{Engine: Weir, Events: events})
	want, loopErr := w.Run(t.Context(), Job{Engine: Loop, Events: events})
	if err != nil || loopErr != nil || got.Digest != want.Digest || got.Rows == 0 {
		t.Errorf("got %v, %v; the loop gave %v, %v", got.Digest, err, want.Digest, loopErr)
	}
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestRunRefuses(t *testing.T) {
	if _, err := Find("W0"); err == nil {
		t.Error("found W0")
	}
	w, err := Find("w1")
	if err != nil {
		t.Fatal(err)
	}
	w.known = map[int64]Digest{10: {}}
	if _, err := w.Run(t.Context(), Job{Engine: Loop, Events: 10}); !errors.Is(err, ErrWrongAnswer) {
		t.Errorf("a wrong answer gave %v", err)
	}
	if _, err := w.Run(t.Context(), Job{Engine: "steam"}); err == nil {
		t.Error("an unknown engine ran")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Run(ctx, Job{Engine: Loop, Events: 1 << 50}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}

// BenchmarkWorkloads runs each workload at full size and checks its answer.
func BenchmarkWorkloads(b *testing.B) {
	for _, w := range Workloads() {
		for _, engine := range w.Engines() {
			b.Run(w.Name+"/"+string(engine), func(b *testing.B) {
				for b.Loop() {
					m, err := w.Run(b.Context(), Job{Engine: engine, Events: w.Events})
					if err != nil {
						b.Fatal(err)
					}
					b.ReportMetric(float64(m.CPU)/float64(w.Events), "cpu-ns/event")
					b.ReportMetric(float64(m.Wall)/float64(w.Events), "ns/event")
					b.ReportMetric(float64(m.Allocations), "allocs/op")
					b.ReportMetric(float64(m.AllocatedBytes), "B/op")
				}
			})
		}
	}
}

func TestNoAllocationPerEvent(t *testing.T) {
	w, err := Find("W2a")
	if err != nil {
		t.Fatal(err)
	}
	const extra = 1_000_000
	short, shortErr := w.Run(t.Context(), Job{Engine: Weir, Events: 100_000})
	long, longErr := w.Run(t.Context(), Job{Engine: Weir, Events: 100_000 + extra})
	if more := int64(long.Allocations - short.Allocations); shortErr != nil || longErr != nil || more > extra/100 {
		t.Errorf("%d more events took %d more allocations: %v, %v", extra, more, shortErr, longErr)
	}
}
