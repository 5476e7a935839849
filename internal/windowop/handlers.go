package windowop

import (
	"errors"
	"iter"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/window"
)

// Options are what every kind of window takes; weir.WindowConfig documents them.
type Options[K comparable, T any] struct {
	Key        func(T) K
	Accept     func(window.Spec) error
	FlushAtEnd bool
	Late       *graph.TypedOutput[T]
	CheckState func() error
}

// Config is weir.WindowConfig.
type Config[K comparable, T, S any] struct {
	Options[K, T]
	window.Handlers[K, T, S]
	Summarized bool
	AfterStep  func() error
	Save       func(S) ([]byte, error)
	Load       func([]byte) (S, error)
	TupleBytes int
	Bytes      func() int64
}

// Window is the window on an input port.
type Window[K comparable, T, S any] struct {
	port windowPort[K, T, windowSlot[S]]

	// The handler call in progress. One closure serves them all, to allocate none.
	call windowCall[K, T, S]
	view window.Partition[K, T, S]
	task func() error
}

type windowSlot[S any] struct {
	actor keyActor
	state S
}

type windowCall[K comparable, T, S any] struct {
	partition *window.Partition[K, T, windowSlot[S]]
	key       K
	index     int
	tuple     T
	handler   func(*window.Partition[K, T, S]) error
}

// errRejected ends the step of a tuple that has gone to the error output.
var errRejected = errors.New("the tuple was rejected")

// NewWindow puts a window on an input, and runs its handlers in the actors of their partitions.
func NewWindow[K comparable, T, S any](in *graph.TypedInput[T], spec window.Spec, config Config[K, T, S]) *Window[K, T, S] {
	w := &Window[K, T, S]{}
	w.task = w.runHandler
	w.port = windowPort[K, T, windowSlot[S]]{
		in: in, spec: spec, Options: config.Options,
		afterStep: w.unkeyed(config.AfterStep), tupleBytes: int64(config.TupleBytes), extraBytes: config.Bytes,
	}
	if config.AfterStep == nil {
		w.port.afterStep = func() error { return nil }
	}
	if spec.EvictsPartitions() {
		w.port.evicted = new(in.Op.DropCounter(droppedWithPartition))
	}
	w.saveStates(config)
	buffer := window.BufferConfig[K, T, windowSlot[S]]{Key: config.Key, Summarized: config.Summarized, Handlers: w.supervise(config.Handlers)}
	valid := w.port.attach(buffer)
	if valid {
		in.OnTuple(w.onTuple)
	}
	return w
}

// Partitions yields the window's partitions, to be read and not kept.
func (w *Window[K, T, S]) Partitions() iter.Seq[*window.Partition[K, T, S]] {
	return func(yield func(*window.Partition[K, T, S]) bool) {
		var view window.Partition[K, T, S]
		for p := range w.port.buffer.Partitions() {
			view.Contents, view.State = p.Contents, p.State.state
			if !yield(&view) {
				return
			}
		}
	}
}

func (w *Window[K, T, S]) onTuple(tuple T) error {
	now, err := w.port.catchUp()
	if err != nil {
		return err
	}
	err = w.port.insert(tuple, now, w.port.in.Op.Node.Time())
	if errors.Is(err, errRejected) {
		err = nil
	}
	return w.port.finish(err)
}

func (w *Window[K, T, S]) saveStates(config Config[K, T, S]) {
	save, load := config.Save, config.Load
	w.port.in.Op.Require((save == nil) == (load == nil), "a window needs both Save and Load, or neither")
	if save == nil || load == nil {
		w.port.CheckState, save = codec.Check[S], codec.Marshal[S]
		load = func(saved []byte) (state S, err error) {
			err = codec.Upgrade(saved, &state, upgrade.Of(w.port.in.Op.Node))
			return state, err
		}
	}
	w.port.save = func(p *window.Partition[K, T, windowSlot[S]]) ([]byte, error) { return save(p.State.state) }
	w.port.load = func(p *window.Partition[K, T, windowSlot[S]], saved []byte) (err error) {
		p.State.state, err = load(saved)
		return err
	}
}

