package sqldb

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pgtest"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
)

func TestPostgres(t *testing.T) {
	server, schemas := pgtest.Start(t, "fsync=off"), 0
	run := func(name string, test func(*testing.T, database)) {
		t.Run(name, func(t *testing.T) {
			schemas++
			schema := fmt.Sprint("test", schemas)
			d := openDatabase(t, "pgx", server.URL+"&search_path="+schema, schema)
			d.exec("CREATE SCHEMA " + schema)
			test(t, d)
		})
	}
	for name, test := range common {
		run(name, test)
	}
	run("kinds of refusal", testRefusals)
	run("values by the column's type", testValues)
	run("keys that only the database takes for one", testAliases)
	run("restarts", func(t *testing.T, d database) { testRestarts(t, d, server) })
	run("a wrong password", func(t *testing.T, _ database) {
		d := openDatabase(t, "pgx", strings.Replace(server.URL, pgtest.Password, "hunter2", 1), "")
		_, _, err := feeding(t, weir.New("test"), d.DB)
		if wantError(t, err, "password authentication failed"); strings.Contains(err.Error(), "hunter2") {
			t.Fatal(err)
		}
	})
}

func testRefusals(t *testing.T, d database) {
	d.exec("CREATE TABLE parents (id int PRIMARY KEY)", "INSERT INTO parents VALUES (1)",
		"CREATE TABLE strict (name varchar(9) UNIQUE, parent int REFERENCES parents DEFERRABLE INITIALLY DEFERRED)",
		"CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF NEW.name = 'raised' THEN RAISE 'not that one'; END IF; RETURN NEW; END$$",
		"CREATE TRIGGER picky BEFORE INSERT ON strict FOR EACH ROW EXECUTE FUNCTION picky()")
	type entry struct {
		Name   string
		Parent int64
	}
	p := stored(supervisor.Memory())
	entries := []entry{{"a", 1}, {"a", 1}, {"much too long", 1}, {"b", 1}, {"nul\x00", 1}, {"\xff", 1}, {"raised", 1}, {"huge", 1 << 40}, {"orphan", 2}, {"c", 1}}
	failures := keepErrors[entry](Write(weir.FromSlice(p, entries).Named("in"), d.DB, Table{Name: "strict", Columns: []string{"name", "parent"}},
		func(e entry) []any { return []any{e.Name, e.Parent} }).Named("out"))
	must(t, second(p.Run(t.Context())))
	d.want("SELECT name FROM strict ORDER BY name", "a b c")
	reasons := []string{"duplicate key", "too long", "invalid byte", "invalid byte", "not that one", "maximum value", "foreign key"}
	if len(failures.tuples) != len(reasons) {
		t.Fatalf("the failures are %v", failures.tuples)
	}
	for i, words := range reasons {
		wantError(t, failures.tuples[i].Err, words)
	}
}

func testValues(t *testing.T, d database) {
	d.exec("CREATE TYPE region AS ENUM ('NA', 'EU')", "CREATE TABLE cells (t text, i int, n numeric, r region, at timestamptz, j jsonb)")
	var rows [][]typesys.Value
	for _, line := range []string{"NA|NA|n/a|NA|NA|NA", "|||||", `007|12.0|1,234.50|EU|2025-03-03T10:00:00+01:00|{"a":1}`, "x|1.5||||"} {
		var cells []typesys.Value
		for cell := range strings.SplitSeq(line, "|") {
			cells = append(cells, typesys.TextValue(cell))
		}
		rows = append(rows, cells)
	}
	p := weir.New("test")
	failures := keepErrors[[]typesys.Value](Write(weir.FromSlice(p, append(rows, make([]typesys.Value, 6))), d.DB, Table{Name: "cells", Columns: strings.Fields("t i n r at j")},
		func(v []typesys.Value) []any { return []any{v[0], v[1], v[2], v[3], v[4], v[5]} }))
	must(t, second(p.Run(t.Context())))
	d.want("SELECT cells::text FROM cells ORDER BY t", `("",,,,,) (007,12,1234.50,EU,"2025-03-03 09:00:00+00","{""a"": 1}") (NA,,,NA,,) (,,,,,)`)
	if got := tuplesOf(failures); got != "[[x 1.5    ]]" {
		t.Fatalf("the failures are %s", got)
	}
}

