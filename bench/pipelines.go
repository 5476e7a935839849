package bench

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// eventSource generates a job's events.
type eventSource[T any] struct {
	// fill makes a whole batch, so that no event costs an indirect call.
	fill      func(events []T, first int64)
	next, end int64
}

func (*eventSource[T]) Open(context.Context) error { return nil }

func (*eventSource[T]) Close() error { return nil }

func (s *eventSource[T]) Read(_ context.Context, fetch *weir.Fetch[T]) error {
	fetch.Values = fetch.Values[:min(int64(cap(fetch.Values)), s.end-s.next)]
	s.fill(fetch.Values, s.next)
	if s.next += int64(len(fetch.Values)); s.next == s.end {
		return io.EOF
	}
	return nil
}

func (s *eventSource[T]) Snapshot() ([]byte, error) { return codec.Marshal(s.next) }

func (s *eventSource[T]) Restore(snapshot []byte) error { return codec.Unmarshal(snapshot, &s.next) }

// runPipeline runs the pipeline that build makes from the job's events. Its sink must add to digest.
func runPipeline(ctx context.Context, job Job, build func(events weir.Stream[Event], digest *Digest)) (Digest, error) {
	keys := job.keys
	return runGenerated(ctx, job, func(events []Event, first int64) {
		for i := range events {
			events[i] = Generate(first+int64(i), keys)
		}
	}, build)
}

// runGenerated is [runPipeline] for the events that fill makes.
func runGenerated[T any](ctx context.Context, job Job, fill func(events []T, first int64), build func(weir.Stream[T], *Digest), options ...weir.Option) (Digest, error) {
	if job.Shards > 0 {
		options = append(options, weir.WithShards(job.Shards))
	}
	if job.CheckpointEvery > 0 {
		dir, err := os.MkdirTemp("", "weir-bench-")
		if err != nil {
			return Digest{}, err
		}
		defer os.RemoveAll(dir)
		options = append(options, weir.WithCheckpoints(supervisor.Dir(dir), job.CheckpointEvery))
	}
	p, digest := weir.New("bench", options...), &Digest{}
	build(weir.From(p, &eventSource[T]{fill: fill, end: job.Events}).Named("events"), digest)
	if _, err := p.Run(ctx); err != nil {
		return Digest{}, err
	}
	return *digest, nil
}

func statelessPipeline(ctx context.Context, job Job) (Digest, error) {
	return runPipeline(ctx, job, func(events weir.Stream[Event], digest *Digest) {
		scaled := ops.Map(events, func(e Event) Event {
			e.Value = e.Value*3 + 1
			return e
		})
		kept := ops.Filter(scaled, func(e Event) bool { return e.Value%4 != 0 })
		weir.ToFunc(ops.Map(kept, func(e Event) int64 { return e.Value + e.Key }), func(_ context.Context, out int64) error {
			digest.Add(out)
			return nil
		})
	})
}

func keyedByTime(events weir.Stream[Event]) ops.Keyed[int64, Event] {
	timed := weir.EventTimeUnix(events, func(e Event) int64 { return e.Time }, time.Millisecond, weir.Lag(millis(disorderMillis)))
	return ops.KeyBy(timed.Named("time"), func(e Event) int64 { return e.Key })
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func statsAggregate() agg.Aggregate[Event, stats] {
	return statsOf(func(e Event) int64 { return e.Value })
}

func statsOf[T any](value func(T) int64) agg.Aggregate[T, stats] {
	return agg.Into(
		agg.Field(func(s *stats) *int64 { return &s.Count }, agg.Count[T]()),
		agg.Field(func(s *stats) *int64 { return &s.Sum }, agg.Sum(value)),
		agg.Field(func(s *stats) *int64 { return &s.Max }, agg.Max(value)),
	)
}

func (in input[K]) timed(events weir.Stream[keyedEvent[K]]) weir.Stream[keyedEvent[K]] {
	return weir.EventTimeUnix(events, func(e keyedEvent[K]) int64 { return e.Time }, time.Millisecond, weir.Lag(millis(in.lag))).Named("time")
}

func (in input[K]) keyedByTime(events weir.Stream[keyedEvent[K]]) ops.Keyed[K, keyedEvent[K]] {
	return ops.KeyBy(in.timed(events), func(e keyedEvent[K]) K { return e.Key })
}

func intervalPipeline[K comparable](ctx context.Context, job Job, in input[K], size, step int64) (Digest, error) {
	return runGenerated(ctx, job, in.fill, func(events weir.Stream[keyedEvent[K]], digest *Digest) {
		aggregate := statsOf(func(e keyedEvent[K]) int64 { return e.Value })
		results, _ := ops.Aggregate(in.keyedByTime(events), window.Interval(millis(size)).Every(millis(step)), aggregate)
		weir.ToFunc(results.Named("windows"), func(_ context.Context, r ops.Result[K, stats]) error {
			digest.Add(in.word(r.Key), r.Start.UnixMilli(), r.Value.Count, r.Value.Sum, r.Value.Max)
			return nil
		})
	})
}

func sessionPipeline[K comparable](ctx context.Context, job Job, in input[K], gap int64) (Digest, error) {
	return runGenerated(ctx, job, in.fill, func(events weir.Stream[keyedEvent[K]], digest *Digest) {
		results, _ := ops.Aggregate(in.keyedByTime(events), window.Session(millis(gap)), agg.Count[keyedEvent[K]]())
		weir.ToFunc(results.Named("windows"), func(_ context.Context, r ops.Result[K, int64]) error {
			digest.Add(in.word(r.Key), r.Start.UnixMilli(), r.End.UnixMilli()-gap, r.Value)
			return nil
		})
	})
}
