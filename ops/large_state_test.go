package ops_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
)

type click struct {
	Key    string
	At, ID int64
}

func clickKey(v click) string { return v.Key }
func clickID(v click) int64   { return v.ID }

// randomClicks are up to three milliseconds out of order. One key has a third of them.
func randomClicks(dice *rand.Rand, count, keys int, first int64) []click {
	clicks := make([]click, count)
	for i := range clicks {
		key := dice.IntN(keys) * min(dice.IntN(3), 1)
		clicks[i] = click{strconv.Itoa(key), first + int64(i/2+dice.IntN(4)), int64(i)}
	}
	return clicks
}

// smallBlocks makes a few entries fill several segments.
type smallBlocks struct{ supervisor.SegmentStore }

func (smallBlocks) StateSizes() state.Sizes { return state.Sizes{Block: 64, Segment: 512, Inline: 128} }

// resetting is a sink that rolls back, and that resets the pipeline now and then.
type resetting struct {
	dice      *rand.Rand
	got       []int64
	snapshots int
}

func (*resetting) Open(context.Context) error { return nil }
func (*resetting) Close() error               { return nil }

func (r *resetting) Write(_ context.Context, v int64) error {
	if r.snapshots > 3 && r.dice.IntN(20) == 0 {
		return weir.ErrReset
	}
	r.got = append(r.got, v)
	return nil
}

func (r *resetting) Snapshot() ([]byte, error) {
	r.snapshots++
	return strconv.AppendInt(nil, int64(len(r.got)), 10), nil
}

func (r *resetting) Restore(snapshot []byte) error {
	length, err := strconv.Atoi(string(snapshot))
	r.got, r.snapshots = r.got[:length], 0
	return err
}

// whileSaving runs a pipeline with no store, and with one checkpoint after another and resets, each with and without a limit on memory.
func whileSaving(t *testing.T, seed uint64, build func(*weir.Pipeline) []weir.Stream[int64], want ...[]int64) {
	t.Helper()
	for variant := range 4 {
		saves, limited := variant&1 != 0, variant&2 != 0
		options := []weir.Option{weir.WithBatchSize(1 + int(seed%16)), weir.WithCredits(2)}
		if saves {
			options = append(options, weir.WithCheckpoints(smallBlocks{supervisor.Memory().(supervisor.SegmentStore)}, 0))
		}
		if limited {
			options = append(options, weir.WithStateMemory(1<<(10+3*(seed%4)), statetest.Scratch(nil)))
		}
		p := weir.New("test", options...)
		var sinks []*resetting
		for i, stream := range build(p) {
			sinks = append(sinks, &resetting{dice: rand.New(rand.NewPCG(seed, uint64(i)))})
			weir.To(stream, sinks[i]).Named(fmt.Sprint("sink", i))
		}
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for saves && run.Checkpoint(t.Context()) == nil && !run.Report().Operator("sink0").Finished {
		}
		if _, err := run.Wait(); err != nil {
			t.Fatalf("seed %d, saves %v, limited %v: %v", seed, saves, limited, err)
		}
		for i, sink := range sinks {
			if !slices.Equal(sink.got, want[i]) {
				t.Fatalf("seed %d, saves %v, limited %v: output %d is\n%v, want\n%v", seed, saves, limited, i, sink.got, want[i])
			}
		}
	}
}

// naiveJoin returns the pairs, and each side's unmatched tuples, in the documented order.
func naiveJoin(sides [2][]click, from, to int64) (pairs []int64, alone [2][]int64) {
	type sided struct {
		click
		side    int
		matched bool
	}
	var all []sided
	for side, clicks := range sides {
		for _, v := range clicks {
			all = append(all, sided{click: v, side: side})
		}
	}
	slices.SortStableFunc(all, func(a, b sided) int { return cmp.Compare(a.At, b.At) })
	for i := range all {
		for j := range all[:i] {
			l, r := &all[i], &all[j]
			if l.side == 1 {
				l, r = r, l
			}
			if l.side != r.side && l.Key == r.Key && from <= r.At-l.At && r.At-l.At <= to {
				pairs, l.matched, r.matched = append(pairs, l.ID*1000+r.ID), true, true
			}
		}
	}
	for _, v := range all {
		if !v.matched {
			alone[v.side] = append(alone[v.side], v.ID)
		}
	}
	return pairs, alone
}

func timedClicks(stream weir.Stream[click], name string) ops.Keyed[string, click] {
	timed := weir.EventTimeUnix(stream.Named(name), func(v click) int64 { return v.At }, time.Millisecond, weir.Lag(3*time.Millisecond))
	return ops.KeyBy(timed.Named(name+" time"), clickKey)
}

const largeStateSeeds = 16

