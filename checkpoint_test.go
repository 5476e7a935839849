package weir_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	wt "github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// hookedStore is a memory store whose saves can wait or fail, and whose newest checkpoint can be damaged.
type hookedStore struct {
	supervisor.Store
	beforeSave func() error
	beforeList func()
	damaged    uint64
}

func newHookedStore() *hookedStore {
	return &hookedStore{Store: supervisor.Memory(), beforeSave: func() error { return nil }, beforeList: func() {}}
}

func (s *hookedStore) List(ctx context.Context) ([]uint64, error) {
	s.beforeList()
	return s.Store.List(ctx)
}

func (s *hookedStore) Save(ctx context.Context, id uint64, data []byte) error {
	if err := s.beforeSave(); err != nil {
		return err
	}
	return s.Store.Save(ctx, id, data)
}

func (s *hookedStore) Load(ctx context.Context, id uint64) ([]byte, error) {
	data, err := s.Store.Load(ctx, id)
	if err == nil && id == s.damaged {
		data[len(data)/2] ^= 1
	}
	return data, err
}

func contentsOf(t *testing.T, store supervisor.Store) map[uint64]string {
	ids, err := store.List(t.Context())
	noError(t, err)
	contents := map[uint64]string{}
	for _, id := range ids {
		data, err := store.Load(t.Context(), id)
		noError(t, err)
		contents[id] = string(data)
	}
	return contents
}

func TestSuspendFlushesNothingAndResumes(t *testing.T) {
	h := newHarness(t, withStore())
	in, out := wt.NewInput[int](h, "in"), wt.NewRecorder[string](h, "out")
	h.Start(func(p *weir.Pipeline) { out.Record(countTens(inSeconds(in.Stream(p)).Named("time"))) })
	in.Send(1, 12)
	suspended := h.Run()
	h.Suspend()
	out.ExpectTuples("0s=1")
	in.Send(2, 13)
	report := h.Drain()
	out.ExpectTuples("10s=2")
	before := suspended.Report().Checkpoints
	same(t, []any{before.Suspended, report.Checkpoints.ResumedFrom, report.Operator("tens").In(), report.Operator("tens").Late},
		[]any{true, before.ID, int64(4), int64(1)})

	h.Kill()
	again := h.Drain().Checkpoints
	same(t, []any{again.ResumedFrom, again.AlreadyFinished, again.Saved}, []any{report.Checkpoints.ID, true, 0})
	out.Expect()
}

func TestConcurrentCallersShareACheckpoint(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		store := newHookedStore()
		build := func() (*weir.Pipeline, *weir.Feed[int]) {
			p := newPipeline(weir.WithCheckpoints(store, 0))
			feed := weir.NewFeed[int](p)
			totals(feed.Stream().Named("feed"))
			return p, feed
		}
		p, feed := build()
		ctx, kill := context.WithCancel(t.Context())
		run, err := p.Start(ctx)
		noError(t, err)
		disk := make(chan struct{})
		store.beforeSave = func() error { <-disk; return nil }
		var callers sync.WaitGroup
		var acknowledged atomic.Int64
		for range 50 {
			callers.Go(func() {
				if feed.Send(ctx, 1) == nil && run.Checkpoint(ctx) == nil {
					acknowledged.Add(1)
				}
			})
		}
		synctest.Wait()
		// The stream goes on while the store is busy, but no one is told that it is durable.
		same(t, []int64{run.Report().Operator("total").In(), acknowledged.Load()}, []int64{50, 0})
		close(disk)
		callers.Wait()
		kill()
		if report, _ := run.Wait(); acknowledged.Load() != 50 || report.Checkpoints.Saved > 3 {
			t.Fatalf("%d calls were acknowledged by %d checkpoints", acknowledged.Load(), report.Checkpoints.Saved)
		}
		p, _ = build()
		same(t, drainRun(t, startRun(t, p)).Operator("total").In(), 50)
	})
}

