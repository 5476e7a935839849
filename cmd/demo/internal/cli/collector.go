package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// A large heap is nearly all open windows, so Go's default of letting it double
// between collections would double the memory of the job.
const (
	leastGrowthPercent = 25
	// roomyGrowth is how many bytes the heap may grow by anyway, as far as Go's default allows.
	roomyGrowth = 80 << 20
)

// growthPercent is the collector's setting for a heap with so many live bytes.
func growthPercent(live uint64) int {
	return int(min(max(100*roomyGrowth/max(live, 1), leastGrowthPercent), 100))
}

// PaceCollector makes the process collect garbage sooner as its heap grows. It
// does nothing if GOGC or GOMEMLIMIT is set, or when it is called again.
func PaceCollector() { pacing.Do(startPacing) }

var pacing sync.Once

func startPacing() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		pace(struct{}{})
	}
}

// pace runs after each collection, which finds its new sentinel dead.
func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), pace, struct{}{}) // with a pointer in it, it shares its memory with nothing
}
