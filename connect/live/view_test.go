package live

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func TestAWaitingBrowserHearsHowTheRunEnded(t *testing.T) {
	for want, end := range map[pagelink.Status]func(*weir.Run, *weir.Feed[int]){
		pagelink.Finished:  func(run *weir.Run, _ *weir.Feed[int]) { _, _ = run.Drain(context.Background()) },
		pagelink.Suspended: func(run *weir.Run, _ *weir.Feed[int]) { _, _ = run.Suspend(context.Background()) },
		pagelink.Failed:    func(_ *weir.Run, feed *weir.Feed[int]) { _ = feed.Send(context.Background(), 1) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var feed *weir.Feed[int]
			page, run := watch(t, func(p *weir.Pipeline) {
				feed = weir.NewFeed[int](p)
				weir.ToFunc(feed.Stream().Named("in"), func(context.Context, int) error { return weir.Fatal(errors.New("disk full")) })
			}, weir.WithCheckpoints(supervisor.Memory(), 0))
			began, answer := time.Now(), make(chan view)
			page.audience.serve(t.Context(), "a", page.view)
			go func() { answer <- page.audience.serve(t.Context(), "a", page.view) }()
			synctest.Wait()
			end(run, feed)
			got := <-answer
			page.end(pagelink.Ending{})
			if got.Status != want || strings.Contains(got.Message, "disk full") != (want == pagelink.Failed) || time.Since(began) > 0 {
				t.Errorf("got %q, %q after %v; want %q at once", got.Status, got.Message, time.Since(began), want)
			}
		})
	}
}

func TestLateRowsComeWithTheLagThatLetsThemIn(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	seconds := make([]int, 3000)
	for i := range seconds {
		seconds[i] = 1000 + i - random.IntN(30)*random.IntN(2)
	}
	const lag = 2
	for name, lateOf := range map[string]func(ops.Keyed[int, int]) weir.Stream[int]{
		"aggregate": func(in ops.Keyed[int, int]) weir.Stream[int] {
			_, late := ops.Aggregate(in, window.Interval(5*time.Second), agg.Count[int]())
			return late
		},
		"sort": func(in ops.Keyed[int, int]) weir.Stream[int] {
			_, late := ops.Sort(in, window.Interval(5*time.Second), func(a, b int) int { return a - b })
			return late
		},
		"silence": func(in ops.Keyed[int, int]) weir.Stream[int] {
			_, late := ops.Silence(in, time.Hour)
			return late
		},
	} {
		t.Run(name, func(t *testing.T) {
			indexes, late := make([]int, len(seconds)), []int(nil)
			needed := make([]time.Duration, len(seconds))
			for i := range indexes {
				indexes[i], needed[i] = i, time.Duration(slices.Max(seconds[:i+1])-seconds[i])*time.Second
			}
			page, run := watch(t, func(p *weir.Pipeline) {
				timed := weir.EventTimeUnix(weir.FromSlice(p, indexes), func(i int) int64 { return int64(seconds[i]) }, time.Second, weir.Lag(lag*time.Second))
				weir.ToSlice(lateOf(ops.KeyBy(timed, func(i int) int { return i % 7 })), &late).Named("stragglers")
			})
			<-run.Done()
			v := page.view().Run
			if len(v.LeftOut) != 1 || len(v.Cards) != 4 {
				t.Fatalf("got %+v on %d cards", v.LeftOut, len(v.Cards))
			}
			if v.Watermark != nil {
				t.Errorf("time has ended, but the watermark is shown as %+v", v.Watermark)
			}
			got := v.LeftOut[0]
			if got.Count != int64(len(late)) || len(got.Rows) != maxRowsShown || !slices.Equal(got.KeptIn, []string{"stragglers"}) || got.Lag != spelledLength(slices.Max(needed)) {
				t.Fatalf("got %+v for %d late rows", got, len(late))
			}
			for age, row := range got.Rows {
				if i := late[len(late)-1-age]; row.Text != strconv.Itoa(i) || row.Time.Unix() != int64(seconds[i]) || row.Lag != spelledLength(needed[i]) {
					t.Errorf("got %+v, want row %d and %v", row, i, needed[i])
				}
			}
		})
	}
}

func TestStateHotKeysCheckpointsAndLookups(t *testing.T) {
	type place struct{ Floor int }
	synctest.Test(t, func(t *testing.T) {
		var feed *weir.Feed[int]
		page, run := watch(t, func(p *weir.Pipeline) {
			feed = weir.NewFeed[int](p)
			timed := weir.EventTimeUnix(feed.Stream().Named("in"), func(int) int64 { return 61 }, time.Second).Named("time")
			sums, _ := ops.Aggregate(ops.KeyBy(timed, func(n int) place { return place{n} }), window.Interval(time.Minute), agg.Count[int]())
			lasts, _ := ops.Aggregate(ops.KeyBy(timed, strconv.Itoa), window.Tumbling(window.Count(9)), agg.Count[int]())
			sums.Named("by time")
			lasts.Named("by count")
		}, weir.WithCheckpoints(supervisor.Memory(), 0))
		for _, n := range []int{7, 8, 7, 7, 7, 7, 8, 7} {
			if err := errors.Join(feed.Send(t.Context(), n), run.Checkpoint(t.Context())); err != nil {
				t.Fatal(err)
			}
			time.Sleep(2 * lookEvery)
		}
		v := page.view().Run
		if c := v.card("by time"); c.Keys != 2 || c.Memory == 0 || !slices.Equal(c.HotKeys, []hotKey{{`{"Floor":7}`, 0.75}, {`{"Floor":8}`, 0.25}}) {
			t.Errorf("got %+v", c)
		}
		if saved := v.Store.Checkpoints; len(saved) != maxCheckpointsShown || saved[0].ID != 9 || saved[1].ID != 8 || saved[0].Bytes != run.Report().Checkpoints.Bytes {
			t.Errorf("got %+v", saved)
		}
		for _, c := range [][3]string{
			{"by time", `{"Floor":7}`, "{ [{open windows 1970-01-01 00:01:00 +0000 UTC 1970-01-01 00:02:00 +0000 UTC 6}] 0}"},
			{"by time", `{"Floor":9}`, "{ [] 0}"},
			{"by time", "seven", "is not one in JSON"},
			{"by count", "8", "UTC 2}] 0}"},
			{"time", "8", "no operator"},
		} {
			if got := fmt.Sprint(page.lookUp(t.Context(), c[0], c[1])); !strings.Contains(got, c[2]) {
				t.Errorf("%q: got %s", c, got)
			}
		}
	})
}

func TestHotKeysOfAFastStreamCostFewSamples(t *testing.T) {
	const batches, size = 2000, 4096
	sample, now, looks := newKeySample(), time.Now(), 0
	for batch := range batches {
		sample.take(now.Add(time.Duration(batch)*time.Millisecond), size, func(i int) string {
			looks++
			if i%4 == 3 {
				return "hot"
			}
			return strconv.Itoa(batch*size + i)
		})
	}
	if top := sample.hottest()[0]; top.Key != "hot" || math.Abs(top.Share-0.25) > 0.1 || looks > batches*size/100 || len(sample.weights) > maxCountedKeys {
		t.Errorf("got %+v from %d looks, holding %d keys", top, looks, len(sample.weights))
	}
}
