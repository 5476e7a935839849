package parquet

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
)

func TestTypesThatDuckDBReads(t *testing.T) {
	path := written(t, rowsOf(t, `
{"z":true,"int":-9223372036854775808,"float":1,"dec":10.10,"huge":18446744073709551615,"exp":1.0,"vast":1e999,"day":"1969-12-31","at":"2025-03-03T10:00:00.5+01:00","ns":"2025-03-03T10:00:00.000000001","local":"1500-01-01T00:00:00","j":{"a":[1]},"zip":"007","mixed":1,"none":null}
{"z":false,"int":"","float":0.1,"dec":-0.005,"huge":-1,"exp":1e-9,"vast":1,"day":null,"at":"","j":[],"zip":"","mixed":"x","late":"é\n"}`), "int")
	wantText(t, duckDB(t, filepath.Dir(path), "SELECT column_name, column_type FROM (DESCRIBE 'out.parquet'); SELECT * REPLACE (epoch_ms(\"at\") AS \"at\", to_json(late) AS late), j.a[0] FROM 'out.parquet'"), `
int|BIGINT
z|BOOLEAN
float|DOUBLE
dec|DECIMAL(38,3)
huge|DECIMAL(38,0)
exp|DOUBLE
vast|VARCHAR
day|DATE
at|TIMESTAMP WITH TIME ZONE
ns|TIMESTAMP_NS
local|TIMESTAMP
j|JSON
zip|VARCHAR
mixed|VARCHAR
none|VARCHAR
late|VARCHAR
-9223372036854775808|true|1.0|10.100|18446744073709551615|1.0|1e999|1969-12-31|1740992400500|2025-03-03 10:00:00.000000001|1500-01-01 00:00:00|{"a":[1]}|007|1|NULL|NULL|1
NULL|false|0.1|-0.005|-1|1e-09|1|NULL|NULL|NULL|NULL|[]||x|NULL|"é\n"|NULL`)
}

func TestDuckDBReadsEmptyAndLongFiles(t *testing.T) {
	empty, long := written(t, []typesys.Row{}, "b", "a"), written(t, sales(groupRows+10))
	wantText(t, duckDB(t, filepath.Dir(empty), "SELECT count(b), count(a) FROM 'out.parquet'"), "0|0")
	wantText(t, duckDB(t, filepath.Dir(long), `SELECT count(*) FROM 'out.parquet' WHERE note = sha256(id::text) AND shop = 'shop' || id % 7;
		SELECT count(DISTINCT row_group_id), any_value(compression) FROM parquet_metadata('out.parquet')`), "131082\n2|SNAPPY")
}

func TestRowsComeBackAsTheyWere(t *testing.T) {
	const text = `
{"n":1,"f":0.5,"d":-10.10,"at":"2025-03-03T10:00:00.000000001Z","o":{"a":null},"s":"","a.b":"NA"}
{"n":null,"f":2,"d":0.25,"at":null,"o":null,"s":"\"","a.b":null}`
	wantText(t, readText(t, Read[typesys.Row](written(t, rowsOf(t, text)))), text)
}

func TestAWriterTakesNoCheckpoints(t *testing.T) {
	var out bytes.Buffer
	p := weir.New("test")
	weir.To(weir.FromSlice(p, sales(3)), NewSink[sale]("-").Writer(&out))
	must(t, second(p.Run(t.Context())))
	if got, err := collect(t, Read[sale]().Reader("pipe", &out)); err != nil || !slices.Equal(got, sales(3)) {
		t.Fatalf("it read %v, %v", got, err)
	}
	p = weir.New("test", weir.WithCheckpoints(supervisor.Memory(), time.Hour))
	weir.To(weir.FromSlice(p, sales(3)).Named("in"), NewSink[sale]("-").Writer(&out)).Named("out")
	wantError(t, second(p.Run(t.Context())), "cannot go back to a checkpoint")
}

func TestAFailedRunKeepsTheOldFile(t *testing.T) {
	path, p := written(t, sales(3)), weir.New("test")
	feed := weir.NewFeed[sale](p)
	weir.To(feed.Stream(), NewSink[sale](path))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	run, err := p.Start(ctx)
	must(t, err)
	must(t, errors.Join(feed.Send(ctx, sale{}), run.Flush(ctx)))
	stop()
	wantError(t, second(run.Wait()), "canceled")
	wantFiles(t, path, "out.parquet")
	if got, err := collect(t, Read[sale](path)); err != nil || len(got) != 3 {
		t.Fatalf("it read %v, %v", got, err)
	}
}

func TestOutputIsExactlyOnce(t *testing.T) {
	path, store, all := filepath.Join(t.TempDir(), "out.parquet"), supervisor.Memory(), sales(30)
	start := func(ctx context.Context, tuples []sale) (*weir.Run, error) {
		p := weir.New("test", weir.WithCheckpoints(store, time.Hour))
		feed := weir.NewFeed[sale](p)
		weir.To(feed.Stream().Named("in"), NewSink[sale](path)).Named("out")
		for _, tuple := range tuples {
			must(t, feed.Send(ctx, tuple))
		}
		return p.Start(ctx)
	}
	run, err := start(t.Context(), all[:10])
	must(t, err)
	must(t, second(run.Suspend(t.Context())))
	wantFiles(t, path, "out.parquet.rows.tmp")

	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	run, err = start(ctx, all[10:20])
	must(t, err)
	must(t, run.Flush(ctx))
	crash()
	wantError(t, second(run.Wait()), "canceled")

	// The second of these finds the job finished.
	for _, tuples := range [][]sale{all[10:], nil} {
		run, err = start(t.Context(), tuples)
		must(t, err)
		must(t, second(run.Drain(t.Context())))
		wantFiles(t, path, "out.parquet")
		if got, err := collect(t, Read[sale](path)); err != nil || !slices.Equal(got, all) {
			t.Fatalf("it read %d rows, %v", len(got), err)
		}
	}
	must(t, os.Remove(path))
	if _, err := start(t.Context(), nil); !errors.Is(err, file.ErrChanged) {
		t.Fatalf("a lost file gave %v", err)
	}
}