func TestPeriodicCheckpointsFollowTheClock(t *testing.T) {
	store := newHookedStore()
	h := newHarness(t, weir.WithCheckpoints(store, time.Minute))
	in := wt.NewInput[int](h, "in")
	h.Start(func(p *weir.Pipeline) { totals(in.Stream(p)) })
	h.Advance(20*time.Minute + 59*time.Second)
	same(t, h.Run().Report().Checkpoints.Saved, 21)
	store.beforeSave = func() error { return errBoom }
	wantError(t, h.Fails(func() { h.Advance(time.Second) }), errBoom, "saving checkpoint")
}

func TestAFinishedSourceStaysFinished(t *testing.T) {
	h := newHarness(t, withStore())
	short, live := wt.NewTimedInput[int](h, "short"), wt.NewTimedInput[int](h, "live")
	out := wt.NewRecorder[string](h, "out")
	h.Start(func(p *weir.Pipeline) { out.Record(countTens(ops.Union(short.Stream(p), live.Stream(p)))) })
	short.SendAt(wt.Second(1), 0)
	short.Final()
	live.SendAt(wt.Second(2), 0)
	h.Suspend()
	live.Watermark(wt.Second(10))
	out.Expect(wt.Tuple("0s=2"), wt.Watermark(wt.Second(10)))
	live.Final()
	out.Expect(wt.Final())
}

func TestWhatWaitsOnAPausedInputIsSaved(t *testing.T) {
	wt.CheckCrashes(t, 10, func(h *wt.Harness) {
		data, valve, out := wt.NewTimedInput[int](h, "data"), wt.NewInput[bool](h, "valve"), wt.NewRecorder[int](h, "out")
		h.Start(func(p *weir.Pipeline) {
			op, in, output := oneToOne[int, int](totals(data.Stream(p)), "switch")
			in.Pausable().OnTuple(func(n int) error { output.Submit(n); return nil })
			weir.NewInput(op, "control", valve.Stream(p)).Control().OnTuple(func(open bool) error {
				if in.Pause(); open {
					in.Resume()
				}
				return nil
			})
			out.Record(output.Stream())
		})
		valve.Send(false)
		for i := range 6 {
			data.SendAt(wt.Second(i), 1, 1, 1)
			data.Watermark(wt.Second(i))
		}
		out.Expect()
		valve.Send(true)
		h.Drain()
		same(t, out.Tuples(), upTo(19)[1:])
	}, weir.WithCredits(2), weir.WithBatchSize(2))
}

// keepLast remembers its last tuple in a state of type S.
func keepLast[S any](stream weir.Stream[int], name, state string, update func(S, int) (S, int)) weir.Stream[int] {
	op, in, out := oneToOne[int, int](stream, name)
	kept := weir.NewState(op, state, *new(S))
	in.OnTuple(func(n int) error {
		next, result := update(kept.Get(), n)
		kept.Set(next)
		out.Submit(result)
		return nil
	})
	return out.Stream()
}

