package ops

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

// parallelTuples is how many tuples take about as long to fold as a shard's goroutine takes to wake.
const parallelTuples = 512

// eventWindows is the operator behind [Aggregate] for event-time windows. Its
// shards fold and fire; it alone submits, so it decides the order of all output.
type eventWindows[K comparable, T, R any] struct {
	aggregation[K, T, R]
	runner     *weir.Shards[K]
	shards     []*eventShard[K, T, R]
	hasher     keyed.Hasher[K]
	compare    func(a, b K) int
	lateCount  weir.Counter
	gapCount   weir.Counter
	zone       *time.Location
	work       func(*eventShard[K, T, R]) // what the shards do when next run
	fold, fire func(*eventShard[K, T, R])

	// holdsInterface says so of the key type.
	holdsInterface bool

	keys       []K
	hashes     []uint64
	exceptions []foldException
	// watermarks are those of the batch that the windows have yet to see.
	watermarks []mailbox.Mark
}

func aggregateByEventTime[K comparable, T, R any](a aggregation[K, T, R]) (err error) {
	w := &eventWindows[K, T, R]{
		aggregation: a, hasher: keyed.NewHasher[K](), compare: keyed.Compare[K](), zone: a.spec.Zone(),
		holdsInterface: footprint.HoldsKind(reflect.TypeFor[K](), reflect.Interface),
		lateCount:      a.op.LateCounter(), gapCount: a.op.DropCounter("between windows"),
		fold: (*eventShard[K, T, R]).foldAndFire, fire: (*eventShard[K, T, R]).fire,
	}
	a.in.NeedsEventTime()
	// A session costs several times as much as dealing its tuples out; a slice of time does not.
	newShards := weir.NewShards[K]
	if a.spec.Kind() == window.KindSession {
		newShards = weir.NewWideShards[K]
	}
	w.runner = newShards(a.op, func(shard int) error {
		w.work(w.shards[shard])
		return nil
	})
	if w.shards, err = w.newShards(); err != nil {
		return err
	}
	if err := a.answerQueries(w.liveWindows); err != nil {
		return err
	}
	if a.spec.FiresLate() {
		a.op.HoldWatermarks()
	}
	a.in.OnBatch(w.onBatch)
	a.op.OnWatermarkFrom(func() int64 { return punctuation.EndOfTime }, w.onWatermark) // onBatch deals with those that it gets
	a.op.Persist("windows", w)
	a.op.OnExplain(w.explain)
	return nil
}

func (w *eventWindows[K, T, R]) shardOf(key K) *eventShard[K, T, R] {
	return w.shards[keyed.Shard(w.hasher.Hash(key), len(w.shards))]
}

// onBatch folds tuples ahead of the watermarks before them wherever that changes
// nothing, and then fires once for all those watermarks.
func (w *eventWindows[K, T, R]) onBatch(batch *weir.Batch[T]) error {
	if len(batch.Times) != len(batch.Tuples) {
		return weir.Fatal(errors.New("a tuple came without an event time"))
	}
	n, keyErr := w.extractKeys(batch.Tuples)
	w.watermarks = batch.Marks
	for more := true; more; more = batch.Done < n {
		end := w.firstAffected(batch.Times[:n])
		if err := w.foldRun(batch, batch.Done, end); err != nil {
			return err
		}
		if err := w.fireBefore(end); err != nil {
			return err
		}
		batch.Done = end
	}
	return cmp.Or(w.reportSize(), keyErr)
}

// firstAffected returns the place of the first tuple that must wait for the watermarks before it, or the end.
func (w *eventWindows[K, T, R]) firstAffected(times []int64) int {
	marks, windows := w.watermarks, w.shards[0].windows
	if len(marks) == 0 || windows.Unaffected(marks[len(marks)-1].Value) == punctuation.BeginningOfTime {
		return len(times)
	}
	var watermark int64
	for i := marks[0].At; i < len(times); i++ {
		for len(marks) > 0 && marks[0].At <= i {
			watermark, marks = marks[0].Value, marks[1:]
		}
		if times[i] < watermark && times[i] < windows.Unaffected(watermark) {
			return i
		}
	}
	return len(times)
}

func (w *eventWindows[K, T, R]) foldRun(batch *weir.Batch[T], from, to int) (err error) {
	w.scatter(batch, from, to)
	// Firing in the same run saves waking the shards again. Shards that count late firings must stay in step.
	goal := punctuation.BeginningOfTime
	if count := w.watermarksBefore(to); count > 0 && !w.spec.FiresLate() {
		goal = w.watermarks[count-1].Value
	}
	for _, s := range w.shards {
		s.goal = goal
	}
	for from < to && err == nil {
		w.work = w.fold
		if err = w.runner.Run(to-from >= parallelTuples); err == nil {
			from, err = w.divert(batch, to)
		}
	}
	return err
}

