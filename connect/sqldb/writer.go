package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/typesys"
)

// row is a tuple as the database gets it.
type row struct {
	// values has one for each column, or in a removal for each of the key.
	values []any
	// key is equal for rows with equal keys, and empty if the table has none.
	key     string
	removes bool
	// unfit is why the row cannot be sent.
	unfit error
}

// writer commits a job's rows to a table, each once and in order.
//
// Every transaction begins by locking the receipt, which says whether its rows are still to be
// written. So a crash, a restart of the server and a lost answer to a commit are all mended in one way.
type writer struct {
	waiter
	db       *sql.DB
	table    Table
	keyAt    []int
	receipts string
	// strict says that a refused row has nowhere to go.
	strict bool

	job, owner string
	kinds      []columnKind
	statements map[shape]string
}

func newWriter(db *sql.DB, table Table) *writer {
	table.Columns, table.Key = slices.Clone(table.Columns), slices.Clone(table.Key)
	return &writer{db: db, table: table, keyAt: table.keyPlaces(), receipts: table.beside(receiptsTable), statements: map[shape]string{}}
}

func (w *writer) describe(err error) error { return fmt.Errorf("table %s: %w", w.table.quoted(), err) }

// open checks the table, and takes the job over; see [writer.claim].
func (w *writer) open(ctx context.Context, job string, published, last uint64) error {
	w.job = job
	return w.retry(ctx, broker.OpenPatience, func() error {
		defer w.watch(ctx)()
		if err := w.inspect(ctx); err != nil {
			return err
		}
		if err := w.createReceipts(ctx); err != nil {
			return err
		}
		return w.claim(ctx, published, last)
	})
}

// inspect learns the columns' types, and finds what would stop every row before a checkpoint holds one.
func (w *writer) inspect(ctx context.Context) error {
	rows, err := w.db.QueryContext(ctx, w.table.probe())
	if err != nil {
		return err
	}
	types, err := rows.ColumnTypes()
	if err := errors.Join(err, rows.Close(), rows.Err()); err != nil {
		return err
	}
	w.kinds = make([]columnKind, len(types))
	for i, t := range types {
		w.kinds[i] = kindOf(strings.ToUpper(t.DatabaseTypeName()))
	}
	// Planning finds a missing right, and a key without a unique index.
	if _, err := w.db.ExecContext(ctx, "EXPLAIN "+w.table.insert(1), make([]any, len(types))...); causeOf(err) != fault.Tuple {
		return err
	}
	return nil
}

func (w *writer) newRow(given []any, removes bool) (row, error) {
	if len(given) != len(w.kinds) {
		return row{}, fmt.Errorf("it has %d values for %d columns", len(given), len(w.kinds))
	}
	r := row{values: slices.Clone(given), removes: removes}
	for i, value := range given {
		if v, ok := value.(typesys.Value); ok {
			if err := w.kinds[i].check(v); err != nil {
				return row{}, fmt.Errorf("column %q: %w", w.table.Columns[i], err)
			}
			r.values[i] = w.kinds[i].parameter(v)
		}
	}
	id := make([]byte, 0, 64)
	for _, at := range w.keyAt {
		var null bool
		if id, null = appendKey(id, r.values[at]); null {
			return row{}, fmt.Errorf("column %q of its key is NULL, which equals no other", w.table.Columns[at])
		}
	}
	if r.key = string(id); removes {
		all := r.values
		r.values = make([]any, len(w.keyAt))
		for i, at := range w.keyAt {
			r.values[i] = all[at]
		}
	}
	return r, nil
}

// publish returns once the rows that follow so many are committed, with those of them that were refused.
func (w *writer) publish(ctx context.Context, published uint64, rows []row) (refusals []refusal, err error) {
	care := trusting
	err = w.retry(ctx, 0, func() (err error) {
		for {
			refusals, err = w.transact(ctx, published, rows, care)
			if care == immediate || causeOf(err) != fault.Tuple {
				return err
			}
			care++
		}
	})
	return refusals, err
}

func (w *writer) transact(ctx context.Context, published uint64, rows []row, care care) ([]refusal, error) {
	answered := w.watch(ctx)
	tx, err := w.db.BeginTx(ctx, nil)
	if answered(); err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	last := published + uint64(len(rows))
	switch written, refusals, err := w.lock(ctx, tx); {
	case err != nil:
		return nil, err
	case written < published:
		return nil, broker.Permanent(errLost(written, published))
	case written == last && !slices.ContainsFunc(refusals, func(r refusal) bool { return r.Row < 0 || r.Row >= len(rows) }):
		return refusals, nil
	case written != published:
		return nil, w.errDamaged()
	}
	t := &transaction{writer: w, tx: tx, rows: rows, care: care}
	if err := t.writeAll(ctx); err != nil {
		return nil, err
	}
	return t.refusals, w.sign(ctx, tx, last, t.refusals)
}
