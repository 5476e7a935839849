package live_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/ops"
)

func ExampleHold() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	p := weir.New("stock")
	changes := weir.NewFeed[ops.Change[string, int]](p)
	stock := live.Hold("stock", changes.Stream())
	run, err := p.Start(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	for _, c := range []ops.Change[string, int]{
		{Op: ops.Insert, Key: "tea", Value: 3}, {Op: ops.Insert, Key: "jam", Value: 1}, {Op: ops.Insert, Key: "oats", Value: 9},
		{Op: ops.Replace, Key: "tea", Value: 2}, {Op: ops.Remove, Key: "jam"},
	} {
		err = errors.Join(err, changes.Send(ctx, c))
	}
	fmt.Println(errors.Join(err, run.Flush(ctx)))
	fmt.Println(stock.Keys(ctx))
	fmt.Println(stock.Get(ctx, "tea"))
	if _, err := run.Drain(ctx); err != nil {
		log.Print(err)
	}
	// Output:
	// <nil>
	// [oats tea] <nil>
	// 2 true <nil>
}
