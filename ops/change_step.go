package ops

import (
	"math"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/punctuation"
)

const droppedExpired = "state expired"

// changer is what the operators that give changes have in common. Their tuples come through an
// orderer, so each belongs to the step in progress, which is the one that holds the last watermark.
type changer struct {
	pipeline *weir.Pipeline
	op       *weir.Operator
	step     time.Duration
	grid     windowop.Grid
	changeSettings
	// finish gives the changes that have been noted in the step in progress.
	finish func() error
}

func newChanger(p *weir.Pipeline, kind string, step time.Duration, options []ChangeOption) *changer {
	c := &changer{pipeline: p, op: weir.NewOperator(p, kind), step: step, grid: windowop.Steps(step), changeSettings: option.Apply(changeSettings{}, options)}
	c.op.Require(step >= 0, "the step cannot be %v", step)
	c.op.Require(c.lifetime == 0 || c.lifetime > max(step, 1), "the time to live must be longer than the step, but is %v", c.lifetime)
	if c.lifetime == 0 {
		caveat(c.op, weir.NoteUnbounded, "its state has no time limit; give it one with TimeToLive")
	}
	return c
}

// end returns the end of the step in progress.
func (c *changer) end() int64 { return c.grid.At(declared(c.op).Node.PassedWatermark()).To }

// shardSteps gives the operator its input, from an orderer. The handler notes its changes in [stepNotes], and only an expiry submits any.
func shardSteps[K comparable, T, C any](c *changer, ordered weir.Stream[T], out *weir.Output[C], keyOf func(T) K, handler func(K, T) error) *weir.Sharded[K, C] {
	// Keys expire before the watermark's handler runs, but in later steps than the one in progress.
	divert(c.op, func(C, int64) bool {
		_ = c.finish() // only an aggregate can fail, and its rows expire in an earlier stage
		return false
	})
	c.op.OnWatermarkFrom(c.end, func(watermark int64) error {
		if watermark < c.end() {
			return nil
		}
		return c.finish()
	})
	return shardLightly(c.op, stageInput(c.op, ordered), out, keyOf, handler)
}

// deadline returns the end of the step in which something expires that was set at a time.
func (c *changer) deadline(time int64) int64 {
	if c.lifetime == 0 {
		return keyedop.NoDeadline
	}
	grid := windowop.Steps(c.step) // that of the changer remembers, and so is not for shards
	return min(grid.At(min(time, math.MaxInt64-int64(c.lifetime))+int64(c.lifetime)-1).To, keyedop.NoDeadline-1)
}

// renewed returns the deadline of a key whose tuple is being handled.
func renewed[K comparable, V any](c *changer, part *keyedop.Part[K, V], key K) int64 {
	if c.lifetime == 0 {
		return keyedop.NoDeadline
	}
	due := c.deadline(max(part.Time(key), c.op.Watermark()))
	if old := part.Deadline(key); old != keyedop.NoDeadline {
		return max(due, old)
	}
	return due
}

// expire has remove submit the removal of each entry whose time to live is over. The end of input removes none.
func expire[K comparable, V any](c *changer, part *keyedop.Part[K, V], remove func(K, V)) {
	if c.lifetime == 0 {
		return
	}
	expired := c.op.DropCounter(droppedExpired)
	part.Schedule(keyedop.InEventTime, keyedop.Expiry[K, V]{Handler: func(key K, value V, due int64) error {
		if part.Op.Node.Watermark() != punctuation.EndOfTime {
			part.SetTime(key, due-1)
			remove(key, value)
			expired.Add(1)
		}
		return nil
	}})
}

// setting returns what gives a key a row.
func setting(had bool) Op {
	if had {
		return Replace
	}
	return Insert
}

// rowChange merges the changes to a row. Its Op is zero if they come to nothing.
type rowChange[V any] struct {
	Op    Op
	Value V
}

// set notes that there is a row. Had says whether there was one just before.
func (c *rowChange[V]) set(had bool) {
	if c.Op == 0 || c.Op == Remove {
		c.Op = setting(had || c.Op == Remove)
	}
}

func (c *rowChange[V]) remove() {
	if c.Op == Insert {
		c.Op = 0
	} else {
		c.Op = Remove
	}
}
