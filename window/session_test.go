package window

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// Among this many keys some share a tag, and the sessions fill more than one chunk.
func TestManySessionsAgainstASort(t *testing.T) {
	const keyCount, perKey, gap = 200_000, 2, 50
	random, a := rand.New(rand.NewPCG(1, 3)), newSums(t, Session(gap), true)
	var keys []int
	var times []int64
	var want []eventRow
	for range keyCount {
		key, first := random.Int(), random.Int64N(1000)
		second := first + random.Int64N(2*gap)
		keys, times = append(keys, key, key), append(times, first, second)
		if second < first+gap {
			want = append(want, eventRow{End: second + gap, Start: first, Key: key, Sum: first + second})
		} else {
			want = append(want, eventRow{End: first + gap, Start: first, Key: key, Sum: first}, eventRow{End: second + gap, Start: second, Key: key, Sum: second})
		}
	}
	random.Shuffle(keyCount*perKey, func(i, j int) { keys[i], keys[j], times[i], times[j] = keys[j], keys[i], times[j], times[i] })
	if n, err := a.AddAll(keys, times, times, make([]Placement, len(keys))); err != nil || a.Size().Keys != keyCount {
		t.Fatalf("added %d tuples, with %+v: %v", n, a.Size(), err)
	}
	got := append(fireAll(t, 800, a), fireAll(t, punctuation.EndOfTime, a)...)
	slices.SortFunc(want, compareEventRows)
	if !slices.Equal(got, want) {
		t.Errorf("the %d sessions differ from the %d wanted", len(got), len(want))
	}
}

// benchmarkSessions feeds an aggregator as an operator does: a batch, and then its last watermark.
func benchmarkSessions[K comparable](b *testing.B, held []K, events int, spacing, lag, gap time.Duration) {
	const batch = 4096
	keys, times, placements := make([]K, batch), make([]int64, batch), make([]Placement, batch)
	for b.Loop() {
		a, err := NewAggregator[K](Session(gap), agg.Count[int64]())
		if err != nil {
			b.Fatal(err)
		}
		random, counted := rand.NewPCG(1, 2), int64(0)
		for done := 0; done < events; {
			for i := range keys {
				word := random.Uint64()
				at := time.Duration(done)*spacing - time.Duration(word&0xFFFF)*lag>>16
				keys[i], times[i] = held[word>>32*uint64(len(held))>>32], int64(at/time.Millisecond*time.Millisecond)
				done++
			}
			if _, err := a.AddAll(keys, times, times, placements); err != nil {
				b.Fatal(err)
			}
			a.Advance(int64(time.Duration(done)*spacing - lag - time.Millisecond))
			if done >= events {
				a.Advance(punctuation.EndOfTime)
			}
			for _, ok := a.Next(); ok; _, ok = a.Next() {
				count, _ := a.Result()
				counted += count
			}
		}
		if counted != int64(events) {
			b.Fatalf("the sessions hold %d of %d events", counted, events)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
}

func BenchmarkSessions(b *testing.B) {
	texts, numbers := make([]string, 100_000), make([]int, 1_000_000)
	for i := range texts {
		texts[i] = fmt.Sprintf("%036x", uint64(i)*0x9E3779B97F4A7C15)
	}
	for i := range numbers {
		numbers[i] = i
	}
	b.Run("100,000 texts", func(b *testing.B) {
		benchmarkSessions(b, texts, 1<<21, time.Millisecond, 20*time.Millisecond, time.Minute)
	})
	b.Run("a million numbers", func(b *testing.B) {
		benchmarkSessions(b, numbers, 5<<20, time.Microsecond, time.Second/2, 2*time.Second)
	})
	b.Run("one key with many open", func(b *testing.B) {
		benchmarkSessions(b, numbers[:1], 1<<18, time.Second, 24*time.Hour, time.Millisecond)
	})
}
