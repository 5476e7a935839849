package simulation

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// The keys of the scripted cases.
const (
	keyA = 1 + iota
	keyB
)

func at(key int, second int64) event { return event{Key: key, At: second} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inSeconds(in weir.Stream[event], name string, options ...weir.TimeOption) weir.Stream[event] {
	return weir.EventTimeUnix(in, timeOf, time.Second, options...).Named(name)
}

func counting() agg.Aggregate[event, event] {
	return agg.Into(agg.Field(func(e *event) *int64 { return &e.Count }, agg.Count[event]()))
}

// count gives each key's count in each window, in the form that counted makes.
func count(in weir.Stream[event], spec window.Spec) weir.Stream[event] {
	results, _ := ops.Aggregate(ops.KeyBy(in, keyOf), spec, counting())
	return ops.Map(results.Named("count"), func(r ops.Result[int, event]) event {
		return event{Key: r.Key, Start: nanos(r.Start) / 1e9, Count: r.Value.Count, Partial: r.Partial}
	})
}

func counted(key int, startSecond, count int64) event {
	return event{Key: key, Start: startSecond, Count: count}
}

func startCounting(t *testing.T) (*weirtest.Harness, *weirtest.Input[event], *weirtest.Recorder[event]) {
	h := weirtest.New(t, weir.WithCheckpoints(supervisor.Memory(), 0))
	in, out := weirtest.NewInput[event](h, "in"), weirtest.NewRecorder[event](h, "out")
	h.Start(func(p *weir.Pipeline) {
		out.Record(count(inSeconds(in.Stream(p), "time"), window.Interval(10*time.Second)))
	})
	return h, in, out
}

func TestASuspensionGivesNoPartialResult(t *testing.T) {
	h, in, out := startCounting(t)
	in.Send(at(keyA, 1), at(keyA, 12))
	h.Suspend()
	out.ExpectTuples(counted(keyA, 0, 1))
	in.Send(at(keyA, 13))
	in.Final()
	out.ExpectTuples(counted(keyA, 10, 2))
}

func TestARestoredWindowFiresWithoutItsKey(t *testing.T) {
	h, in, out := startCounting(t)
	in.Send(at(keyA, 1))
	h.Checkpoint()
	h.Kill()
	in.Send(at(keyB, 11))
	out.ExpectTuples(counted(keyA, 0, 1))
}

func TestABlockedSinkMakesNoInputIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weir.New("blocked", weir.WithBatchSize(1), weir.WithCredits(1))
		ahead, behind := make(chan event, 1), make(chan event, 100)
		idle := weir.IdleTimeout(5 * time.Second)
		both := ops.Union(inSeconds(weir.FromChan(p, ahead), "ahead", idle), inSeconds(weir.FromChan(p, behind), "behind", idle))
		var got []event
		unblock := make(chan struct{})
		weir.ToFunc(count(both, window.Interval(10*time.Second)), func(_ context.Context, e event) error {
			<-unblock
			got = append(got, e)
			return nil
		})
		run, err := p.Start(t.Context())
		must(t, err)
		ahead <- at(keyA, 1000)
		synctest.Wait()
		// Results for older windows fill every connection, so the last two wait unread.
		var want []event
		for second := int64(-500); second < 0; second += 10 {
			behind <- at(keyB, second)
			want = append(want, counted(keyB, second, 1))
		}
		behind <- at(keyB, 1)
		behind <- at(keyB, 2)
		if time.Sleep(time.Hour); len(behind) < 2 {
			t.Fatal("the sink did not hold the source back")
		}
		close(unblock)
		synctest.Wait()
		report, err := run.Drain(t.Context())
		must(t, err)
		must(t, compare("results", got, append(want, counted(keyB, 0, 2), counted(keyA, 1000, 1)), 0))
		if late := report.Operator("count").Late; late != 0 {
			t.Errorf("%d tuples were late", late)
		}
	})
}

func TestOutputOutlivesTheCheckpointsThatAreDropped(t *testing.T) {
	dir := t.TempDir()
	path, store := filepath.Join(dir, "out.jsonl"), supervisor.Dir(filepath.Join(dir, "state"), supervisor.Keep(2))
	h := weirtest.New(t, weir.WithCheckpoints(store, 0))
	in := weirtest.NewInput[event](h, "in")
	h.Start(func(p *weir.Pipeline) { weir.To(in.Stream(p), file.JSONLinesSink[event](path)).Named("out") })
	for id := range uint64(11) {
		h.Checkpoint()
		in.Send(event{ID: id})
	}
	h.Kill()
	h.Drain()
	text, err := os.ReadFile(path)
	must(t, err)
	lines := slices.Collect(strings.Lines(string(text)))
	for id, line := range lines {
		if len(lines) != 11 || !strings.HasPrefix(line, fmt.Sprintf(`{"ID":%d,`, id)) {
			t.Fatalf("the output is\n%s", text)
		}
	}
	if kept, err := store.List(t.Context()); len(kept) != 2 || len(lines) == 0 {
		t.Errorf("checkpoints %v are kept (%v), with %d lines of output", kept, err, len(lines))
	}
}

