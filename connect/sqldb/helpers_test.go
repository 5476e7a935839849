package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/supervisor"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("want an error with %q, got %v", word, err)
		}
	}
}

// database is an empty one of either kind.
type database struct {
	*sql.DB
	t       *testing.T
	address string
	// schema is where its tables are.
	schema string
}

func newSQLite(t *testing.T) database {
	return openDatabase(t, "sqlite", "file:"+filepath.ToSlash(filepath.Join(t.TempDir(), "test.db"))+"?_pragma=synchronous(off)", "main")
}

func openDatabase(t *testing.T, driverName, address, schema string) database {
	db, err := sql.Open(driverName, address)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return database{db, t, address, schema}
}

func (d database) exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		_, err := d.ExecContext(d.t.Context(), statement)
		must(d.t, err)
	}
}

// want checks the one column of a query's rows, which it joins with spaces.
func (d database) want(query, want string) {
	d.t.Helper()
	rows, err := d.QueryContext(d.t.Context(), query)
	must(d.t, err)
	defer rows.Close()
	var cells []string
	for rows.Next() {
		cells = append(cells, "")
		must(d.t, rows.Scan(&cells[len(cells)-1]))
	}
	if must(d.t, rows.Err()); strings.Join(cells, " ") != want {
		d.t.Fatalf("%s gives\n%s\nwant\n%s", query, strings.Join(cells, " "), want)
	}
}

// faulty returns the same database, on which each commit goes through around.
func (d database) faulty(around func(commit func() error) error) *sql.DB {
	db := sql.OpenDB(faultyConnector{d, around})
	d.t.Cleanup(func() { must(d.t, db.Close()) })
	return db
}

type faultyConnector struct {
	inner  database
	around func(commit func() error) error
}

func (c faultyConnector) Driver() driver.Driver { return c.inner.Driver() }

func (c faultyConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.inner.address)
	if err != nil {
		return nil, err
	}
	return faultyConn{conn.(fullConn), c.around}, nil
}

type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

type faultyConn struct {
	fullConn
	around func(commit func() error) error
}

func (c faultyConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.fullConn.BeginTx(ctx, options)
	return faultyTx{tx, c.around}, err
}

type faultyTx struct {
	driver.Tx
	around func(commit func() error) error
}

func (tx faultyTx) Commit() error {
	defer func() { _ = tx.Rollback() }()
	return tx.around(tx.Tx.Commit)
}

type item struct {
	ID, N int64
}

const createItems = "CREATE TABLE items (id bigint NOT NULL, n bigint CHECK (n >= 0))"

var items = Table{Name: "items", Columns: []string{"id", "n"}}

func itemValues(i item) []any { return []any{i.ID, i.N} }

// numbered has the ids from 1 to count, of which the table refuses each multiple of bad.
func numbered(count, bad int64) (all []item) {
	for id := int64(1); id <= count; id++ {
		if all = append(all, item{id, id}); bad > 0 && id%bad == 0 {
			all[id-1].N = -id
		}
	}
	return all
}

func stored(store supervisor.Store, options ...weir.Option) *weir.Pipeline {
	return weir.New("test", append(options, weir.WithCheckpoints(store, time.Hour))...)
}

// paced is a source that replays, and asks for a checkpoint after each so many tuples.
type paced[T any] struct {
	tuples      []T
	every, next int
}

func (*paced[T]) Open(context.Context) error { return nil }

func (*paced[T]) Close() error { return nil }

func (s *paced[T]) Read(ctx context.Context, fetch *weir.Fetch[T]) error {
	end := min(s.next+s.every, len(s.tuples))
	if fetch.Values, s.next = append(fetch.Values, s.tuples[s.next:end]...), end; end == len(s.tuples) {
		return io.EOF
	}
	weir.RequestCheckpoint(ctx)
	return nil
}

func (s *paced[T]) Snapshot() ([]byte, error) { return codec.Marshal(s.next) }

func (s *paced[T]) Restore(snapshot []byte) error { return codec.Unmarshal(snapshot, &s.next) }

// kept is a sink that goes back with a checkpoint, as a file does.
type kept[T any] struct{ tuples []T }

func (*kept[T]) Open(context.Context) error { return nil }

func (*kept[T]) Close() error { return nil }

func (s *kept[T]) Write(_ context.Context, tuple T) error {
	s.tuples = append(s.tuples, tuple)
	return nil
}

func (s *kept[T]) Snapshot() ([]byte, error) { return codec.Marshal(s.tuples) }

func (s *kept[T]) Restore(snapshot []byte) error { return codec.Unmarshal(snapshot, &s.tuples) }

func keepErrors[T any](op *weir.Operator) *kept[weir.Failure[T]] {
	failures := new(kept[weir.Failure[T]])
	weir.To(weir.Errors[T](op), failures).Named("failures")
	return failures
}

func tuplesOf[T any](failures *kept[weir.Failure[T]]) string {
	var tuples []T
	for _, f := range failures.tuples {
		tuples = append(tuples, f.Tuple)
	}
	return fmt.Sprint(tuples)
}

// feeding starts a job that writes what is sent to it.
func feeding(t *testing.T, p *weir.Pipeline, db *sql.DB) (send func(...item), _ *weir.Run, _ error) {
	feed := weir.NewFeed[item](p)
	feed.Stream().Named("in")
	Write(feed.Stream(), db, items, itemValues).Named("out")
	run, err := p.Start(t.Context())
	return func(all ...item) {
		for _, i := range all {
			must(t, feed.Send(t.Context(), i))
		}
	}, run, err
}

func awaitOutage(t *testing.T, run *weir.Run, words string) {
	t.Helper()
	for {
		for _, op := range run.Report().Operators {
			if op.Outage != "" && strings.Contains(op.Outage, words) {
				return
			}
		}
		select {
		case <-run.Done():
			_, err := run.Wait()
			t.Fatalf("the run ended without an outage: %v", err)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func second[T any](_ T, err error) error { return err }