func TestResumingAChangedPipeline(t *testing.T) {
	type before struct{ Sum int }
	type after struct{ Count, Sum int }
	original := func(name, state string) func(weir.Stream[int]) weir.Stream[int] {
		return func(s weir.Stream[int]) weir.Stream[int] {
			return keepLast(s, name, state, func(b before, n int) (before, int) { return before{b.Sum + n}, b.Sum + n })
		}
	}
	identity := func(s weir.Stream[int]) weir.Stream[int] { return ops.Map(s, func(n int) int { return n }) }
	for _, c := range []struct {
		changed func(weir.Stream[int]) weir.Stream[int]
		refusal string
	}{
		{func(s weir.Stream[int]) weir.Stream[int] { return identity(original("op", "sum")(identity(s))) }, ""},
		{func(s weir.Stream[int]) weir.Stream[int] {
			return keepLast(s, "op", "sum", func(a after, n int) (after, int) { return after{a.Count + 1, a.Sum + n}, a.Sum + n })
		}, ""},
		{func(s weir.Stream[int]) weir.Stream[int] {
			return keepLast(s, "op", "sum", func(text string, n int) (string, int) { return text, n })
		}, `operator "op": sum:`},
		{original("op", "renamed"), `"sum" is no longer declared`},
		{original("renamed", "sum"), `"op": it has saved state, but is not in the pipeline`},
		{func(s weir.Stream[int]) weir.Stream[int] { return totals(original("op", "sum")(s)) }, `"total" keeps state, but is not in the checkpoint`},
	} {
		store, sink, middle := supervisor.Memory(), &memorySink[int]{}, original("op", "sum")
		h := newHarness(t, weir.WithCheckpoints(store, 0))
		in := wt.NewTimedInput[int](h, "in")
		h.Start(func(p *weir.Pipeline) { weir.To(middle(in.Stream(p)), sink).Named("out") })
		in.SendAt(wt.Second(1), 1, 2)
		in.Watermark(wt.Second(1))
		h.Checkpoint()
		in.SendAt(wt.Second(2), 3)
		stored := contentsOf(t, store)
		if middle = c.changed; c.refusal == "" {
			h.Kill()
			same(t, h.Run().Report().Operator("out").Watermark, wt.Second(1))
		} else {
			wantError(t, h.Fails(h.Kill), weir.ErrIncompatible, c.refusal)
			same(t, []any{contentsOf(t, store), sink.opens}, []any{stored, 1})
		}
		same(t, sink.tuples, []int{1, 3, 6})
	}
}

func TestStateThatCannotBeFoundOrSavedIsRefusedAtBuild(t *testing.T) {
	p := newPipeline(withStore())
	keepLast(weir.FromSlice(p, upTo(1)), "op", "channel", func(c chan int, n int) (chan int, int) { return c, n })
	same(t, faultsOf(t, p.Check()), []string{"op. unsavable-state", "source. unnamed-state"})
}

func TestADamagedCheckpointFallsBackOnlyIfSinksCan(t *testing.T) {
	for _, rewindable := range []bool{true, false} {
		store, sink := newHookedStore(), &memorySink[int]{}
		h := newHarness(t, weir.WithCheckpoints(store, 0))
		in := wt.NewInput[int](h, "in")
		h.Start(func(p *weir.Pipeline) {
			sums := totals(in.Stream(p))
			if weir.To(sums, sink).Named("out"); !rewindable {
				weir.ToFunc(sums, discard).Named("callback")
			}
		})
		for n := range 3 {
			in.Send(n + 1)
			h.Checkpoint()
		}
		store.damaged = h.Run().Report().Checkpoints.ID
		if rewindable {
			h.Kill()
			checkpoints := h.Drain().Checkpoints
			same(t, []any{checkpoints.ResumedFrom, len(checkpoints.Damaged)}, []any{store.damaged - 1, 1})
		} else {
			wantError(t, h.Fails(h.Kill), nil, `sink "callback" cannot take its output back`)
		}
		same(t, sink.tuples, []int{1, 3, 6})
	}
}

func TestARunKilledBeforeItsFirstCheckpointStartsOver(t *testing.T) {
	h, sink := newHarness(t, withStore()), &memorySink[int]{}
	in := wt.NewInput[int](h, "in")
	h.Start(func(p *weir.Pipeline) { weir.To(totals(in.Stream(p)), sink).Named("out") })
	in.Send(1, 2)
	same(t, h.Run().Report().Checkpoints.StartedOver, false)
	h.Kill()
	same(t, h.Drain().Checkpoints.StartedOver, true)
	same(t, sink.tuples, []int{1, 3})
}

// outbox is a Committer: it publishes only what a durable checkpoint holds.
type outbox struct {
	published *[]int
	commit    func() error
	held      struct {
		First  int
		Tuples []int
	}
	saved int
}

func (o *outbox) Open(context.Context) error { return o.publish() }
func (o *outbox) Close() error               { return nil }

func (o *outbox) Write(_ context.Context, n int) error {
	o.held.Tuples = append(o.held.Tuples, n)
	return nil
}

