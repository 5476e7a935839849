package expr

import (
	"math"
	"math/big"

	"github.com/weir/weir/internal/supplement"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// candidate is a value and what argmin or argmax ranks it by.
type candidate struct {
	Rank  Number
	Value typesys.Value
}

// foldArgument finds the best of the integers, of what floats tell apart, and of the long decimals, and then the best of those.
func foldArgument[H any](a *Aggregates, c call) agg.Aggregate[Tuple[H], typesys.Value] {
	offers := func(ints bool) func(Tuple[H]) (candidate, bool) {
		return func(t Tuple[H]) (candidate, bool) {
			offered := candidate{t.Number(c.number), t.more.values[c.value]}
			return offered, (offered.Rank.kind == intNumber) == ints && !offered.Rank.Missing() && offered.Value.Kind() != typesys.KindAbsent
		}
	}
	better, value := 1, itself[candidate]
	if c.function == "argmin" {
		better = -1
	}
	isLong := func(c candidate) bool { return c.Rank.isLong() }
	intRank := func(c candidate) int64 { return c.Rank.int() }
	floatRank := func(c candidate) float64 {
		if isLong(c) {
			return math.Inf(-better)
		}
		return c.Rank.Float()
	}
	byInt, byFloat, byDigits := agg.ArgMax(intRank, value), agg.ArgMax(floatRank, value), agg.ArgMax(longRank, value)
	if better < 0 {
		byInt, byFloat, byDigits = agg.ArgMin(intRank, value), agg.ArgMin(floatRank, value), agg.ArgMin(longRank, value)
	}
	bestOf := func(all []candidate) (candidate, error) {
		best := all[0]
		for _, c := range all[1:] {
			if best.Rank.Missing() || !c.Rank.Missing() && c.Rank.Compare(best.Rank) == better {
				best = c
			}
		}
		return best, nil
	}
	byOthers := agg.Map(agg.All(byFloat, agg.Where(isLong, agg.Named("long"+supplement.Suffix, byDigits))), bestOf)
	show := func(best candidate) typesys.Value { return typed(best.Value) }
	if c.ofTime {
		show = a.timeResult()
	}
	return shownAs(agg.Map(agg.All(agg.Present(offers(true), byInt), agg.Present(offers(false), byOthers)), bestOf), show)
}

// longRank spells an exact rank so that the order of the texts is that of the numbers.
func longRank(c candidate) string {
	d := c.Rank.decimal()
	var key [33]byte
	digits := new(big.Int).SetUint64(d.digits.hi)
	digits.Lsh(digits, 64).Or(digits, new(big.Int).SetUint64(d.digits.lo))
	for left := mostDecimals - d.scale; left > 0; left -= wordDigits {
		digits.Mul(digits, new(big.Int).SetUint64(powersOfTen[min(left, wordDigits)]))
	}
	digits.FillBytes(key[1:])
	key[0] = 0x80
	if d.negative {
		for i := range key {
			key[i] = ^key[i]
		}
	}
	return string(key[:])
}