func TestIntervalJoinSavesAndSpillsWithoutATrace(t *testing.T) {
	for seed := range uint64(largeStateSeeds) {
		dice := rand.New(rand.NewPCG(seed, 1))
		from := dice.Int64N(60) - 40
		to, keys := from+dice.Int64N(40), 1+dice.IntN(60)
		sides := [2][]click{randomClicks(dice, 200, keys, 0), randomClicks(dice, 200, keys, dice.Int64N(80)-40)}
		pairs, alone := naiveJoin(sides, from, to)
		whileSaving(t, seed, func(p *weir.Pipeline) []weir.Stream[int64] {
			j := ops.IntervalJoin(timedClicks(weir.FromSlice(p, sides[0]), "left"), timedClicks(weir.FromSlice(p, sides[1]), "right"),
				time.Duration(from)*time.Millisecond, time.Duration(to)*time.Millisecond, func(l, r click) int64 { return l.ID*1000 + r.ID })
			return []weir.Stream[int64]{j.Matches.Named("join"), ops.Map(j.UnmatchedLeft, clickID), ops.Map(j.UnmatchedRight, clickID)}
		}, pairs, alone[0], alone[1])
	}
}

func TestDeDuplicateSavesAndSpillsWithoutATrace(t *testing.T) {
	for seed := range uint64(largeStateSeeds) {
		dice := rand.New(rand.NewPCG(seed, 2))
		clicks, delta, resets, flushes := randomClicks(dice, 600, 1+dice.IntN(150), -50), dice.Int64N(80), dice.IntN(2) == 0, dice.IntN(3) == 0
		last := func(v click) bool { return v.ID%170 == 169 }
		var unique []int64
		seen := map[string]int64{}
		for _, v := range clicks {
			for key, at := range seen {
				if v.At-at > delta {
					delete(seen, key)
				}
			}
			if at, duplicate := seen[v.Key]; !duplicate {
				unique, seen[v.Key] = append(unique, v.ID), v.At
			} else if resets {
				seen[v.Key] = max(at, v.At)
			}
			if flushes && last(v) {
				clear(seen)
			}
		}
		options := []ops.DeDuplicateOption{ops.WithinDelta(func(v click) int64 { return v.At }, delta)}
		if !resets {
			options = append(options, ops.NoResetOnDuplicate())
		}
		if flushes {
			options = append(options, ops.ForgetOnMarker())
		}
		whileSaving(t, seed, func(p *weir.Pipeline) []weir.Stream[int64] {
			marked := ops.Punctor(weir.FromSlice(p, clicks).Named("clicks"), ops.MarkAfter, last)
			passed, _ := ops.DeDuplicate(ops.KeyBy(marked, clickKey), options...)
			return []weir.Stream[int64]{ops.Map(passed.Named("unique"), clickID)}
		}, unique)
	}
}

func TestIntervalJoinSpillsThroughCrashes(t *testing.T) {
	weirtest.CheckCrashes(t, 4, func(h *weirtest.Harness) {
		s := script(t, h, true, 2, 2, func(in []intStream) []intStream {
			j := pairsWithin(in, 0, 5*time.Second)
			return outs(j.Matches, j.UnmatchedLeft)
		})
		s.at(0, 101, 102, 203, 109)
		s.watermark(4)
		s.at(1, 106, 304)
		if s.report().OnDisk == 0 {
			t.Error("nothing has moved to disk")
		}
		s.watermark(20)
		s.expect("w1 101106 102106 w20", "w1 203 109 w20")
		if r := s.report(); r.StateBytes != 0 {
			t.Errorf("%d bytes are left", r.StateBytes)
		}
	}, weir.WithStateMemory(1, statetest.Scratch(nil)))
}

func TestJoinAndDeDuplicateSaveOnlyWhatChanged(t *testing.T) {
	for name, build := range map[string]func(left, right weir.Stream[click]) weir.Stream[click]{
		"a join's one key": func(left, right weir.Stream[click]) weir.Stream[click] {
			return ops.IntervalJoin(timedClicks(left, "left"), timedClicks(right, "right"), 0, time.Hour, func(l, _ click) click { return l }).Matches
		},
		"deduplication": func(left, _ weir.Stream[click]) weir.Stream[click] {
			unique, _ := ops.DeDuplicate(ops.KeyBy(left, clickID))
			return unique
		},
	} {
		p := weir.New("test", weir.WithCheckpoints(supervisor.Memory(), 0))
		left, right := weir.NewFeed[click](p), weir.NewFeed[click](p)
		build(left.Stream().Named("left"), right.Stream().Named("right")).Named("op")
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var sent int64
		for _, upTo := range []int64{50_000, 50_100} {
			for ; sent < upTo && err == nil; sent++ {
				err = left.Send(t.Context(), click{"hot", sent, sent})
			}
			err = cmp.Or(err, right.Send(t.Context(), click{"other", sent, sent}), run.Checkpoint(t.Context()))
		}
		if saved := run.Report().Checkpoints; err != nil || saved.Written > saved.Bytes/20 {
			t.Errorf("%s: wrote %d of %d bytes, with error %v", name, saved.Written, saved.Bytes, err)
		}
		if _, err := run.Drain(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