func (o *outbox) Snapshot() ([]byte, error) {
	o.saved = len(o.held.Tuples)
	return json.Marshal(o.held)
}

func (o *outbox) Restore(snapshot []byte) error {
	err := json.Unmarshal(snapshot, &o.held)
	o.saved = len(o.held.Tuples)
	return err
}

func (o *outbox) Commit(context.Context) error {
	if err := o.commit(); err != nil {
		return err
	}
	return o.publish()
}

func (o *outbox) publish() error {
	*o.published = append(*o.published, o.held.Tuples[len(*o.published)-o.held.First:o.saved]...)
	o.held.First, o.held.Tuples, o.saved = o.held.First+o.saved, o.held.Tuples[o.saved:], 0
	return nil
}

func TestACommitterPublishesOnceAndOnlyWhatIsDurable(t *testing.T) {
	h := newHarness(t, withStore())
	in := wt.NewInput[int](h, "in")
	var published []int
	var outcome error
	h.Start(func(p *weir.Pipeline) {
		weir.To(in.Stream(p), &outbox{published: &published, commit: func() error { return outcome }}).Named("out")
	})
	in.Send(0, 1)
	same(t, published, nil)
	h.Checkpoint()
	in.Send(2)
	h.Kill()
	same(t, published, upTo(2))
	outcome = errBoom
	wantError(t, h.Fails(h.Checkpoint), errBoom, "failed 3 times")
	outcome = nil
	h.Kill()
	same(t, published, upTo(3))
	in.Send(3)
	h.Drain()
	same(t, published, upTo(4))
}

// A batch opens its sessions before it closes any, so each shard may have had actors for one batch more than are open.
func TestPassingSessionsKeepActorsAndCheckpointsFlat(t *testing.T) {
	for _, batch := range []int{1, 64} {
		passSessions(t, batch, int64(2*(5+batch)))
	}
}

func passSessions(t *testing.T, batch int, mostActors int64) {
	p := newPipeline(withStore(), weir.WithShards(2), weir.WithBatchSize(batch))
	feed := weir.NewFeed[int](p)
	seconds := inSeconds(feed.Stream().Named("feed")).Named("time")
	sessions, _ := ops.Aggregate(ops.KeyBy(seconds, func(n int) int { return n }), window.Session(5*time.Second), agg.Count[int]())
	sessions.Named("sessions")
	run := startRun(t, p)
	const round = 10_000
	for first := 0; first < 5*round; first += round {
		for _, n := range steps(first, 1, round) {
			noError(t, feed.Send(t.Context(), n))
		}
		noError(t, run.Checkpoint(t.Context()))
		report := run.Report()
		if op := report.Operator("sessions"); op.Keys != 5 || op.Partitions > mostActors || op.StateBytes > 64<<10+3800*op.Partitions || report.Checkpoints.Bytes > 4<<10 {
			t.Fatalf("after %d keys: a checkpoint of %d bytes, and %+v", first+round, report.Checkpoints.Bytes, op)
		}
	}
	same(t, drainRun(t, run).Operator("sessions").Out("out"), 5*round)
}

func TestAPanicOfTheStoreFailsTheRun(t *testing.T) {
	store := newHookedStore()
	p := newPipeline(weir.WithCheckpoints(store, 0))
	weir.ToFunc(weir.NewFeed[int](p).Stream().Named("feed"), discard[int])
	run := startRun(t, p)
	store.beforeSave = func() error { panic("torn") }
	_, err := run.Suspend(t.Context())
	wantError(t, err, nil, "saving checkpoint", "panic: torn")
}

func TestCancellingDuringAResetKeepsTheCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	store := newHookedStore()
	p := weir.New("reset", weir.WithCheckpoints(store, 0))
	weir.ToFunc(weir.FromSlice(p, []int{1}).Named("in"), func(context.Context, int) error {
		store.beforeList = func() { cancel(errBoom) }
		return weir.ErrReset
	}).ToleratesReplay()
	if _, err := p.Run(ctx); !errors.Is(err, errBoom) {
		t.Errorf("got %v", err)
	}
}