// extractKeys fills in w.keys, up to the tuple whose key function fails.
func (w *eventWindows[K, T, R]) extractKeys(tuples []T) (n int, err error) {
	defer panics.Into(&err)
	w.keys = slices.Grow(w.keys[:0], len(tuples))[:len(tuples)]
	keys, keyOf := w.keys, w.input.key
	for i := range tuples {
		key := keyOf(tuples[i])
		keys[i] = key
		_ = w.holdsInterface && key == keys[i] // panics here, and not in a shard, on one that cannot be compared
		n = i + 1
	}
	return n, nil
}

// scatter gives each shard its part of a run of the batch. A single shard reads it in place.
func (w *eventWindows[K, T, R]) scatter(batch *weir.Batch[T], from, to int) {
	keys, tuples, times := w.keys[from:to], batch.Tuples[from:to], batch.Times[from:to]
	if len(w.shards) == 1 {
		s := w.shards[0]
		s.keys, s.tuples, s.times, s.first, s.folded = keys, tuples, times, from, 0
		return
	}
	for _, s := range w.shards {
		s.keys, s.tuples, s.times, s.positions, s.folded = s.keys[:0], s.tuples[:0], s.times[:0], s.positions[:0], 0
	}
	w.hashes = slices.Grow(w.hashes[:0], len(keys))[:len(keys)]
	w.hasher.HashAll(keys, w.hashes)
	for i, hash := range w.hashes {
		s := w.shards[keyed.Shard(hash, len(w.shards))]
		s.keys, s.tuples = append(s.keys, keys[i]), append(s.tuples, tuples[i])
		s.times, s.positions = append(s.times, times[i]), append(s.positions, int32(from+i))
	}
}

// divert passes on the late and failed tuples in order of arrival, up to the first
// that stopped a shard or else the end of the run, and returns the place after that.
func (w *eventWindows[K, T, R]) divert(batch *weir.Batch[T], end int) (int, error) {
	w.exceptions = w.exceptions[:0]
	for _, s := range w.shards {
		if s.stoppedFolding() {
			end = min(end, s.exceptions[len(s.exceptions)-1].position+1)
		}
	}
	for _, s := range w.shards {
		taken := 0
		for taken < len(s.exceptions) && s.exceptions[taken].position < end {
			taken++
		}
		w.exceptions = append(w.exceptions, s.exceptions[:taken]...)
		s.exceptions = slices.Delete(s.exceptions, 0, taken)
	}
	if len(w.shards) > 1 {
		slices.SortFunc(w.exceptions, func(a, b foldException) int { return cmp.Compare(a.position, b.position) })
	}
	for _, e := range w.exceptions {
		if err := w.divertOne(batch, e); err != nil {
			return end, err
		}
	}
	return end, nil
}

func (w *eventWindows[K, T, R]) divertOne(batch *weir.Batch[T], e foldException) error {
	if e.err == nil && e.placement == window.InGap {
		w.gapCount.Add(1)
		return nil
	}
	// It keeps its place among the watermarks, and among the firings that fail.
	if e.err != nil || w.late.Connected() {
		if err := w.fireBefore(e.position); err != nil {
			return err
		}
	}
	if e.err != nil {
		return w.in.Reject(batch.Tuples[e.position], e.err)
	}
	w.late.SubmitAt(batch.Tuples[e.position], batch.Times[e.position])
	w.lateCount.Add(1)
	return nil
}

func (w *eventWindows[K, T, R]) resultOf(f window.Firing[K]) Result[K, R] {
	zone := w.zone
	return Result[K, R]{Key: f.Key, Start: time.Unix(0, f.Start).In(zone), End: time.Unix(0, f.End).In(zone), Index: f.Index, Late: f.Index > 0}
}

func (w *eventWindows[K, T, R]) liveWindows(key K) (results []Result[K, R], err error) {
	err = w.shardOf(key).windows.Live(key, func(f window.Firing[K], value R) {
		result := w.resultOf(f)
		result.Value, result.Partial = value, true
		results = append(results, result)
	})
	return results, err
}

func (w *eventWindows[K, T, R]) reportSize() error {
	var total window.AggregatorSize
	for _, s := range w.shards {
		size := s.windows.Size()
		total.Keys, total.Panes, total.Bytes = total.Keys+size.Keys, total.Panes+size.Panes, total.Bytes+size.Bytes
	}
	return w.op.SetStateSize(total.Keys, total.Panes, total.Bytes)
}
