package aggregate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

const (
	opTable  = "table"
	opLookup = "lookup"
)

// timedRow is a whole row, as --lookup needs them. Its time is zero if it has none.
type timedRow struct {
	Row  typesys.Row
	Time int64
}

// wholeRow implements [placedRow].
type wholeRow struct{ row typesys.Row }

func (r wholeRow) Input() string    { return r.row.Input() }
func (r wholeRow) Line() int64      { return r.row.Line() }
func (r wholeRow) Row() typesys.Row { return r.row }

func timeOfRow(r timedRow) int64 { return r.Time }

// lookup is what --lookup adds to a job.
type lookup struct {
	rows, table *file.Source[timedRow]
	// own and theirs are the columns of the key.
	own, theirs []string
	// inTable has, for each field of the query, its column in the table, or "" if it is the row's.
	inTable   []string
	unmatched cli.Tally
}

func parseOn(pairs []string) (own, theirs []string, _ error) {
	for _, pair := range pairs {
		left, right, found := strings.Cut(pair, "=")
		if left, right = strings.TrimSpace(left), strings.TrimSpace(right); !found {
			right = left
		}
		if left == "" || right == "" {
			return nil, nil, fmt.Errorf("--on %q: write FIELD=COLUMN, or one name that both files have", pair)
		}
		own, theirs = append(own, left), append(theirs, right)
	}
	return own, theirs, nil
}

// timedRows reads whole rows, whose time is the first field if that is one.
func timedRows(fields []file.Field, options cli.Reading, paths ...string) *file.Source[timedRow] {
	decode := func(record *file.Record, r *timedRow) (err error) {
		if r.Row = record.Row(); fields[0].Time {
			r.Time, err = record.Time(0)
		}
		return err
	}
	return file.Project(fields, func() file.Decoder[timedRow] { return decode }, paths...).With(options.ForSource()...)
}

func fieldsOf(time string, names []string) (fields []file.Field) {
	if time != "" {
		fields = []file.Field{{Name: time, Time: true}}
	}
	for _, name := range names {
		fields = append(fields, file.Field{Name: name})
	}
	return fields
}

func hasColumn(columns []string, name string) bool {
	outer, _, _ := strings.Cut(name, ".")
	return typesys.FindName(columns, name) >= 0 || typesys.FindName(columns, outer) >= 0
}

// openLookup reads the columns of the table, and makes a source of the inputs that may lack those.
func (j *job) openLookup(ctx context.Context) error {
	l, options := j.lookup, j.reading
	// The table is a file of its own, with its own delimiter, and is not followed.
	reading := cli.Reading{Zone: options.Zone, Decimal: options.Decimal, Encoding: options.Encoding, TimeFormat: options.TimeFormat}
	l.table = timedRows(fieldsOf(j.lookupTime, l.theirs), reading, j.lookupFile)
	columns, err := l.table.Columns(ctx)
	fields := fieldsOf(j.time, l.own)
	for _, name := range j.query.scope.Fields() {
		column := strings.TrimPrefix(name, cli.LookupPrefix)
		if len(columns) > 0 && !hasColumn(columns, column) {
			column = ""
		}
		l.inTable, fields = append(l.inTable, column), append(fields, file.Field{Name: name, Optional: column != ""})
	}
	l.rows = timedRows(fields, options, j.inputs...)
	j.source = l.rows
	return err
}

// preferOwn leaves a name to the inputs' column, where they have one.
func (l *lookup) preferOwn(fields, columns []string) {
	for i, name := range fields {
		if hasColumn(columns, name) && (l.inTable[i] == name || typesys.FindName(columns, name) >= 0) {
			l.inTable[i] = ""
		}
	}
}

// lookedUp returns the job's tuples with the table's columns, and the rows that cannot be read or come too late for that.
func (j *job) lookedUp(p *weir.Pipeline) (tuples weir.Stream[tuple], unreadable, late weir.Stream[leftOut]) {
	l := j.lookup
	rows, table := weir.From(p, l.rows).Named(opRead), weir.From(p, l.table).Named(opTable)
	j.pinSettings(rows.Operator())
	unreadable = unreadableRows(rows.Operator())
	if j.query.spec.EventTime() || j.lookupTime != "" {
		rows = weir.EventTimeUnix(rows, timeOfRow, time.Nanosecond, j.timeOptions()...).Named(opTime)
	}
	if j.lookupTime != "" {
		table = weir.EventTimeUnix(table, timeOfRow, time.Nanosecond, weir.UntilEnd()).Named("table time")
	}
	byKey := ops.KeyBy(rows, func(r timedRow) key { return rowkey.Of(r.Row, l.own) })
	tableByKey := ops.KeyBy(table, func(r timedRow) key { return rowkey.Of(r.Row, l.theirs) })
	var found weir.Stream[ops.Joined[timedRow, timedRow]]
	if j.lookupTime == "" {
		found = ops.Lookup(byKey, tableByKey)
	} else {
		var missed weir.Stream[timedRow]
		found, missed = ops.LookupAsOf(byKey, tableByKey)
		late = ops.Map(missed, func(r timedRow) leftOut { return leftOut{cli.Place{Input: r.Row.Input(), Line: r.Row.Line()}, r.Row} })
	}
	tuples, failed := j.decodeFound(found.Named(opLookup))
	return tuples, ops.Union(unreadable, failed), late
}

func (j *job) decodeFound(found weir.Stream[ops.Joined[timedRow, timedRow]]) (weir.Stream[tuple], weir.Stream[leftOut]) {
	op := weir.NewOperator(found.Pipeline(), "decode").Named("decode").Stateless()
	out, failed := weir.NewOutput[tuple](op, "out", weir.Preserving), weir.NewOutput[leftOut](op, "failed", weir.Free)
	op.Persist("unmatched", &j.lookup.unmatched)
	d, fields := j.query.newDecoder(j.source.Splits(), j.keepsRows(), nil), j.query.scope.Fields()
	values := make([]typesys.Value, len(fields))
	weir.NewInput(op, "in", found).OnTuple(func(pair ops.Joined[timedRow, timedRow]) error {
		r := pair.Left.Row
		for i, column := range j.lookup.inTable {
			if values[i] = r.Get(fields[i]); column != "" {
				values[i] = pair.Right.Row.Get(column)
			}
		}
		t, place := tuple{Head: head{time: pair.Left.Time}}, cli.Place{Input: r.Input(), Line: r.Line()}
		switch _, err := d.fill(values, wholeRow{r}, &t); {
		case errors.Is(err, typesys.ErrAmbiguousNumber):
			return weir.Fatal(fmt.Errorf("%s:%d: %w; settle it with --decimal point or --decimal comma", place.Input, place.Line, err))
		case err != nil:
			place.Reason = err.Error()
			failed.Submit(unreadableRow(place, r.String()))
			return nil
		case !pair.HasRight:
			j.lookup.unmatched.Add(place)
		}
		out.Submit(t)
		return nil
	})
	return out.Stream(), failed.Stream()
}
