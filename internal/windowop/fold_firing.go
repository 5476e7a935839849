package windowop

import (
	"cmp"
	"sort"
	"time"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/window"
)

func (w *folder[K, T, V, R]) onWatermark(watermark int64) error {
	if err := w.fireUpTo(watermark, nil); err != nil {
		return err
	}
	if w.spec.FiresLate() {
		w.op.Node.SubmitWatermark(w.shards[0].windows.ResultWatermark())
	}
	return w.op.ReportSize()
}

func (w *folder[K, T, V, R]) watermarksBefore(place int) int {
	return sort.Search(len(w.watermarks), func(i int) bool { return w.watermarks[i].At > place })
}

// fireBefore deals with the batch's watermarks that lie before the tuple at a place.
func (w *folder[K, T, V, R]) fireBefore(place int) error {
	count := w.watermarksBefore(place)
	if count == 0 {
		return nil
	}
	reached := w.watermarks[:count]
	w.watermarks = w.watermarks[count:]
	return w.fireUpTo(reached[count-1].Value, reached)
}

// fireUpTo merges the shards' firings, a bounded number at a time. Each of the
// watermarks on the way is passed on after the windows that it closes.
func (w *folder[K, T, V, R]) fireUpTo(watermark int64, onTheWay []mailbox.Mark) error {
	delay := state.Held(w.shards[0].windows).ResultDelay()
	for _, s := range w.shards {
		s.advance(watermark, fewFirings)
	}
	var start, end int64
	unmarked, early := false, false
	for runs := 0; ; {
		s, waiting := w.earliest()
		if waiting {
			w.work, runs = w.fire, runs+1
			if err := w.op.Node.RunShards(runs > 1); err != nil {
				return err
			}
			if err := w.op.ReportSize(); err != nil {
				return err
			}
			continue
		}
		if s == nil || s.firings[s.taken].End > watermark {
			break
		}
		f := &s.firings[s.taken]
		s.taken++
		if f.Start != start || f.End != end {
			if err := w.endWindow(&unmarked); err != nil {
				return err
			}
			passed := 0
			for passed < len(onTheWay) && onTheWay[passed].Value < f.End {
				passed++
			}
			if passed > 0 {
				w.op.Node.SubmitWatermarks(onTheWay[:passed], delay)
			}
			onTheWay = onTheWay[passed:]
			start, end, early = f.Start, f.End, beganEarlier(w.op, &w.spec, f.Start)
			w.leaving = Firing[K]{Start: start, End: end, Index: f.Index}
			w.echo(f.Firing)
		}
		if f.err == nil {
			w.leaving.Key, w.leaving.Partial, unmarked = f.Key, early || f.partial, true
			w.results = w.Results(&w.leaving, f.value, w.results[:0])
			for i := range w.results {
				w.out.Typed.Submit(w.results[i], end-1)
			}
		} else if err := w.reject(f); err != nil {
			return err
		}
		if w.AsSummaries {
			unmarked = false
			if err := w.out.Punctuate(); err != nil {
				return err
			}
		}
	}
	clear(w.results)
	err := w.endWindow(&unmarked)
	w.op.Node.SubmitWatermarks(onTheWay, delay)
	return err
}

func (w *folder[K, T, V, R]) reject(f *readyFiring[K, V]) error {
	zone := w.spec.Zone()
	if w.AsSummaries {
		zone = time.UTC
	}
	return graph.RejectFiring(w.op, f.Key, time.Unix(0, f.Start).In(zone), time.Unix(0, f.End).In(zone), f.err)
}

// earliest returns the shard whose firing leaves next, or nil if none has one.
// It reports true if some shard must fire more before that can be told.
func (w *folder[K, T, V, R]) earliest() (earliest *foldShard[K, T, V], waiting bool) {
	for _, s := range w.shards {
		switch {
		case s.taken < len(s.firings):
			if earliest == nil || w.before(&s.firings[s.taken].Firing, &earliest.firings[earliest.taken].Firing) {
				earliest = s
			}
		case !s.exhausted:
			return nil, true
		}
	}
	return earliest, false
}

func (w *folder[K, T, V, R]) before(a, b *window.Firing[K]) bool {
	if order := cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start)); order != 0 {
		return order < 0
	}
	return w.compare(a.Key, b.Key) < 0
}

func (w *folder[K, T, V, R]) endWindow(unmarked *bool) error {
	if !*unmarked {
		return nil
	}
	*unmarked = false
	return w.out.Punctuate()
}

func (w *folder[K, T, V, R]) echo(firing window.Firing[K]) {
	if len(w.shards) > 1 && w.spec.FiresLate() {
		for _, s := range w.shards {
			s.windows.Echo(firing)
		}
	}
}
