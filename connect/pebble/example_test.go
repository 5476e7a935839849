package pebble_test

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/pebble"
	"github.com/weir/weir/ops"
)

// Here 20,000 ids are remembered in a megabyte of memory. The rest goes to a temporary directory.
func ExampleDir() {
	p := weir.New("orders", weir.WithStateMemory(1<<20, pebble.Dir("")))
	ids := ops.Beacon(p, func(n int64) string { return "order-" + strconv.FormatInt(n%20_000, 10) }, ops.Iterations(30_000))
	unique, _ := ops.DeDuplicate(ops.KeyBy(ids, func(id string) string { return id }), ops.WithinCount(1_000_000))
	count := 0
	weir.ToFunc(unique, func(context.Context, string) error {
		count++
		return nil
	})
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(count)
	// Output: 20000
}
