package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
)

const million = 1_000_000

// timing is the median wall and CPU time of a job.
type timing struct{ wall, cpu time.Duration }

// medianTimings runs the jobs on a workload in turn, several times over. Jobs of
// one size must give one answer.
func medianTimings(ctx context.Context, w Workload, repeats int, jobs ...Job) ([]timing, error) {
	walls, cpus, answers := make([][]time.Duration, len(jobs)), make([][]time.Duration, len(jobs)), map[int64]Digest{}
	for range repeats {
		for i, job := range jobs {
			job.Engine = cmp.Or(job.Engine, Weir)
			m, err := w.Run(ctx, job)
			if err != nil {
				return nil, err
			}
			if earlier, ok := answers[job.Events]; ok && earlier != m.Digest {
				return nil, fmt.Errorf("%s on %s: %w: got %v, but earlier %v", w.Name, job.Engine, ErrWrongAnswer, m.Digest, earlier)
			}
			walls[i], cpus[i], answers[job.Events] = append(walls[i], m.Wall), append(cpus[i], m.CPU), m.Digest
		}
	}
	medians := make([]timing, len(jobs))
	for i := range walls {
		medians[i] = timing{percentile(walls[i], 0.5), percentile(cpus[i], 0.5)}
	}
	return medians, nil
}

func measureGrowth(ctx context.Context) ([]Figure, error) {
	w2a, err := Find("W2a")
	if err != nil {
		return nil, err
	}
	var figures []Figure
	for _, series := range []struct {
		Workload
		events int64
	}{
		{w2a, 10 * million},
		{Workload{Name: "a watermark per event, 1,000 keys open", weir: watermarkPerEvent(1000)}, 2 * million},
		{Workload{Name: "a watermark per event, a million keys open", weir: watermarkPerEvent(million)}, 2 * million},
	} {
		jobs := []Job{{Events: series.events}, {Events: 10 * series.events}}
		timings, err := medianTimings(ctx, series.Workload, 1, jobs...)
		if err != nil {
			return nil, err
		}
		for i, job := range jobs {
			name := fmt.Sprintf("%s, %d million events", series.Name, job.Events/million)
			figures = append(figures, Figure{name, float64(timings[i].wall) / float64(job.Events), "ns/event"},
				Figure{name + ", CPU", float64(timings[i].cpu) / float64(job.Events), "ns/event"})
		}
	}
	return figures, nil
}

// watermarkPerEvent gives each event its own key and millisecond, so that every
// event opens a session, raises the watermark and closes the oldest session.
func watermarkPerEvent(openKeys int64) runFunc {
	return func(ctx context.Context, job Job) (Digest, error) {
		job.keys = 1
		digest, err := runPipeline(ctx, job, func(events weir.Stream[Event], digest *Digest) {
			var count int64
			numbered := ops.Map(events, func(e Event) Event {
				count++
				return Event{Key: count, Value: e.Value, Time: firstMillisecond + count}
			})
			results, _ := ops.Aggregate(keyedByTime(numbered), window.Session(millis(openKeys)), statsAggregate())
			weir.ToFunc(results, func(_ context.Context, r ops.Result[int64, stats]) error {
				digest.Add(r.Key)
				return nil
			})
		})
		if err == nil && digest.Rows != job.Events {
			err = fmt.Errorf("%w: %d sessions from %d events", ErrWrongAnswer, digest.Rows, job.Events)
		}
		return digest, err
	}
}
