package bench

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/pebble"
)

// measureSpilling gives each of a million keys one event, or two in turn, with no limit, a generous one and a tight one.
func measureSpilling(ctx context.Context) (figures []Figure, _ error) {
	const keys, tight, generous = million, 32_000_000, 1 << 40
	texts := make([]string, keys)
	for id := range texts {
		texts[id] = uuid(uint64(id), keys)
	}
	fill := func(events []textEvent, first int64) {
		for i := range events {
			n := first + int64(i)
			events[i] = textEvent{texts[n%keys], n % 1000, firstMillisecond + n}
		}
	}
	for _, h := range holders() {
		limited := func(limit int64) runFunc {
			return func(ctx context.Context, job Job) (Digest, error) {
				if limit == 0 {
					return runGenerated(ctx, job, fill, h.build)
				}
				return runGenerated(ctx, job, fill, h.build, weir.WithStateMemory(limit, pebble.Dir("")))
			}
		}
		for _, c := range []struct {
			name          string
			limit, events int64
			repeats       int
		}{{"while it fits", generous, 3 * keys, 5}, {"in 32 MB, one event a key", tight, keys, 1}, {"in 32 MB, two events a key", tight, 2 * keys, 1}} {
			share, err := relativeSpeed(ctx, Job{Events: c.events}, c.repeats, limited(0), limited(c.limit))
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", h.name, c.name, err)
			}
			figures = append(figures, Figure{fmt.Sprintf("%s: speed %s", h.name, c.name), 100 * share, "%"})
		}
	}
	return figures, nil
}

// relativeSpeed runs two ways to one answer in turn, and compares their median times.
func relativeSpeed(ctx context.Context, job Job, repeats int, usual, other runFunc) (float64, error) {
	var walls [2][]time.Duration
	for range repeats {
		var digests [2]Digest
		for i, run := range []runFunc{usual, other} {
			runtime.GC()
			began := time.Now()
			digest, err := run(ctx, job)
			if err != nil {
				return 0, err
			}
			walls[i], digests[i] = append(walls[i], time.Since(began)), digest
		}
		if digests[0] != digests[1] {
			return 0, fmt.Errorf("%w: got %v, but without a limit %v", ErrWrongAnswer, digests[1], digests[0])
		}
	}
	return float64(percentile(walls[0], 0.5)) / float64(percentile(walls[1], 0.5)), nil
}
