package live

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

// Table holds the rows of a stream of changes, for any goroutine to read during the run.
// A reader may find some of a step's changes applied and others not yet.
type Table[K comparable, V any] struct {
	op   *weir.Operator
	rows *weir.KeyedState[K, V]
}

// Hold adds a sink with a name, which applies changes to a table. The table is saved in checkpoints.
func Hold[K comparable, V any](name string, changes weir.Stream[ops.Change[K, V]]) *Table[K, V] {
	op := weir.NewOperator(changes.Pipeline(), "table").Named(name).ToleratesReplay()
	t := &Table[K, V]{op, weir.NewKeyedState[K, V](op, "rows")}
	weir.NewInput(op, "in", changes).OnTuple(func(c ops.Change[K, V]) error {
		if c.Op == ops.Remove {
			t.rows.Delete(c.Key)
		} else {
			t.rows.Set(c.Key, c.Value)
		}
		return nil
	})
	return t
}

// Get returns a key's row.
func (t *Table[K, V]) Get(ctx context.Context, key K) (value V, found bool, err error) {
	return t.rows.Query(ctx, key)
}

// Keys returns the keys, in order.
func (t *Table[K, V]) Keys(ctx context.Context) ([]K, error) {
	answer := make(chan []K, 1) // the query may outlast a cancelled caller
	err := t.op.Query(ctx, func() error {
		keys := make([]K, 0, t.rows.Len())
		for key := range t.rows.All() {
			keys = append(keys, key)
		}
		answer <- keys
		return nil
	})
	if err != nil {
		return nil, err
	}
	return <-answer, nil
}
