package windowop

import (
	"sort"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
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
func (w *folder[K, T, V, R]) fireUpTo(watermark int64, onTheWay []mailbox.Mark) (err error) {
	defer endOnPanic(&err)
	for _, s := range w.shards {
		quota := fewFirings
		if watermark == punctuation.EndOfTime {
			quota = s.fullQuota
		}
		s.advance(watermark, quota)
	}
	out := &w.outgoing
	out.begin(onTheWay, state.Held(w.shards[0].windows).ResultDelay())
	for {
		s, rival, waiting := w.earliest()
		if waiting {
			out.submit()
			w.work = w.fire
			if err := w.op.Node.RunShards(s.quota > fewFirings); err != nil {
				return err
			}
			if err := w.op.ReportSize(); err != nil {
				return err
			}
			continue
		}
		if s == nil || s.firings[s.taken].End > watermark {
			return out.finish()
		}
		if err := w.emit(s, rival, watermark); err != nil {
			return err
		}
	}
}

// endOnPanic is deferred around the calls of Results. A retry would fold the batch again, and skip the firings that were taken.
func endOnPanic(err *error) {
	if recovered := recover(); recovered != nil {
		fault.Set(err, recovered)
		*err = fault.Fatal(*err)
	}
}

// emit takes a shard's next firing, and those that follow up to a watermark and before the rival, which may be nil.
func (w *folder[K, T, V, R]) emit(s *foldShard[K, T, V], rival *window.Firing[K], watermark int64) error {
	out, leaving := &w.outgoing, &w.leaving
	for {
		f, fired := &s.firings[s.taken], &s.values[s.taken]
		s.taken++
		last := s.taken == len(s.firings)
		if f.Start != leaving.Start || f.End != leaving.End || !out.inWindow {
			out.beginWindow(f.End)
			leaving.Start, leaving.End, leaving.Index, w.leavingEarly = f.Start, f.End, f.Index, w.missed.Some && beganEarlier(w.op, &w.spec, f.Start, f.End)
			for i := 0; w.echoes && i < len(w.shards); i++ {
				w.shards[i].windows.Echo(*f)
			}
		}
		if failure := s.failure; failure != nil && last {
			s.failure = nil
			out.submit()
			if err := w.reject(f, failure); err != nil {
				return err
			}
		} else {
			leaving.Key, leaving.Partial = f.Key, w.leavingEarly || fired.partial
			out.add(w.Results(leaving, fired.value, out.room()), f.End-1)
		}
		if w.AsSummaries {
			out.unmarked = true
			out.mark()
		}
		if out.err != nil || last || s.firings[s.taken].End > watermark || rival != nil && !w.before(&s.firings[s.taken], rival) {
			return out.err
		}
	}
}

func (w *folder[K, T, V, R]) reject(f *window.Firing[K], cause error) error {
	zone := w.spec.Zone()
	if w.AsSummaries {
		zone = time.UTC
	}
	return graph.RejectFiring(w.op, f.Key, time.Unix(0, f.Start).In(zone), time.Unix(0, f.End).In(zone), cause)
}

// earliest returns the shard whose firing leaves next, or nil if none has one, and the first firing of the others.
// If a shard must fire more before that can be told, it returns that one and true.
func (w *folder[K, T, V, R]) earliest() (earliest *foldShard[K, T, V], rival *window.Firing[K], waiting bool) {
	var first *window.Firing[K]
	for _, s := range w.shards {
		if s.taken == len(s.firings) {
			if !s.exhausted {
				return s, nil, true
			}
			continue
		}
		switch next := &s.firings[s.taken]; {
		case first == nil || w.before(next, first):
			earliest, first, rival = s, next, first
		case rival == nil || w.before(next, rival):
			rival = next
		}
	}
	return earliest, rival, false
}

func (w *folder[K, T, V, R]) before(a, b *window.Firing[K]) bool {
	switch {
	case a.End != b.End:
		return a.End < b.End
	case a.Start != b.Start:
		return a.Start < b.Start
	default:
		return w.compare(a.Key, b.Key) < 0
	}
}
