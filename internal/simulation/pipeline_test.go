package simulation

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

var errPoison = errors.New("poison")

// build adds a stage of the plan, and all after it, to a real pipeline.
func (r *trial) build(p *weir.Pipeline, s *stage, in weir.Stream[event]) {
	var out weir.Stream[event]
	switch s.kind {
	case sourceStage:
		out = weir.From(p, &tapeSource{tape: r.tape, trip: func(position int) error {
			return r.mischief.strike(s, inFunction, event{ID: uint64(position)})
		}})
	case mapStage:
		out = ops.Map(in, guarded(r, s, inFunction, s.transform))
	case filterStage:
		out = ops.Filter(in, guarded(r, s, inFunction, func(e event) bool { return !s.chooses(e) }))
	case punctorStage:
		out = ops.Punctor(in, ops.MarkAfter, guarded(r, s, inFunction, s.chooses))
	case flatMapStage:
		out = ops.FlatMap(in, func(e event, emit func(event)) error {
			for _, copied := range s.expand(e) {
				emit(copied)
			}
			return r.mischief.strike(s, inFunction, e)
		})
	case eventTimeStage:
		options := []weir.TimeOption{weir.UntilEnd(), weir.MinimumGap(r.units(s.minimumGap))}
		if s.lag >= 0 {
			options[0] = weir.Lag(r.units(s.lag))
		}
		out = weir.EventTimeUnix(in, guarded(r, s, inFunction, func(e event) int64 { return e.At }), r.plan.unit, options...)
	case witnessStage:
		out = r.witness(s, in)
	case sinkStage:
		collect(r, s, s.name, in, func(e event) event { return e })
		return
	default:
		out = r.window(s, in)
	}
	if s.windowPlan == (windowPlan{}) {
		r.attend(s, out.Operator())
	}
	r.tap(s, "out", out)
	for _, next := range s.next {
		r.build(p, next, out)
	}
}

func (r *trial) units(n int64) time.Duration { return time.Duration(n) * r.plan.unit }

