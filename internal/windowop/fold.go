package windowop

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// FoldConfig is weir.FoldConfig.
type FoldConfig[K comparable, T, V, R any] struct {
	Key       func(T) K
	Late      *graph.TypedOutput[T]
	Aggregate agg.Aggregate[T, V]
	Results   func(firing *Firing[K], value V, results []R) []R

	AsSummaries bool
	// Early is nil unless open windows report too.
	Early *Early
}

// folder runs event-time windows of an aggregate. Its shards fold and fire; it
// alone submits, so it decides the order of all output.
type folder[K comparable, T, V, R any] struct {
	FoldConfig[K, T, V, R]
	op   *graph.Operator
	in   *graph.TypedInput[T]
	out  *graph.TypedOutput[R]
	spec window.Spec
	env  state.Env
	// missed is what an upgrade came too late for, and echoes says that shards must count late firings together.
	missed *upgrade.Missed
	echoes bool

	shards              []*foldShard[K, T, V]
	hasher              *keyedop.BatchHasher[K, T]
	compare             func(a, b K) int
	lateCount, gapCount graph.Counter
	// work is what the shards do when next run: fold or fire.
	work, fold, fire func(*foldShard[K, T, V])

	keys       []K
	hashes     []uint64
	exceptions []foldException
	// watermarks are those of the batch that the windows have yet to see.
	watermarks []mailbox.Mark
	// leaving is the firing whose results are being made, and leavingEarly says that it began before the operator.
	leaving      Firing[K]
	leavingEarly bool
	outgoing     outgoing[R]
	// owed is nil without Early.
	owed  *owedKeys[K]
	early []earlyFiring[K, V]
	// failed has the places of the batch's tuples that have been given up, whose keys owe no early result.
	failed []int
}

// Fold puts event-time windows of an aggregate on an input, and returns what reads a key's results so far.
func Fold[K comparable, T, V, R any](in *graph.TypedInput[T], out *graph.TypedOutput[R], spec window.Spec, config FoldConfig[K, T, V, R]) func(K) ([]R, error) {
	op := in.Op
	upgrade.Give(&config.Aggregate, upgrade.Of(op.Node))
	w := &folder[K, T, V, R]{
		FoldConfig: config, op: op, in: in, out: out, spec: spec, hasher: keyedop.NewBatchHasher[K, T](in.Inlet), compare: keyed.Compare[K](),
		missed: missedBy(op), lateCount: op.LateCounter(), gapCount: op.DropCounter(droppedInGap),
		fold: (*foldShard[K, T, V]).foldAndFire, fire: (*foldShard[K, T, V]).fire,
	}
	in.NeedsTimes = true
	in.OnBatch(w.onBatch)
	// A reset cuts off a handler that waits for credit, with results in hand.
	op.OnReset(func() { w.outgoing, w.early = outgoing[R]{port: out}, nil })
	graph.KeyedBy(&in.Input, config.Key)
	graph.AddPeek(op, "open windows", w.peekValues)
	// A session costs several times as much as dealing its tuples out; a slice of time does not.
	for _, shard := range op.Shards(spec.Kind() == window.KindSession, w.runShard) {
		w.shards = append(w.shards, &foldShard[K, T, V]{partitions: graph.NewPartitions[K](op, shard)})
	}
	if err := w.emptyShards(); err != nil {
		op.Refuse("", graph.InvalidOperator, err)
		return nil
	}
	op.Require(config.Key != nil || !spec.NeedsKey(), "the window is partitioned, so it needs KeyBy")
	op.Node.ManualWatermark, w.echoes = op.Node.ManualWatermark || spec.FiresLate(), len(w.shards) > 1 && spec.FiresLate()
	if w.Early != nil {
		w.owed = newOwedKeys[K](op, w.Early)
		op.OnWatermark(nil, w.reportUpTo)
	} else {
		op.OnWatermark(func() int64 { return punctuation.EndOfTime }, w.onWatermark) // onBatch deals with those that it gets
	}
	if config.AsSummaries {
		op.PersistEntries(partName(in.Name), w)
	} else {
		op.PersistEntries("windows", w)
	}
	op.OnOpen(func() error {
		for _, s := range w.shards {
			s.windows.SetBack(op.Node.WatermarkLimit())
		}
		return nil
	})
	op.Account.Add(w.size)
	op.OnOpen(op.ReportSize)
	op.OnExplain(w.explain)
	return w.peek
}

