package expr

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/weir/weir/typesys"
)

func randomDecimal(random *rand.Rand) string {
	digits := func(most int) string {
		text := make([]byte, 1+random.IntN(most))
		for i := range text {
			text[i] = "001234567899"[random.IntN(12)]
		}
		return string(text)
	}
	edges := []string{"0", "1", "2", "8", "0.25", "1000", "9223372036854775807", "9223372036854775808", "18446744073709551616", "340282366920938463463374607431768211455"}
	sign := []string{"", "-"}[random.IntN(2)]
	switch random.IntN(5) {
	case 0:
		return sign + edges[random.IntN(len(edges))]
	case 1:
		return sign + digits(30)
	case 2:
		return sign + digits(19) + "." + digits(19)
	}
	return sign + digits(6) + "." + digits(3)
}

func ratOf(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func TestArithmeticAgreesWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		p, q := randomDecimal(random), randomDecimal(random)
		a, b, x, y := parseNumber(p), parseNumber(q), ratOf(p), ratOf(q)
		nearest, _ := x.Float64()
		if a.Compare(b) != x.Cmp(y) || a.Float() != nearest || ratOf(a.Value().String()).Cmp(x) != 0 {
			t.Fatalf("%s is read as %v and %v, and compares to %s as %d", p, a.Value(), a.Float(), q, a.Compare(b))
		}
		if a.isDecimal() && b.isDecimal() && strings.Compare(longRank(candidate{Rank: a}), longRank(candidate{Rank: b})) != x.Cmp(y) {
			t.Fatalf("the ranks of %s and %s are out of order", p, q)
		}
		check := func(name string, got Number, want *big.Rat, mustBeExact bool) {
			t.Helper()
			near, _ := want.Float64()
			exact := got.isExact() && got == parseNumber(want.FloatString(2*mostDecimals))
			if !exact && (mustBeExact || got.isExact() || name == "/" && got.Float() != near || fmt.Sprintf("%.6g", got.Float()/near) != "1") {
				t.Fatalf("%s %s %s = %v, want %s", p, name, q, got.Value(), want.FloatString(mostDecimals))
			}
		}
		short := len(p)+len(q) < 38
		check("+", add(a, b), new(big.Rat).Add(x, y), short)
		check("-", subtract(a, b), new(big.Rat).Sub(x, y), short)
		check("*", multiply(a, b), new(big.Rat).Mul(x, y), short)
		check("floor", toWhole(a, func(f float64) float64 { return min(f*2, 0) }), new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())), true)
		if y.Sign() != 0 {
			quotient := new(big.Rat).Quo(x, y)
			check("/", divide(a, b), quotient, short && quotient.IsInt())
			whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			check("%", remainder(a, b), whole.Sub(x, whole.Mul(whole, y)), true)
		}
	}
}

func TestExactNumbers(t *testing.T) {
	expectValues(t, new(Scope), `{"a":"10.10","b":20.20,"c":"-30.30","u":"18446744073709551615","v":18446744073709551000,"e":"1.5e3"}`, map[string]string{
		"a + b + c": "0", "a + b == -c": "true", "0.1 + 0.2 == 0.3": "true", "a * 3": "30.3", "b / a": "2", "a / 100": "0.101", "0.3 / 0.1": "3",
		"1 / 3": "0.3333333333333333", "b % 0.3": "0.1", "1.1 ** 2": "1.21", "2 ** 64": "18446744073709551616", "2 ** -1": "0.5", "e + .25": "1500.25",
		"u - v": "615", "u + 1": "18446744073709551616", "u > v": "true", "u == 18446744073709551615": "true", "u % 10": "5",
		"a > 0 and 18446744073709551614 < u": "true", "u in [18446744073709551614]": "false", "abs(-u)": "18446744073709551615",
		"round(u + 0.5)": "18446744073709551616", "floor(c)": "-31", "ceil(c)": "-30", "int(c)": "-30", "ceil(a)": "11", "round(-0.4)": "0",
		"0.10000000000000000001 > 0.1": "true", "float(0.1) == 0.1": "true", "float(0.1) + 0.2": "0.30000000000000004",
		"1e-7 * 1": "1e-07", "1e21 * 1": "1e+21", "u * u * u": "6.277101735386681e+57", "1234567890 / 2 ** 30": "1.1497809458523989",
		"a /* per // cent */ * 100": "1010", `"http://" + a`: `"http://10.10"`,
	})
}

