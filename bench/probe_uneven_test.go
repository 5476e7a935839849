package bench

import "testing"

func TestUnevenProbeAccountsForEveryEvent(t *testing.T) {
	if figures, err := compareUneven(t.Context(), 20_000); err != nil || len(figures) != 4 {
		t.Errorf("%v, %v", figures, err)
	}
}
