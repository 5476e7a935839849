package ops

import (
	"errors"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window"
)

// Sort orders each window's tuples by compare; ties keep their arrival order.
// Its ports are "in", "out" and "late".
//
// A tumbling, interval or calendar window is emitted in order, followed by a
// window marker. The tuples take the event time of the firing.
//
// window.Sliding(window.Count(n), window.Count(1)) sorts progressively: a tuple
// that finds n held first pushes out the least of them, so the output is only
// roughly sorted. It makes no markers, and empties itself at the end of input.
func Sort[K comparable, T any](input Keyed[K, T], spec window.Spec, compare func(a, b T) int) (sorted, late weir.Stream[T]) {
	op := weir.NewOperator(input.stream.Pipeline(), "sort")
	in := weir.NewInput(op, "in", input.stream)
	out, lateOut := weir.NewOutput[T](op, "out", weir.Generating), weir.NewOutput[T](op, "late", weir.Free)
	op.Require(input.key != nil, "the key function is nil")
	op.Require(compare != nil, "the compare function is nil")
	if spec.Kind() == window.KindSliding {
		sortProgressively(op, in, out, input.partitionKey(), spec, compare)
		return out.Stream(), lateOut.Stream()
	}

	config := weir.WindowConfig[K, T, struct{}]{Key: input.partitionKey(), FlushAtEnd: !spec.DropsAtEnd(), Late: lateOut}
	config.BeforeFlush = func(p *window.Partition[K, T, struct{}]) error {
		at := op.EventTime()
		if spec.EventTime() {
			_, end := p.Bounds()
			at = end - 1
		}
		tuples := slices.AppendSeq(make([]T, 0, p.Len()), p.All())
		slices.SortStableFunc(tuples, compare)
		for _, tuple := range tuples {
			out.SubmitAt(tuple, at)
		}
		return out.Punctuate()
	}
	config.Trigger, config.EmptyMarker = config.BeforeFlush, out.Punctuate
	weir.NewWindow(in, spec, config)
	return out.Stream(), lateOut.Stream()
}

// partitionKey returns the key function, or nil if the stream has none.
func (k Keyed[K, T]) partitionKey() func(T) K {
	if k.unkeyed {
		return nil
	}
	return k.key
}

func sortProgressively[K comparable, T any](op *weir.Operator, in *weir.Input[T], out *weir.Output[T], key func(T) K, spec window.Spec, compare func(a, b T) int) {
	type partition = window.Partition[K, T, sortHeap[T]]
	order := func(a, b arrived[T]) int {
		if byValue := compare(a.Tuple, b.Tuple); byValue != 0 {
			return byValue
		}
		return int(min(max(a.Arrival-b.Arrival, -1), 1))
	}
	config := weir.WindowConfig[K, T, sortHeap[T]]{Key: key, Accept: acceptProgressive, Summarized: true, FlushAtEnd: true}
	var size heapSizes[T]
	config.Bytes = size.bytes
	config.Release = func(p *partition) { size.change(p.State.Items, nil) }
	config.BeforeInsert = func(p *partition, tuple T) error {
		before := p.State.Items
		p.State.push(tuple, order)
		size.change(before, p.State.Items)
		size.sample.Observe(tuple)
		return nil
	}
	config.BeforeEvict = func(p *partition, _ int, _ T) error {
		out.Submit(p.State.Items[0].Tuple)
		p.State.pop(order)
		size.held--
		return nil
	}
	config.BeforeFlush = func(p *partition) error {
		items := slices.Clone(p.State.Items)
		slices.SortFunc(items, order)
		for _, item := range items {
			out.Submit(item.Tuple)
		}
		return nil
	}
	w := weir.NewWindow(in, spec, config)
	op.OnOpen(func() error {
		size = heapSizes[T]{}
		for p := range w.Partitions() {
			size.change(nil, p.State.Items)
			for _, item := range p.State.Items {
				size.sample.Observe(item.Tuple)
			}
		}
		return nil
	})
}

// heapSizes measures the heaps of all keys.
type heapSizes[T any] struct {
	arrays state.Arrays
	sample state.Sampler[T]
	held   int
}

func (s *heapSizes[T]) change(from, to []arrived[T]) {
	s.arrays.Resize(footprint.Slice(from), footprint.Slice(to))
	s.held += len(to) - len(from)
}

func (s *heapSizes[T]) bytes() int64 { return s.arrays.Bytes() + s.sample.Pointed(s.held) }

func acceptProgressive(spec window.Spec) error {
	if spec.Eviction().Kind() != window.PolicyCount || spec.Trigger() != window.Count(1) {
		return errors.New("a sort's sliding window must evict by count and have the trigger count(1)")
	}
	return nil
}

type arrived[T any] struct {
	Tuple   T
	Arrival int64
}

// sortHeap is a binary heap that makes all its comparisons before it moves
// anything, so that a comparison that panics leaves it as it was.
type sortHeap[T any] struct {
	Items    []arrived[T]
	Arrivals int64
}

func (h *sortHeap[T]) push(tuple T, order func(a, b arrived[T]) int) {
	item, place := arrived[T]{tuple, h.Arrivals}, len(h.Items)
	for place > 0 && order(item, h.Items[(place-1)/2]) < 0 {
		place = (place - 1) / 2
	}
	h.Items, h.Arrivals = append(h.Items, item), h.Arrivals+1
	for i := len(h.Items) - 1; i > place; i = (i - 1) / 2 {
		h.Items[i] = h.Items[(i-1)/2]
	}
	h.Items[place] = item
}

// pop removes the least item.
func (h *sortHeap[T]) pop(order func(a, b arrived[T]) int) {
	last := len(h.Items) - 1
	item, place := h.Items[last], 0
	for child := 1; child < last; child = 2*place + 1 {
		if child+1 < last && order(h.Items[child+1], h.Items[child]) < 0 {
			child++
		}
		if order(item, h.Items[child]) < 0 {
			break
		}
		place = child
	}
	for ; place > 0; place = (place - 1) / 2 {
		item, h.Items[place] = h.Items[place], item
	}
	h.Items[0] = item
	h.Items = slices.Delete(h.Items, last, last+1)
}
