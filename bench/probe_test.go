package bench

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestProbesRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if figures, err := measureLatency(t.Context()); err != nil || len(figures) != 4 || figures[2].Name != "p99" || figures[2].Unit != "µs" {
			t.Errorf("latency: %v, %v", figures, err)
		}
	})
	for _, h := range holders() {
		if figures, err := fewChanging(t.Context(), h, 3000, 3, t.TempDir()); err != nil || figures[0].Value == 0 {
			t.Errorf("saving and restoring %s: %v, %v", h.name, figures, err)
		}
	}
	if digest, err := watermarkPerEvent(100)(t.Context(), Job{Events: 5000}); err != nil || digest.Rows != 5000 {
		t.Errorf("a watermark per event: %v, %v", digest, err)
	}
}

func TestCheckpointsChangeNoChecksum(t *testing.T) {
	w, err := Find("W2a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Run(t.Context(), Job{Engine: Weir, Events: million, CheckpointEvery: time.Millisecond}); err != nil {
		t.Error(err)
	}
}

func TestOtherKeysAndRatesGiveTheLoopsAnswer(t *testing.T) {
	if figures, err := againstLoops(t.Context(), otherKeys("O1", 1000, second, 5000)...); err != nil || len(figures) != 8 {
		t.Errorf("keys: %v, %v", figures, err)
	}
	if figures, err := compareRates(t.Context(), 5000); err != nil || len(figures) != 6 {
		t.Errorf("rates: %v, %v", figures, err)
	}
}
