package graph

import (
	"reflect"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// Running is a graph with the actors that run it.
type Running struct {
	Graph *Graph
	Tree  *actors.Tree
}

// Watcher hears what reports only count. It is called in the operators' actors,
// so it must be quick, must not panic, and may keep no tuple.
type Watcher interface {
	// Failed is told of what goes to an error output.
	Failed(op *Operator, failure *actors.Failure)
	// Late is told of a tuple that came too late, and of the watermark that it was behind.
	Late(op *Operator, tuple any, time, watermark int64)
	// Keys is offered each batch of a keyed input. KeyAt calls the user's key function, which may panic.
	Keys(op *Operator, tuples int, keyAt func(i int) any)
}

// Watch sets the pipeline's watcher unless it has one, and returns the one that it then has. Any goroutine may call it.
func (p *Pipeline) Watch(watcher Watcher) Watcher {
	p.watcher.CompareAndSwap(nil, &watcher)
	return *p.watcher.Load()
}

// Watcher returns the pipeline's watcher, or nil.
func (op *Operator) Watcher() Watcher {
	if watcher := op.Pipeline.watcher.Load(); watcher != nil {
		return *watcher
	}
	return nil
}

// KeyedBy tells a watcher how to find the keys of an input's tuples. Key may be nil.
func KeyedBy[K comparable, T any](in *Input, key func(T) K) {
	if key == nil || reflect.TypeFor[K]().Size() == 0 {
		return
	}
	state.Held(in.Inlet).OnArrival(func(parcel mailbox.Parcel) {
		if watcher := in.Op.Watcher(); watcher != nil {
			tuples := parcel.(*mailbox.Batch[T]).Values // the inlet has checked the type
			watcher.Keys(in.Op, len(tuples), func(i int) any { return key(tuples[i]) })
		}
	})
}

// Peek reads what a part of an operator holds for one key.
type Peek struct {
	Name string
	Key  reflect.Type
	// Read takes a key of that type. It is for [actors.Tree.Query].
	Read func(key any) ([]Peeked, error)
}

// Peeked is a value of a key. Start and End bound its window; without one, End may be when it falls due.
type Peeked struct {
	Start, End time.Time
	Value      any
}

// AddPeek adds to the operator's Peeks. Read must change nothing.
func AddPeek[K comparable](op *Operator, name string, read func(K) ([]Peeked, error)) {
	op.Peeks = append(op.Peeks, Peek{name, reflect.TypeFor[K](), func(key any) ([]Peeked, error) {
		typed, _ := key.(K) // fails only for a nil interface, which is K's zero value
		return read(typed)
	}})
}
