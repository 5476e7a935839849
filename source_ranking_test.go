package weir_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir"
)

// interleave is the naive twin of reading in turns: it looks at every split for each turn of 1,024 tuples.
func interleave(splits [][]int) (tuples []int) {
	newest, open := slices.Repeat([]int{-1}, len(splits)), upTo(len(splits))
	ranked, taken := slices.Clone(newest), make([]int, len(splits))
	for len(open) > 0 {
		next := slices.MinFunc(open, func(a, b int) int { return cmp.Compare(ranked[a], ranked[b]) })
		count := min(len(splits[next])-taken[next], 1024-len(tuples)%1024)
		for _, tuple := range splits[next][taken[next]:][:count] {
			tuples, newest[next] = append(tuples, tuple), max(newest[next], tuple)
		}
		if taken[next] += count; taken[next] == len(splits[next]) {
			open = slices.DeleteFunc(open, func(split int) bool { return split == next })
		}
		if count > 0 && len(tuples)%1024 == 0 {
			copy(ranked, newest)
		}
	}
	return tuples
}

func randomSplits(seed uint64, most int) [][]int {
	dice := rand.New(rand.NewPCG(seed, 0))
	splits := make([][]int, 1+dice.IntN(most))
	for i := range splits {
		splits[i] = steps(1000*dice.IntN(4), dice.IntN(3), []int{0, 1, 512, 1024, 2048, dice.IntN(4000)}[dice.IntN(6)])
	}
	return splits
}

func TestSplitsAreRankedAsByLookingAtThemAll(t *testing.T) {
	for seed := range uint64(20) {
		splits, p := randomSplits(seed, 40), newPipeline()
		var got []int
		weir.ToSlice(inSeconds(weir.From(p, newShelf(splits...))), &got)
		if runToEnd(t, p); !slices.Equal(got, interleave(splits)) {
			t.Fatalf("seed %d: the order differs", seed)
		}
	}
}
