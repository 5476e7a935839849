package ops

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
)

// Op says what a [Change] does. It is written as its name.
type Op uint8

// The three changes to a row.
const (
	Insert Op = iota + 1
	Replace
	Remove
)

var opNames = []string{Insert: "insert", Replace: "replace", Remove: "remove"}

// String returns "insert", "replace" or "remove".
func (op Op) String() string {
	if op < Insert || op > Remove {
		return fmt.Sprintf("op(%d)", uint8(op))
	}
	return opNames[op]
}

// MarshalText gives the name.
func (op Op) MarshalText() ([]byte, error) { return []byte(op.String()), nil }

// UnmarshalText reads a name.
func (op *Op) UnmarshalText(text []byte) error {
	i := slices.Index(opNames, string(text))
	if i < int(Insert) {
		return fmt.Errorf("%.40q is not insert, replace or remove", text)
	}
	*op = Op(i)
	return nil
}

// Change inserts, replaces or removes the row of a key. Applying a stream of them in order gives a table.
//
// [Latest], [Running], [RunningTop] and [RunningJoin] make such streams. Each takes a step of event time, aligned
// to the epoch; zero makes each instant a step. A step's changes are merged to one for each key, and leave when
// the watermark reaches its end. The table then holds the answer for all tuples before that time. A tuple
// that is behind the watermark is not late: it counts in the step that is under way.
//
// These operators spread their keys over [weir.WithShards], so the functions that they are given may run on several goroutines at once.
type Change[K comparable, V any] struct {
	Op  Op `json:"op"`
	Key K  `json:"key"`
	// Value is, in a removal, the last that the row had.
	Value V `json:"value"`
}

// ChangeOption changes what an operator that gives a [Change] does.
type ChangeOption func(*changeSettings)

type changeSettings struct{ lifetime time.Duration }

// TimeToLive removes a row, or a key of tuples that are not changes, once so much event time has passed
// without a further tuple for it. It must be longer than the step. Reports count these as dropped, "state expired".
func TimeToLive(lifetime time.Duration) ChangeOption {
	return func(s *changeSettings) { s.lifetime = lifetime }
}

// Rows is the keyed input of an operator that takes either plain tuples, from [KeyBy], or changes, from [GroupBy].
type Rows[K comparable, T any] interface{ keyed() Keyed[K, T] }

type rowSource[K comparable, T any] struct {
	// Keyed has no stream if there are changes.
	Keyed[K, T]
	changes   weir.Stream[edit[T]]
	removable bool
}

// edit is a change with its key as bytes, so that operators need not know the key's type.
type edit[T any] struct {
	Value T
	// ID is empty for a plain tuple.
	ID string
	// Time is its own, which may be behind the watermark.
	Time    int64
	Removes bool
}

// keyed does not give a rowSource, or every program with a KeyBy would compile the ports for its edits.
func (k Keyed[K, T]) keyed() Keyed[K, T] { return k }

// GroupBy is [KeyBy] for a stream of changes. A row that is replaced may move to another group.
// Changes apply in the order of their event times, so a key's times must not fall. With a lag of zero, one input keeps its own order.
func GroupBy[J, K comparable, T any](changes weir.Stream[Change[J, T]], key func(T) K) Rows[K, T] {
	encoder, id, text := codec.NewEncoder[J](), new(J), []byte(nil)
	edits := caughtUp(changes, func(c Change[J, T], time int64) edit[T] {
		var err error
		*id = c.Key
		if text, err = encoder.Append(text[:0], id); err != nil {
			panic(err)
		}
		return edit[T]{c.Value, string(text), time, c.Op == Remove}
	})
	edits.Operator().Refuse("in", codec.Check[J]())
	return rowSource[K, T]{Keyed: Keyed[K, T]{key: key}, changes: edits, removable: true}
}

// sourceOf returns an input that the build refuses in place of a nil one.
func sourceOf[K comparable, T any](input Rows[K, T]) rowSource[K, T] {
	source, ofChanges := input.(rowSource[K, T])
	if !ofChanges && input != nil {
		source.Keyed = input.keyed()
	}
	return source
}

func (s rowSource[K, T]) pipeline() *weir.Pipeline {
	if s.removable {
		return s.changes.Pipeline()
	}
	return s.stream.Pipeline()
}

// edits gives the input's tuples, which have [caughtUp].
func (s rowSource[K, T]) edits() weir.Stream[edit[T]] {
	if s.removable {
		return s.changes
	}
	return caughtUp(s.stream, func(tuple T, time int64) edit[T] { return edit[T]{Value: tuple, Time: time} })
}
