package parquet

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/typesys"
)

func TestTypesThatDuckDBWrites(t *testing.T) {
	cases := [][2]string{
		{"timestamp_ms '2025-03-03 10:00:00.123'", `"2025-03-03T10:00:00.123"`},
		{"timestamp '1969-12-31 23:59:59.000001'", `"1969-12-31T23:59:59.000001"`},
		{"timestamp_ns '2025-03-03 10:00:00.123456789'", `"2025-03-03T10:00:00.123456789"`},
		{"timestamp_s '1500-03-03 10:00:01'", `"1500-03-03T10:00:01"`},
		{"timestamptz '2025-03-03 10:00:00.5+01'", `"2025-03-03T09:00:00.5Z"`},
		{"date '1901-02-03'", `"1901-02-03"`},
		{"time '01:02:03.25'", `"01:02:03.25"`},
		{"-0.05::decimal(4,2)", "-0.05"},
		{"1234567890.10::decimal(18,2)", "1234567890.10"},
		{"'-12345678901234567890123456.0000000001'::decimal(38,10)", "-12345678901234567890123456.0000000001"},
		{"0::decimal(30,3)", "0.000"},
		{"(-128)::tinyint", "-128"},
		{"4294967295::uinteger", "4294967295"},
		{"18446744073709551615::ubigint", "18446744073709551615"},
		{"0.1::float", "0.1"},
		{"'nan'::double", "null"},
		{"'-inf'::double", `"-Inf"`},
		{"true", "true"},
		{`'é "q"' || chr(10)`, `"é \"q\"\n"`},
		{`'\xFF\x00'::blob`, `"\\xff00"`},
		{"'a'::enum('a', 'b')", `"a"`},
		{"uuid '00112233-4455-6677-8899-aabbccddeeff'", `"00112233-4455-6677-8899-aabbccddeeff"`},
		{"interval '1 month 2 days 3 seconds'", `{"months":1,"days":2,"milliseconds":3000}`},
		{`'{"a": [1, 2]}'::json`, `{"a":[1,2]}`},
		{"{a: {b: 1, c: NULL::int}, d: 'x'}", `{"a":{"b":1,"c":null},"d":"x"}`},
		{"[[1, NULL], [], NULL, [2]]", "[[1,null],[],null,[2]]"},
		{"map {1: ['a'], 2: []}", `{"1":["a"],"2":[]}`},
	}
	var columns, values, nulls []string
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("%s AS c%d", c[0], i))
		values, nulls = append(values, fmt.Sprintf(`"c%d":%s`, i, c[1])), append(nulls, fmt.Sprintf(`"c%d":null`, i))
	}
	dir := t.TempDir()
	statements := "CREATE TABLE t AS SELECT " + strings.Join(columns, ", ") + "; INSERT INTO t (c0) VALUES (NULL); COPY (FROM t LIMIT 0) TO 'empty' (FORMAT parquet);"
	forms := []string{"snappy", "zstd", "gzip", "brotli", "lz4_raw", "uncompressed"}
	for i, form := range forms {
		statements += fmt.Sprintf("COPY t TO '%d' (FORMAT parquet, COMPRESSION %s);", i, form)
	}
	duckDB(t, dir, statements+"COPY t TO 'v2' (FORMAT parquet, PARQUET_VERSION v2); COPY (SELECT * EXCLUDE (c12) FROM t LIMIT 1) TO 'signed' (FORMAT parquet, PARQUET_VERSION v2)")
	// In version 2, DuckDB writes an unsigned integer of 32 bits out of the range of its type, and the library refuses that.
	wantError(t, second(collect(t, Read[typesys.Row](filepath.Join(dir, "v2")))), `column "c12"`)
	wantText(t, readText(t, Read[typesys.Row](filepath.Join(dir, "signed"))), "{"+strings.Join(slices.Delete(slices.Clone(values), 12, 13), ",")+"}")
	for i := range forms {
		wantText(t, readText(t, Read[typesys.Row](filepath.Join(dir, fmt.Sprint(i)))), "{"+strings.Join(values, ",")+"}\n{"+strings.Join(nulls, ",")+"}")
	}
	wantText(t, readText(t, Read[typesys.Row](filepath.Join(dir, "empty"))), "")
}

