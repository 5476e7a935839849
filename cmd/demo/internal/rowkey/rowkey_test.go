package rowkey

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/typesys"
)

func keyFor(m *Maker, texts ...string) (key Key) {
	var values []typesys.Value
	for _, text := range texts {
		values = append(values, typesys.TextValue(text))
	}
	m.Fill(&key, values, 0)
	return key
}

// FuzzKeys checks that a key gives its fields back, and sorts as its first field does.
func FuzzKeys(f *testing.F) {
	for _, seed := range [][2]string{{"9", "10"}, {"-3", "-20"}, {"a\x00", "a"}, {"", "\xff"}, {"007", "7"}, {"-0", "0.5"}, {"99999999999999999999", "100000000000000000000"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		m := NewMaker([]int{0, 1}, nil)
		x, y := keyFor(m, a, b), keyFor(m, b, a)
		if got := slices.Collect(x.Fields); !slices.Equal(got, []string{a, b}) || keyFor(m, a, b) != x {
			t.Fatalf("the key of %q and %q gives %q", a, b, got)
		}
		if lone := NewMaker([]int{0}, nil); keyFor(lone, a).String() != a || keyFor(lone, b).String() != b {
			t.Fatalf("the keys %q and %q are mixed up", a, b)
		}
		_, aIsNumber := keyNumber(a)
		_, bIsNumber := keyNumber(b)
		want := strings.Compare(a, b)
		if aIsNumber && bIsNumber {
			p, _, _ := big.ParseFloat(a, 10, 53, big.ToNearestEven)
			q, _, _ := big.ParseFloat(b, 10, 53, big.ToNearestEven)
			want = p.Cmp(q)
		}
		if aIsNumber == bIsNumber && want != 0 && cmp.Compare(x, y) != want {
			t.Fatalf("%q and %q are in the wrong order", a, b)
		}
	})
}

func TestARepeatedKeyCostsNoAllocation(t *testing.T) {
	values := []typesys.Value{typesys.TextValue("k1"), typesys.TextValue("17")}
	for _, fields := range [][]int{{0}, {0, 1}} {
		m, key := NewMaker(fields, nil), new(Key)
		if allocations := testing.AllocsPerRun(100, func() { m.Fill(key, values, 0) }); allocations > 0 {
			t.Errorf("%d fields: %v allocations", len(fields), allocations)
		}
	}
}

func TestKeysThatWaitAreTheSame(t *testing.T) {
	names := []string{"a", "b"}
	for _, fields := range [][]int{{0}, {0, 1}} {
		m, waited := NewMaker(fields, intern.NewTable(1000)), 0
		got, want := make([]Key, 120_000), make([]Key, 120_000)
		for i := range got {
			values := []typesys.Value{typesys.TextValue(fmt.Sprint([]string{"", "k", "\x00"}[i%3], i%90_000)), typesys.TextValue("x"[:i%2])}
			if want[i] = Of(typesys.NewRow(names, values), names[:len(fields)]); m.Fill(&got[i], values, int64(i)) {
				waited++
			}
		}
		if m.Flush(); waited == 0 || !slices.Equal(got, want) {
			t.Errorf("%d fields: %d keys waited; equal: %t", len(fields), waited, slices.Equal(got, want))
		}
	}
}
