package simulation

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/supervisor"
)

// tally is a running pipeline that counts the tuples of each key.
type tally struct {
	*weir.Run
	t      testing.TB
	feed   *weir.Feed[string]
	counts *weir.KeyedState[string, int]
}

func startTally(t testing.TB, options ...weir.Option) (_ *tally, err error) {
	p := weir.New("tally", append(options, weir.WithActorSystem(system()))...)
	op := weir.NewOperator(p, "tally").Named("tally").ToleratesReplay()
	c := &tally{t: t, feed: weir.NewFeed[string](p), counts: weir.NewKeyedState[string, int](op, "counts")}
	weir.NewInput(op, "in", c.feed.Stream().Named("feed")).OnTuple(func(key string) error {
		count, _ := c.counts.Get(key)
		c.counts.Set(key, count+1)
		return nil
	})
	c.Run, err = p.Start(t.Context())
	return c, err
}

func keyNumbered(n int) string { return strings.Repeat("k", 30) + strconv.Itoa(n) }

// count sends the first so many keys, and takes a checkpoint.
func (c *tally) count(keys int) weir.CheckpointReport {
	for n := range keys {
		must(c.t, c.feed.Send(c.t.Context(), keyNumbered(n)))
	}
	must(c.t, c.Checkpoint(c.t.Context()))
	return c.Report().Checkpoints
}

func (c *tally) expect(key, want int) {
	c.t.Helper()
	if got, _, err := c.counts.Query(c.t.Context(), keyNumbered(key)); got != want || err != nil {
		c.t.Errorf("key %d has %d, %v; want %d", key, got, err, want)
	}
}

func (c *tally) suspend() {
	_, err := c.Suspend(c.t.Context())
	must(c.t, err)
}

// savedTally leaves in dir a segment of 20,000 keys, and after that one of the first 2,000.
func savedTally(t *testing.T) (dir string, older, newer string) {
	dir = t.TempDir()
	c, err := startTally(t, weir.WithCheckpoints(supervisor.Dir(dir), 0))
	must(t, err)
	whole, some := c.count(20_000), c.count(2000)
	c.suspend()
	if none := c.Report().Checkpoints; some.Written > whole.Written/8 || none.Written > 2000 || none.Bytes < whole.Bytes {
		t.Errorf("all keys took %+v, a tenth %+v, and none %+v", whole, some, none)
	}
	segments, _ := filepath.Glob(filepath.Join(dir, "segment-*"))
	if len(segments) != 2 {
		t.Fatalf("the segments are %v", segments)
	}
	return dir, segments[0], segments[1]
}

func TestADamagedSegmentNeverGivesASmallerAnswer(t *testing.T) {
	for name, damage := range map[string]func(path string, data []byte) error{
		"missing": func(path string, _ []byte) error { return os.Remove(path) },
		"cut":     func(path string, data []byte) error { return os.WriteFile(path, data[:len(data)-38], 0o600) },
		"changed": func(path string, data []byte) error {
			return os.WriteFile(path, bytes.Replace(data, []byte("k1"), []byte("k2"), 1), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, older, newer := savedTally(t)
			spoil := func(path string) {
				data, err := os.ReadFile(path)
				must(t, errors.Join(err, damage(path, data)))
			}
			spoil(newer)
			if r, err := supervisor.Latest(t.Context(), supervisor.Dir(dir)); err != nil || len(r.Damaged) != 2 || r.Checkpoint.ID != 2 {
				t.Errorf("got %+v, %v; want the checkpoint that lacks the segment", r.Damaged, err)
			}
			spoil(older)
			_, err := startTally(t, weir.WithCheckpoints(supervisor.Dir(dir), 0))
			if segment := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(older), "segment-"), ".weir"); !errors.Is(err, supervisor.ErrDamaged) || !strings.Contains(err.Error(), segment) {
				t.Errorf("got %v; want an error that names %s", err, segment)
			}
		})
	}
}

// A program may copy checkpoints from store to store, or wrap a store in one that knows no segments.
func TestALoadedCheckpointStandsAlone(t *testing.T) {
	dir, _, _ := savedTally(t)
	data, err := supervisor.Dir(dir).Load(t.Context(), 4)
	must(t, err)
	copied := supervisor.Memory()
	must(t, errors.Join(copied.Open(t.Context()), copied.Save(t.Context(), 4, data), copied.Close()))
	for _, store := range []supervisor.Store{copied, struct{ supervisor.Store }{supervisor.Dir(dir)}} {
		c, err := startTally(t, weir.WithCheckpoints(store, 0))
		must(t, err)
		c.expect(1999, 2)
		c.expect(19_999, 1)
		c.suspend()
	}
}

func TestSegmentsGoWithTheirLastCheckpoint(t *testing.T) {
	dir, older, _ := savedTally(t)
	orphan, foreign := filepath.Join(dir, "segment-left-by-a-crash.weir"), filepath.Join(dir, "segment-Notes.txt")
	must(t, errors.Join(os.WriteFile(orphan, nil, 0o600), os.WriteFile(foreign, nil, 0o600)))
	c, err := startTally(t, weir.WithCheckpoints(supervisor.Dir(dir), 0))
	must(t, err)
	defer c.suspend()
	for round, gone := range [][]string{{orphan}, {orphan}, {orphan, older}} {
		c.count(1)
		for _, path := range []string{orphan, older, foreign} {
			if _, err := os.Stat(path); (err != nil) != slices.Contains(gone, path) {
				t.Errorf("after %d checkpoints, %s: %v", round+1, path, err)
			}
		}
	}
}