func TestNestedRowsEqualDuckDBsJSON(t *testing.T) {
	dir := t.TempDir()
	duckDB(t, dir, `CREATE MACRO maybe(n, x) AS CASE WHEN hash(n) % 5 > 0 THEN x END;
		CREATE TABLE t AS SELECT i, maybe(i, {a: maybe(i + 1, 'k' || i % 7), b: maybe(i + 2, {c: i, d: maybe(i + 3, range(i % 3))})}) AS s,
			maybe(i + 4, [maybe(i + j, {x: maybe(i * j, j), y: maybe(i - j, [maybe(i + k, k) FOR k IN range(j)])}) FOR j IN range(i % 5)]) AS l,
			maybe(i + 5, map(['k' || j FOR j IN range(i % 3)], [maybe(i + j, {z: j}) FOR j IN range(i % 3)])) AS m FROM range(9000) AS r(i);
		COPY t TO 't.parquet' (ROW_GROUP_SIZE 2048); COPY t TO 't.json'`)
	want, err := os.ReadFile(filepath.Join(dir, "t.json"))
	must(t, err)
	wantText(t, readText(t, Read[typesys.Row](filepath.Join(dir, "t.parquet"))), string(want))

	picked := file.Project([]file.Field{{Name: "S.b.c"}, {Name: "m.k1"}}, func() file.Decoder[string] {
		return func(r *file.Record, text *string) error {
			*text = strings.Clone(r.Text())
			return nil
		}
	}, filepath.Join(dir, "t.parquet")).With(Input(), file.OnlyFields())
	got, err := collect(t, picked)
	must(t, err)
	wantText(t, strings.Join(got, "\n"), duckDB(t, dir,
		"SELECT to_json({s: CASE WHEN s IS NOT NULL THEN {b: CASE WHEN s.b IS NOT NULL THEN {c: s.b.c} END} END, m: m}) FROM 't.parquet'"))
}

// DuckDB writes none of these.
func TestOlderForms(t *testing.T) {
	type old struct {
		At     deprecated.Int96 `parquet:"at"`
		Millis time.Time        `parquet:"millis,timestamp(millisecond)"`
		Bare   []int32          `parquet:"bare"`
	}
	path := filepath.Join(t.TempDir(), "old")
	must(t, pq.WriteFile(path, []old{{deprecated.Int96{1_500_000_000, 0, 2_440_589}, time.UnixMilli(-1), []int32{1, 2}}, {deprecated.Int96{0, 1, 2_440_588}, time.UnixMilli(0), nil}}))
	wantText(t, readText(t, Read[typesys.Row](path)), `
{"at":"1970-01-02T00:00:01.5Z","millis":"1969-12-31T23:59:59.999Z","bare":[1,2]}
{"at":"1970-01-01T00:00:04.294967296Z","millis":"1970-01-01T00:00:00Z","bare":[]}`)
}

// sales have notes that do not compress.
func sales(count int64) (all []sale) {
	for id := range count {
		all = append(all, sale{id, fmt.Sprint("shop", id%7), fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, id)))})
	}
	return all
}

type shopOnly struct{ Shop string }

func TestOnlyNeededColumnsAreRead(t *testing.T) {
	source := Read[shopOnly](written(t, sales(20_000)))
	got, err := collect(t, source)
	must(t, err)
	if read, total := source.Progress(); len(got) != 20_000 || got[19_999].Shop != "shop0" || read == 0 || read > total/10 {
		t.Fatalf("%d rows took %d of %d bytes", len(got), read, total)
	}
}

