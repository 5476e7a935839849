package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
)

// mostQueryBytes bounds the answer to a query.
const mostQueryBytes = 1 << 30

// Query returns a source of a query's rows, such as the table of a lookup. Scan makes a tuple of the current row.
//
// The whole answer is read when the run starts, and may take 1 GiB of memory. Checkpoints hold
// the rows that are yet to be sent, so a resumed run goes on with the same answer.
func Query[T any](db *sql.DB, scan func(rows *sql.Rows, tuple *T) error, query string, args ...any) weir.Source[T] {
	return &querySource[T]{db: db, scan: scan, query: query, args: args, limit: mostQueryBytes}
}

type querySource[T any] struct {
	waiter
	db    *sql.DB
	scan  func(*sql.Rows, *T) error
	query string
	args  []any
	limit int64
	saved savedQuery[T]
}

type savedQuery[T any] struct {
	// Query is empty until a row has been sent.
	Query string
	Rest  []T
}

func (s *querySource[T]) Open(ctx context.Context) error {
	if s.db == nil || s.scan == nil || s.query == "" {
		return errors.New("it needs a database, a function that scans a row, and a query")
	}
	if s.saved.Query != "" {
		return nil
	}
	if err := s.retry(ctx, broker.OpenPatience, func() error { return s.load(ctx) }); err != nil {
		return fmt.Errorf("the query: %w", err)
	}
	return nil
}

func (s *querySource[T]) load(ctx context.Context) error {
	defer s.watch(ctx)()
	rows, err := s.db.QueryContext(ctx, s.query, s.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var all []T
	for weigh, size := footprint.Weigher[T](), int64(0); rows.Next(); {
		all = append(all, *new(T))
		tuple := &all[len(all)-1]
		if err := s.scan(rows, tuple); err != nil {
			return broker.Permanentf("row %d: %w", len(all), err)
		}
		if size += footprint.Array[T](1) + weigh(tuple); size > s.limit {
			return broker.Permanentf("its first %d rows take more than the limit of %d MiB; select fewer rows or columns", len(all), s.limit>>20)
		}
	}
	s.saved.Rest = all
	return rows.Err()
}

func (s *querySource[T]) Read(_ context.Context, fetch *weir.Fetch[T]) error {
	count := min(len(s.saved.Rest), cap(fetch.Values))
	fetch.Values = append(fetch.Values, s.saved.Rest[:count]...)
	if s.saved.Query, s.saved.Rest = s.query, s.saved.Rest[count:]; len(s.saved.Rest) > 0 {
		return nil
	}
	s.saved.Rest = nil
	return io.EOF
}

func (s *querySource[T]) Close() error { return nil }

func (s *querySource[T]) CheckPersistent() error { return codec.Check[T]() }

func (s *querySource[T]) Snapshot() ([]byte, error) {
	if s.saved.Query == "" {
		return codec.Marshal(savedQuery[T]{})
	}
	return codec.Marshal(s.saved)
}

func (s *querySource[T]) Restore(snapshot []byte) error {
	var saved savedQuery[T]
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if saved.Query != "" && saved.Query != s.query {
		return fmt.Errorf("its query was %q, and is now %q", saved.Query, s.query)
	}
	s.saved = saved
	return nil
}
