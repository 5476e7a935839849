package httpsource_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/httpsource"
)

// A request that is repeated under its key counts once. A service would also have checkpoints, and a path for the log.
func ExampleNewHandler() {
	type payment struct{ Cents int }
	ctx, p := context.Background(), weir.New("payments")
	feed := weir.NewDurableFeed[payment](p, "", nil, weir.AllowNoCheckpoints())
	var taken []payment
	weir.ToSlice(feed.Stream(), &taken)
	run, err := p.Start(ctx)
	if err != nil {
		panic(err)
	}
	handler := httpsource.NewHandler(feed)
	for range 2 {
		request, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(`{"cents": 250}`)), httptest.NewRecorder()
		request.Header.Set("Idempotency-Key", "order-17")
		handler.ServeHTTP(answer, request)
		fmt.Println(answer.Code)
	}
	_, err = run.Drain(ctx)
	fmt.Println(taken, err)
	// Output:
	// 200
	// 200
	// [{250}] <nil>
}
