package ops

import (
	"errors"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// IncompleteWindows lets a sliding window fire before it has been full. Those
// results are marked partial. Other windows refuse it.
func IncompleteWindows() AggregateOption {
	return func(s *aggregateSettings) { s.incomplete = true }
}

// EvictedPartitions fires a tumbling window's partition, marked partial, when
// partition eviction removes it. Without it, the tuples are counted as dropped.
func EvictedPartitions() AggregateOption {
	return func(s *aggregateSettings) { s.evicted = true }
}

// accept refuses the options that do not suit the window.
func (s aggregateSettings) accept(spec window.Spec) (err error) {
	if s.incomplete && spec.Kind() != window.KindSliding {
		err = errors.New("the option IncompleteWindows needs a sliding window")
	}
	if s.evicted && (spec.Kind() != window.KindTumbling || !spec.EvictsPartitions()) {
		err = errors.Join(err, errors.New("the option EvictedPartitions needs a tumbling window with partition eviction"))
	}
	return err
}

// aggregateByPolicy builds the operator for a tumbling or sliding window.
func aggregateByPolicy[K comparable, T, R any](a aggregation[K, T, R]) {
	source := newAccumulators(a.aggregate, a.spec)
	summarize(a, source, slideRuns[K](a.aggregate, a.spec.LastN()), func() weir.Summary[K, T, Result[K, R]] {
		if source.table == nil {
			return slidingSummary[K, T, R]{source.aggregate.NewSliding()}
		}
		return &tableSummary[K, T, R]{source.table, source.table.New()}
	})
}

type slideFunc[K comparable, T, R any] = func(weir.Summary[K, T, Result[K, R]], *weir.KeyRun[K, T], []Result[K, R]) (int, error)

// slideRuns returns the short cut for a window of each key's last size tuples, or nil if there is none.
func slideRuns[K comparable, T, R any](aggregate agg.Aggregate[T, R], size int) slideFunc[K, T, R] {
	if size < 1 || !aggregate.NewSliding().CanSlide() {
		return nil
	}
	var values []R
	return func(summary weir.Summary[K, T, Result[K, R]], run *weir.KeyRun[K, T], results []Result[K, R]) (int, error) {
		if len(values) < len(run.Places) {
			values = make([]R, 2*len(run.Places))
		}
		queue := summary.(slidingSummary[K, T, R]).queue // the only kind in a sliding window
		done, err := queue.Slide(run.Span, run.Places, size, values)
		for i, place := range run.Places[:done] {
			result := &results[place]
			result.Key, result.Value, result.Partial = run.Key, values[i], i < run.Partial
		}
		return done, err
	}
}

// summarize puts the window on the operator. V is what a result holds, and R what the accumulators give.
func summarize[K comparable, T, V, R any](
	a aggregation[K, T, V], source accumulators[T, R], slide slideFunc[K, T, V],
	newSummary func() weir.Summary[K, T, Result[K, V]], checks ...func() error,
) {
	config := weir.SummaryConfig[K, T, Result[K, V]]{
		Key: a.input.partitionKey(), New: newSummary, Slide: slide, Late: a.late, IgnoresWatermark: true,
		FlushAtEnd: !a.spec.DropsAtEnd(), FireIncomplete: a.settings.incomplete, FireEvicted: a.settings.evicted,
		CheckPersistent: func() error {
			err := source.aggregate.CheckPersistent()
			for _, check := range checks {
				err = errors.Join(err, check())
			}
			return err
		},
	}
	if source.table != nil {
		config.Bytes = source.table.Bytes
	}
	a.op.Refuse("", source.aggregate.Validate())
	read := weir.Summarize(a.in, a.out, a.spec, config).Peek
	showWindows(a.op, read)
	a.op.Refuse("", a.answerQueries(read))
}

// accumulator folds the tuples of one partition or group.
type accumulator[T, R any] interface {
	Add(tuple T, eventTime int64) error
	Remove(index int) error
	Result() (R, error)
	Partial() bool
	Bytes() int64
	Release()
	weir.Persistent
}

// accumulators makes queues for a sliding window, and slots of one table for any other.
type accumulators[T, R any] struct {
	aggregate agg.Aggregate[T, R]
	table     *agg.Table[T, R]
}

func newAccumulators[T, R any](aggregate agg.Aggregate[T, R], spec window.Spec) accumulators[T, R] {
	if spec.Kind() == window.KindSliding {
		return accumulators[T, R]{aggregate: aggregate}
	}
	return accumulators[T, R]{aggregate, aggregate.NewTable()}
}

func newAccumulator[K comparable, T, R any](source accumulators[T, R]) accumulator[T, R] {
	if source.table == nil {
		return slidingSummary[K, T, R]{source.aggregate.NewSliding()}
	}
	return &tableSummary[K, T, R]{source.table, source.table.New()}
}

// slidingSummary is the summary of a partition, or the accumulator of a group, in a sliding window.
type slidingSummary[K comparable, T, R any] struct{ queue *agg.Sliding[T, R] }

func (a slidingSummary[K, T, R]) Add(tuple T, _ int64) error { return a.queue.Push(tuple) }

func (a slidingSummary[K, T, R]) Remove(index int) error {
	if index > 0 {
		return a.queue.RemoveAt(index)
	}
	a.queue.PopOldest()
	return nil
}

// Hint implements [prefetch.Chain].
func (a slidingSummary[K, T, R]) Hint(depth prefetch.Depth) bool {
	if depth == 0 {
		prefetch.Record(a.queue)
		return true
	}
	return (*state.Held(a.queue)).Hint(depth - 1)
}

func (a slidingSummary[K, T, R]) Result() (R, error)            { return a.queue.Result() }
func (a slidingSummary[K, T, R]) Partial() bool                 { return a.queue.Partial() }
func (a slidingSummary[K, T, R]) Bytes() int64                  { return a.queue.Bytes() }
func (a slidingSummary[K, T, R]) Snapshot() ([]byte, error)     { return a.queue.Snapshot() }
func (a slidingSummary[K, T, R]) Restore(snapshot []byte) error { return a.queue.Restore(snapshot) }

// Release leaves the queue to the garbage collector.
func (slidingSummary[K, T, R]) Release() {}

func (a slidingSummary[K, T, R]) Fire(firing *weir.Firing[K], results []Result[K, R]) ([]Result[K, R], error) {
	value, err := a.queue.Result()
	return append(results, Result[K, R]{Key: firing.Key, Value: value, Partial: firing.Partial || a.queue.Partial()}), err
}

// tableSummary is the same in any other window.
type tableSummary[K comparable, T, R any] struct {
	table *agg.Table[T, R]
	slot  agg.Slot
}

func (a *tableSummary[K, T, R]) Add(tuple T, eventTime int64) error {
	return a.table.Add(a.slot, tuple, eventTime)
}

func (*tableSummary[K, T, R]) Remove(int) error {
	return errors.New("only a sliding window can remove a tuple")
}

func (a *tableSummary[K, T, R]) Result() (R, error) { return a.table.Result(a.slot) }

func (a *tableSummary[K, T, R]) Partial() bool { return a.table.Partial() }

// Bytes leaves out the slot, because the table is measured as a whole.
func (*tableSummary[K, T, R]) Bytes() int64 { return footprint.Each[tableSummary[K, T, R]](1) }

// Hint implements [prefetch.Chain].
func (a *tableSummary[K, T, R]) Hint(depth prefetch.Depth) bool {
	if depth == 0 {
		prefetch.Record(a)
	} else {
		a.table.Warm([]agg.Slot{a.slot})
	}
	return depth == 0
}

func (a *tableSummary[K, T, R]) Release() { a.table.Free(a.slot) }

func (a *tableSummary[K, T, R]) Snapshot() ([]byte, error) {
	return a.table.Snapshot([]agg.Slot{a.slot})
}

func (a *tableSummary[K, T, R]) Restore(snapshot []byte) error {
	slots, err := a.table.Restore(snapshot)
	if err != nil {
		return err
	}
	if len(slots) != 1 {
		return errors.New("the saved partition does not have exactly one accumulator")
	}
	a.Release()
	a.slot = slots[0]
	return nil
}

func (a *tableSummary[K, T, R]) Fire(firing *weir.Firing[K], results []Result[K, R]) ([]Result[K, R], error) {
	value, err := a.table.Result(a.slot)
	return append(results, Result[K, R]{Key: firing.Key, Value: value, Partial: firing.Partial || a.table.Partial()}), err
}