func TestAFailingTupleTakesBackNoTicksResults(t *testing.T) {
	// This clock wakes no one, so the tuple reaches the window before the tick does.
	clock := weirtest.NewClock(weirtest.Second(0))
	h := weirtest.New(t, weir.WithClock(mutedClock{clock}))
	in, out := weirtest.NewInput[event](h, "in"), weirtest.NewRecorder[event](h, "out")
	failed := false
	h.Start(func(p *weir.Pipeline) {
		results, _ := ops.Aggregate(ops.KeyBy(in.Stream(p), func(e event) int {
			if e.Key == keyB && !failed {
				failed = true
				panic(errFluke)
			}
			return e.Key
		}), window.Tumbling(window.Time(time.Second)), counting())
		out.Record(ops.Map(results, func(r ops.Result[int, event]) event { return counted(r.Key, 0, r.Value.Count) }))
	})
	in.Send(at(keyA, 0))
	clock.Advance(time.Second)
	in.Send(at(keyB, 0))
	out.ExpectTuples(counted(keyA, 0, 1))
}

type mutedClock struct{ *weirtest.Clock }

func (mutedClock) At(time.Time, func()) func() { return func() {} }

func TestAFlushAfterALateTupleIsOnTime(t *testing.T) {
	h := weirtest.New(t)
	in, out := weirtest.NewTimedInput[event](h, "in"), weirtest.NewRecorder[event](h, "out")
	h.Start(func(p *weir.Pipeline) { out.Record(count(in.Stream(p), window.Tumbling(window.Punct()))) })
	in.Watermark(weirtest.Second(20))
	in.SendAt(weirtest.Second(3), at(keyA, 3))
	in.Marker()
	out.Expect(weirtest.Watermark(weirtest.Second(20)), weirtest.TupleAt(weirtest.Second(20), counted(keyA, 0, 1)), weirtest.Marker())
}

func TestALateFiringOfGroupsIsOnTime(t *testing.T) {
	h := weirtest.New(t)
	in, out := weirtest.NewTimedInput[event](h, "in"), weirtest.NewRecorder[event](h, "out")
	h.Start(func(p *weir.Pipeline) {
		groups, _ := ops.AggregateGroups(ops.KeyBy(in.Stream(p), keyOf), window.Interval(10*time.Second).DiscardAge(30*time.Second), keyOf, counting())
		firings := ops.Map(groups, func(g ops.Result[int, ops.Group[int, event]]) event { return event{Key: g.Key} })
		out.Record(count(firings, window.Interval(10*time.Second)))
	})
	in.SendAt(weirtest.Second(1), at(keyA, 1))
	in.Watermark(weirtest.Second(20))
	in.SendAt(weirtest.Second(2), at(keyA, 2))
	in.Watermark(weirtest.Second(40))
	out.ExpectTuples(counted(keyA, 0, 2))
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// liveHeap collects twice, as pools give up their contents only the second time.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestPassingKeysLeaveNothingBehind(t *testing.T) {
	keys := int64(1_000_000)
	if testing.Short() || underRaceDetector() {
		keys = 100_000
	}
	const readings, batch = 5, 256
	// Small batches, as the heap keeps as many as were ever in flight at once.
	p := weir.New("keys", weir.WithCheckpoints(supervisor.Memory(), 0), weir.WithShards(2), weir.WithBatchSize(batch))
	feed, sessions := weir.NewFeed[event](p), int64(0)
	weir.ToFunc(count(inSeconds(feed.Stream().Named("in"), "time"), window.Session(5*time.Second)), func(_ context.Context, e event) error {
		sessions += e.Count
		return nil
	})
	run, err := p.Start(t.Context())
	must(t, err)
	var firstHeap, firstBytes int64
	for n := int64(1); n <= keys; n++ {
		must(t, feed.Send(t.Context(), at(int(n), n)))
		if n%(keys/readings) != 0 {
			continue
		}
		must(t, run.Checkpoint(t.Context()))
		report := run.Report()
		heap, actors, bytes := liveHeap(), report.Operator("count").Partitions, int64(report.Checkpoints.Bytes)
		t.Logf("%7d keys: heap %d, %d partition actors, checkpoint of %d bytes", n, heap, actors, bytes)
		if firstHeap == 0 {
			firstHeap, firstBytes = heap, bytes
		}
		// Six keys and one batch of them are live at once, in either shard. Queues may fill further, and counters grow by a few bytes.
		if heap > firstHeap+1<<20 || actors < 1 || actors > 2*(6+batch) || bytes > firstBytes+200 {
			t.Errorf("after %d keys, something has grown", n)
		}
	}
	if _, err = run.Drain(t.Context()); err != nil || sessions != keys {
		t.Errorf("%d tuples were in sessions, want %d; error %v", sessions, keys, err)
	}
}
