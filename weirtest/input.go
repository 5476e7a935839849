package weirtest

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/wait"
)

// Input is a source that a test scripts. It remembers its script, so it can
// replay after a kill or a reset. Each method is one step of the [Harness].
type Input[T any] struct {
	h     *Harness
	name  string
	timed bool

	mu    sync.Mutex
	items []item[T]
	ended bool
	// changed is raised when the script grows or ends.
	changed wait.Broadcast
}

// item is one line of a script.
type item[T any] struct {
	kind  Kind
	tuple T
	time  int64
}

// NewInput returns an input whose tuples have no event time.
func NewInput[T any](h *Harness, name string) *Input[T] { return &Input[T]{h: h, name: name} }

// NewTimedInput returns an input whose tuples have event times, and whose
// watermark moves only by [Input.Watermark].
func NewTimedInput[T any](h *Harness, name string) *Input[T] {
	return &Input[T]{h: h, name: name, timed: true}
}

// Stream adds the input to a pipeline; call it once in the function given to
// [Harness.Start]. The stream's operator has the input's name, and its port "out" is Generating.
func (in *Input[T]) Stream(p *weir.Pipeline) weir.Stream[T] {
	items := weir.From(p, &player[T]{in: in}).Named(in.name + " script")
	op := weir.NewOperator(p, "script").Named(in.name)
	out := weir.NewOutput[T](op, "out", weir.Generating)
	if in.timed {
		op.StartEventTime()
	}
	// Positions travel in place of items, so that a checkpoint can save them whatever T is.
	weir.NewInput(op, "in", items).OnTuple(func(position int) error {
		in.mu.Lock()
		next := in.items[position]
		in.mu.Unlock()
		switch next.kind {
		case KindMarker:
			return out.Punctuate()
		case KindWatermark:
			op.SubmitWatermark(next.time)
		default:
			out.SubmitAt(next.tuple, next.time)
		}
		return nil
	})
	return out.Stream()
}

// Send sends tuples to an input without event time.
func (in *Input[T]) Send(tuples ...T) {
	in.h.t.Helper()
	if in.timed {
		in.h.t.Fatalf("weirtest: input %q has event time; use SendAt", in.name)
	}
	in.add(tupleItems(0, tuples), false)
}

// SendAt sends tuples with an event time.
func (in *Input[T]) SendAt(at time.Time, tuples ...T) {
	in.h.t.Helper()
	in.needTime()
	in.add(tupleItems(at.UnixNano(), tuples), false)
}

// Watermark raises the input's watermark.
func (in *Input[T]) Watermark(at time.Time) {
	in.h.t.Helper()
	in.needTime()
	in.add([]item[T]{{kind: KindWatermark, time: at.UnixNano()}}, false)
}

// Marker sends a window marker.
func (in *Input[T]) Marker() {
	in.h.t.Helper()
	in.add([]item[T]{{kind: KindMarker}}, false)
}

// Final ends the input.
func (in *Input[T]) Final() {
	in.h.t.Helper()
	in.add(nil, true)
}

func tupleItems[T any](at int64, tuples []T) []item[T] {
	items := make([]item[T], len(tuples))
	for i, tuple := range tuples {
		items[i] = item[T]{KindTuple, tuple, at}
	}
	return items
}

func (in *Input[T]) needTime() {
	in.h.t.Helper()
	if !in.timed {
		in.h.t.Fatalf("weirtest: input %q has no event time; make it with NewTimedInput", in.name)
	}
}

func (in *Input[T]) add(items []item[T], end bool) {
	in.h.t.Helper()
	if in.ended {
		in.h.t.Fatalf("weirtest: input %q has had its final", in.name)
	}
	in.h.step(in, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.items, in.ended = append(in.items, items...), end
		in.changed.Raise()
	})
}

// player is the source behind an Input in one pipeline. It reads out positions in the script.
type player[T any] struct {
	in   *Input[T]
	next int
}

func (p *player[T]) Open(context.Context) error { return nil }

func (p *player[T]) Close() error { return nil }

func (p *player[T]) Backlog() int {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	return len(p.in.items) - p.next
}

func (p *player[T]) Read(ctx context.Context, fetch *weir.Fetch[int]) error {
	for in := p.in; ; {
		in.mu.Lock()
		length, ended, changed := len(in.items), in.ended, in.changed.Next()
		in.mu.Unlock()
		for ; p.next < length && len(fetch.Values) < cap(fetch.Values); p.next++ {
			fetch.Values = append(fetch.Values, p.next)
		}
		switch {
		case ended && p.next >= length:
			return io.EOF
		case len(fetch.Values) > 0:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *player[T]) Snapshot() ([]byte, error) { return json.Marshal(p.next) }

func (p *player[T]) Restore(snapshot []byte) error { return json.Unmarshal(snapshot, &p.next) }
