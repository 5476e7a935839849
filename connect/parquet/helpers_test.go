package parquet

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/typesys"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func second[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("want an error with %q, got %v", words, err)
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got, want = strings.TrimSpace(got), strings.TrimSpace(want); got != want {
		t.Fatalf("got\n%.3000s\nwant\n%.3000s", got, want)
	}
}

// duckDB runs statements in dir, and returns their rows.
func duckDB(t *testing.T, dir, statements string) string {
	t.Helper()
	if _, err := exec.LookPath("duckdb"); err != nil {
		t.Skipf("this compares with DuckDB: %v", err)
	}
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "duckdb", "-list", "-noheader", "-c", "SET autoinstall_known_extensions = false; SET threads = 1; "+statements)
	cmd.Dir, cmd.Stderr = dir, &complaints
	rows, err := cmd.Output()
	if err != nil {
		t.Fatalf("duckdb: %v\n%s", err, &complaints)
	}
	return string(rows)
}

func collect[T any](t *testing.T, source weir.Source[T]) (all []T, err error) {
	p := weir.New("test")
	weir.ToSlice(weir.From(p, source), &all)
	return all, second(p.Run(t.Context()))
}

// readText returns the rows of a source as JSON Lines.
func readText(t *testing.T, source weir.Source[typesys.Row]) string {
	t.Helper()
	rows, err := collect(t, source)
	must(t, err)
	var text []byte
	for _, r := range rows {
		text = append(r.AppendJSON(text), '\n')
	}
	return string(text)
}

func rowsOf(t *testing.T, text string) (rows []typesys.Row) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		rows = append(rows, typesys.Row{})
		must(t, rows[len(rows)-1].UnmarshalJSON([]byte(line)))
	}
	return rows
}

// written returns the path of a new file of the tuples.
func written[T any](t *testing.T, tuples []T, expected ...string) string {
	t.Helper()
	p, path := weir.New("test"), filepath.Join(t.TempDir(), "out.parquet")
	weir.To(weir.FromSlice(p, tuples), NewSink[T](path).Expect(expected...))
	must(t, second(p.Run(t.Context())))
	wantFiles(t, path, "out.parquet")
	return path
}

// wantFiles checks the names of all the files beside path.
func wantFiles(t *testing.T, path, want string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	wantText(t, strings.Join(names, " "), want)
}

type sale struct {
	ID   int64  `json:"id"`
	Shop string `json:"shop"`
	Note string `json:"note"`
}
