package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"
)

// Engine names what runs a workload.
type Engine string

// The engines.
const (
	// Weir is a pipeline built on the public API.
	Weir Engine = "weir"
	// Loop is a hand-written loop on one goroutine.
	Loop Engine = "loop"
)

// Job says how to run a workload.
type Job struct {
	Engine Engine
	Events int64
	// Shards is the shard count of a windowed pipeline; zero leaves the default.
	Shards int
	// CheckpointEvery, if not zero, saves checkpoints that often in a temporary folder.
	CheckpointEvery time.Duration
	// Seed chooses the events of a Nexmark query. Table, if not nil, gets its final table as CSV.
	Seed  uint64
	Table io.Writer

	keys int64
}

// Measurement is the outcome of a run. Its times cover building the pipeline,
// generating the events and the checksum.
type Measurement struct {
	Digest
	Wall time.Duration
	// CPU is the user and system time of the whole process.
	CPU time.Duration
	// Allocations and AllocatedBytes count the heap allocations of the whole process.
	Allocations, AllocatedBytes uint64
}

// ErrWrongAnswer reports a row count or checksum that differs from the known one.
var ErrWrongAnswer = errors.New("wrong answer")

// Run runs the workload once and measures it. With [ErrWrongAnswer] it still
// returns the measurement.
func (w Workload) Run(ctx context.Context, job Job) (Measurement, error) {
	run := map[Engine]runFunc{Weir: w.weir, Loop: w.loop}[job.Engine]
	if run == nil {
		return Measurement{}, fmt.Errorf("workload %q has no engine %q; choose from %v", w.Name, job.Engine, w.Engines())
	}
	if job.Events < 0 || job.Shards < 0 {
		return Measurement{}, fmt.Errorf("events and shards must not be negative, but are %d and %d", job.Events, job.Shards)
	}
	if !w.seeded && (job.Seed != 0 || job.Table != nil) {
		return Measurement{}, fmt.Errorf("only the Nexmark queries have a seed and a table, and %s is not one", w.Name)
	}
	job.keys = w.keys
	if w.prepare != nil {
		w.prepare()
	}

	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	cpuBefore, errBefore := processCPU()
	started := time.Now()
	digest, err := run(ctx, job)
	wall := time.Since(started)
	cpuAfter, errAfter := processCPU()
	runtime.ReadMemStats(&after)
	if err := errors.Join(err, errBefore, errAfter); err != nil {
		return Measurement{}, fmt.Errorf("%s on %s: %w", w.Name, job.Engine, err)
	}

	m := Measurement{digest, wall, cpuAfter - cpuBefore, after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc}
	if want, ok := w.Known(job.Events); ok && job.Seed == 0 && digest != want {
		return m, fmt.Errorf("%s on %s: %w: got %v, want %v", w.Name, job.Engine, ErrWrongAnswer, digest, want)
	}
	return m, nil
}
