package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/splitmix"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
)

type textEvent = keyedEvent[string]

// A holder keeps something for every key until the input ends, and then adds each key's count to a digest.
type holder struct {
	name  string
	build func(events weir.Stream[textEvent], digest *Digest)
}

func holders() []holder {
	const long = 100_000 * time.Hour
	windows := func(spec window.Spec) func(weir.Stream[textEvent], *Digest) {
		return func(events weir.Stream[textEvent], digest *Digest) {
			results, _ := ops.Aggregate(ordinary.withText(1).keyedByTime(events), spec, statsOf(func(e textEvent) int64 { return e.Value }))
			weir.ToFunc(results.Named("state"), func(_ context.Context, r ops.Result[string, stats]) error {
				digest.Add(firstEightBytes(r.Key), r.Value.Count)
				return nil
			})
		}
	}
	return []holder{{"a window", windows(window.Interval(long))}, {"sessions", windows(window.Session(long))}, {"keyed state", func(events weir.Stream[textEvent], digest *Digest) {
		op := weir.NewOperator(events.Pipeline(), "totals").Named("state")
		totals := weir.NewKeyedState[string, stats](op, "totals").ExpireAfter(long, weir.InEventTime, func(key string, total stats) error {
			digest.Add(firstEightBytes(key), total.Count)
			return nil
		})
		weir.NewInput(op, "in", ordinary.withText(1).timed(events)).OnTuple(func(e textEvent) error {
			total, _ := totals.Get(e.Key)
			totals.Set(e.Key, stats{Count: total.Count + 1, Sum: total.Sum + e.Value, Max: max(total.Max, e.Value)})
			return nil
		})
	}}}
}

func inTemporaryDir(measure func(dir string) ([]Figure, error)) ([]Figure, error) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return measure(dir)
}

func measureCheckpoints(ctx context.Context) (figures []Figure, _ error) {
	in := ordinary.withText(million)
	in.prepare()
	for _, h := range holders() {
		for _, measure := range []func(dir string) ([]Figure, error){
			func(dir string) ([]Figure, error) { return allChanging(ctx, h, in, dir) },
			func(dir string) ([]Figure, error) { return fewChanging(ctx, h, million, 200, dir) },
		} {
			more, err := inTemporaryDir(measure)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", h.name, err)
			}
			for _, figure := range more {
				figures = append(figures, Figure{h.name + ": " + figure.Name, figure.Value, figure.Unit})
			}
		}
	}
	return figures, nil
}

// allChanging lets a million keys change at full speed, in turn without checkpoints and with one each second.
func allChanging(ctx context.Context, h holder, in input[string], dir string) ([]Figure, error) {
	const rounds = 3
	var shares []float64
	var pauses, took []time.Duration
	for round := range rounds {
		plain, _, err := steadyRate(ctx, h, in, nil)
		if err != nil {
			return nil, err
		}
		rate, checkpoints, err := steadyRate(ctx, h, in, supervisor.Dir(fmt.Sprint(dir, "/", round)))
		if err != nil {
			return nil, err
		}
		shares = append(shares, 100*rate/plain)
		for _, c := range checkpoints {
			pauses, took = append(pauses, c.Paused), append(took, c.Took)
		}
	}
	slices.Sort(shares)
	return []Figure{
		{"throughput left with a checkpoint each second, all keys changing", shares[rounds/2], "%"},
		inUnit("median pause of the source", percentile(pauses, 0.5), time.Millisecond),
		inUnit("longest pause of the source", percentile(pauses, 1), time.Millisecond),
		inUnit("median time until durable", percentile(took, 0.5), time.Millisecond),
	}, nil
}

