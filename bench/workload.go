// Package bench holds Weir's benchmark workloads, each beside the loop that a
// user would write by hand. Both read one generated input and must reach the
// same checksum, so a timing counts only with the right answer. The Nexmark
// queries are workloads too, with known checksums but no loop.
package bench

import (
	"context"
	"fmt"
	"strings"
)

// Workload is one benchmark. Get one from [Workloads] or [Find].
type Workload struct {
	// Name is short, such as "W2a".
	Name string
	// Description says what the workload computes.
	Description string
	// Events is the size at which its figures are published.
	Events int64

	keys       int64
	seeded     bool
	prepare    func() // if not nil, runs before the clock starts
	weir, loop runFunc
	known      map[int64]Digest // by number of events
}

type runFunc func(context.Context, Job) (Digest, error)

// Lengths of event time, in milliseconds.
const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
)

// Workloads lists every workload.
func Workloads() []Workload {
	return append([]Workload{{
		Name: "W1", Description: "map, filter, map", Events: 200_000_000,
		keys: 1000, weir: statelessPipeline, loop: statelessLoop,
		known: map[int64]Digest{1_000_000: {749_861, 0xbac58131bd50222a}, 200_000_000: {149_999_781, 0x115e63530ac673f3}},
	}, intervals(packed(1000), 10*second, 10*second, Workload{
		Name: "W2a", Description: "tumbling 10 s windows, 1,000 keys", Events: 50_000_000,
		known: map[int64]Digest{1_000_000: {2000, 0xf2d9acfcd4df3cd7}, 50_000_000: {6000, 0xbd0daf286e668b0b}},
	}), intervals(packed(million), 10*second, 10*second, Workload{
		Name: "W2b", Description: "tumbling 10 s windows, a million keys", Events: 20_000_000,
		known: map[int64]Digest{1_000_000: {748_985, 0x9d8d3c47cf302107}, 20_000_000: {2_220_950, 0xc1829ba3253b69f9}},
	}), intervals(packed(10_000), 10*second, second, Workload{
		Name: "W3", Description: "10 s windows every second, 10,000 keys", Events: 50_000_000,
		known: map[int64]Digest{
			1_000_000: {110_000, 0x60fef89e912b26d0}, 3_000_000: {130_000, 0xdca57e66e5fb4677}, 50_000_000: {600_000, 0xe9d8d2ec9a50ef9a},
		},
	}), slidingWorkload(), sessions(packed(million), 2*second, Workload{
		Name: "W6s", Description: "sessions with a 2 s gap, a million keys", Events: 5_000_000,
		known: map[int64]Digest{1_000_000: {632_225, 0xc0898e635ce6e1d6}, 5_000_000: {1_273_115, 0x152094d65bfae5f3}},
	}), intervals(ordinary.withText(1000), minute, minute, Workload{
		Name: "O1", Description: "tumbling 1 min windows, 1,000 text keys, an event a millisecond", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {17_000, 0x9b951eb963597188}, 10_000_000: {167_000, 0xf8a58864b5f7880f}},
	}), intervals(ordinary.withText(million), hour, hour, Workload{
		Name: "O2", Description: "tumbling 1 h windows, a million text keys, an event a millisecond", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {632_225, 0x2d7cfb1e43823b4d}, 10_000_000: {2_884_450, 0x0e622bba9fb87aa8}},
	}), intervals(ordinary.withText(10_000), 5*minute, minute, Workload{
		Name: "O3", Description: "5 min windows every minute, 10,000 text keys, an event a millisecond", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {209_812, 0x7c6d6a3500301be8}, 10_000_000: {1_709_812, 0xc53052616a43ebbf}},
	}), sessions(ordinary.withText(100_000), minute, Workload{
		Name: "O4", Description: "sessions with a 1 min gap, 100,000 text keys, an event a millisecond", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {560_541, 0xc021ab2b508b6792}, 10_000_000: {5_500_977, 0xa1a213a1626c926c}},
	}), totals(ordinary.withText(100_000), minute, false, Workload{
		Name: "O5", Description: "a user's operator with state and a 1 min timer, 100,000 text keys, an event a millisecond", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {631_603, 0x8d73ed0232b6dba4}, 10_000_000: {6_257_242, 0x822826618b5cc641}},
	}), totals(ordinary.withText(100_000), minute, true, Workload{
		Name: "O5s", Description: "O5 with its keys sharded", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {631_603, 0x8d73ed0232b6dba4}, 10_000_000: {6_257_242, 0x822826618b5cc641}},
	}), joins(ordinary.withText(100_000), minute, Workload{
		Name: "O6", Description: "interval join over 1 min, 100,000 text keys, an event a millisecond", Events: 10_000_000,
		known: map[int64]Digest{1_000_000: {146_042, 0xf7ef394b57082a3d}, 10_000_000: {1_492_644, 0xac4e76e530ff5cc8}},
	})}, nexmarkWorkloads()...)
}

// intervals gives w the job of a count, sum and maximum for each key and window.
func intervals[K comparable](in input[K], size, step int64, w Workload) Workload {
	w.prepare = in.prepare
	w.weir = func(ctx context.Context, job Job) (Digest, error) { return intervalPipeline(ctx, job, in, size, step) }
	w.loop = func(ctx context.Context, job Job) (Digest, error) { return intervalLoop(ctx, job, in, size, step) }
	return w
}

// sessions gives w the job of counting each key's events by session.
func sessions[K comparable](in input[K], gap int64, w Workload) Workload {
	w.prepare = in.prepare
	w.weir = func(ctx context.Context, job Job) (Digest, error) { return sessionPipeline(ctx, job, in, gap) }
	w.loop = func(ctx context.Context, job Job) (Digest, error) { return sessionLoop(ctx, job, in, gap) }
	return w
}

// Find returns the workload with a name, ignoring case.
func Find(name string) (Workload, error) {
	var names []string
	for _, w := range Workloads() {
		if strings.EqualFold(w.Name, name) {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(names, ", "))
}

// Engines lists the engines that [Workload.Run] accepts.
func (w Workload) Engines() []Engine {
	if w.loop == nil {
		return []Engine{Weir}
	}
	return []Engine{Weir, Loop}
}

// Known returns the right answer for a number of events, if it is on record.
func (w Workload) Known(events int64) (Digest, bool) {
	digest, ok := w.known[events]
	return digest, ok
}
