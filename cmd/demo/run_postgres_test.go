package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/internal/pgtest"
)

// postgresJob is a directory whose file "url" logs in to a server.
type postgresJob struct {
	*testing.T
	*pgtest.Server
	dir string
}

func (j postgresJob) exec(statements string) {
	j.Helper()
	_, err := j.DB.ExecContext(j.Context(), statements)
	must(j.T, err)
}

func (j postgresJob) want(query, want string) {
	j.Helper()
	var got string
	if must(j.T, j.DB.QueryRowContext(j.Context(), query).Scan(&got)); got != want {
		j.Fatalf("%s gives %s, want %s", query, got, want)
	}
}

func TestRunOnPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "fsync=off")
	for name, test := range map[string]func(postgresJob){"changes": postgresChanges, "query": postgresQuery, "kills": postgresKills} {
		t.Run(name, func(t *testing.T) {
			j := postgresJob{t, server, t.TempDir()}
			writeFile(t, []byte(server.URL+"\n"), j.dir, "url")
			test(j)
		})
	}
}

func postgresChanges(j postgresJob) {
	j.exec("CREATE SCHEMA shop; CREATE TABLE shop.stock (id int PRIMARY KEY, region text, n int CHECK (n > 0));" +
		"CREATE TABLE cities (name text, region text); INSERT INTO cities VALUES ('Oslo', 'north'), ('Rome', 'south')")
	writeFile(j.T, []byte("op,id,city,n\ninsert,1,Oslo,5\ninsert,2,Rome,NA\ninsert,3,Lima,1\nreplace,1,Rome,6\nremove,3,Lima,1\nreplace,2,Rome,-1\n"), j.dir, "in.csv")
	const pipeline = `
operators:
  in: {kind: file-source, path: in.csv}
  cities: {kind: postgres-query, url: {file: url}, query: "SELECT name, region FROM cities"}
  regions: {kind: lookup, on: {city: name}}
  edits: {kind: changes, by: id}
  out: {kind: postgres-sink, url: {file: url}, table: %s, columns: [id, region, n], key: id}
  refused: {kind: file-sink, path: refused.csv, columns: [line, reason]}
connections: [in -> regions -> edits -> out, cities -> regions.table, out.errors -> refused]`
	writePipeline(j.T, j.dir, "p.yaml", pipeline, "shop.stock")
	runDemo(j.T, j.dir, 0, "run", "p.yaml", "--state", "state")
	j.want("SELECT string_agg(stock::text, ' ' ORDER BY id) FROM shop.stock", "(1,south,6) (2,south,)")
	if got := readFile(j.T, j.dir, "refused.csv"); !strings.HasPrefix(got, "line,reason\n7,") || strings.Count(got, "violates check constraint") != 1 {
		j.Fatalf("it refused\n%s", got)
	}

	writePipeline(j.T, j.dir, "p.yaml", pipeline, "shop.typo")
	if said := runDemo(j.T, j.dir, 1, "run", "p.yaml").stderr.String(); !strings.Contains(said, `"shop.typo" does not exist`) || strings.Contains(said, pgtest.Password) {
		j.Fatalf("it said\n%s", said)
	}
}

func postgresQuery(j postgresJob) {
	writePipeline(j.T, j.dir, "p.yaml", `
zone: Europe/Oslo
operators:
  in:
    kind: postgres-query
    url: {file: url}
    query: >
      SELECT 7 AS i, 1.10 AS n, 0.1::real AS r, 0.1::float8 AS f, true AS b, '007' AS t, NULL AS z, '{"a":[1]}'::jsonb AS j, 'A'::bytea AS y,
      date '2025-03-03' AS d, timestamp '2025-03-03 10:00:00.5' AS w, timestamptz '2025-03-03 10:00Z' AS at
  out: {kind: file-sink, format: jsonl}
connections: [in -> out]`)
	const want = `{"i":7,"n":1.10,"r":0.1,"f":0.1,"b":true,"t":"007","z":null,"j":{"a":[1]},"y":"\\x41","d":"2025-03-03","w":"2025-03-03T10:00:00.5","at":"2025-03-03T11:00:00+01:00"}` + "\n"
	if got := runDemo(j.T, j.dir, 0, "run", "p.yaml").stdout.String(); got != want {
		j.Fatalf("the row is\n%swant\n%s", got, want)
	}
}

