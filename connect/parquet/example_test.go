package parquet_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/parquet"
)

// The second pipeline reads one of the columns that the first has written.
func Example() {
	type order struct {
		City  string
		Price float64
	}
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "orders.parquet")

	write := weir.New("write")
	weir.To(weir.FromSlice(write, []order{{"Porto", 2.5}, {"Lisbon", 4}}), parquet.NewSink[order](path))
	if _, err := write.Run(context.Background()); err != nil {
		panic(err)
	}
	read := weir.New("read")
	var cities []struct{ City string }
	weir.ToSlice(weir.From(read, parquet.Read[struct{ City string }](path)), &cities)
	_, err = read.Run(context.Background())
	fmt.Println(cities, err)
	// Output: [{Porto} {Lisbon}] <nil>
}
