package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/fault"
)

// The limits of one statement. Larger ones gain little, and SQLite's time grows with the square of the parameters.
const mostRows, mostParameters = 256, 2048

// care is how much a transaction does to find refused rows. It rises each time that one is refused as a whole.
type care uint8

const (
	trusting care = iota
	// guarded puts each statement under a savepoint, and halves those that are refused.
	guarded
	// immediate also has deferred constraints checked by each statement.
	immediate
)

// shape tells one statement from another.
type shape struct {
	rows    int
	removes bool
}

// transaction is one attempt at writing some rows.
type transaction struct {
	*writer
	tx       *sql.Tx
	rows     []row
	care     care
	refusals []refusal
	args     []any
}

// writeAll writes only the last row of each key: a statement cannot change a row twice, and PostgreSQL slows
// down with each version that a transaction leaves. If that row is refused, the one before it takes its place.
func (t *transaction) writeAll(ctx context.Context) error {
	if t.care == immediate {
		// SQLite has no such statement. Its commit then fails again, which ends the run.
		if err := t.exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); causeOf(err) == fault.Outage {
			return err
		}
	}
	due, earlier := latest(t.rows)
	for len(due) > 0 {
		known := len(t.refusals)
		// Removals come first, as they may free a value that is unique.
		for _, removes := range []bool{true, false} {
			if err := t.writeMany(ctx, slices.DeleteFunc(slices.Clone(due), func(i int) bool { return t.rows[i].removes != removes })); err != nil {
				return err
			}
		}
		due = nil
		for _, r := range t.refusals[known:] {
			if before := earlier[r.Row]; before >= 0 {
				due = append(due, before)
			}
		}
		slices.Sort(due)
	}
	slices.SortFunc(t.refusals, func(a, b refusal) int { return cmp.Compare(a.Row, b.Row) })
	return nil
}

// latest returns the places of the rows that no later one replaces, and for each row that of the one it replaces, or -1.
func latest(rows []row) (places, earlier []int) {
	last, replaced := map[string]int{}, make([]bool, len(rows))
	earlier = make([]int, len(rows))
	for i, r := range rows {
		if earlier[i] = -1; r.key == "" {
			continue
		}
		if before, found := last[r.key]; found {
			earlier[i], replaced[before] = before, true
		}
		last[r.key] = i
	}
	for i := range rows {
		if !replaced[i] {
			places = append(places, i)
		}
	}
	return places, earlier
}

// writeMany cuts the rows into powers of two, so that the driver has few statements to prepare.
func (t *transaction) writeMany(ctx context.Context, places []int) error {
	most := max(1, min(mostRows, mostParameters/len(t.table.Columns)))
	for len(places) > 0 {
		count := 1 << (bits.Len(uint(min(len(places), most))) - 1)
		if err := t.write(ctx, places[:count]); err != nil {
			return err
		}
		places = places[count:]
	}
	return nil
}

func (t *transaction) write(ctx context.Context, places []int) error {
	if t.care < guarded {
		return t.send(ctx, places)
	}
	if err := t.exec(ctx, "SAVEPOINT weir"); err != nil {
		return err
	}
	reason := t.send(ctx, places)
	if reason == nil {
		return t.exec(ctx, "RELEASE SAVEPOINT weir")
	}
	if causeOf(reason) != fault.Tuple {
		return reason
	}
	for _, undo := range []string{"ROLLBACK TO SAVEPOINT weir", "RELEASE SAVEPOINT weir"} {
		if err := t.exec(ctx, undo); err != nil {
			return fmt.Errorf("going on after %q: %w", reason.Error(), err)
		}
	}
	if half := len(places) / 2; half > 0 {
		if err := t.write(ctx, places[:half]); err != nil {
			return err
		}
		return t.write(ctx, places[half:])
	}
	refused := refusal{places[0], reason.Error()}
	if t.strict {
		return broker.Permanent(&refused)
	}
	t.refusals = append(t.refusals, refused)
	return nil
}

// send runs one statement for rows that are all removals, or none.
func (t *transaction) send(ctx context.Context, places []int) error {
	t.args = t.args[:0]
	for _, i := range places {
		if unfit := t.rows[i].unfit; unfit != nil {
			return fault.BadTuple(unfit)
		}
		t.args = append(t.args, t.rows[i].values...)
	}
	wanted := shape{len(places), t.rows[places[0]].removes}
	if t.statements[wanted] == "" {
		spell := t.table.insert
		if wanted.removes {
			spell = t.table.delete
		}
		t.statements[wanted] = spell(wanted.rows)
	}
	return t.exec(ctx, t.statements[wanted], t.args...)
}

func (t *transaction) exec(ctx context.Context, statement string, args ...any) error {
	defer t.watch(ctx)()
	_, err := t.tx.ExecContext(ctx, statement, args...)
	return err
}