func TestKindsOfInput(t *testing.T) {
	path := written(t, sales(2))
	data, err := os.ReadFile(path)
	must(t, err)
	csv := filepath.Join(t.TempDir(), "a.csv")
	must(t, os.WriteFile(csv, []byte("PAR1;shop\nx;text\n"), 0o600))
	mixed := file.CSV[shopOnly](csv, path).Reader("pipe", bytes.NewReader(data)).Reader("short", strings.NewReader("")).With(Input(), file.Delimiter(';'))
	got, err := collect(t, mixed)
	must(t, err)
	wantText(t, fmt.Sprint(got), "[{text} {shop0} {shop1} {shop0} {shop1}]")

	wantError(t, second(collect(t, Read[sale](path).With(file.Follow()))), "cannot be followed")
	wantError(t, second(collect(t, file.CSV[struct{ Shpo string }](path).With(Input()))), `has no column "Shpo"; did you mean "shop"?`)
}

// More files than may be open at once are closed and opened again between reads.
func TestManyFiles(t *testing.T) {
	path := written(t, sales(300))
	got, err := collect(t, Read[shopOnly](slices.Repeat([]string{path}, 600)...))
	if must(t, err); len(got) != 300*600 {
		t.Fatalf("it read %d rows", len(got))
	}
}

func TestDamageIsAnError(t *testing.T) {
	path := written(t, sales(40))
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, size := range []int{len(magic), len(whole) / 2, len(whole) - 1} {
		must(t, os.WriteFile(path, whole[:size], 0o600))
		wantError(t, second(collect(t, Read[sale](path))), "out.parquet: the Parquet file cannot be read, and may be cut off")
		wantError(t, second(collect(t, Read[sale]().Reader("pipe", bytes.NewReader(whole[:size])))), "pipe: the Parquet file cannot be read, and may be cut off")
	}
	random, refused := rand.New(rand.NewPCG(1, 0)), 0
	for range 500 {
		data := bytes.Clone(whole)
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		var text []byte
		rows, _, err := convert(bytes.NewReader(data), int64(len(data)), nil)
		if err == nil {
			text, err = io.ReadAll(rows)
		}
		if lines := bytes.Count(text, []byte("\n")); errors.Is(err, io.EOF) || err == nil && lines != 40 {
			t.Fatalf("a damaged file ended after %d rows with %v", lines, err)
		}
		if err != nil {
			refused++
		}
	}
	if refused < 250 {
		t.Fatalf("only %d damaged files were refused", refused)
	}
}

// readSome takes rows from a source, from a snapshot on if there is one.
func readSome[T any](t *testing.T, source *file.Source[T], from []byte, count int) (rows []T, snapshot []byte) {
	t.Helper()
	if from != nil {
		must(t, source.Restore(from))
	}
	must(t, source.Open(t.Context()))
	for len(rows) < count {
		fetch := &weir.Fetch[T]{Values: make([]T, 0, count-len(rows))}
		must(t, source.Read(t.Context(), fetch))
		rows = append(rows, fetch.Values...)
	}
	snapshot, err := source.Snapshot()
	must(t, errors.Join(err, source.Close()))
	return rows, snapshot
}

func TestResumingWithOtherFields(t *testing.T) {
	all := sales(6000)
	path := written(t, all)
	_, snapshot := readSome(t, Read[sale](path), nil, 2500)
	same, snapshot := readSome(t, Read[sale](path), snapshot, 1000)
	fewer, snapshot := readSome(t, Read[struct{ ID int64 }](path), snapshot, 1000)
	whole, snapshot := readSome(t, Read[typesys.Row](path), snapshot, 1)
	if !slices.Equal(same, all[2500:3500]) || fewer[0].ID != 3500 || whole[0].Get("id").String() != "4500" || whole[0].Line() != 4501 {
		t.Fatalf("it went on with %v, %v and %v on line %d", same[0], fewer[0], whole[0], whole[0].Line())
	}
	all[7].Shop = "another"
	must(t, os.Rename(written(t, all), path))
	if err := Read[sale](path).Restore(snapshot); !errors.Is(err, file.ErrChanged) {
		t.Fatalf("a changed file gave %v", err)
	}
}
