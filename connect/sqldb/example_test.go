package sqldb_test

import (
	"context"
	"database/sql"
	"fmt"

	_ "modernc.org/sqlite"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/sqldb"
)

// With a key, a row replaces the one before it.
func ExampleWrite() {
	type stock struct {
		Item  string
		Count int
	}
	ctx := context.Background()
	db, err := sql.Open("sqlite", "file:example?mode=memory&cache=shared")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE stock (item text PRIMARY KEY, count integer)"); err != nil {
		panic(err)
	}

	p := weir.New("stock")
	counts := weir.FromSlice(p, []stock{{"tea", 5}, {"cake", 2}, {"tea", 4}})
	table := sqldb.Table{Name: "stock", Columns: []string{"item", "count"}, Key: []string{"item"}}
	sqldb.Write(counts, db, table, func(s stock) []any { return []any{s.Item, s.Count} })
	if _, err := p.Run(ctx); err != nil {
		panic(err)
	}
	var items, total int
	err = db.QueryRowContext(ctx, "SELECT count(*), sum(count) FROM stock").Scan(&items, &total)
	fmt.Println(items, total, err)
	// Output: 2 6 <nil>
}
