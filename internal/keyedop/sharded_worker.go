package keyedop

import (
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

// shardWorker takes one shard through its tuples of a batch, and through all the batch's watermarks.
type shardWorker[K comparable, T, R any] struct {
	owner  *Sharded[K, T, R]
	shard  *keyShard[K]
	places []int32
	// next is the place of the tuple in progress, and reached counts the marks that are done.
	next, reached int32
	handleNext    func() error

	call                    uint64
	time, watermark, passed int64

	log     []event[K]
	results []R
	givenUp []*actors.Failure
	// merged, submitted and rejected count what the operator has taken of those.
	merged, submitted, rejected int

	ahead [state.Step]K // scratch
	_     prefetch.Apart
}

// event is a handler's call. Calls are ordered by marks, place, due, part and key.
type event[K comparable] struct {
	// marks counts those of the batch that precede it, and results and givenUp the shard's up to its last.
	marks, place, part, results, givenUp int32
	due, time                            int64
	key                                  K
	err                                  error
}

// timerPlace puts the timers that a watermark fires after the tuples before it.
const timerPlace = math.MaxInt32

// errStopped ends a shard's work at a failure that ends the run. The log has the cause.
var errStopped = errors.New("the shard has stopped")

// Call implements step. Its top bit tells it from a node's.
func (w *shardWorker[K, T, R]) Call() uint64           { return w.call | 1<<63 }
func (w *shardWorker[K, T, R]) Commit()                { w.call++ }
func (w *shardWorker[K, T, R]) Time() int64            { return w.time }
func (w *shardWorker[K, T, R]) SetTime(time int64)     { w.time = time }
func (w *shardWorker[K, T, R]) Watermark() int64       { return w.watermark }
func (w *shardWorker[K, T, R]) PassedWatermark() int64 { return w.passed }

func (w *shardWorker[K, T, R]) empty() {
	clear(w.log)
	clear(w.results)
	w.givenUp, w.rejected = nil, 0
	w.places, w.log, w.results, w.reached, w.merged, w.submitted = w.places[:0], w.log[:0], w.results[:0], 0, 0, 0
}

func (w *shardWorker[K, T, R]) run() {
	w.watermark, w.places = w.passed, keyed.Pick(w.places, w.owner.hashes, w.shard.index, len(w.owner.workers))
	for i, place := range w.places {
		if i%state.Step == 0 && i+state.Sight < len(w.places) {
			w.foresee(w.places[i+state.Sight:])
		}
		w.next = place
		err := w.reach(int(place))
		if err == nil {
			err = w.handleTuple()
		}
		if err != nil {
			return // the log or the run's context has the cause
		}
	}
	_ = w.reach(len(w.owner.tuples))
}

func (w *shardWorker[K, T, R]) foresee(places []int32) {
	keys := w.ahead[:min(len(places), state.Step)]
	for i := range keys {
		keys[i] = w.owner.keys[places[i]]
	}
	w.shard.foresee(keys)
}

// reach fires the timers of the watermarks before the tuple at a place.
func (w *shardWorker[K, T, R]) reach(place int) error {
	for schedule := w.owner.timers[InEventTime]; int(w.reached) < len(w.owner.marks) && w.owner.marks[w.reached].At <= place; w.reached++ {
		mark := &w.owner.marks[w.reached]
		if mark.Kind != punctuation.Watermark || schedule == nil {
			continue
		}
		w.watermark = mark.Value
		if err := schedule.fireUpTo(w.shard.index, w, mark.Value); err != nil {
			return err
		}
		w.passed = mark.Value
	}
	return nil
}

func (w *shardWorker[K, T, R]) handleTuple() error {
	s, before := w.shard, len(w.results)+len(w.givenUp)
	s.current = w.owner.keys[w.next]
	if w.owner.times != nil {
		w.time = w.owner.times[w.next]
	}
	err := w.attempt(w.handleNext)
	if err != nil {
		// The actor's key must stay while the actor works.
		s.find(s.current)
		slot := s.hold()
		s.firing = w.handleNext
		err = s.partitions.Retry(s.actorOf(slot), s.current, err, func() error { return w.attempt(w.handleNext) })
		s.firing = nil
		s.release(slot)
	}
	if err == nil && len(w.results)+len(w.givenUp) == before {
		return nil
	}
	return w.record(w.next, err)
}

func (w *shardWorker[K, T, R]) attempt(handler func() error) (err error) {
	w.Commit()
	results, givenUp := len(w.results), len(w.givenUp)
	w.shard.handling = true
	defer func() {
		if w.shard.handling { // recover is slow even without a panic
			fault.Set(&err, recover())
		}
		w.shard.handling = false
		if err != nil {
			w.shard.takeBack(w.Call())
			w.results, w.givenUp = slices.Delete(w.results, results, len(w.results)), w.givenUp[:givenUp]
		}
	}()
	err = handler()
	w.shard.handling = false
	return err
}

func (w *shardWorker[K, T, R]) fired(key K, due int64, part int, err error) error {
	stop := w.record(timerPlace, err)
	e := &w.log[len(w.log)-1]
	e.due, e.part, e.key = due, int32(part), key
	return stop
}

func (w *shardWorker[K, T, R]) giveUp(failure *actors.Failure) {
	failure.Input = w.owner.in.Name
	w.givenUp = append(w.givenUp, failure)
}

func (w *shardWorker[K, T, R]) record(place int32, err error) error {
	w.log = append(w.log, event[K]{})
	e := &w.log[len(w.log)-1]
	e.marks, e.place, e.results, e.time, e.err = w.reached, place, int32(len(w.results)), w.time, err
	e.givenUp = int32(len(w.givenUp))
	if err != nil && !fault.Retriable(err) {
		return errStopped
	}
	return nil
}