// steadyRate returns the events a second once nearly every key has come. The store may be nil.
func steadyRate(ctx context.Context, h holder, in input[string], store supervisor.Store) (rate float64, checkpoints []weir.CheckpointReport, _ error) {
	const warmUp, seconds = 6 * million, 5
	var options []weir.Option
	if store != nil {
		options = append(options, weir.WithCheckpoints(store, 0))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := weir.New("bench", options...)
	h.build(weir.From(p, &eventSource[textEvent]{fill: in.fill, end: math.MaxInt64}).Named("events"), new(Digest))
	run, err := p.Start(ctx)
	if err != nil {
		return 0, nil, err
	}
	handled := func() int64 { return run.Report().Operator("state").In() }
	for handled() < warmUp && err == nil {
		err = pause(run, 10*time.Millisecond)
	}
	began, before := time.Now(), handled()
	for second := time.Duration(1); second <= seconds && err == nil; second++ {
		if store != nil {
			err = run.Checkpoint(ctx)
			checkpoints = append(checkpoints, run.Report().Checkpoints)
		}
		err = cmp.Or(err, pause(run, time.Until(began.Add(second*time.Second))))
	}
	rate = float64(handled()-before) / time.Since(began).Seconds()
	cancel()
	<-run.Done()
	return rate, checkpoints, err
}

// pause waits, unless the run fails.
func pause(run *weir.Run, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-run.Done():
		_, err := run.Wait()
		return err
	}
}

// fedHolder is a holder behind a feed, with a store.
type fedHolder struct {
	*weir.Run
	feed *weir.Feed[textEvent]
	// started is how long that took, and so how long it took to restore.
	started time.Duration
	digest  Digest
}

func startFed(ctx context.Context, h holder, dir string) (_ *fedHolder, err error) {
	p := weir.New("bench", weir.WithCheckpoints(supervisor.Dir(dir), 0))
	f := &fedHolder{feed: weir.NewFeed[textEvent](p)}
	h.build(f.feed.Stream().Named("events"), &f.digest)
	runtime.GC()
	began := time.Now()
	f.Run, err = p.Start(ctx)
	f.started = time.Since(began)
	return f, err
}

// fewChanging saves all keys, and then again and again changes one in a hundred.
func fewChanging(ctx context.Context, h holder, keys uint64, rounds int, dir string) ([]Figure, error) {
	f, err := startFed(ctx, h, dir)
	if err != nil {
		return nil, err
	}
	counts := make([]int64, keys)
	change := func(count int, keyOf func(i int) uint64) (err error) {
		for i := 0; i < count && err == nil; i++ {
			counts[keyOf(i)]++
			err = f.feed.Send(ctx, textEvent{splitmix.UUID(keyOf(i), million), int64(i % 1000), firstMillisecond})
		}
		return cmp.Or(err, f.Checkpoint(ctx))
	}
	restart := func() (err error) {
		if _, err = f.Suspend(ctx); err == nil {
			f, err = startFed(ctx, h, dir)
		}
		return err
	}
	if err := cmp.Or(change(int(keys), func(i int) uint64 { return uint64(i) }), restart()); err != nil {
		return nil, err
	}
	// The first checkpoint of a run is whole.
	err = f.Checkpoint(ctx)
	full, fullRead := float64(f.Report().Checkpoints.Written), f.started
	var mostWritten, mostStored float64
	for round := 0; round < rounds && err == nil; round++ {
		err = change(int(keys/100), func(i int) uint64 { return splitmix.Hash(uint64(round*million+i)) % keys })
		mostWritten, mostStored = max(mostWritten, float64(f.Report().Checkpoints.Written)), max(mostStored, dirBytes(dir))
	}
	if err = cmp.Or(err, restart()); err != nil {
		return nil, err
	}
	var want Digest
	for key, count := range counts {
		want.Add(firstEightBytes(splitmix.UUID(uint64(key), million)), count)
	}
	if _, err = f.Drain(ctx); err == nil && f.digest != want {
		err = fmt.Errorf("%w: %v came back, not %v", ErrWrongAnswer, f.digest, want)
	}
	return []Figure{
		{"size of a million keys", full / 1e6, "MB"},
		{"most written when 1% change", 100 * mostWritten / full, "%"},
		{"most that the store held", mostStored / full, "x"},
		inUnit("restoring a whole checkpoint", fullRead, time.Millisecond),
		{fmt.Sprintf("restoring after %d such changes", rounds), float64(f.started) / float64(fullRead), "x"},
	}, err
}

func dirBytes(dir string) (total float64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += float64(info.Size())
		}
	}
	return total
}