// supervise returns handlers that run the operator's own in the right actors.
func (w *Window[K, T, S]) supervise(on window.Handlers[K, T, S]) window.Handlers[K, T, windowSlot[S]] {
	return window.Handlers[K, T, windowSlot[S]]{
		Arrive:       w.arrival(on.Arrive),
		BeforeInsert: w.insertion(on.BeforeInsert, errRejected), AfterInsert: w.insertion(on.AfterInsert, nil),
		BeforeEvict: w.eviction(on.BeforeEvict), AfterEvict: w.eviction(on.AfterEvict),
		BeforeFlush: w.firing(on.BeforeFlush), AfterFlush: w.firing(on.AfterFlush),
		Trigger: w.firing(on.Trigger), InitialFull: w.firing(on.InitialFull),
		EvictPartition: w.firing(on.EvictPartition), ClosePane: w.firing(on.ClosePane),
		OpenSummary: w.firing(on.OpenSummary), CloseSummary: w.firing(on.CloseSummary),
		EmptyMarker: w.unkeyed(on.EmptyMarker), SelectVictims: w.selection(on.SelectVictims),
		Release: func(p *window.Partition[K, T, windowSlot[S]]) {
			if on.Release != nil {
				w.view.Contents, w.view.State = p.Contents, p.State.state
				on.Release(&w.view)
			}
			w.view, w.call = window.Partition[K, T, S]{}, windowCall[K, T, S]{}
			w.port.releaseActor(p.State.actor)
		},
	}
}

// runHandler works on a copy of the state, which it commits if the handler succeeds.
func (w *Window[K, T, S]) runHandler() error {
	p := w.call.partition
	w.view.Contents, w.view.State = p.Contents, p.State.state
	err := w.call.handler(&w.view)
	if err == nil {
		p.State.state = w.view.State
	}
	return err
}

func (w *Window[K, T, S]) inActor(p *window.Partition[K, T, windowSlot[S]], handler func(*window.Partition[K, T, S]) error) error {
	w.call.partition, w.call.handler = p, handler
	return w.port.actors.Call(w.port.actorOf(&p.State.actor, p.Key()), p.Key(), w.task)
}

func (w *Window[K, T, S]) firing(handler func(*window.Partition[K, T, S]) error) func(*window.Partition[K, T, windowSlot[S]]) error {
	if handler == nil {
		return nil
	}
	return func(p *window.Partition[K, T, windowSlot[S]]) error {
		if err := w.inActor(p, handler); err != nil {
			start, end := p.Bounds()
			return w.port.rejectFiring(p.Key(), start, end, err)
		}
		return nil
	}
}

func (w *Window[K, T, S]) eviction(handler func(*window.Partition[K, T, S], int, T) error) func(*window.Partition[K, T, windowSlot[S]], int, T) error {
	if handler == nil {
		return nil
	}
	fire := w.firing(func(p *window.Partition[K, T, S]) error { return handler(p, w.call.index, w.call.tuple) })
	return func(p *window.Partition[K, T, windowSlot[S]], index int, tuple T) error {
		w.call.index, w.call.tuple = index, tuple
		return fire(p)
	}
}

// insertion returns outcome once a tuple has gone to the error output.
func (w *Window[K, T, S]) insertion(handler func(*window.Partition[K, T, S], T) error, outcome error) func(*window.Partition[K, T, windowSlot[S]], T) error {
	if handler == nil {
		return nil
	}
	withTuple := func(p *window.Partition[K, T, S]) error { return handler(p, w.call.tuple) }
	return func(p *window.Partition[K, T, windowSlot[S]], tuple T) error {
		w.call.tuple = tuple
		return w.rejectOn(w.inActor(p, withTuple), tuple, outcome)
	}
}

func (w *Window[K, T, S]) arrival(handler func(K, T) error) func(K, T) error {
	if handler == nil {
		return nil
	}
	task := func() error { return handler(w.call.key, w.call.tuple) }
	return func(key K, tuple T) error {
		w.call.key, w.call.tuple = key, tuple
		actor := w.port.actors.Acquire(key)
		defer w.port.actors.Release(actor)
		return w.rejectOn(w.port.actors.Call(actor, key, task), tuple, errRejected)
	}
}

func (w *Window[K, T, S]) rejectOn(failure error, tuple T, outcome error) error {
	if failure == nil {
		return nil
	}
	if err := w.port.in.Reject(tuple, failure); err != nil {
		return err
	}
	return outcome
}

// unkeyed runs a handler that belongs to no key in the pooled actor, where it
// can be retried without repeating the step around it.
func (w *Window[K, T, S]) unkeyed(handler func() error) func() error {
	if handler == nil {
		return nil
	}
	return func() error {
		const pooled = 0
		var noKey K
		if err := w.port.actors.Call(pooled, noKey, handler); err != nil {
			return w.port.rejectFiring(noKey, 0, 0, err)
		}
		return nil
	}
}

func (w *Window[K, T, S]) selection(handler func(iter.Seq[*window.Contents[K, T]]) ([]K, error)) func(iter.Seq[*window.Contents[K, T]]) ([]K, error) {
	if handler == nil {
		return nil
	}
	return func(candidates iter.Seq[*window.Contents[K, T]]) (victims []K, err error) {
		err = w.unkeyed(func() error {
			chosen, err := handler(candidates)
			if err == nil {
				victims = chosen
			}
			return err
		})()
		return victims, err
	}
}