func testAliases(t *testing.T, d database) {
	d.exec("CREATE TABLE aliases (id int PRIMARY KEY, text text)")
	p := stored(supervisor.Memory())
	Write(weir.FromSlice(p, []string{"1", "2", "01"}).Named("in"), d.DB, Table{Name: "aliases", Columns: []string{"id", "text"}, Key: []string{"id"}},
		func(s string) []any { return []any{s, s} }).Named("out")
	must(t, second(p.Run(t.Context())))
	d.want("SELECT text FROM aliases ORDER BY id", "01 2")
}

// testRestarts stops the server while the sink waits for a lock in the midst of its transaction.
func testRestarts(t *testing.T, d database, server *pgtest.Server) {
	d.exec(createItems)
	send, run, err := feeding(t, stored(supervisor.Memory()), d.DB)
	must(t, err)
	for i, stop := range []func(){server.Shutdown, server.Crash} {
		lock, err := server.DB.BeginTx(t.Context(), nil)
		must(t, err)
		must(t, second(lock.ExecContext(t.Context(), "LOCK TABLE "+d.schema+".items")))
		send(numbered(1000, 0)[500*i:][:500]...)
		saved := make(chan error, 1)
		go func() { saved <- run.Checkpoint(t.Context()) }()
		awaitOutage(t, run, "waits for a lock")
		stop()
		awaitOutage(t, run, "connect")
		_ = lock.Rollback() // its session is gone
		server.Resume(t)
		must(t, <-saved)
	}
	must(t, second(run.Drain(t.Context())))
	d.want("SELECT count(*) || ',' || count(DISTINCT id) FROM items", "1000,1000")
}

// BenchmarkPostgres writes rows of four columns to a server with its default durability, with checkpoints in a directory.
func BenchmarkPostgres(b *testing.B) {
	const count = 500_000
	type reading struct {
		ID    int64
		At    time.Time
		Site  string
		Value float64
	}
	server := pgtest.Start(b)
	db, err := sql.Open("pgx", server.URL)
	must(b, err)
	defer db.Close()
	for _, c := range []struct {
		name string
		keys int64
	}{{"append", 0}, {"upsert-new-keys", count}, {"upsert-1000-keys", 1000}} {
		b.Run(c.name, func(b *testing.B) {
			table, constraint, want := Table{Name: "readings", Columns: []string{"id", "at", "site", "value"}}, "", int64(count)
			if c.keys > 0 {
				table.Key, constraint, want = []string{"id"}, "PRIMARY KEY", c.keys
			}
			ids := make([]int64, count)
			for i := range ids {
				ids[i] = int64(i) % want
			}
			for b.Loop() {
				must(b, second(db.ExecContext(b.Context(), "DROP TABLE IF EXISTS readings; CREATE TABLE readings (id bigint "+constraint+", at timestamptz, site text, value float8)")))
				p := weir.New("bench", weir.WithCheckpoints(supervisor.Dir(b.TempDir()), 5*time.Second))
				readings := ops.Map(weir.FromSlice(p, ids).Named("in"), func(id int64) reading { return reading{id, time.Unix(1e9+id, 0).UTC(), "north gate", float64(id) / 8} })
				Write(readings, db, table, func(r reading) []any { return []any{r.ID, r.At, r.Site, r.Value} }).Named("out")
				var got int64
				if must(b, errors.Join(second(p.Run(b.Context())), db.QueryRowContext(b.Context(), "SELECT count(*) FROM readings").Scan(&got))); got != want {
					b.Fatalf("the table has %d rows, want %d", got, want)
				}
			}
			b.ReportMetric(float64(b.N)*count/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
