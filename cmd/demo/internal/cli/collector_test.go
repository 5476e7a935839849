package cli

import (
	"runtime/debug"
	"testing"
)

func TestALargeHeapGrowsByLess(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, roomyGrowth: 100, 2 * roomyGrowth: 50, 1 << 40: leastGrowthPercent} {
		if got := growthPercent(live); got != want {
			t.Errorf("%d live bytes: got %d%%, want %d%%", live, got, want)
		}
	}
}

func TestTheUsersSettingsStay(t *testing.T) {
	const chosen = 777
	defer debug.SetGCPercent(debug.SetGCPercent(chosen))
	for _, values := range [][2]string{{"777", ""}, {"", "1GiB"}} {
		t.Setenv("GOGC", values[0])
		t.Setenv("GOMEMLIMIT", values[1])
		startPacing()
		if got := debug.SetGCPercent(chosen); got != chosen {
			t.Errorf("with %q the percentage became %d", values, got)
		}
	}
}
