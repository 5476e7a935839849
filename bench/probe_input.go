package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/bench/internal/splitmix"
)

// againstLoops says how many times as fast as its loop each pipeline is.
func againstLoops(ctx context.Context, workloads ...Workload) (figures []Figure, err error) {
	for i, w := range workloads {
		workloads[i] = Workload{} // lets its keys go afterwards
		timings, err := medianTimings(ctx, w, 3, Job{Events: w.Events}, Job{Engine: Loop, Events: w.Events})
		if err != nil {
			return nil, err
		}
		figures = append(figures, Figure{w.Name + " against the loop", float64(timings[1].wall) / float64(timings[0].wall), "x"},
			Figure{w.Name + ", CPU used against the loop's", float64(timings[0].cpu) / float64(timings[1].cpu), "x"})
	}
	return figures, nil
}

func measureScattered(ctx context.Context) ([]Figure, error) {
	return againstLoops(ctx,
		intervals(scattered(1000), 10*second, 10*second, Workload{Name: "W2a", Events: 50 * million}),
		intervals(scattered(million), 10*second, 10*second, Workload{Name: "W2b", Events: 20 * million}),
		intervals(scattered(10_000), 10*second, second, Workload{Name: "W3", Events: 50 * million}),
		sessions(scattered(million), 2*second, Workload{Name: "W6s", Events: 5 * million}),
	)
}

func measureKeys(ctx context.Context) ([]Figure, error) {
	return againstLoops(ctx, append(otherKeys("O1", 1000, minute, 10*million), otherKeys("O2", million, hour, 10*million)...)...)
}

// otherKeys is a job of tumbling windows on ordinary traffic, once for each kind of key.
func otherKeys(name string, count uint32, size, events int64) []Workload {
	type textAndNumber struct {
		Text   string
		Number int64
	}
	type twoNumbers struct{ High, Low int64 }
	named := func(keys string) Workload { return Workload{Name: name + " with " + keys, Events: events} }
	skewed := ordinary
	skewed.skewed = true
	return []Workload{
		intervals(withKeys(ordinary, count,
			func(id uint64) textAndNumber { return textAndNumber{splitmix.UUID(id/4, uint64(count)), int64(id % 4)} },
			func(key textAndNumber) int64 { return firstEightBytes(key.Text) + key.Number },
		), size, size, named("keys of a string and an int")),
		intervals(withKeys(ordinary, count,
			func(id uint64) twoNumbers { return twoNumbers{int64(id / 100), int64(id % 100)} },
			func(key twoNumbers) int64 { return key.High*100 + key.Low },
		), size, size, named("keys of two ints")),
		intervals(withKeys(ordinary, count, func(id uint64) int64 { return int64(splitmix.Hash(id)) }, itself), size, size, named("scattered ids")),
		intervals(skewed.withText(count), size, size, named("half of the events on one key")),
	}
}

func measureRate(ctx context.Context) ([]Figure, error) { return compareRates(ctx, 20*million) }

// compareRates runs O1's job with 60,000 events to a window at either rate.
func compareRates(ctx context.Context, events int64) (figures []Figure, err error) {
	for _, disorder := range []uint32{0, ordinary.disorder} {
		rates := [2]int64{1, 1000}
		var samples [2][]time.Duration
		for range 5 {
			for i, rate := range rates {
				in := traffic{perMillisecond: rate, disorder: disorder}.withText(1000)
				w := intervals(in, minute/rate, minute/rate, Workload{Name: fmt.Sprintf("O1 at %d a millisecond", rate)})
				want, err := w.loop(ctx, Job{Events: events})
				if err != nil {
					return nil, err
				}
				w.known = map[int64]Digest{events: want}
				m, err := w.Run(ctx, Job{Engine: Weir, Events: events})
				if err != nil {
					return nil, err
				}
				samples[i] = append(samples[i], m.CPU)
			}
		}
		name := fmt.Sprintf("%d ms of disorder, ", disorder)
		slow, fast := float64(percentile(samples[0], 0.5)), float64(percentile(samples[1], 0.5))
		figures = append(figures,
			Figure{name + "one event a millisecond", slow / float64(events), "CPU ns/event"},
			Figure{name + "1,000 a millisecond", fast / float64(events), "CPU ns/event"},
			Figure{name + "the first against the second", slow / fast, "x"})
	}
	return figures, nil
}
