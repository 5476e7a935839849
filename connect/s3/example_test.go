package s3_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/s3"
)

func ExampleNewStore() {
	server := httptest.NewServer(newImitation()) // stands in for your own server
	defer server.Close()
	store, err := s3.NewStore(server.URL, "s3://state/letters", s3.Keep(2))
	if err != nil {
		panic(err)
	}
	for attempt := 1; attempt <= 2; attempt++ {
		p := weir.New("letters", weir.WithCheckpoints(store, 5*time.Second))
		var letters []string
		weir.ToSlice(weir.FromSlice(p, []string{"a", "b"}).Named("in"), &letters)
		if _, err := p.Run(context.Background()); err != nil {
			panic(err)
		}
		fmt.Println("run", attempt, "read", letters)
	}
	// Output:
	// run 1 read [a b]
	// run 2 read []
}
