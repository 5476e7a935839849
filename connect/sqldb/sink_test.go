package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

// common has the tests that both kinds of database must pass.
var common = map[string]func(*testing.T, database){
	"names and values stay text":    testQuoting,
	"without a store":               testWithoutStore,
	"crashes and lost answers":      testCrashes,
	"changes against a map":         testChanges,
	"mistakes are found at once":    testMistakes,
	"a refusal with nowhere to go":  testStrict,
	"receipts tell jobs apart":      testJobs,
	"two sinks on one connection":   testTwoSinks,
	"a query feeds a lookup":        testQuery,
	"a query resumes with its rows": testQueryResumes,
}

func TestSQLite(t *testing.T) {
	for name, test := range common {
		t.Run(name, func(t *testing.T) { test(t, newSQLite(t)) })
	}
}

func testQuoting(t *testing.T, d database) {
	const quoted = `"Odd ""t""; --"`
	d.exec(`CREATE TABLE ` + quoted + ` ("select" text PRIMARY KEY, "a ""b"".$1" text)`)
	p := weir.New("test")
	table := Table{Name: d.schema + `.Odd "t"; --`, Columns: []string{"select", `a "b".$1`}, Key: []string{"select"}}
	op := Write(weir.FromSlice(p, []string{"'); DROP TABLE x; --", "007", "007", "null", "short"}), d.DB, table, func(s string) []any {
		switch s {
		case "null":
			return []any{(*string)(nil), s}
		case "short":
			return []any{s}
		}
		return []any{s, s}
	})
	failures := keepErrors[string](op)
	must(t, second(p.Run(t.Context())))
	d.want(`SELECT "a ""b"".$1" FROM `+quoted+` ORDER BY 1`, "'); DROP TABLE x; -- 007")
	if got := fmt.Sprint(failures.tuples); tuplesOf(failures) != "[null short]" || !strings.Contains(got, "key is NULL") || !strings.Contains(got, "1 values for 2 columns") {
		t.Fatalf("the failures are %s", got)
	}
}

func testWithoutStore(t *testing.T, d database) {
	d.exec(createItems)
	commits := 0
	lossy := d.faulty(func(commit func() error) error {
		switch commits++; commits % 3 {
		case 1:
			return io.ErrUnexpectedEOF
		case 2:
			return errors.Join(commit(), io.ErrUnexpectedEOF)
		}
		return commit()
	})
	p := weir.New("test")
	failures := keepErrors[item](Write(weir.FromSlice(p, numbered(15_000, 7000)), lossy, items, itemValues))
	must(t, second(p.Run(t.Context())))
	d.want("SELECT count(*) || ',' || count(DISTINCT id) FROM items", "14998,14998")
	d.want("SELECT count(*) FROM weir_receipts", "0")
	if got := tuplesOf(failures); got != "[{7000 -7000} {14000 -14000}]" || !errors.Is(failures.tuples[0].Err, weir.ErrBadTuple) {
		t.Fatalf("the failures are %v", failures.tuples)
	}
}

