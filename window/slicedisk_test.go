package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// savingShard is an aggregator as an operator runs it. Its result lists its values, and a negative one fails.
type savingShard struct {
	*testing.T
	*window.Aggregator[string, int, string]
	limited bool
	// log is set while a checkpoint is being taken.
	log            *state.Log
	taking, stored shardCheckpoint
}

type shardCheckpoint struct {
	header []byte
	blocks []state.Block
}

func (s *savingShard) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func newSavingShard(t *testing.T, spec window.Spec, limited, readEarly bool) *savingShard {
	a, err := window.NewAggregator[string](spec, agg.Concat(func(v int) string {
		if v < 0 {
			panic("a bad value")
		}
		return fmt.Sprint(v, " ")
	}))
	s := &savingShard{T: t, Aggregator: a, limited: limited}
	s.check(err)
	env := state.Env{Saves: true, BlockBytes: 64, OnDisk: new(atomic.Int64)}
	if limited {
		env.Memory, err = state.OpenMemory(1<<12, statetest.Scratch(nil))
		s.check(err)
	}
	state.Held(a).Open(env, readEarly)
	return s
}

func (s *savingShard) moveToDisk() {
	if s.limited {
		state.Held(s.Aggregator).MoveToDisk()
	}
}

func (s *savingShard) cut() {
	header, log, err := state.Held(s.Aggregator).Cut()
	s.check(err)
	cut := log.Cut()
	s.log, s.taking = log, shardCheckpoint{header, slices.DeleteFunc(slices.Clone(s.taking.blocks), func(b state.Block) bool { return b.Number < cut.First })}
	for block, err := range cut.Blocks {
		s.check(err)
		s.taking.blocks = append(s.taking.blocks, block)
	}
}

func (s *savingShard) saveSome() {
	blocks, done, err := s.log.Save()
	s.check(err)
	s.taking.blocks = append(s.taking.blocks, blocks...)
	if done {
		s.log, s.stored = nil, s.taking
	}
}

func (s *savingShard) load(from shardCheckpoint, dice *rand.Rand) {
	read, err := state.Held(s.Aggregator).Load(nil, [][]byte{from.header})
	s.check(err)
	keys, err := codec.NewDecoder[string](codec.NewEncoder[string]().Shape())
	s.check(err)
	var in codec.Input
	for _, block := range from.blocks {
		for in.Reset(block.Data); in.More(); s.check(in.Err()) {
			if dice.IntN(15) == 0 {
				s.moveToDisk()
			}
			var key string
			keys.Read(&in, &key)
			read(key, &in)
		}
	}
	s.stored = from
}

func (s *savingShard) add(keys []string, values []int, times []int64) {
	for len(keys) > 0 {
		n, err := s.AddAll(keys, values, times, make([]window.Placement, len(keys)))
		if err == nil {
			return
		}
		state.Held(s.Aggregator).AddEmpty(keys[n], times[n])
		keys, values, times = keys[n+1:], values[n+1:], times[n+1:]
	}
}

func (s *savingShard) fire(watermark int64) (results []string) {
	s.Advance(watermark)
	for firing, more := s.Next(); more; firing, more = s.Next() {
		result, err := s.Result()
		s.check(err)
		results = append(results, fmt.Sprint(firing.Key, " ", firing.End, firing.Index, ": ", result))
	}
	return results
}

func (s *savingShard) live(key string) (results []string) {
	s.check(s.Live(key, func(_ window.Firing[string], result string) { results = append(results, result) }))
	return results
}

// The twin has no limit, and resumes from whole snapshots. The shard resumes with or without a limit, and with or without deltas.
func TestSlicesOnDiskMatchThoseInMemory(t *testing.T) {
	specs := []window.Spec{window.Interval(time.Hour), window.Interval(90).DiscardAge(50), window.Interval(200).Every(50).DiscardAge(70), window.Interval(200).Every(5)}
	for seed := range uint64(200) {
		dice, spec := rand.New(rand.NewPCG(seed, 1)), specs[[]int{0, 0, 0, 0, 0, 1, 1, 2, 2, 3}[seed%10]]
		shard, twin := newSavingShard(t, spec, true, false), newSavingShard(t, spec, false, false)
		keyCount, moves, now, value := 1+dice.IntN(1<<dice.IntN(9)), 1+dice.IntN(6), int64(1000), 0
		randomKey := func() string { return fmt.Sprint(dice.IntN(keyCount)) }
		same := func(got, want []string) {
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: got %q, want %q", seed, got, want)
			}
		}
		var taking, stored []byte
		for range 300 {
			switch step := dice.IntN(24); {
			case step < 10:
				n := 1 + dice.IntN(1<<dice.IntN(6))
				keys, values, times := make([]string, n), make([]int, n), make([]int64, n)
				for i := range n {
					value++
					keys[i], values[i], times[i] = randomKey(), []int{-1, value}[min(dice.IntN(60), 1)], now+20-dice.Int64N(1<<dice.IntN(9))
				}
				shard.add(keys, values, times)
				twin.add(keys, values, times)
			case step < 10+moves:
				shard.moveToDisk()
			case step < 17:
				now += 1 + dice.Int64N(15)
				same(shard.fire(now), twin.fire(now))
			case step < 18:
				key := randomKey()
				same(shard.live(key), twin.live(key))
			case step < 23 && shard.log == nil:
				shard.cut()
				var err error
				taking, err = twin.Snapshot()
				twin.check(err)
			case step < 23:
				for shard.saveSome(); shard.log != nil && dice.IntN(8) > 0; {
					shard.saveSome()
				}
				if shard.log == nil {
					stored = taking
				}
			case stored != nil:
				checkpoint := shard.stored
				shard, twin = newSavingShard(t, spec, dice.IntN(5) > 0, dice.IntN(2) == 0), newSavingShard(t, spec, false, false)
				shard.load(checkpoint, dice)
				twin.check(twin.Restore(nil, stored))
			}
		}
		same(shard.fire(punctuation.EndOfTime), twin.fire(punctuation.EndOfTime))
	}
}
