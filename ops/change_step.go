package ops

import (
	"fmt"
	"math"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/punctuation"
)

const droppedExpired = "state expired"

// changer is what the operators that give changes have in common.
type changer struct {
	op   *weir.Operator
	grid windowop.Grid
	changeSettings
	// end is that of the step in progress. Finish gives that step's changes.
	end    *weir.State[int64]
	finish func(time int64) error
}

func newChanger(p *weir.Pipeline, kind string, step time.Duration, options []ChangeOption) *changer {
	c := &changer{op: weir.NewOperator(p, kind), grid: windowop.Steps(step), changeSettings: option.Apply(changeSettings{}, options)}
	c.op.Require(step >= 0, "the step cannot be %v", step)
	c.op.Require(c.lifetime == 0 || c.lifetime > max(step, 1), "the time to live must be longer than the step, but is %v", c.lifetime)
	if c.lifetime == 0 {
		caveat(c.op, weir.NoteUnbounded, "its state has no time limit; give it one with TimeToLive")
	}
	return c
}

// enter makes a time's step the one in progress. Only an expiry can find an earlier step unfinished.
func (c *changer) enter(time int64) error {
	end := c.grid.At(time).To
	if end <= c.end.Get() {
		return nil
	}
	err := c.finishStep()
	c.end.Set(end)
	return err
}

// now returns the time that counts for a tuple.
func (c *changer) now(time int64) int64 { return max(time, c.op.Watermark()) }

func (c *changer) finishStep() error {
	end := c.end.Get()
	if end == punctuation.BeginningOfTime {
		return nil
	}
	// What has left cannot be taken back, so neither can the end of the step.
	defer declared(c.op).Node.Commit()
	c.end.Set(punctuation.BeginningOfTime)
	return c.finish(end - 1)
}

// deadline returns when something expires that was set at a time.
func (c *changer) deadline(time int64) int64 {
	if c.lifetime == 0 {
		return keyedop.NoDeadline
	}
	return min(time, math.MaxInt64-1-int64(c.lifetime)) + int64(c.lifetime)
}

// expiringPart declares state whose entries go to remove when their time to live is over. The end of input removes none.
func expiringPart[K comparable, V any](c *changer, name string, remove func(K, V)) *keyedop.Part[K, V] {
	part := keyedop.NewPart[K, V](declared(c.op), name)
	if c.lifetime == 0 {
		return part
	}
	expired := c.op.DropCounter(droppedExpired)
	part.Schedule(keyedop.InEventTime, keyedop.Expiry[K, V]{Handler: func(key K, value V, due int64) error {
		if c.op.Watermark() == punctuation.EndOfTime {
			return nil
		}
		err := c.enter(due - 1)
		remove(key, value)
		expired.Add(1)
		return err
	}})
	return part
}

// stepChanges gathers the changes of the step in progress. A failing handler does not take them back, so it adds them last.
type stepChanges[K comparable, V any] struct {
	out *weir.Output[Change[K, V]]
	// list has each key's change, in the order of their first. The Op of one that came to nothing is zero.
	list []Change[K, V]
	// places finds a key in the list. It is nil if no key changes twice.
	places *state.Table[K, int]
	size   state.Sampler[Change[K, V]]
	slots  []state.Slot // of the list's keys
}

// gather gives the operator its output. Before, if not nil, runs at the end of each step, and may add changes.
func gather[K comparable, V any](c *changer, before func() error) *stepChanges[K, V] {
	op := c.op
	s := &stepChanges[K, V]{out: weir.NewOutput[Change[K, V]](op, "out", weir.Free), places: state.NewTable[K, int]()}
	c.end, c.finish = weir.NewState(op, "step", punctuation.BeginningOfTime), func(time int64) (err error) {
		if before != nil {
			err = before()
		}
		s.submit(time)
		return err
	}
	op.Persist("changes", savedAs[[]Change[K, V]]{
		settings: fmt.Sprint("a step of ", time.Duration(c.grid.At(0).To)), rules: upgrade.Of(op), save: func() []Change[K, V] { return s.list },
		load: func(saved []Change[K, V]) error {
			s.clear()
			for _, change := range saved {
				*s.place(change.Key) = change
			}
			return nil
		},
	})
	declared(op).Account.Add(func() state.Size { return state.Size{Bytes: s.size.Bytes(len(s.list))} })
	op.OnWatermark(func(watermark int64) error {
		if watermark < c.end.Get() {
			return nil
		}
		return c.finishStep()
	})
	return s
}

// place returns a key's change, whose Op is zero if it is new.
func (s *stepChanges[K, V]) place(key K) *Change[K, V] {
	if s.places != nil {
		slot, added := s.places.Insert(key)
		if !added {
			return &s.list[*s.places.At(slot)]
		}
		*s.places.At(slot), s.slots = len(s.list), append(s.slots, slot)
	}
	s.list = append(s.list, Change[K, V]{Key: key})
	return &s.list[len(s.list)-1]
}

// set notes that a key has a row, which replaces one if it had that.
func (s *stepChanges[K, V]) set(key K, value *V, had bool) {
	change := s.place(key)
	change.Value = *value
	switch {
	case change.Op == Remove, change.Op == 0 && had:
		change.Op = Replace
	case change.Op == 0:
		change.Op = Insert
	}
	if s.size.Due(1) {
		s.size.Sample(*change)
	}
}

func (s *stepChanges[K, V]) remove(key K, last *V) {
	if change := s.place(key); change.Op == Insert {
		change.Op = 0
	} else {
		change.Op, change.Value = Remove, *last
	}
}

func (s *stepChanges[K, V]) submit(time int64) {
	for i := range s.list {
		if s.list[i].Op != 0 {
			s.out.SubmitAt(s.list[i], time)
		}
	}
	s.clear()
}

func (s *stepChanges[K, V]) clear() {
	if s.places != nil {
		s.places.RemoveAll(s.slots)
	}
	clear(s.list)
	s.list, s.slots = s.list[:0], s.slots[:0]
}

// warmedKeys is for how many tuples state is fetched together, so that the cache misses overlap.
const warmedKeys = 64

// onKeyed sets an input's handler, which is given each tuple with its key and time. Warm is told of the keys that come next.
func onKeyed[K comparable, T any](in *weir.Input[T], keyOf func(*T) K, warm func([]K, []state.Slot), handle func(K, *T, int64) error) {
	graph.KeyedBy(*state.Held(in), func(tuple T) K { return keyOf(&tuple) })
	var keys [warmedKeys]K
	var slots [warmedKeys]state.Slot
	findKeys := func(tuples []T) (count int, err error) {
		defer panics.Into(&err)
		for ; count < min(len(tuples), len(keys)); count++ {
			keys[count] = keyOf(&tuples[count])
			keyed.MustCompare(keys[count])
		}
		return count, nil
	}
	in.OnSpan(func(tuples []T, times []int64) error {
		for done := 0; done < len(tuples); {
			count, failure := findKeys(tuples[done:])
			warm(keys[:count], slots[:count])
			for _, key := range keys[:count] {
				var time int64
				if times != nil {
					time = times[done]
				}
				if err := handle(key, &tuples[done], time); err != nil {
					return err
				}
				done++
				in.Handled(done)
			}
			if failure != nil {
				return failure
			}
		}
		return nil
	})
}
