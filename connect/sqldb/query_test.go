package sqldb

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

func scanItem(rows *sql.Rows, i *item) error { return rows.Scan(&i.ID, &i.N) }

func testQuery(t *testing.T, d database) {
	d.exec(createItems, "INSERT INTO items VALUES (1, 10), (2, 20), (3, 30), (4, NULL)")
	p := stored(supervisor.Memory())
	table := weir.From(p, Query(d.DB, scanItem, "SELECT id, n FROM items WHERE id < $1", 3)).Named("table")
	ids := weir.FromSlice(p, []int64{2, 3, 1}).Named("ids")
	found := ops.Lookup(ops.KeyBy(ids, func(id int64) int64 { return id }), ops.KeyBy(table, func(i item) int64 { return i.ID })).Named("lookup")
	var got []int64
	weir.ToSlice(ops.Map(found, func(j ops.Joined[int64, item]) int64 { return j.Right.N }), &got)
	if must(t, second(p.Run(t.Context()))); fmt.Sprint(got) != "[20 0 10]" {
		t.Fatalf("it found %v", got)
	}

	wantError(t, Query(d.DB, scanItem, "SELECT id, n FROM items ORDER BY id").Open(t.Context()), "row 4", "NULL")
	wantError(t, Query(d.DB, scanItem, "SELECT id, n FROM nowhere").Open(t.Context()), "nowhere")
	small := &querySource[item]{db: d.DB, scan: scanItem, query: "SELECT id, id FROM items", limit: 40}
	wantError(t, small.Open(t.Context()), "more than the limit")
}

func testQueryResumes(t *testing.T, d database) {
	d.exec(createItems, "INSERT INTO items VALUES (1, 10), (2, 20), (3, 30)")
	const query = "SELECT id, n FROM items ORDER BY id"
	before, fetch := Query(d.DB, scanItem, query), &weir.Fetch[item]{Values: make([]item, 0, 1)}
	must(t, errors.Join(before.Open(t.Context()), before.Read(t.Context(), fetch)))
	snapshot, err := before.(weir.Persistent).Snapshot()
	must(t, err)

	d.exec("DELETE FROM items")
	after, fetch := Query(d.DB, scanItem, query), &weir.Fetch[item]{Values: make([]item, 0, 9)}
	must(t, errors.Join(after.(weir.Persistent).Restore(snapshot), after.Open(t.Context())))
	if err := after.Read(t.Context(), fetch); !errors.Is(err, io.EOF) || fmt.Sprint(fetch.Values) != "[{2 20} {3 30}]" {
		t.Fatalf("it went on with %v, %v", fetch.Values, err)
	}
	wantError(t, Query(d.DB, scanItem, "SELECT 1, 2").(weir.Persistent).Restore(snapshot), "its query was")
}
