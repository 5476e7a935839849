package intern

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"
)

// replace gives the table texts whose memory is overwritten afterwards.
func replace(table *Table, now int64, originals ...string) []string {
	memory, texts := []byte(strings.Join(originals, "")), make([]string, len(originals))
	rest := unsafe.String(unsafe.SliceData(memory), len(memory))
	queue := NewQueue(table)
	for i, text := range originals {
		queue.Add(&texts[i], rest[:len(text)], now)
		rest = rest[len(text):]
	}
	queue.Flush()
	clear(memory)
	return texts
}

func TestTableKeepsOneLastingCopy(t *testing.T) {
	table := NewTable(Forever)
	var (
		workers sync.WaitGroup
		copies  sync.Map
	)
	for seed := range uint64(2) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 400 {
				want := make([]string, random.IntN(5*step))
				for i := range want {
					id := random.IntN(30_000)
					want[i] = fmt.Sprintf("%0*d", id%(longestPacked+20), id)[min(id%100, 1)^1:]
				}
				for i, got := range replace(table, random.Int64()-math.MaxInt64/2, want...) {
					first, _ := copies.LoadOrStore(want[i], got)
					shared := unsafe.StringData(first.(string)) == unsafe.StringData(got)
					if got != want[i] || first != want[i] || !shared && got != "" && len(got) <= longestPacked {
						t.Errorf("%q became %q, and at first %q; shared: %t", want[i], got, first, shared)
						return
					}
				}
			}
		})
	}
	workers.Wait()
}

func TestTextsWithOneTagStayApart(t *testing.T) {
	table := NewTable(Forever)
	table.makeRoom(0)
	for range 2 {
		for _, text := range []string{"ab", "", "a", "abc", "b", "ababc", "ababcbababcx"} {
			if got := table.get(text, math.MaxUint32); got != text {
				t.Fatalf("%q became %q", text, got)
			}
		}
	}
}

func TestTableForgetsWhatIsOld(t *testing.T) {
	for _, direction := range []int64{1, -1} {
		table, want := NewTable(100), make([]string, step)
		var first, firstWanted []string
		for batch := range int64(4 * leastForgotten / step) {
			for i := range want {
				want[i] = fmt.Sprint(batch, "/", i)
			}
			if got := replace(table, direction*batch, want...); batch == 0 {
				first, firstWanted = got, slices.Clone(want)
			}
			if table.used > leastForgotten {
				t.Fatalf("it holds %d texts", table.used)
			}
		}
		if !slices.Equal(first, firstWanted) {
			t.Errorf("forgotten copies became %q", first)
		}
	}
}

func TestTextsTooLongToPackTakeNoSlabs(t *testing.T) {
	queue, text, kept := NewQueue(NewTable(Forever)), strings.Repeat("x", longestPacked+1), ""
	allocations := testing.AllocsPerRun(10, func() {
		queue.Add(&kept, text, 0)
		queue.Flush()
	})
	if kept != text || allocations != 1 {
		t.Errorf("a copy of %d bytes took %v allocations", len(kept), allocations)
	}
}
