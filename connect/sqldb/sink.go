package sqldb

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/actors"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/ops"
)

// Write adds a sink that appends a row to the table for each tuple, or with a key replaces the row that
// has it. Values gives one for each column: anything that the driver takes as a parameter, or a typesys.Value.
//
// With a checkpoint store the output is exactly-once. Tuples are saved in each checkpoint, and once that is
// durable they are written in one transaction, together with the job's row in the table weir_receipts. The sink
// asks for a checkpoint whenever it has gathered 16 MiB. Without a store it writes as it goes, each tuple
// once through any outage; but a crash loses what was not yet out, and a new run writes all that it produces.
//
// A tuple that the database refuses goes to the error output, and the others are written. If nothing is
// connected there, the run fails and the whole transaction is left for the next.
func Write[T any](stream weir.Stream[T], db *sql.DB, table Table, values func(T) []any) *weir.Operator {
	return add(stream, db, table, values, func(T) bool { return false })
}

// Apply is [Write] for a stream of changes: a removal deletes its row, and any other change inserts or replaces
// it. The table needs a key whose columns stand for the key of the changes. Of a key's changes in one
// transaction only the last is written, or if that is refused, the one before.
func Apply[K comparable, V any](changes weir.Stream[ops.Change[K, V]], db *sql.DB, table Table, values func(K, V) []any) *weir.Operator {
	op := add(changes, db, table, func(c ops.Change[K, V]) []any { return values(c.Key, c.Value) },
		func(c ops.Change[K, V]) bool { return c.Op == ops.Remove })
	op.Require(values != nil, "the function that gives the values is nil")
	op.Require(len(table.Key) > 0, "changes need a table with a key")
	return op
}

type sink[T any] struct {
	op      *weir.Operator
	node    *actors.Node
	in      *weir.Input[T]
	writer  *writer
	values  func(T) []any
	removes func(T) bool
	weigh   func(*T) int64

	saved savedSink[T]
	// rows has one for each pending tuple, and sealed is how many of them are in the latest snapshot.
	rows     []row
	sealed   int
	gathered broker.Gathered
}

type savedSink[T any] struct {
	Table string
	// Job names the receipt. It is made up at the first start, so a new store is a new job.
	Job    string
	Output broker.Backlog[T]
	// Refused is on its way to the error output.
	Refused []refusedTuple[T]
	Ended   bool
}

type refusedTuple[T any] struct {
	Tuple  T
	Reason string
}

// add makes an operator and not a [weir.Sink], which could fail only the tuple that it is being given.
func add[T any](stream weir.Stream[T], db *sql.DB, table Table, values func(T) []any, removes func(T) bool) *weir.Operator {
	op := weir.NewOperator(stream.Pipeline(), "sink")
	op.Require(db != nil, "the database is nil")
	op.Require(values != nil, "the function that gives the values is nil")
	op.Refuse("", table.check())
	s := &sink[T]{op: op, node: (*state.Held(op)).Node, in: weir.NewInput(op, "in", stream), writer: newWriter(db, table),
		values: values, removes: removes, weigh: footprint.Weigher[T]()}
	s.in.OnTuple(s.take)
	op.Persist("output", s)
	op.OnOpen(s.open)
	op.OnIdle(s.flush)
	op.OnCommit(s.commit)
	op.OnEnd(s.end)
	op.OnClose(s.close)
	// The last rows are written after the input has ended, and may still be refused.
	state.Held(s.node).LingerWhile(func() bool { return len(s.saved.Output.Pending)+len(s.saved.Refused) > 0 })
	return op
}

func (s *sink[T]) open() error {
	output := &s.saved.Output
	if s.saved.Ended && len(output.Pending) == 0 {
		return nil
	}
	if s.saved.Job == "" {
		s.saved.Table, s.saved.Job = s.writer.table.Name, rand.Text()
	}
	s.writer.strict = s.node.Hooks.Reject == nil
	if err := s.writer.open(s.op.Context(), s.saved.Job, output.Published, output.Last()); err != nil {
		return s.writer.describe(err)
	}
	s.rows = make([]row, len(output.Pending))
	for i, tuple := range output.Pending {
		// It was sound when it came, but the program may have changed since.
		if err := fault.Guard(func() (err error) {
			s.rows[i], err = s.rowOf(tuple)
			return err
		}); err != nil {
			s.rows[i].unfit = err
		}
	}
	s.seal()
	return s.commit()
}

