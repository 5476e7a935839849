package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/connect/sqldb"
	"github.com/weir/weir/supervisor"
)

func writeTotals(totals weir.Stream[total], db *sql.DB) {
	table := sqldb.Table{Name: "revenue", Columns: []string{"window_start", "city", "revenue"}}
	sqldb.Write(totals, db, table, func(t total) []any {
		return []any{t.Start.Format(time.RFC3339), t.Key, t.Value} // as text, which SQLite's date functions can read
	}).Named("table")
}

func TestEachTotalIsWrittenOnceOrRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "shop.db"))
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "CREATE TABLE revenue (window_start timestamp, city text, revenue numeric CHECK (revenue >= 0))")
	must(t, err)
	for range 2 {
		p := weir.New("shop", weir.WithCheckpoints(supervisor.Dir("state"), time.Hour))
		totals, _ := hourlyRevenue(weir.FromSlice(p, []order{{at(9, 5), "Lisbon", 20}, {at(9, 20), "Porto", -8}, {at(9, 58), "Lisbon", 12}}).Named("orders"))
		writeTotals(totals, db)
		weir.To(weir.AllErrors(p), file.JSONLinesSink[weir.Failure[any]]("failed.jsonl")).Named("failed")
		finish(t, p)
	}
	var rows string
	must(t, db.QueryRowContext(t.Context(), "SELECT group_concat(time(window_start) || ' ' || city || ' ' || revenue) FROM revenue").Scan(&rows))
	failed, err := os.ReadFile("failed.jsonl")
	must(t, err)
	if rows != "09:00:00 Lisbon 32" || strings.Count(string(failed), "Porto") != 1 {
		t.Errorf("the table has %q, and the failures are %s", rows, failed)
	}
}