func (w *folder[K, T, V, R]) runShard(shard int) error {
	w.work(w.shards[shard])
	return nil
}

func (w *folder[K, T, V, R]) shardIndex(key K) int {
	if len(w.shards) == 1 {
		return 0
	}
	return keyed.Shard(w.hasher.Hash(key), len(w.shards))
}

// onBatch folds tuples ahead of the watermarks before them wherever that changes
// nothing, and then fires once for all those watermarks.
func (w *folder[K, T, V, R]) onBatch(batch *actors.Batch[T]) error {
	if len(batch.Times) != len(batch.Tuples) {
		return actors.Fatal(errors.New("a tuple came without an event time"))
	}
	keys, keyErr := keyed.Extract(w.keys, batch.Tuples, w.Key)
	n := len(keys)
	w.keys, w.hashes, w.watermarks, w.failed = keys, w.hasher.Hashes(keys, batch.Tuples, 0), batch.Marks, w.failed[:0]
	w.missed.See(batch.Times, w.op.Lag)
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
	if w.owed != nil {
		from := 0
		for _, to := range append(w.failed, n) {
			w.owed.note(w.keys[from:to], batch.Times[from:], w.op.Node.Watermark())
			from = to + 1
		}
	}
	return cmp.Or(w.op.ReportSize(), keyErr)
}

// firstAffected returns the place of the first tuple that must wait for the watermarks before it, or the end.
func (w *folder[K, T, V, R]) firstAffected(times []int64) int {
	marks, windows := w.watermarks, *state.Held(w.shards[0].windows)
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

func (w *folder[K, T, V, R]) foldRun(batch *actors.Batch[T], from, to int) (err error) {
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
		err = w.op.Node.RunShards(to-from >= graph.ParallelTuples)
		if err == nil {
			from, err = w.divert(batch, to)
		}
	}
	return err
}

// scatter gives each shard its part of a run of the batch. A single shard reads it in place.
func (w *folder[K, T, V, R]) scatter(batch *actors.Batch[T], from, to int) {
	run := keyedRun[K, T]{w.keys[from:to], w.hashes[from:to], batch.Tuples[from:to], batch.Times[from:to]}
	for _, s := range w.shards {
		s.first, s.folded = from, 0
		if len(w.shards) == 1 {
			s.keyedRun = run
		} else {
			s.shared = run
		}
	}
}

// divert passes on the late and failed tuples in order of arrival, up to the first
// that stopped a shard or else the end of the run, and returns the place after that.
func (w *folder[K, T, V, R]) divert(batch *actors.Batch[T], end int) (int, error) {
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

func (w *folder[K, T, V, R]) divertOne(batch *actors.Batch[T], e foldException) error {
	if e.err == nil && e.placement == window.InGap {
		w.gapCount.Add(1)
		return nil
	}
	// It keeps its place among the watermarks, and among the firings that fail.
	if e.err != nil || w.Late != nil && w.Late.Connected {
		if err := w.fireBefore(e.position); err != nil {
			return err
		}
	}
	if e.placement != window.Placed {
		if w.Late != nil {
			w.Late.Typed.Submit(batch.Tuples[e.position], batch.Times[e.position])
		}
		w.lateCount.Add(1)
		if watcher := w.op.Watcher(); watcher != nil {
			watcher.Late(w.op, batch.Tuples[e.position], batch.Times[e.position], watermarkAt(w.op, batch.Marks, e.position))
		}
	}
	if e.err != nil {
		w.failed = append(w.failed, e.position)
		return w.in.Reject(batch.Tuples[e.position], e.err)
	}
	return nil
}

func (w *folder[K, T, V, R]) size() (total state.Size) {
	for _, s := range w.shards {
		total = total.Plus(state.Size(s.windows.Size()))
	}
	return total
}
