package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

type textEvents = weir.Stream[keyedEvent[string]]

func measureUneven(ctx context.Context) ([]Figure, error) { return compareUneven(ctx, 2*million) }

// compareUneven gives the most state that two sources of so many events make a pipeline hold,
// when they cover the same time and when one starts five hours later.
func compareUneven(ctx context.Context, events int64) (figures []Figure, err error) {
	for _, meeting := range []struct {
		name  string
		build func(first, second textEvents) (accounted func(weir.Report) int64)
	}{{"union before a window", unionBeforeWindow}, {"interval join", joinOfTwo}} {
		for _, lead := range []time.Duration{0, 5 * time.Hour} {
			p, in := weir.New("uneven"), ordinary.withText(100_000)
			in.prepare()
			source := func(first int64) textEvents {
				return weir.EventTimeUnix(weir.From(p, &eventSource[keyedEvent[string]]{fill: in.fill, next: first, end: first + events}),
					func(e keyedEvent[string]) int64 { return e.Time }, time.Millisecond, weir.Lag(millis(in.lag)))
			}
			accounted := meeting.build(source(0), source(lead.Milliseconds()))
			peak, report, err := peakState(ctx, p)
			if err != nil {
				return nil, err
			}
			if got := accounted(report); got != 2*events {
				return nil, fmt.Errorf("%s: %w: %d of %d events came through", meeting.name, ErrWrongAnswer, got, 2*events)
			}
			figures = append(figures, Figure{fmt.Sprintf("%s, one input %g hours ahead: peak state", meeting.name, lead.Hours()), float64(peak) / 1e6, "MB"})
		}
	}
	return figures, nil
}

func byKey(events textEvents) ops.Keyed[string, keyedEvent[string]] {
	return ops.KeyBy(events, func(e keyedEvent[string]) string { return e.Key })
}

func unionBeforeWindow(first, second textEvents) func(weir.Report) int64 {
	var counted int64
	results, _ := ops.Aggregate(byKey(ops.Union(first, second)), window.Interval(time.Minute), agg.Count[keyedEvent[string]]())
	weir.ToFunc(results, func(_ context.Context, r ops.Result[string, int64]) error {
		counted += r.Value
		return nil
	})
	return func(weir.Report) int64 { return counted }
}

func joinOfTwo(first, second textEvents) func(weir.Report) int64 {
	joined := ops.IntervalJoin(byKey(first), byKey(second), 0, time.Minute, func(l, r keyedEvent[string]) int64 { return l.Value + r.Value })
	weir.ToFunc(joined.Matches.Named("join"), func(context.Context, int64) error { return nil })
	return func(report weir.Report) int64 {
		join := report.Operator("join")
		return join.In() - join.Late
	}
}

// peakState runs a pipeline, and adds up its operators' state every millisecond.
func peakState(ctx context.Context, p *weir.Pipeline) (peak int64, report weir.Report, err error) {
	run, err := p.Start(ctx)
	if err != nil {
		return 0, report, err
	}
	ticks := time.NewTicker(time.Millisecond)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			var held int64
			for _, op := range run.Report().Operators {
				held += op.StateBytes
			}
			peak = max(peak, held)
		case <-run.Done():
			report, err = run.Wait()
			return peak, report, err
		}
	}
}
