package keyedop

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sort"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// Sharded runs an operator's handlers for tuples and timers on several shards. Each
// shard logs what they submit, and the operator merges the logs into the order of a single shard.
type Sharded[K comparable, T, R any] struct {
	in      *graph.TypedInput[T]
	out     *graph.TypedOutput[R]
	space   *keySpace[K]
	timers  *[InWallClock + 1]*schedule
	keyOf   func(T) K
	compare func(a, b K) int
	workers []*shardWorker[K, T, R]
	divert  *Diversion[R]

	// The batch in progress, up to a tuple whose key failed.
	tuples []T
	times  []int64
	keys   []K
	hashes []uint64
	marks  []mailbox.Mark
}

// Diversion sees each result of an operator, if it is attached before that is sharded. It reports true if it has sent that to another output.
type Diversion[R any] struct {
	Takes func(result R, time int64) bool
}

// ShardByKey sets the input's handler, and divides the operator's keys.
func ShardByKey[K comparable, T, R any](in *graph.TypedInput[T], out *graph.TypedOutput[R], keyOf func(T) K, handler func(K, T) error) *Sharded[K, T, R] {
	op := in.Op
	s := &Sharded[K, T, R]{in: in, out: out, space: keysOf[K](op), timers: &sharedBy(op).schedules, keyOf: keyOf, compare: keyed.Compare[K]()}
	s.divert = graph.Attached[Diversion[R]](op)
	graph.KeyedBy(&in.Input, keyOf)
	heavy := graph.Attached[light](op) == nil
	s.space.divide(op.Shards(heavy, func(shard int) error {
		s.workers[shard].run()
		return nil
	}))
	if !heavy && len(s.space.shards) == 1 {
		s.handleAlone(handler)
		return s
	}
	in.OnBatch(s.onBatch)
	s.space.sharded = true
	for _, shard := range s.space.shards {
		w := &shardWorker[K, T, R]{owner: s, shard: shard}
		w.handleNext = func() error { return handler(shard.current, s.tuples[w.next]) }
		shard.worker, s.workers = w, append(s.workers, w)
	}
	op.Checks = append(op.Checks, s.check)
	op.Connected = func(*graph.Graph) {
		if schedule := s.timers[InEventTime]; schedule != nil {
			schedule.fire = s.onWatermark
			state.Held(op.Node).AddWatermarkDue(func() int64 { return punctuation.EndOfTime })
			state.Held(op.Node).SetFirstInPassing(false)
		}
	}
	return s
}

func (s *Sharded[K, T, R]) check() []*graph.BuildError {
	ownKeys := len(s.space.parts) == sharedBy(s.in.Op).parts
	if ownKeys && s.timers[InWallClock] == nil && !s.in.Op.Stateless {
		return nil
	}
	return []*graph.BuildError{{Port: s.in.Name, Code: graph.InvalidOperator,
		Err: fmt.Errorf("it is sharded, so its keyed state and timers need keys of type %v and deadlines in event time, and it cannot be Stateless", reflect.TypeFor[K]())}}
}

// Submit sends a result of a key's handler.
func (s *Sharded[K, T, R]) Submit(key K, result R) {
	if !s.space.running {
		s.send(result, s.in.Op.Node.Time())
		return
	}
	w := s.workers[s.space.shardOf(key)]
	if check := s.out.Typed.Check; check != nil {
		if err := check(result); err != nil {
			actors.Raise(fmt.Errorf("output %q: %w", s.out.Name, err))
		}
	}
	w.results = append(w.results, result)
}

func (s *Sharded[K, T, R]) send(result R, time int64) {
	if s.divert == nil || !s.divert.Takes(result, time) {
		s.out.Typed.Submit(result, time)
	}
}

// EventTime returns the event time of what a key's handler has.
func (s *Sharded[K, T, R]) EventTime(key K) int64 {
	return s.space.shards[s.space.shardOf(key)].step.Time()
}

