package agg

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
)

const lacking = -1

func upgrading[T, R any](a Aggregate[T, R]) Aggregate[T, R] {
	upgrade.Give(&a, &upgrade.Rules{Plan: new(upgrade.Plan)})
	return a
}

func times(factor int64) Aggregate[int64, int64] {
	return Sum(func(v int64) int64 { return factor * v })
}

func isOdd(v int64) bool { return v%2 == 1 }

// choices are named by their index. The fifth and sixth differ in one part of a Where.
func choices() []Aggregate[int64, int64] {
	first := func(list []int64) (int64, error) { return list[0], nil }
	return []Aggregate[int64, int64]{
		times(1), times(100), Count[int64](), Max(identity[int64]), Where(isOdd, times(1)), Where(isOdd, Count[int64]()),
		Where(isOdd, Where(func(v int64) bool { return v > 4 }, Map(All(times(3), Count[int64]()), first))),
		Custom(func(a, v int64) int64 { return a + 7*v }, func(a, b int64) int64 { return a + b }, identity[int64]),
		Map(GroupBy(isOdd, times(2)), func(groups []Group[bool, int64]) (int64, error) { return int64(len(groups)), nil }),
	}
}

func chosen(picks []int) Aggregate[int64, []int64] {
	var list []Aggregate[int64, int64]
	for _, pick := range picks {
		list = append(list, Fallback(Named(fmt.Sprint("choice ", pick), choices()[pick]), lacking))
	}
	return upgrading(All(list...))
}

// witnessed is a value with the aggregates that have been there ever since it came.
type witnessed struct {
	value int64
	by    []int
}

func wantedOf(picks []int, values []witnessed) (want []int64) {
	for _, pick := range picks {
		table := choices()[pick].NewTable()
		slot, missed := table.New(), false
		for _, v := range values {
			_ = table.Add(slot, v.value, 0)
			missed = missed || !slices.Contains(v.by, pick)
		}
		result, _ := table.Result(slot)
		if missed {
			result = lacking
		}
		want = append(want, result)
	}
	return want
}

func repick(random *rand.Rand, picks []int) []int {
	if random.IntN(3) > 0 {
		picks = random.Perm(len(choices()))[:1+random.IntN(len(choices()))]
	}
	return picks
}

func forget(values []witnessed, picks []int) {
	for i, v := range values {
		values[i].by = slices.DeleteFunc(slices.Clone(v.by), func(pick int) bool { return !slices.Contains(picks, pick) })
	}
}

