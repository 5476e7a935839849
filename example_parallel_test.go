package weir_test

import (
	"context"
	"fmt"
	"io"

	"github.com/weir/weir"
)

// squares stands for a source whose tuples are costly to make.
type squares struct{ next, end int }

func (s *squares) Open(context.Context) error { return nil }
func (s *squares) Close() error               { return nil }

func (s *squares) Read(_ context.Context, fetch *weir.Fetch[int]) error {
	for ; s.next < s.end; s.next++ {
		if len(fetch.Values) == cap(fetch.Values) {
			return nil
		}
		fetch.Values = append(fetch.Values, s.next*s.next)
	}
	return io.EOF
}

func ExampleParallel() {
	p := weir.New("squares")
	var all []int
	weir.ToSlice(weir.From(p, weir.Parallel[int](&squares{0, 3}, &squares{3, 6})), &all)
	_, err := p.Run(context.Background())
	fmt.Println(all, err)
	// Output: [0 1 4 9 16 25] <nil>
}