func (s *Sharded[K, T, R]) onBatch(batch *actors.Batch[T]) error {
	keys, keyErr := keyed.Extract(s.keys, batch.Tuples, s.keyOf)
	count := len(keys)
	s.keys, s.hashes = keys, slices.Grow(s.hashes[:0], count)[:count]
	s.space.hasher.HashAll(s.keys, s.hashes)
	s.tuples, s.times = batch.Tuples[:count], batch.Times
	s.marks = batch.Marks[:sort.Search(len(batch.Marks), func(i int) bool { return batch.Marks[i].At > count })]
	if err := s.run(count >= graph.ParallelTuples, !s.in.Op.Node.ManualWatermark); err != nil {
		return err
	}
	batch.Done = count
	return keyErr
}

func (s *Sharded[K, T, R]) onWatermark(watermark int64) error {
	s.marks = []mailbox.Mark{{Mark: punctuation.Mark{Kind: punctuation.Watermark, Value: watermark}}}
	return s.run(watermark == punctuation.EndOfTime, false)
}

func (s *Sharded[K, T, R]) run(parallel, passMarks bool) error {
	node := s.in.Op.Node
	defer s.finish()
	node.Commit()
	for _, w := range s.workers {
		w.time, w.passed, w.shard.step = node.Time(), node.PassedWatermark(), w
	}
	s.space.running = true
	err := cmp.Or(node.RunShards(parallel), node.Context().Err())
	s.space.running = false
	if err == nil {
		err = s.merge(passMarks)
	}
	// The shards' work cannot be done again.
	node.Commit()
	if err != nil {
		return err
	}
	return s.in.Op.ReportSize()
}

func (s *Sharded[K, T, R]) finish() {
	clear(s.keys)
	s.tuples, s.times, s.marks, s.keys, s.hashes = nil, nil, nil, s.keys[:0], s.hashes[:0]
	for _, w := range s.workers {
		w.empty()
		w.shard.step = s.in.Op.Node
	}
}

// merge submits the shards' results and failures, with the watermarks in their places.
func (s *Sharded[K, T, R]) merge(passMarks bool) error {
	node, passed := s.in.Op.Node, 0
	for w := s.earliest(); w != nil; w = s.earliest() {
		e := &w.log[w.merged]
		w.merged++
		if passMarks && int(e.marks) > passed {
			node.SubmitWatermarks(s.marks[passed:e.marks], 0)
			passed = int(e.marks)
		}
		for ; w.submitted < int(e.results); w.submitted++ {
			s.send(w.results[w.submitted], e.time)
		}
		for ; w.rejected < int(e.givenUp); w.rejected++ {
			if err := node.Reject(w.givenUp[w.rejected]); err != nil {
				return err
			}
		}
		if err := s.reject(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sharded[K, T, R]) reject(e *event[K]) error {
	switch {
	case e.err == nil:
		return nil
	case e.place == timerPlace:
		return rejectTimer(s.in.Op, e.key, e.due, e.err)
	default:
		return s.in.Reject(s.tuples[e.place], e.err)
	}
}

func (s *Sharded[K, T, R]) earliest() (earliest *shardWorker[K, T, R]) {
	for _, w := range s.workers {
		if w.merged < len(w.log) && (earliest == nil || s.before(&w.log[w.merged], &earliest.log[earliest.merged])) {
			earliest = w
		}
	}
	return earliest
}

func (s *Sharded[K, T, R]) before(a, b *event[K]) bool {
	switch {
	case a.marks != b.marks:
		return a.marks < b.marks
	case a.place != b.place:
		return a.place < b.place
	case a.due != b.due:
		return a.due < b.due
	case a.part != b.part:
		return a.part < b.part
	default:
		return s.compare(a.key, b.key) < 0
	}
}

// GiveUp sends a tuple that a key has held to the error output, while its handler goes on.
// The operator must be sharded, and not light.
func GiveUp[K comparable, V, T any](p *Part[K, V], key K, tuple T, reason error) {
	p.shareOf(key).shard.worker.giveUp(&actors.Failure{Tuple: tuple, Err: reason})
}
