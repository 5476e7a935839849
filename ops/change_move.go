package ops

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/keyedop"
)

// move puts a row in a group, or removes it. Unlike an [edit] it concerns one group, and so one shard.
type move[K comparable, T any] struct {
	Value T
	ID    string
	// Group is set by the locator, if there is one.
	Group K
	// Version counts the edits of the row's input. Serial is the version with which the row came into its group.
	Serial, Version, Time int64
	// Second says that the row is of the second input.
	Second, Removes bool
}

// Wrapped implements [fault.Wrapper].
func (m move[K, T]) Wrapped() fault.Wrapped {
	if sides, ok := any(m.Value).(interface {
		side(second bool) fault.Wrapped
	}); ok {
		return sides.side(m.Second)
	}
	return fault.Wrapped{Tuple: m.Value}
}

// mover makes the stages before an operator that holds rows. They turn edits into moves, step by step.
type mover[K comparable, T any] struct {
	*changer
	key     func(move[K, T]) K
	orderer *orderer[move[K, T]]
	// locator remembers each row's group. It is nil if no row is ever replaced or removed.
	locator *weir.Operator
	// try, if not nil, fails for a row that the operator could not take. Any shard may call it.
	try func(move[K, T]) error
}

func newMover[K comparable, T any](c *changer, removable bool, key func(move[K, T]) K) *mover[K, T] {
	m := &mover[K, T]{changer: c, key: key}
	if removable || c.lifetime > 0 {
		m.locator = weir.NewOperator(c.pipeline, "locate")
		declared(m.locator).Main, declared(c.op).Screen = declared(c.op), declared(m.locator)
	}
	m.orderer = newOrderer[move[K, T]](c.pipeline, c.grid)
	return m
}

func (m *mover[K, T]) locates() bool { return m.locator != nil }

// feedMover adds an input, whose rows fill puts in their moves.
func feedMover[K comparable, T, A any](m *mover[K, T], port string, edits weir.Stream[edit[A]], fill func(row *A, into *move[K, T])) {
	count := weir.NewState[int64](m.orderer.op, port+" count", 0)
	feedOrderer(m.orderer, port, edits, func(e *edit[A], into *move[K, T]) {
		version := count.Get() + 1
		count.Set(version)
		into.ID, into.Serial, into.Version, into.Time, into.Removes = e.ID, version, version, e.Time, e.Removes
		fill(&e.Value, into)
	})
}

// rowID tells rows apart: those of changes by their ID, and plain ones by their serial.
type rowID struct {
	ID     string
	Serial int64
	Second bool
}

type location[K comparable] struct {
	Group  K
	Serial int64
}

// moves returns the input of the operator.
func (m *mover[K, T]) moves() weir.Stream[move[K, T]] {
	if !m.locates() {
		return m.orderer.out.Stream()
	}
	op := m.locator
	out, rows := weir.NewOutput[move[K, T]](op, "out", weir.Free), keyedop.NewPart[rowID, location[K]](declared(op), "rows")
	var shards *weir.Sharded[rowID, move[K, T]]
	remove := func(id rowID, at location[K]) {
		shards.Submit(id, move[K, T]{Group: at.Group, Serial: at.Serial, Second: id.Second, Removes: true})
	}
	shards = shardLightly(op, stageInput(op, m.orderer.out.Stream()), out, idOfMove, func(id rowID, next move[K, T]) error {
		old, had := rows.Get(id)
		if next.Removes {
			rows.Remove(id)
			if had {
				remove(id, old)
			}
			return nil
		}
		// Whatever can fail comes before the row leaves its old group.
		next.Group = m.key(next)
		keyed.MustCompare(next.Group)
		if m.try != nil {
			if err := m.try(next); err != nil {
				return err
			}
		}
		if had && keyed.Equal(old.Group, next.Group) {
			next.Serial = old.Serial
		} else if had {
			remove(id, old)
		}
		if next.ID != "" || m.lifetime > 0 {
			rows.Put(id, location[K]{next.Group, next.Serial}, m.deadline(rows.Time(id)))
		}
		shards.Submit(id, next)
		return nil
	})
	if m.lifetime == 0 {
		return out.Stream()
	}
	expire(m.changer, rows, remove)
	// One watermark may bring the removals of several steps.
	return inCells(out.Stream(), m.grid)
}

func idOfMove[K comparable, T any](m move[K, T]) rowID {
	if m.ID == "" {
		return rowID{Serial: m.Serial, Second: m.Second}
	}
	return rowID{ID: m.ID, Second: m.Second}
}

// groupOf is the operator's key function.
func (m *mover[K, T]) groupOf(next move[K, T]) K {
	if m.locates() {
		return next.Group
	}
	return m.key(next)
}