func (s *sink[T]) rowOf(tuple T) (row, error) {
	return s.writer.newRow(s.values(tuple), s.removes(tuple))
}

func (s *sink[T]) take(tuple T) error {
	if s.gathered >= broker.EagerLimit && !s.node.HasStore() {
		if err := s.flush(); err != nil {
			return err
		}
	}
	next, err := s.rowOf(tuple)
	if err != nil {
		return s.in.Reject(tuple, fault.BadTuple(err))
	}
	output := &s.saved.Output
	output.Pending, s.rows = append(output.Pending, tuple), append(s.rows, next)
	s.gathered.Add(s.op.Context(), int(footprint.Array[T](1)+s.weigh(&output.Pending[len(output.Pending)-1])+footprint.Slice(next.values)))
	return nil
}

func (s *sink[T]) end() error {
	if s.saved.Ended = true; len(s.rows) > 0 {
		s.node.RequestCheckpoint()
	}
	return nil
}

func (s *sink[T]) close() error {
	if !s.node.HasStore() {
		s.writer.dropReceipt()
	}
	return nil
}

// seal marks all that is held as what the next commit writes.
func (s *sink[T]) seal() { s.sealed, s.gathered = len(s.rows), 0 }

func (s *sink[T]) commit() error {
	if s.sealed == 0 {
		return nil
	}
	output := &s.saved.Output
	refusals, err := s.writer.publish(s.op.Context(), output.Published, s.rows[:s.sealed])
	if err != nil {
		return weir.Fatal(s.writer.describe(s.withTuple(err)))
	}
	for _, r := range refusals {
		s.saved.Refused = append(s.saved.Refused, refusedTuple[T]{output.Pending[r.Row], r.Reason})
	}
	output.Drop(output.Published + uint64(s.sealed))
	s.rows, s.sealed = slices.Delete(s.rows, 0, s.sealed), 0
	return nil
}

// withTuple shows the tuple of a refusal that ends the run.
func (s *sink[T]) withTuple(err error) error {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	return fmt.Errorf("it refused %.300s: %w; change the table, or connect the sink's error output to set such rows aside",
		fmt.Sprintf("%+v", s.saved.Output.Pending[r.Row]), fault.BadTuple(err))
}

// flush writes what need not wait for a checkpoint, and passes refused tuples on.
//
// Those leave after the checkpoint that held them, so a crash takes them back from wherever they went. The receipt then gives them again.
func (s *sink[T]) flush() error {
	if !s.node.HasStore() {
		s.seal()
		if err := s.commit(); err != nil {
			return err
		}
	}
	for ; len(s.saved.Refused) > 0; s.saved.Refused = s.saved.Refused[1:] {
		r := s.saved.Refused[0]
		if err := s.in.Reject(r.Tuple, fault.BadTuple(errors.New(r.Reason))); err != nil {
			return err
		}
	}
	s.saved.Refused = nil
	return nil
}

// CheckPersistent is called by the build.
func (s *sink[T]) CheckPersistent() error { return codec.Check[T]() }

// Snapshot implements [weir.Persistent].
func (s *sink[T]) Snapshot() ([]byte, error) {
	s.seal()
	return codec.Marshal(s.saved)
}

// Restore implements [weir.Persistent].
func (s *sink[T]) Restore(snapshot []byte) error {
	var saved savedSink[T]
	if err := codec.Upgrade(snapshot, &saved, upgrade.Of(s.op)); err != nil {
		return err
	}
	if saved.Table != s.writer.table.Name {
		return fmt.Errorf("it wrote to table %q, and would now write to %q", saved.Table, s.writer.table.Name)
	}
	s.saved, s.rows, s.sealed = saved, nil, 0
	return nil
}
