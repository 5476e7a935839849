package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir"
)

var (
	seeds    = flag.Uint64("seeds", 300, "how many seeds the simulation runs")
	onlySeed = flag.Uint64("seed", 0, "the one seed to run; add -count, as goroutines interleave differently each time")
)

// patience is how long a seed may take before it counts as hung.
const patience = 5 * time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSimulation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // the heap is tiny, so the default collects all the time
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	var (
		taken, failures atomic.Uint64
		workers         sync.WaitGroup
		mu              sync.Mutex
		seen            = map[string]int{}
		released        = openRecord(t)
	)
	for range 2 * runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := first + taken.Add(1) - 1; seed <= last && failures.Load() < 5; seed = first + taken.Add(1) - 1 {
				covered, err := simulate(seed, released)
				if err != nil {
					failures.Add(1)
					t.Errorf("seed %d (replay with -seed %[1]d): %v", seed, err)
				}
				mu.Lock()
				for what, count := range covered {
					seen[what] += count
				}
				mu.Unlock()
			}
		})
	}
	if workers.Wait(); t.Failed() || last-first+1 < 300 {
		return
	}
	for _, what := range mustCover() {
		if t.Logf("%9d %s", seen[what], what); seen[what] == 0 {
			t.Errorf("no seed had: %s", what)
		}
	}
}

// mustCover lists what the simulation would be hollow without.
func mustCover() []string {
	all := []string{
		"result", "late tuple", "failed tuple", "failed firing", "dropped: evicted partition", "dropped: between windows",
		"checkpoint", "kill", "kill around a save", "kill around a segment's write", "kill around a segment's deletion", "use of the disk", "full disk",
		"suspension", "reset", "failure in a user function", "panic in a merge",
		"panic in actor: operator", "panic in actor: shard", "panic in actor: partition", "panic in actor: timer",
		"interval", "calendar", "session", "tumbling punct", "tuple in a run of its key",
	}
	for _, evict := range []string{"count", "delta", "time"} {
		all = append(all, "tumbling "+evict, "sliding "+evict+" count", "sliding "+evict+" delta", "sliding "+evict+" time")
	}
	return all
}

// simulate checks one seed, and returns what it covered.
func simulate(seed uint64, released *record) (map[string]int, error) {
	p := newPlan(seed)
	want, r := runModel(p), newTrial(p, false)
	err := check(r, want)
	if err == nil {
		err = released.check(seed, r.transcript())
	}
	// The model cannot say how floats are rounded, but a run without trouble can.
	if err == nil && seed%4 == 0 {
		calm := newTrial(p, true)
		if err = check(calm, want); err != nil {
			err = fmt.Errorf("without trouble: %w", err)
		}
		err = errors.Join(err, released.check(seed, calm.transcript()))
		for name, output := range calm.outputs {
			err = errors.Join(err, compare(name+", to the last bit", *r.outputs[name], *output, 0))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n%v%s", err, p, strings.Join(r.history, "\n"))
	}
	seen := r.mischief.seen
	for _, s := range p.stages {
		c := want.counts[s.name]
		if s.windowPlan != (windowPlan{}) && c.out > 0 {
			seen[strings.TrimSpace(fmt.Sprint(s.kind, " ", s.evict.by, " ", s.trigger.by))]++
			seen["result"] += int(c.out)
		}
		seen["late tuple"] += int(c.late)
		seen["failed tuple"] += int(c.failed - c.failedFirings)
		seen["failed firing"] += int(c.failedFirings)
		for reason, count := range c.dropped {
			seen["dropped: "+reason] += int(count)
		}
	}
	return seen, nil
}

func check(r *trial, want outcome) error {
	// The deadline is kept apart from the trial, which might hang where no context reaches.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var report weir.Report
	done := make(chan error, 1)
	go func() {
		var err error
		report, err = r.play(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return err
		}
	case <-time.After(patience):
		stacks := make([]byte, 1<<16)
		return fmt.Errorf("hung for %v\n%s", patience, stacks[:runtime.Stack(stacks, true)])
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(r.outputs)) {
		faults = append(faults, compare(name, *r.outputs[name], want.sinks[name], 1e-9))
	}
	for _, s := range r.plan.stages {
		faults = append(faults, account(report.Operator(s.name), want.counts[s.name]))
	}
	return errors.Join(faults...)
}

func compare(sink string, got, want []event, tolerance float64) error {
	for i := range min(len(got), len(want)) {
		g := got[i]
		if math.Abs(g.Rough-want[i].Rough) <= tolerance*(1e3+math.Abs(g.Rough)) {
			g.Rough = want[i].Rough
		}
		if g != want[i] {
			return fmt.Errorf("%s: tuple %d is\n\t%+v, want\n\t%+v", sink, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%s: %d tuples, want %d", sink, len(got), len(want))
	}
	return nil
}

// account checks an operator's figures, and that they leave no tuple unexplained.
func account(got weir.OperatorReport, want *counts) error {
	dropped := maps.Clone(got.Dropped)
	maps.DeleteFunc(dropped, func(_ string, count int64) bool { return count == 0 })
	const figures = "in %d, out %d, late %d, failed %d, dropped %v"
	if g, w := fmt.Sprintf(figures, got.In(), got.Out("out"), got.Late, got.Failed, dropped),
		fmt.Sprintf(figures, want.in, want.out, want.late, want.failed, want.dropped); g != w || !got.Finished {
		return fmt.Errorf("%s (finished: %t) reports %s; want %s", got.Name, got.Finished, g, w)
	}
	accounted := got.Late + got.Failed - want.failedFirings
	for _, count := range dropped {
		accounted += count
	}
	// Only the model knows which tuples were in a result, and which have two fates.
	for _, f := range want.tuples {
		if f.used || f.counted > 0 {
			accounted += 1 - f.counted
		}
	}
	if accounted != got.In() {
		return fmt.Errorf("%s took %d tuples and accounts for %d", got.Name, got.In(), accounted)
	}
	return nil
}