// attend names a stage's operator and reads its error output. Where the plan
// has no poison that is left open, so that a tuple which is given up fails the run.
func (r *trial) attend(s *stage, op *weir.Operator) {
	if op.Named(s.name); !s.canFail() {
		return
	}
	collect(r, s, s.name+" errors", weir.Errors[event](op), func(f weir.Failure[event]) event {
		if f.Input != "" {
			return f.Tuple
		}
		key, _ := strconv.Atoi(f.Key) // the key of an unpartitioned window reads as zero
		return event{Key: key, Start: nanos(f.Start), End: nanos(f.End)}
	})
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// guarded makes a user function panic on poison, and now and then for no reason.
func guarded[R any](r *trial, s *stage, at site, f func(event) R) func(event) R {
	return func(e event) R {
		if err := r.mischief.strike(s, at, e); err != nil {
			panic(err)
		}
		return f(e)
	}
}

func collect[T any](r *trial, s *stage, name string, in weir.Stream[T], toEvent func(T) event) {
	if r.outputs[name] == nil {
		r.outputs[name], r.drafts[name] = new([]event), new([][]event)
	}
	harmless := &stage{salt: mix(s.salt, uint64(len(name)))}
	convert := func(ctx context.Context, value T) (event, error) {
		e := toEvent(value)
		if r.mischief.wantsCheckpoint(e) {
			weir.RequestCheckpoint(ctx)
		}
		return e, r.mischief.strike(harmless, inFunction, e)
	}
	var sink weir.Sink[T] = &rollbackSink[T]{output: r.outputs[name], convert: convert}
	if s.commits && r.store != nil {
		sink = &commitSink[T]{output: r.outputs[name], drafts: r.drafts[name], convert: convert}
	}
	weir.To(in, sink).Named(name)
}

// witness is a user's operator with state. It shows where markers and watermarks lie among the tuples.
func (r *trial) witness(s *stage, stream weir.Stream[event]) weir.Stream[event] {
	op := weir.NewOperator(stream.Pipeline(), "witness")
	in, out := weir.NewInput(op, "in", stream), weir.NewOutput[event](op, "out", weir.Free)
	markers := weir.NewState[int64](op, "markers", 0)
	in.OnMarker(func(weir.Marker) error {
		markers.Set(markers.Get() + 1)
		return r.mischief.strike(s, inValue, event{ID: uint64(markers.Get())})
	})
	in.OnTuple(func(e event) error {
		if e.Markers = markers.Get(); s.timed {
			e.Time, e.Watermark = op.EventTime(), op.Watermark()
		}
		out.Submit(e)
		return r.mischief.strike(s, inFunction, e)
	})
	return out.Stream()
}

func (r *trial) window(s *stage, in weir.Stream[event]) (results weir.Stream[event]) {
	var options []ops.AggregateOption
	if s.incomplete {
		options = append(options, ops.IncompleteWindows())
	}
	if s.fireEvicted {
		options = append(options, ops.EvictedPartitions())
	}
	var late weir.Stream[event]
	byKey := ops.KeyBy(in, guarded(r, s, inFunction, s.keyOf))
	switch {
	case s.keys == 0:
		var fired weir.Stream[ops.Result[ops.NoKey, event]]
		fired, late = ops.Aggregate(ops.Unkeyed(in), r.spec(s), r.aggregate(s), options...)
		results = ops.Map(fired, func(r ops.Result[ops.NoKey, event]) event {
			return fromResult(r.Value, 0, nanos(r.Start), nanos(r.End), r.Index, r.Partial)
		})
	case s.grouped:
		var groups weir.Stream[ops.Result[int, ops.Group[int, event]]]
		groups, late = ops.AggregateGroups(byKey, r.spec(s), func(event) int { return 0 }, r.aggregate(s), options...)
		results = ops.Map(groups, func(g ops.Result[int, ops.Group[int, event]]) event {
			return fromResult(g.Value.Value, g.Key, nanos(g.Start), nanos(g.End), g.Index, g.Partial)
		})
	default:
		var fired weir.Stream[ops.Result[int, event]]
		fired, late = ops.Aggregate(byKey, r.spec(s), r.aggregate(s), options...)
		results = ops.Map(fired, flatten)
	}
	if r.attend(s, late.Operator()); s.readsLate {
		r.tap(s, "late", late)
		collect(r, s, s.name+" late", late, func(e event) event { return e })
	}
	return results
}

func flatten(r ops.Result[int, event]) event {
	return fromResult(r.Value, r.Key, nanos(r.Start), nanos(r.End), r.Index, r.Partial)
}

func idOf(e event) uint64      { return e.ID }
func keyOf(e event) int        { return e.Key }
func timeOf(e event) int64     { return e.At }
func valueOf(e event) int64    { return e.Value }
func weightOf(e event) float64 { return e.Weight }

func (r *trial) aggregate(s *stage) agg.Aggregate[event, event] {
	rough := agg.PopulationStdDev(roughOf)
	if s.custom {
		rough = agg.Custom(
			func(total float64, e event) float64 { return total + roughOf(e) },
			func(a, b float64) float64 { r.mischief.strikeMerge(); return a + b },
			func(total float64) float64 { return total })
	}
	value := guarded(r, s, inValue, valueOf)
	if s.lastN {
		value = r.notingRuns(value)
	}
	fields := []agg.Binding[event, event]{
		agg.Field(func(e *event) *int64 { return &e.Count }, agg.Count[event]()),
		agg.Field(func(e *event) *float64 { return &e.Weight }, agg.Sum(weightOf)),
		agg.Field(func(e *event) *float64 { return &e.Rough }, rough),
		agg.Field(func(e *event) *int64 { return &e.Value }, agg.Sum(value)),
		agg.Field(func(e *event) *int64 { return &e.Low }, agg.Min(valueOf)),
		agg.Field(func(e *event) *int64 { return &e.At }, agg.Max(timeOf)),
		agg.Field(func(e *event) *uint64 { return &e.First }, agg.First(idOf)),
		agg.Field(func(e *event) *uint64 { return &e.Last }, agg.Last(idOf)),
	}
	if s.lastN {
		return agg.Into(fields...) // a function of the result would rule runs out
	}
	if s.collects {
		order := agg.Map(agg.Collect(idOf), func(ids []uint64) (uint64, error) { return mix(ids...), nil })
		fields = append(fields, agg.Field(func(e *event) *uint64 { return &e.Order }, order))
	}
	return agg.Map(agg.Into(fields...), func(e event) (event, error) { return e, r.mischief.strike(s, inResult, e) })
}

// notingRuns notes the calls that come from the short cut for runs, which by design shows only in the stack.
func (r *trial) notingRuns(value func(event) int64) func(event) int64 {
	return func(e event) int64 {
		var callers [10]uintptr
		frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
		for frame, more := frames.Next(); more; frame, more = frames.Next() {
			if strings.HasSuffix(frame.Function, ".Slide") {
				r.mischief.note("tuple in a run of its key")
				break
			}
		}
		return value(e)
	}
}

func (r *trial) spec(s *stage) (spec window.Spec) {
	switch s.kind {
	case intervalStage:
		spec = window.Interval(r.units(s.size)).Every(r.units(s.step)).Offset(r.units(s.offset))
	case calendarStage:
		unit := map[string]window.Unit{"day": window.Day, "week": window.Week, "month": window.Month}[s.calendarUnit]
		spec = window.Calendar(int(s.size), unit, s.zone).EveryUnits(int(s.step))
	case sessionStage:
		spec = window.Session(r.units(s.size))
	case tumblingStage:
		spec = window.Tumbling(policy(s.evict))
	case slidingStage:
		spec = window.Sliding(policy(s.evict), policy(s.trigger))
	}
	switch s.limit.by {
	case "partitions":
		spec = spec.PartitionCount(int(s.limit.size))
	case "tuples":
		spec = spec.TupleCount(int(s.limit.size))
	case "age":
		spec = spec.PartitionAge(time.Duration(s.limit.size) * time.Second)
	}
	if s.discard > 0 {
		spec = spec.DiscardAge(r.units(s.discard))
	}
	if s.dropBehind {
		spec = spec.DropBehindWatermark()
	}
	if s.dropAtEnd {
		spec = spec.DropAtEnd()
	}
	return spec
}

func policy(r rule) window.Policy {
	switch r.by {
	case "count":
		return window.Count(int(r.size))
	case "delta":
		return window.Delta(timeOf, r.size)
	case "time":
		return window.Time(time.Duration(r.size) * time.Second)
	default:
		return window.Punct()
	}
}
