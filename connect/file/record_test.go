package file

import (
	"fmt"
	"strings"
	"testing"
)

// doubling reads numbers, and doubles them only when its deferred function runs.
func doubling(path string, beforeFinish func()) *Source[int64] {
	return Project([]Field{{Name: "n"}}, func() Decoder[int64] {
		var waiting []*int64
		finish := func() {
			beforeFinish()
			for _, n := range waiting {
				*n *= 2
			}
			waiting = waiting[:0]
		}
		return func(r *Record, n *int64) (err error) {
			if *n, err = r.Int(0); err != nil {
				return err
			}
			if *n%100 == 99 {
				panic("a fault of the decoder")
			}
			waiting = append(waiting, n)
			r.Defer(finish)
			return nil
		}
	}, path)
}

func TestDeferredWorkIsDoneBeforeTuplesLeave(t *testing.T) {
	var want []int64
	text := []byte("n,other\n")
	for n := range int64(3000) {
		if n%7 == 3 {
			text = append(text, "bad"...)
		} else if n%100 != 99 {
			want = append(want, 2*n)
		}
		text = fmt.Appendf(text, "%d,x\n", n)
	}
	path := write(t, "numbers.csv", string(text))
	for _, blockSize := range []int{64, 0} {
		source := doubling(path, func() {})
		source.blockSize = blockSize
		same(t, readAll(t, source).values, want)
	}
	read, err := tryAll(t, doubling(path, func() { panic("broken") }))
	if err == nil || !strings.Contains(err.Error(), "finishing the rows from line 2") || len(read.values) > 0 {
		t.Errorf("got %d values and %v", len(read.values), err)
	}
}