func succeeds[V any](t *testing.T) func(V, error) V {
	return func(v V, err error) V {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestAQueueGivesWholeValuesOrNoneThroughUpgrades(t *testing.T) {
	for seed := range uint64(60) {
		random, picks := rand.New(rand.NewPCG(seed, 0)), []int{0}
		queue := chosen(picks).NewSliding()
		var values []witnessed
		for range 60 {
			switch move := random.IntN(10); {
			case move == 0:
				saved := succeeds[[]byte](t)(queue.Snapshot())
				picks = repick(random, picks)
				forget(values, picks)
				queue = chosen(picks).NewSliding()
				succeeds[any](t)(nil, queue.Restore(saved))
			case move < 6 && len(values) > 0:
				i := random.IntN(len(values)) * random.IntN(2)
				succeeds[any](t)(nil, queue.RemoveAt(i))
				values = slices.Delete(values, i, i+1)
			default:
				values = append(values, witnessed{random.Int64N(10), picks})
				succeeds[any](t)(nil, queue.Push(values[len(values)-1].value))
			}
			if got, want := succeeds[[]int64](t)(queue.Result()), wantedOf(picks, values); !slices.Equal(got, want) || queue.Partial() {
				t.Fatalf("seed %d: %v of %v gives %v, want %v", seed, picks, values, got, want)
			}
		}
	}
}

// moved saves slots, as a snapshot or as rows, and loads them into another table.
func moved(t *testing.T, from, to *Table[int64, []int64], slots []Slot, asRows bool) []Slot {
	if !asRows {
		return succeeds[[]Slot](t)(to.Restore(succeeds[[]byte](t)(from.Snapshot(slots))))
	}
	read := succeeds[func(*codec.Input, Slot)](t)((*state.Held(to)).Reader((*state.Held(from)).Header()))
	var loaded []Slot
	for _, slot := range slots {
		var in codec.Input
		in.Reset(succeeds[[]byte](t)((*state.Held(from)).Append(nil, slot)))
		loaded = append(loaded, to.New())
		if read(&in, loaded[len(loaded)-1]); in.Err() != nil || in.More() {
			t.Fatalf("reading a row: %v, with %d bytes left", in.Err(), len(in.Rest()))
		}
	}
	return loaded
}

func TestATableGivesWholeValuesOrNoneThroughUpgrades(t *testing.T) {
	for seed := range uint64(60) {
		random, picks := rand.New(rand.NewPCG(seed, 1)), []int{0}
		table := chosen(picks).NewTable()
		var slots []Slot
		var values [][]witnessed
		for range 60 {
			switch move, i := random.IntN(10), random.IntN(max(1, len(slots))); {
			case move == 0:
				picks = repick(random, picks)
				for _, held := range values {
					forget(held, picks)
				}
				next := chosen(picks).NewTable()
				slots, table = moved(t, table, next, slots, random.IntN(2) == 0), next
			case move < 4 && i > 0:
				if move > 1 {
					succeeds[any](t)(nil, table.Merge(slots[0], slots[i]))
					values[0] = append(values[0], values[i]...)
				}
				table.Free(slots[i])
				slots, values = slices.Delete(slots, i, i+1), slices.Delete(values, i, i+1)
			default:
				if move < 7 || len(slots) == 0 {
					i, slots, values = len(slots), append(slots, table.New()), append(values, nil)
				}
				values[i] = append(values[i], witnessed{random.Int64N(10), picks})
				succeeds[any](t)(nil, table.Add(slots[i], values[i][len(values[i])-1].value, 0))
			}
			from := random.IntN(max(1, len(slots)))
			if got, want := succeeds[[]int64](t)(table.Result(slots[from:]...)), wantedOf(picks, slices.Concat(values[from:]...)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %v of %v gives %v, want %v", seed, picks, values[from:], got, want)
			}
		}
	}
}

// resumed folds 5 into one aggregate, and gives the result of another that takes over its state.
func resumed[R, S any](t *testing.T, before Aggregate[int64, R], after Aggregate[int64, S]) (result S, partial bool, err error) {
	old, table := before.NewTable(), after.NewTable()
	slot := old.New()
	succeeds[any](t)(nil, old.Add(slot, 5, 0))
	slots, err := table.Restore(succeeds[[]byte](t)(old.Snapshot([]Slot{slot})))
	if err == nil {
		result, err = table.Result(slots...)
	}
	return result, table.Partial(), err
}

func TestMatchingOfNamesAndKinds(t *testing.T) {
	a, b, count := Named("a", times(1)), Named("b", times(100)), Count[int64]()
	ratio := func(parts ...Aggregate[int64, int64]) Aggregate[int64, int64] {
		return Map(All(parts...), func(v []int64) (int64, error) { return v[0] / v[len(v)-1], nil })
	}
	for name, c := range map[string]struct {
		before, after Aggregate[int64, []int64]
		want          string
	}{
		"swapped":                     {All(a, b), All(b, a), "[500 5] false"},
		"unnamed, of different kinds": {All(times(1), count), All(count, times(1)), "[1 5] false"},
		"unnamed, then named":         {All(times(1), times(100)), All(a, b), "[5 500] false"},
		"unnamed twins that moved":    {All(times(1), count, times(100)), upgrading(All(count, b, a)), "cannot be told apart"},
		"unnamed, with a new twin":    {All(times(1)), upgrading(All(b, a)), "cannot be told apart"},
		"unnamed, with another kind":  {All(times(1)), upgrading(All(count, a)), "[0 5] true"},
		"added unasked":               {All(a), All(a, b), "holds [a: Sum(int64)], but this is [a: Sum(int64), b: Sum(int64)]"},
		"removed unasked":             {All(a, b), All(b), "the aggregates changed"},
		"renamed":                     {All(a), upgrading(All(b)), "[0] true"},
		"put in a Where":              {All(a), upgrading(All(Named("a", Where(isOdd, times(1))))), "[0] true"},
		"a Map is not given a gap":    {All(ratio(a), b), upgrading(All(ratio(a, count), b)), "[0 500] true"},
	} {
		result, partial, err := resumed(t, c.before, c.after)
		if got := fmt.Sprint(result, partial, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnAggregateAddedWithinOptionalOrGroupBy(t *testing.T) {
	a, b := Named("a", times(1)), Named("b", times(100))
	maybe, partial, err := resumed(t, All(Optional(a)), upgrading(All(Optional(b), Optional(a))))
	if got := fmt.Sprint(maybe, partial, err); got != "[{0 false} {5 true}] false <nil>" {
		t.Errorf("Optional gives %s", got)
	}
	groups, partial, err := resumed(t, GroupBy(isOdd, All(a)), upgrading(GroupBy(isOdd, All(b, a))))
	if got := fmt.Sprint(groups, partial, err); got != "[{true [0 5] 1}] true <nil>" {
		t.Errorf("GroupBy gives %s", got)
	}
}
