package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/splitmix"
	"github.com/weir/weir/connect/pebble"
	"github.com/weir/weir/ops"
)

// joining holds the events that are not on the right, and pairs each with those of its key that follow within an interval and are.
func joining(interval time.Duration, right func(textEvent) bool) holder {
	return holder{"a join", func(events weir.Stream[textEvent], digest *Digest) {
		key := func(e textEvent) string { return e.Key }
		later, earlier := ops.FilterWithRest(ordinary.withText(1).timed(events), right)
		joined := ops.IntervalJoin(ops.KeyBy(earlier, key), ops.KeyBy(later, key), 0, interval, func(a, b textEvent) [2]int64 { return [2]int64{a.Time, b.Time} })
		weir.ToFunc(joined.Matches.Named("state"), func(_ context.Context, times [2]int64) error {
			digest.Add(times[0], times[1])
			return nil
		})
	}}
}

// measureSpilling gives each of many keys one event, or two, with no limit, a generous one and a tight one.
func measureSpilling(ctx context.Context) (figures []Figure, _ error) {
	const keys, tight, generous = million / 2, 16_000_000, 1 << 40
	texts := make([]string, keys)
	for id := range texts {
		texts[id] = splitmix.UUID(uint64(id), keys)
	}
	inTurn, shuffled := slices.Concat(texts, texts), slices.Concat(texts, texts)
	rand.New(rand.NewPCG(1, 1)).Shuffle(keys, reflect.Swapper(shuffled[keys:]))
	for _, h := range append(holders(), joining(time.Hour, func(e textEvent) bool { return e.Time >= firstMillisecond+keys })) {
		limited := func(limit int64, keyOf []string) runFunc {
			fill := func(events []textEvent, first int64) {
				for i := range events {
					n := first + int64(i)
					events[i] = textEvent{keyOf[n], n % 1000, firstMillisecond + n}
				}
			}
			return func(ctx context.Context, job Job) (Digest, error) {
				if limit == 0 {
					return runGenerated(ctx, job, fill, h.build)
				}
				return runGenerated(ctx, job, fill, h.build, weir.WithStateMemory(limit, pebble.Dir("")))
			}
		}
		for _, c := range []struct {
			name    string
			limit   int64
			keyOf   []string
			repeats int
		}{
			{"while it fits", generous, inTurn, 7}, {"in 16 MB, one event a key", tight, texts, 1},
			{"in 16 MB, keys that return in turn", tight, inTurn, 1}, {"in 16 MB, keys that return in no order", tight, shuffled, 1},
		} {
			share, err := relativeSpeed(ctx, Job{Events: int64(len(c.keyOf))}, c.repeats, limited(0, c.keyOf), limited(c.limit, c.keyOf))
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", h.name, c.name, err)
			}
			figures = append(figures, Figure{fmt.Sprintf("%s: speed %s", h.name, c.name), 100 * share, "%"})
		}
	}
	return figures, nil
}

// relativeSpeed runs two ways to one answer in pairs, each first in turn, as a machine's speed drifts. It returns the median ratio.
func relativeSpeed(ctx context.Context, job Job, repeats int, usual, other runFunc) (float64, error) {
	var shares []float64
	for repeat := range repeats {
		var digests [2]Digest
		var walls [2]time.Duration
		for _, i := range []int{repeat % 2, 1 - repeat%2} {
			runtime.GC()
			began := time.Now()
			digest, err := []runFunc{usual, other}[i](ctx, job)
			if err != nil {
				return 0, err
			}
			walls[i], digests[i] = time.Since(began), digest
		}
		if digests[0] != digests[1] {
			return 0, fmt.Errorf("%w: got %v, but without a limit %v", ErrWrongAnswer, digests[1], digests[0])
		}
		shares = append(shares, float64(walls[0])/float64(walls[1]))
	}
	slices.Sort(shares)
	return shares[repeats/2], nil
}
