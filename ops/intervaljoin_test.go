package ops_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

func pairsWithin(in []intStream, from, to time.Duration) ops.IntervalJoined[int, int, int] {
	return ops.IntervalJoin(ops.KeyBy(in[0], hundreds), ops.KeyBy(in[1], hundreds), from, to, func(l, r int) int { return digitsOf([]int{l, r}) })
}

func TestIntervalJoin(t *testing.T) {
	throughCrashes(t, true, 2, 4, func(in []intStream) []intStream {
		j := pairsWithin(in, 0, 5*time.Second)
		return outs(j.Matches, j.UnmatchedLeft, j.LateRight, failedTuples(j.Matches.Operator()))
	}, func(s *scripted) {
		s.at(1, 106, 102, 107, 14)
		s.at(0, 202, 101, 13)
		s.watermark(7)
		s.expect("101102 101106 w2", "w2", "w2", "")
		s.at(1, 203)
		s.watermark(20)
		s.expect("w20", "202 w20", "203 w20", "14")
		s.dropped("unmatched right", 1)
		if r := s.report(); r.Late != 1 || r.Keys != 0 || r.StateBytes != 0 {
			t.Errorf("%d late, with %d keys in %d bytes", r.Late, r.Keys, r.StateBytes)
		}
	})
}

func TestIntervalJoinEqualsANestedLoop(t *testing.T) {
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		from := dice.IntN(13) - 8
		to := from + dice.IntN(8)
		var sides [2][]int
		for i := range 80 {
			sides[i%2] = append(sides[i%2], 100*(1+dice.IntN(3))+i/2+dice.IntN(4))
		}
		var want, alone []int
		for _, l := range sides[0] {
			before := len(want)
			for _, r := range sides[1] {
				if l/100 == r/100 && r-l >= from && r-l <= to {
					want = append(want, l*1000+r)
				}
			}
			if len(want) == before {
				alone = append(alone, l)
			}
		}
		run := func(batch int) (matches, unmatched []int) {
			p := weir.New("join", weir.WithBatchSize(batch))
			var in []intStream
			for _, side := range sides {
				in = append(in, weir.EventTimeUnix(weir.FromSlice(p, side), func(v int) int64 { return int64(v % 100) }, time.Second, weir.Lag(3*time.Second)))
			}
			j := pairsWithin(in, time.Duration(from)*time.Second, time.Duration(to)*time.Second)
			weir.ToSlice(j.Matches, &matches)
			weir.ToSlice(j.UnmatchedLeft, &unmatched)
			if _, err := p.Run(t.Context()); err != nil {
				t.Fatal(err)
			}
			return matches, unmatched
		}
		got, unmatched := run(1)
		if again, _ := run(64); !slices.Equal(got, again) {
			t.Fatalf("seed %d: the batch size changed the order", seed)
		}
		for _, list := range [][]int{got, want, unmatched, alone} {
			slices.Sort(list)
		}
		if !slices.Equal(got, want) || !slices.Equal(unmatched, alone) {
			t.Fatalf("seed %d: got %v and %v, want %v and %v", seed, got, unmatched, want, alone)
		}
	}
}

// An inner join lets tuples expire many at a time, so its lists hold some that are too old.
func TestAnInnerJoinEqualsAnOuterOne(t *testing.T) {
	const perKey = 10_000
	for seed := range uint64(24) {
		dice := rand.New(rand.NewPCG(seed, 1))
		from, keys := time.Duration(dice.IntN(13)-8)*time.Second, 1<<dice.IntN(6)
		to := from + time.Duration(dice.IntN(1<<dice.IntN(6)))*time.Second
		var sides [2][]int
		for i := range 2000 {
			sides[i%2] = append(sides[i%2], perKey*dice.IntN(keys)+i/2+dice.IntN(4))
		}
		run := func(outer bool) (matches []int, unmatched int64) {
			p := weir.New("join", weir.WithBatchSize(1+dice.IntN(1000)))
			var in [2]ops.Keyed[int, int]
			for i, side := range sides {
				timed := weir.EventTimeUnix(weir.FromSlice(p, side), func(v int) int64 { return int64(v % perKey) }, time.Second, weir.Lag(3*time.Second))
				in[i] = ops.KeyBy(timed, func(v int) int { return v / perKey })
			}
			j := ops.IntervalJoin(in[0], in[1], from, to, func(l, r int) int { return l*perKey + r%perKey })
			weir.ToSlice(j.Matches.Named("join"), &matches)
			var alone [2][]int
			if outer {
				weir.ToSlice(j.UnmatchedLeft, &alone[0])
				weir.ToSlice(j.UnmatchedRight, &alone[1])
			}
			report, err := p.Run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			r := report.Operator("join")
			if r.Keys != 0 || r.StateBytes != 0 {
				t.Errorf("seed %d: %d keys in %d bytes are left", seed, r.Keys, r.StateBytes)
			}
			return matches, int64(len(alone[0])+len(alone[1])) + r.Dropped["unmatched left"] + r.Dropped["unmatched right"]
		}
		got, dropped := run(false)
		want, unmatched := run(true)
		if !slices.Equal(got, want) || dropped != unmatched || len(want) == 0 {
			t.Fatalf("seed %d: %d matches and %d dropped, want %d and %d", seed, len(got), dropped, len(want), unmatched)
		}
	}
}

func TestAJoinThatFailsHasCountedWhatItDropped(t *testing.T) {
	var evens []int
	for v := 0; v < 200; v += 2 {
		evens = append(evens, v)
	}
	p := weir.New("join", weir.WithPolicy(supervisor.Policy{Backoff: supervisor.NoBackoff}))
	side := func(values ...int) ops.Keyed[int, int] {
		timed := weir.EventTimeUnix(weir.FromSlice(p, append(values, 500)), func(v int) int64 { return int64(v) }, time.Second, weir.Lag(0))
		return ops.KeyBy(timed, func(v int) int { return v })
	}
	j := ops.IntervalJoin(side(evens...), side(198), 0, 0, func(int, int) int { panic("no result") })
	weir.ToSlice(j.Matches.Named("join"), new([]int))
	report, err := p.Run(t.Context())
	if dropped := report.Operator("join").Dropped["unmatched left"]; err == nil || dropped != 99 {
		t.Errorf("%d were dropped, want 99; the error is %v", dropped, err)
	}
}
