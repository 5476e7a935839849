package nexmark_test

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/nexmark"
)

func Example() {
	p := weir.New("highest bids")
	events := make([]nexmark.Event, 150_000)
	nexmark.NewGenerator(0).Fill(events, 0)
	weir.ToFunc(nexmark.Q7(nexmark.Bids(weir.FromSlice(p, events))), func(_ context.Context, b nexmark.Highest) error {
		_, err := fmt.Printf("%s: %d cents in auction %d\n", time.UnixMilli(b.Start).UTC().Format(time.TimeOnly), b.Price, b.Auction)
		return err
	})
	if _, err := p.Run(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 22:13:10: 99316433 cents in auction 0
	// 22:13:20: 99999984 cents in auction 117
	// 22:13:30: 99995906 cents in auction 6051
}