// runThroughCrashes runs a job again and again until it finishes. It is stopped, or loses an answer, just before or after a commit.
func runThroughCrashes[T any](t *testing.T, d database, seed uint64, tuples []T, sink func(weir.Stream[T], database) *weir.Operator) *kept[weir.Failure[T]] {
	random, store := rand.New(rand.NewPCG(seed, 0)), supervisor.Memory()
	for crashes := 0; ; crashes++ {
		ctx, crash := context.WithCancel(t.Context())
		faulty := d
		faulty.DB = d.faulty(func(commit func() error) error {
			fate := random.IntN(12)
			if fate > 3 {
				return commit()
			}
			var err error
			if fate%2 == 0 {
				err = commit()
			}
			if fate < 2 {
				crash()
			}
			return errors.Join(err, io.ErrUnexpectedEOF)
		})
		p := stored(store)
		failures := keepErrors[T](sink(weir.From(p, &paced[T]{tuples: tuples, every: 37}).Named("in"), faulty).Named("out"))
		_, err := p.Run(ctx)
		if crash(); err == nil && crashes == 0 {
			t.Fatal("it never crashed")
		}
		if must(t, faulty.Close()); err == nil {
			return failures
		}
		if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
}

func testCrashes(t *testing.T, d database) {
	d.exec(createItems)
	all := numbered(1500, 20)
	failures := runThroughCrashes(t, d, 1, all, func(s weir.Stream[item], d database) *weir.Operator { return Write(s, d.DB, items, itemValues) })
	d.want("SELECT count(*) || ',' || count(DISTINCT id) FROM items", "1425,1425")
	if got, want := tuplesOf(failures), fmt.Sprint(slices.DeleteFunc(all, func(i item) bool { return i.N > 0 })); got != want {
		t.Fatalf("the failures are %s, want %s", got, want)
	}
}

func testChanges(t *testing.T, d database) {
	d.exec("CREATE TABLE totals (a text, b bigint, n bigint CHECK (n >= 0), PRIMARY KEY (a, b))")
	type change = ops.Change[int64, int64]
	random, naive := rand.New(rand.NewPCG(2, 0)), map[int64]int64{}
	var changes []change
	for i := range int64(1500) {
		c := change{Op: ops.Replace, Key: random.Int64N(1 + random.Int64N(60)), Value: i + 1}
		switch random.IntN(5) {
		case 0:
			c.Op = ops.Remove
			delete(naive, c.Key)
		case 1:
			c.Value = -c.Value
		default:
			naive[c.Key] = c.Value
		}
		changes = append(changes, c)
	}
	changes = append(changes, change{Op: ops.Insert, Key: 99, Value: 1}, change{Op: ops.Replace, Key: 99, Value: -2000})
	naive[99] = 1
	failures := runThroughCrashes(t, d, 3, changes, func(s weir.Stream[change], d database) *weir.Operator {
		return Apply(s, d.DB, Table{Name: "totals", Columns: []string{"n", "a", "b"}, Key: []string{"a", "b"}},
			func(key, n int64) []any { return []any{n, fmt.Sprint(key % 3), key / 3} })
	})
	var want []string
	for _, key := range slices.Sorted(maps.Keys(naive)) {
		want = append(want, fmt.Sprintf("%d,%d=%d", key/3, key%3, naive[key]))
	}
	d.want("SELECT b || ',' || a || '=' || n FROM totals ORDER BY b, a", strings.Join(want, " "))
	var last int64
	for _, f := range failures.tuples {
		if f.Tuple.Value >= last {
			t.Fatalf("%v is good, repeated or out of order", f.Tuple)
		}
		last = f.Tuple.Value
	}
	if last != -2000 {
		t.Fatalf("the last failure is %d", last)
	}
}

func testMistakes(t *testing.T, d database) {
	d.exec(createItems)
	for words, table := range map[string]Table{
		"nowhere":               {Name: "nowhere", Columns: items.Columns},
		"typo":                  {Name: "items", Columns: []string{"id", "typo"}},
		"ON CONFLICT":           {Name: "items", Columns: items.Columns, Key: []string{"id"}},
		"not among the columns": {Name: "items", Columns: items.Columns, Key: []string{"x"}},
		"listed twice":          {Name: "items", Columns: []string{"id", "id"}},
		"at least one column":   {Name: "items"},
		"schema.table":          {Name: "items.", Columns: items.Columns},
	} {
		p := weir.New("test")
		keepErrors[item](Write(weir.NewFeed[item](p).Stream(), d.DB, table, itemValues))
		wantError(t, second(p.Start(t.Context())), words)
	}

	p := weir.New("test")
	feed := weir.NewFeed[item](p)
	failures := keepErrors[item](Write(feed.Stream(), d.DB, items, itemValues))
	run, err := p.Start(t.Context())
	must(t, err)
	d.exec("ALTER TABLE items RENAME COLUMN n TO m")
	must(t, feed.Send(t.Context(), item{1, 1}))
	if wantError(t, second(run.Wait()), `table "items"`, "column"); len(failures.tuples) > 0 {
		t.Fatalf("good rows were set aside: %v", failures.tuples)
	}
}

func testStrict(t *testing.T, d database) {
	d.exec(createItems)
	store := supervisor.Memory()
	job := func() error {
		p := stored(store)
		Write(weir.FromSlice(p, numbered(5, 3)).Named("in"), d.DB, items, itemValues).Named("out")
		return second(p.Run(t.Context()))
	}
	for range 2 {
		wantError(t, job(), "{ID:3 N:-3}", "error output")
		d.want("SELECT count(*) FROM items", "0")
	}
	d.exec("DROP TABLE items", "CREATE TABLE items (id bigint, n bigint)")
	must(t, job())
	// A finished job needs no receipt, and writes nothing.
	d.exec("DROP TABLE weir_receipts")
	must(t, job())
	d.want("SELECT n FROM items ORDER BY id", "1 2 -3 4 5")
}

func testJobs(t *testing.T, d database) {
	d.exec(createItems)
	ctx, store := t.Context(), supervisor.Memory()
	clone := func() supervisor.Store {
		other := supervisor.Memory()
		ids, err := store.List(ctx)
		must(t, errors.Join(err, other.Open(ctx)))
		data, err := store.Load(ctx, slices.Max(ids))
		must(t, errors.Join(err, other.Save(ctx, slices.Max(ids), data), other.Close()))
		return other
	}
	start := func(store supervisor.Store) (func(...item), *weir.Run) {
		send, run, err := feeding(t, stored(store), d.DB)
		must(t, err)
		return send, run
	}
	refused := func(store supervisor.Store, words string) {
		t.Helper()
		_, _, err := feeding(t, stored(store), d.DB)
		if wantError(t, err, words); !errors.Is(err, weir.ErrIncompatible) {
			t.Fatalf("%v is not ErrIncompatible", err)
		}
	}
	send, first := start(store)
	send(item{1, 1})
	must(t, first.Flush(ctx))
	d.want("SELECT count(*) FROM items", "0")
	must(t, first.Checkpoint(ctx))
	twin, stale := clone(), clone()

	// Of two runs of one job the later wins, and another job does not disturb them.
	sendTwin, later := start(twin)
	sendOther, other := start(supervisor.Memory())
	send(item{2, 2})
	if err := first.Checkpoint(ctx); !errors.Is(err, ErrFenced) || second(first.Wait()) == nil {
		t.Fatalf("the earlier run got %v", err)
	}
	sendTwin(item{3, 3}, item{4, 4})
	sendOther(item{1, 5})
	must(t, errors.Join(later.Checkpoint(ctx), second(other.Drain(ctx))))
	refused(stale, "it has written 3 rows, and this checkpoint goes to 1")
	sendTwin(item{6, 6})
	must(t, second(later.Suspend(ctx)))
	d.want("SELECT n FROM items ORDER BY n", "1 3 4 5 6")

	p := stored(twin)
	Write(weir.NewFeed[item](p).Stream().Named("in"), d.DB, Table{Name: "other", Columns: items.Columns}, itemValues).Named("out")
	wantError(t, second(p.Start(ctx)), `it wrote to table "items"`)
	d.exec("UPDATE weir_receipts SET written = 1")
	refused(twin, "has lost output")
	d.exec("DELETE FROM weir_receipts")
	refused(twin, "has no row for job")

	// An upgrade that drops the sink's state starts a new job.
	send, upgraded, err := feeding(t, stored(twin, weir.WithUpgrade(weir.Upgrade{Dropped: []string{"out"}})), d.DB)
	must(t, err)
	send(item{7, 7})
	must(t, second(upgraded.Drain(ctx)))
	d.want("SELECT n FROM items ORDER BY n", "1 3 4 5 6 7")
}

// No transaction waits for a checkpoint, so one sink cannot keep another from reaching it.
func testTwoSinks(t *testing.T, d database) {
	d.exec(createItems, "CREATE TABLE rejects (id bigint, reason text)")
	d.SetMaxOpenConns(1)
	p := stored(supervisor.Memory())
	op := Write(weir.From(p, &paced[item]{tuples: numbered(100, 50), every: 30}).Named("in"), d.DB, items, itemValues).Named("out")
	Write(weir.Errors[item](op), d.DB, Table{Name: "rejects", Columns: []string{"id", "reason"}},
		func(f weir.Failure[item]) []any { return []any{f.Tuple.ID, f.Reason} }).Named("rejects")
	must(t, second(p.Run(t.Context())))
	d.want("SELECT count(*) FROM items", "98")
	d.want("SELECT id FROM rejects WHERE reason LIKE '%constraint%' ORDER BY id", "50 100")
}

func TestALockedFileIsWaitedFor(t *testing.T) {
	d := newSQLite(t)
	d.exec(createItems)
	send, run, err := feeding(t, weir.New("test"), d.DB)
	must(t, err)
	lock, err := d.BeginTx(t.Context(), nil)
	must(t, err)
	must(t, second(lock.ExecContext(t.Context(), "INSERT INTO items VALUES (0, 0)")))
	send(numbered(3, 0)...)
	awaitOutage(t, run, "locked")
	must(t, lock.Rollback())
	must(t, second(run.Drain(t.Context())))
	d.want("SELECT id FROM items", "1 2 3")
}

func TestHeldOutputIsBounded(t *testing.T) {
	d := newSQLite(t)
	d.exec("CREATE TABLE sizes (n bigint)")
	p := stored(supervisor.Memory(), weir.WithBatchSize(1))
	large := slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 80)
	op := Write(weir.FromSlice(p, large).Named("in"), d.DB, Table{Name: "sizes", Columns: []string{"n"}}, func(s string) []any { return []any{len(s)} }).Named("out")
	var written, most int
	op.OnCommit(func() error {
		before := written
		err := d.QueryRowContext(t.Context(), "SELECT count(*) FROM sizes").Scan(&written)
		most = max(most, written-before)
		return err
	})
	// The limit is 16 MiB, and the connection holds a few more.
	if must(t, second(p.Run(t.Context()))); written != len(large) || most > 32 {
		t.Fatalf("%d rows were written, up to %d at once", written, most)
	}
}
