package bench

import "testing"

func TestFeedProbeCountsEverySend(t *testing.T) {
	if figures, err := compareSends(t.Context(), t.TempDir(), 1500, 1); err != nil || len(figures) != 10 {
		t.Errorf("%v, %v", figures, err)
	}
}