func postgresKills(j postgresJob) {
	const rows, badEvery, mostKills = 60_000, 500, 6
	j.exec("CREATE TABLE events (id int, n int)")
	input, refused := bytes.NewBufferString("id,n\n"), "line\n"
	for id := 1; id <= rows; id++ {
		if id%badEvery == 0 {
			fmt.Fprintf(input, "%d,broken\n", id)
			refused += fmt.Sprintln(id + 1)
		} else {
			fmt.Fprintf(input, "%d,%d\n", id, id)
		}
	}
	writeFile(j.T, input.Bytes(), j.dir, "in.csv")
	writePipeline(j.T, j.dir, "p.yaml", `
checkpoints: {dir: state, every: 1ms}
batch-size: 64
operators:
  in: {kind: file-source, path: in.csv}
  out: {kind: postgres-sink, url: {file: url}, table: events, columns: [id, n]}
  refused: {kind: file-sink, path: refused.csv, columns: line}
connections: [in -> out, out.errors -> refused]`)

	random, checkpoints := rand.New(rand.NewPCG(*crashSeed, 0)), &crashJob{dir: j.dir}
	for kills := 0; ; kills++ {
		before, _ := checkpoints.newest(j.T)
		p, exited := newProcess(j.T, j.dir, "run", "p.yaml"), make(chan int, 1)
		must(j.T, p.Start())
		go func() { exited <- exitCode(p.Wait()) }()
		// The rows of a checkpoint are written just after it, so the kill comes before, in or after their transaction.
		polls := random.IntN(10)
		code := signalWhen(p, exited, os.Kill, func() bool {
			if id, _ := checkpoints.newest(j.T); id > before+1 {
				polls--
			}
			return kills < mostKills && polls < 0
		})
		if code == 0 && kills > 0 {
			j.Logf("killed %d times", kills)
			break
		}
		if code != -1 {
			j.Fatalf("exit code %d after %d kills:\n%s", code, kills, &p.stderr)
		}
	}
	runDemo(j.T, j.dir, 0, "run", "p.yaml") // it has finished, so it adds nothing
	j.want("SELECT count(*) || ' ' || count(DISTINCT id) FROM events WHERE n = id", fmt.Sprint(rows-rows/badEvery, rows-rows/badEvery))
	if got := readFile(j.T, j.dir, "refused.csv"); got != refused {
		j.Fatalf("it refused\n%s", got)
	}
}

func TestPostgresGetsTimesAndGapsAsTheFileMeansThem(t *testing.T) {
	server, dir := pgtest.Start(t, "fsync=off"), t.TempDir()
	t.Setenv("DATABASE_URL", server.URL)
	writeFile(t, []byte("ts,v\n2025-03-03 10:00:00,-999\n04/03/2025 10:00,1\n"), dir, "in.csv")
	for zone, want := range map[string]string{"Europe/Berlin": "09:00 null", "+05:30": "04:30 null"} {
		_, err := server.DB.ExecContext(t.Context(), "drop table if exists readings; create table readings (ts timestamptz, v numeric)")
		must(t, err)
		writePipeline(t, dir, "p.yaml", `
zone: %q
missing: "-999"
operators:
  rows: {kind: file-source, path: in.csv}
  table: {kind: postgres-sink, url: {env: DATABASE_URL}, table: readings, columns: [ts, v]}
  refused: {kind: file-sink}
connections: [rows -> table, table.errors -> refused]
`, zone)
		refused := runDemo(t, dir, 0, "run", "p.yaml").stdout.String()
		var got string
		const all = "select string_agg(to_char(ts at time zone 'UTC', 'HH24:MI ') || coalesce(v::text, 'null'), ',') from readings"
		must(t, server.DB.QueryRowContext(t.Context(), all).Scan(&got))
		if got != want || !strings.Contains(refused, "the day or the month first") {
			t.Errorf("in %s the table has %q, want %q; refused:\n%s", zone, got, want, refused)
		}
	}
}
