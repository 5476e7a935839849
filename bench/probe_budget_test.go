package bench

import "testing"

func TestBudgetProbeGetsEveryOperatorRefused(t *testing.T) {
	figures, err := passBudget(t.Context(), million)
	if err != nil || len(figures) == 0 {
		t.Fatal(figures, err)
	}
	for _, figure := range figures {
		if figure.Value <= 0 {
			t.Errorf("%+v", figure)
		}
	}
}
