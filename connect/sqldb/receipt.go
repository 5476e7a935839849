package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/fault"
)

// receiptsTable has a row for each job. It changes in the transaction that writes the job's rows, so it says
// exactly how many of them are dealt with, and which of the last transaction's were refused.
const receiptsTable = "weir_receipts"

// refusal is a row that the database would not take. Row is its place in its transaction.
type refusal struct {
	Row    int    `json:"row"`
	Reason string `json:"reason"`
}

func (r *refusal) Error() string { return r.Reason }

// createReceipts looks first, since even CREATE TABLE IF NOT EXISTS needs the right to create tables.
func (w *writer) createReceipts(ctx context.Context) error {
	look := func() error {
		_, err := w.db.ExecContext(ctx, "SELECT 1 FROM "+w.receipts+" WHERE 1 = 0")
		return err
	}
	if err := look(); err == nil || causeOf(err) == fault.Outage {
		return err
	}
	_, err := w.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+w.receipts+
		" (job text PRIMARY KEY, target text NOT NULL, owner text NOT NULL, written bigint NOT NULL, refused text NOT NULL)")
	if err != nil && look() != nil { // another job may have been creating it
		return fmt.Errorf("create or read %s: %w", w.receipts, err)
	}
	return nil
}

// claim makes this run the receipt's owner, and checks that the receipt goes with a checkpoint that holds the
// rows after published, up to last. A run that is refused leaves the owner as it was.
func (w *writer) claim(ctx context.Context, published, last uint64) error {
	tx, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	w.owner = rand.Text()
	var written uint64
	err = tx.QueryRowContext(ctx, "UPDATE "+w.receipts+" SET owner = $1 WHERE job = $2 RETURNING written", w.owner, w.job).Scan(&written)
	switch missing := errors.Is(err, sql.ErrNoRows); {
	case missing && last == 0:
		_, err = tx.ExecContext(ctx, "INSERT INTO "+w.receipts+" (job, target, owner, written, refused) VALUES ($1, $2, $3, 0, '[]')", w.job, w.table.Name, w.owner)
	case missing:
		err = broker.Permanentf("%w: %s has no row for job %s, so this is another database or the row was deleted", weir.ErrIncompatible, w.receipts, w.job)
	case err == nil && written < published:
		err = broker.Permanentf("%w: %w", weir.ErrIncompatible, errLost(written, published))
	case err == nil && written != published && written != last:
		err = broker.Permanentf("%w: %w: it has written %d rows, and this checkpoint goes to %d", weir.ErrIncompatible, ErrFenced, written, last)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

func errLost(written, published uint64) error {
	return fmt.Errorf("the database has lost output, as after restoring a backup: its receipt is for %d rows, but %d were committed", written, published)
}

// lock reads the receipt by writing to it. That waits for a transaction whose outcome is not yet known, and keeps others out.
func (w *writer) lock(ctx context.Context, tx *sql.Tx) (written uint64, refusals []refusal, err error) {
	defer w.watch(ctx)()
	var refused string
	err = tx.QueryRowContext(ctx, "UPDATE "+w.receipts+" SET owner = owner WHERE job = $1 AND owner = $2 RETURNING written, refused", w.job, w.owner).Scan(&written, &refused)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil, broker.Permanentf("%w, or the row of job %s was deleted from %s", ErrFenced, w.job, w.receipts)
	}
	if err != nil {
		return 0, nil, err
	}
	if err := json.Unmarshal([]byte(refused), &refusals); err != nil {
		return 0, nil, w.errDamaged()
	}
	return written, refusals, nil
}

func (w *writer) errDamaged() error {
	return broker.Permanentf("the row of job %s in %s is damaged", w.job, w.receipts)
}

// sign updates the receipt and commits.
func (w *writer) sign(ctx context.Context, tx *sql.Tx, written uint64, refusals []refusal) error {
	defer w.watch(ctx)()
	refused, err := json.Marshal(append([]refusal{}, refusals...))
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE "+w.receipts+" SET written = $1, refused = $2 WHERE job = $3", int64(written), string(refused), w.job); err != nil {
		return err
	}
	return tx.Commit()
}

// dropReceipt is for a job that cannot be resumed. If it fails, a row that nothing reads is left behind.
func (w *writer) dropReceipt() {
	ctx, cancel := context.WithTimeout(context.Background(), broker.FirstTimeout)
	defer cancel()
	_, _ = w.db.ExecContext(ctx, "DELETE FROM "+w.receipts+" WHERE job = $1", w.job)
}