func TestTheBudgetCountsStateOnDisk(t *testing.T) {
	c, err := startTally(t, weir.WithStateMemory(100_000, statetest.Scratch(nil)), weir.WithStateBudget(200_000), weir.WithBatchSize(100))
	must(t, err)
	for n := 0; n < 10_000 && err == nil; n++ {
		err = c.feed.Send(t.Context(), keyNumbered(n))
	}
	report, err := c.Drain(t.Context())
	if tally := report.Operator("tally"); !errors.Is(err, weir.ErrOverBudget) || tally.OnDisk < 100_000 || tally.Keys < 2500 {
		t.Errorf("got %v, with %+v", err, tally)
	}
}

// The operator is never between two messages here, as its handler waits for a sink that waits for the checkpoint.
func TestEntriesAreSavedWhileAHandlerWaitsForCredit(t *testing.T) {
	saved, cut := make(chan struct{}), make(chan struct{})
	store := waitingSegments{supervisor.Memory().(supervisor.SegmentStore), func() { close(cut) }, make(chan struct{})}
	p := weir.New("waits", weir.WithCheckpoints(store, 0), weir.WithBatchSize(1), weir.WithCredits(1))
	feed, op := weir.NewFeed[int](p), weir.NewOperator(p, "repeat").Named("repeat")
	out, texts := weir.NewOutput[int](op, "out", weir.Free), weir.NewKeyedState[int, string](op, "texts")
	weir.NewInput(op, "in", feed.Stream().Named("feed")).OnTuple(func(repeats int) error {
		for key := range 100 {
			texts.Set(key, strings.Repeat("x", 60_000))
		}
		for n := range repeats {
			out.Submit(n)
		}
		return nil
	})
	weir.ToFunc(out.Stream(), func(_ context.Context, n int) error {
		if n == 0 {
			close(store.resume)
			<-saved
		}
		return nil
	})
	run, err := p.Start(t.Context())
	must(t, errors.Join(err, feed.Send(t.Context(), 0)))
	go func() {
		<-cut
		_ = feed.Send(t.Context(), 50_000) // if this fails, the checkpoint never ends
	}()
	must(t, run.Checkpoint(t.Context()))
	close(saved)
	_, err = run.Drain(t.Context())
	must(t, err)
}

// waitingSegments holds up the first segment of a run.
type waitingSegments struct {
	supervisor.SegmentStore
	first  func()
	resume chan struct{}
}

func (s waitingSegments) SaveSegment(ctx context.Context, name string, data []byte) error {
	if strings.HasSuffix(name, "-1") {
		s.first()
		<-s.resume
	}
	return s.SegmentStore.SaveSegment(ctx, name, data)
}

// FuzzEntries changes the saved entries of each kind of state behind the checksums' back.
func FuzzEntries(f *testing.F) {
	all := statefuls()
	names := slices.Sorted(maps.Keys(all))
	visits := drawVisits(newDice(3, 4))[:40]
	samples := make([]*supervisor.Checkpoint, len(names))
	start := func(ctx context.Context, which int, store supervisor.Store) (*weir.Feed[visit], *weir.Run, error) {
		p := weir.New("visits", weir.WithActorSystem(system()), weir.WithCheckpoints(store, 0), weir.WithBatchSize(64))
		feed := weir.NewFeed[visit](p)
		timed := weir.EventTimeUnix(feed.Stream().Named("visits"), func(v visit) int64 { return v.Second }, time.Second, weir.Lag(3*time.Second))
		weir.To(all[names[which]](timed.Named("times")), &lineSink{lines: new(make([]string, 1000))}).Named("lines")
		run, err := p.Start(ctx)
		return feed, run, err
	}
	stateOf := func(c *supervisor.Checkpoint) *supervisor.Part {
		return &c.Operators[slices.IndexFunc(c.Operators, func(op supervisor.OperatorState) bool { return op.Name == "state" })].Parts[0]
	}
	for which := range names {
		store := supervisor.Memory()
		feed, run, err := start(f.Context(), which, store)
		for _, v := range visits {
			must(f, errors.Join(err, feed.Send(f.Context(), v)))
		}
		_, err = run.Suspend(f.Context())
		recovery, latestErr := supervisor.Latest(f.Context(), store)
		must(f, errors.Join(err, latestErr))
		samples[which] = recovery.Checkpoint
		f.Add(uint8(which), stateOf(recovery.Checkpoint).Data)
	}
	f.Fuzz(func(t *testing.T, n uint8, data []byte) {
		which, store := int(n)%len(names), supervisor.Memory()
		stateOf(samples[which]).Data = data
		encoded, err := samples[which].Encode()
		must(t, errors.Join(err, store.Open(t.Context()), store.Save(t.Context(), samples[which].ID, encoded), store.Close()))
		_, run, err := start(t.Context(), which, store)
		if err == nil {
			_, err = run.Suspend(t.Context())
		}
		if errors.As(err, new(*panics.Error)) {
			t.Fatal(err)
		}
	})
}