func TestExactAggregates(t *testing.T) {
	expectFolds(t, new(Scope), []foldCase{
		{"10.10|20.20|-30.30", "sum(v)", "0"}, {"0.1|0.2|3", "sum(v)", "3.3"}, {"0.1|0.2", "avg(v)", "0.15"}, {"0.1|0.2|0.4", "avg(v)", "0.23333333333333334"},
		{"1.1|2.2", "sum(v*3)", "9.9"}, {"110|220", "sum(v/100)", "3.3"}, {"0.3|0.1", "max(v)-min(v)", "0.2"}, {"1|2", "sum(v/3)", "1"},
		{"99999999999999.99|0.02", "sum(v)", "100000000000000.01"}, {"9223372036854775807|1", "sum(v)", "9223372036854775808"},
		{"18446744073709551000|18446744073709551615", "max(v)-min(v)", "615"}, {"18446744073709551000|18446744073709551615", "avg(v)", "18446744073709551307.5"},
		{"100000000000000000000000001|-1|2.5", "sum(v)", "100000000000000000000000002.5"}, {"1e30|5|0.5", "min(v)", "0.5"}, {"1e30|5|0.5", "max(v)", "1e+30"},
		{"36893488147419103232|7", "sum(v+1) + sum(v+2) - sum(v+3) - sum(v)", "0"},
		{"18446744073709551000|18446744073709551615|18446744073709551001|5", "argmax(row, v)", "1"},
		{"-0.1|-0.10000000000000000001|-0.09999999999999999999", "argmin(row, v)", "1"}, {"0.09999999999999999999|0.1|0.1", "argmax(row, v)", "1"},
		{"1|0|0", "avg(v) * 3", "1"}, {"0|1", "stddev(v) * 1.96", "1.3859292911256331"},
	})
}

func TestATupleFitsACacheLine(t *testing.T) {
	if size := unsafe.Sizeof(Tuple[[4]uint64]{}); size > 64 {
		t.Errorf("a tuple with a head of 32 bytes takes %d", size)
	}
}

func TestShortCutAgreesWithTheFullReading(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(5, 6)), 0
	for range 50_000 {
		text := make([]byte, 1+random.IntN(1+random.IntN(20)))
		for i := range text {
			text[i] = "0001234567899.,-"[random.IntN(16)]
		}
		v := typesys.TextValue(string(text)).WithDecimal(typesys.DecimalMark(random.IntN(4)))
		got := shortNumberOf(v)
		if got.Missing() {
			continue
		}
		taken++
		if plain, err := v.Decimal(); err != nil || parseNumber(plain) != got {
			t.Fatalf("%#v is read as %v, but is %s, %v", v, got, plain, err)
		}
	}
	if taken < 10_000 {
		t.Errorf("only %d took the short cut", taken)
	}
}

func TestShortSumsAndExtremesAgreeWithLongOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 50_000 {
		a, b := parseNumber(randomDecimal(random)), parseNumber(randomDecimal(random))
		if !bothExact(a, b) {
			continue
		}
		if sum, fits := addDecimals(a.decimal(), b.decimal()); fits && add(a, b) != sum.number() {
			t.Fatalf("%v + %v is %v", a.Value(), b.Value(), add(a, b).Value())
		}
		low, high := a, b
		if a.decimal().compare(b.decimal()) > 0 {
			low, high = b, a
		}
		if least(a, b) != low || greatest(a, b) != high {
			t.Fatalf("%v and %v are out of order", a.Value(), b.Value())
		}
	}
}

func TestAccountingZero(t *testing.T) {
	expectFolds(t, new(Scope), []foldCase{
		{" £ 3.00 | £ -   ", "avg(v)", "1.5"}, {" $-   |$2", "min(v)", "0"}, {" -   €|2 €", "min(v)", "0"}, {" CHF -   ", "sum(v)", "0"},
		{" -   |2", "min(v)", "2"}, {"try-", "sum(v)", "!is not a number"}, {"£ --", "sum(v)", "!is not a number"}, {"£ -|$2", "sum(v)", "!two different units"},
	})
}
