package pipefile

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/connect/sqldb"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

func postgresKinds() []kind {
	url := required("url", secretForm(), "Where the address and login are kept, as in `postgres://user:password@host/database`.")
	return []kind{
		{name: "postgres-query", help: "Reads the rows of a query once, as for the table of a lookup.",
			ports: "→ out", local: true, build: buildPostgresQuery, settings: []setting{
				url, required("query", anyText(), "The SQL. Its whole answer is read into memory."),
			}},
		{name: "postgres-sink", help: "Writes rows to a table of PostgreSQL, in transactions. With checkpoints, exactly once.",
			ports: "in →", local: true, takesChanges: true, build: buildPostgresSink, settings: []setting{
				url, required("table", anyText(), "`table` or `schema.table`. It must exist."),
				required("columns", listOf(column()), "The columns to write, spelt as in the table."),
				optional("key", listOf(column()), "Those of them that are unique. A row replaces the one with its key, and a removal deletes it."),
			}},
	}
}

// postgres returns the database that a secret names. Nothing is connected to before it is used.
func (p *plan) postgres(url value) *sql.DB {
	address := p.secret(url)
	if address == "" {
		return new(sql.DB) // the plan will not run
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The error would quote the address, and might not find the password to hide it.
		p.troubles.add(url.at, "url: it is not of the form postgres://user:password@host/database, or one of its options or their files is wrong")
		return new(sql.DB)
	}
	if _, chosen := config.RuntimeParams["timezone"]; !chosen || p.has("zone") {
		config.RuntimeParams["timezone"] = postgresZone(as[*time.Location](p.get("zone")))
	}
	db := stdlib.OpenDB(*config)
	p.closers = append(p.closers, func() { _ = db.Close() })
	return db
}

// postgresZone names the zone in which the server reads times that have no offset.
func postgresZone(zone *time.Location) string {
	if _, err := time.LoadLocation(zone.String()); err == nil {
		return zone.String()
	}
	// A fixed offset counts westward there.
	_, east := time.Time{}.In(zone).Zone()
	return "FIXED" + time.Time{}.In(time.FixedZone("", -east)).Format("-07:00")
}

// rowChange is a change whose row still has its op and its key.
type rowChange = ops.Change[struct{}, row]

func buildPostgresSink(s *step) {
	db := s.plan.postgres(s.get("url"))
	table := sqldb.Table{Name: s.string("table"), Columns: s.names(s.get("columns"), s.from("in")), Key: s.strings("key")}
	missing := s.plan.strings("missing")
	values := func(r row) []any {
		all := make([]any, len(table.Columns))
		for i, name := range table.Columns {
			if v := r.Get(name); !slices.Contains(missing, strings.TrimSpace(v.String())) {
				all[i] = v
			}
		}
		return all
	}
	ids, changes := s.changeKey("in")
	if !changes || len(table.Key) == 0 {
		s.require(!changes || hasAll(table.Columns, append(ids, opColumn)), s.value,
			fmt.Sprintf("it gets changes; give key: %q to keep the table up to date, or write the key and op to log them", ids))
		s.main(sqldb.Write(s.rows(), db, table, values))
		return
	}
	s.require(len(ids) == 0 || hasAll(table.Key, ids) && hasAll(ids, table.Key), s.get("key"),
		fmt.Sprintf("the key must be that of the changes, %q, or a row that changes would stay under its old key too", ids))
	readOp := checked(value{name: opColumn}, opOf)
	edits := ops.Map(s.rows(), func(r row) rowChange { return rowChange{Op: readOp(r), Value: r} })
	s.before("in", "changes", edits.Operator())
	s.main(sqldb.Apply(edits, db, table, func(_ struct{}, r row) []any { return values(r) }))
}

func hasAll(names, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return typesys.FindName(names, name) < 0 })
}

func buildPostgresQuery(s *step) {
	scanner := &rowScanner{input: s.name, zone: s.zone()}
	s.main(weir.From(s.plan.pipeline, sqldb.Query(s.plan.postgres(s.get("url")), scanner.scan, s.string("query"))).Operator())
}

// rowScanner makes rows of the answer to a query.
type rowScanner struct {
	input string
	zone  *time.Location

	// answer is what the rest describes. A query that is tried again has a new one.
	answer       *sql.Rows
	names, types []string
	cells        []any
	line         int64
}

func (s *rowScanner) scan(answer *sql.Rows, r *row) error {
	if answer != s.answer {
		described, err := answer.ColumnTypes()
		if err != nil {
			return err
		}
		*s = rowScanner{input: s.input, zone: s.zone, answer: answer}
		for _, c := range described {
			if slices.Contains(s.names, c.Name()) {
				return fmt.Errorf("two columns are named %q; rename one with AS", c.Name())
			}
			s.names, s.types, s.cells = append(s.names, c.Name()), append(s.types, c.DatabaseTypeName()), append(s.cells, new(any))
		}
	}
	if err := answer.Scan(s.cells...); err != nil {
		return err
	}
	values := make([]typesys.Value, len(s.cells))
	for i, cell := range s.cells {
		values[i] = s.valueOf(*cell.(*any), s.types[i])
	}
	s.line++
	*r = typesys.NewRow(s.names, values).WithOrigin(s.input, s.line)
	return nil
}

func (s *rowScanner) valueOf(cell any, columnType string) typesys.Value {
	var text string
	switch cell := cell.(type) {
	case nil:
		return typesys.NullValue()
	case time.Time:
		switch columnType {
		case "DATE":
			return typesys.TextValue(cell.Format(time.DateOnly))
		case "TIMESTAMP":
			return typesys.TextValue(cell.Format("2006-01-02T15:04:05.999999"))
		}
		return expr.TimeValue(cell, s.zone)
	case float64:
		if columnType != "FLOAT4" {
			return typesys.FloatValue(cell)
		}
		text = fmt.Sprint(float32(cell))
	case bool:
		return typesys.BoolValue(cell)
	case int64:
		return typesys.IntValue(cell)
	case []byte:
		if text = string(cell); columnType == "BYTEA" {
			text = fmt.Sprintf(`\x%x`, cell)
		}
	default:
		text = fmt.Sprint(cell)
	}
	if columnType == "NUMERIC" || columnType == "FLOAT4" || strings.HasPrefix(columnType, "JSON") {
		if parsed, err := typesys.JSONValue(text); err == nil {
			return parsed
		}
	}
	return typesys.TextValue(text)
}
