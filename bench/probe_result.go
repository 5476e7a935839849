package bench

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
)

// measureResultLatency sends 1,000 events a second, and times each result from the Send of the event that closed its window.
func measureResultLatency(ctx context.Context) ([]Figure, error) {
	const events, windowMillis = 5000, 10
	in := traffic{perMillisecond: 1}.withText(1000)
	in.prepare()
	stream := make([]keyedEvent[string], events)
	in.fill(stream, 0)

	p := weir.New("results")
	feed := weir.NewFeed[keyedEvent[string]](p)
	// The feed's lock orders each entry's write before its read.
	sent, samples := make([]time.Time, events), []time.Duration(nil)
	aggregate := statsOf(func(e keyedEvent[string]) int64 { return e.Value })
	results, _ := ops.Aggregate(in.keyedByTime(feed.Stream()), window.Interval(millis(windowMillis)), aggregate)
	weir.ToFunc(results, func(_ context.Context, r ops.Result[string, stats]) error {
		if closer := r.End.UnixMilli() - firstMillisecond; closer < events {
			samples = append(samples, time.Since(sent[closer]))
		}
		return nil
	})
	run, err := p.Start(ctx)
	if err != nil {
		return nil, err
	}
	ticks := time.NewTicker(time.Millisecond)
	defer ticks.Stop()
	for i := 0; i < events && err == nil; i++ {
		<-ticks.C
		sent[i] = time.Now()
		err = feed.Send(ctx, stream[i])
	}
	_, drainErr := run.Drain(ctx)
	if err = errors.Join(err, drainErr); err != nil {
		return nil, err
	}
	return []Figure{inUnit("p50", percentile(samples, 0.5), time.Microsecond), inUnit("p99", percentile(samples, 0.99), time.Microsecond)}, nil
}
