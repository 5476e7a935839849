package ops

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// Early is a result of a window that may still be open.
type Early[K comparable, R any] struct {
	Result[K, R]
	// AsOf is the time before which the result holds the window's tuples. In the final result it equals End.
	AsOf time.Time `json:"as_of,omitzero"`
}

// AggregateEarly is [Aggregate] for an interval or calendar window that also reports while it is open:
// each time that a further step of event time has passed since its start, for the keys that had a tuple
// in that step. The steps of [window.All] are aligned to the epoch, and so give running totals.
//
// Results leave in the order of AsOf, and their event time is the instant before that.
// A tuple that comes after its step has reported is in its key's next result.
func AggregateEarly[K comparable, T, R any](
	input Keyed[K, T], spec window.Spec, step time.Duration, aggregate agg.Aggregate[T, R],
) (results weir.Stream[Early[K, R]], late weir.Stream[T]) {
	op, early := weir.NewOperator(input.stream.Pipeline(), "aggregate"), &windowop.Early{Grid: windowop.Steps(step)}
	op.Require(step > 0, "the step of early results must be above zero, but is %v", step)
	fixed := spec.Kind() == window.KindInterval || spec.Kind() == window.KindCalendar
	if op.Require(fixed && !spec.FiresLate(), "early results need interval or calendar windows without a discard age") && spec.Validate() == nil {
		early.Grid = windowop.StepsIn(spec, step)
	}
	lateOut, bounds := weir.NewOutput[T](op, "late", weir.Free), resultBounds[K, R]{zone: spec.Zone()}
	return foldEarly(op, input, spec, early, weir.FoldConfig[K, T, R, Early[K, R]]{
		Aggregate: aggregate, Late: lateOut,
		Results: func(firing *weir.Firing[K], value R, results []Early[K, R]) []Early[K, R] {
			var r Early[K, R]
			bounds.describe(&r.Result, firing)
			r.Value, r.AsOf = value, r.End
			if early.AsOf != punctuation.EndOfTime {
				r.AsOf = time.Unix(0, early.AsOf).In(bounds.zone)
			}
			return append(results, r)
		},
	}), lateOut.Stream()
}

func foldEarly[K comparable, T, V, R any](op *weir.Operator, input Keyed[K, T], spec window.Spec, early *windowop.Early, config weir.FoldConfig[K, T, V, R]) weir.Stream[R] {
	op.Require(input.key != nil, "the key function is nil")
	upgrade.Give(&config.Aggregate, upgrade.Of(op))
	config.Key, state.Held(&config).Early = input.partitionKey(), early
	out := weir.NewOutput[R](op, "out", weir.Generating)
	weir.Fold(stageInput(op, inCells(input.stream, early.Grid)), out, spec, config)
	return out.Stream()
}
