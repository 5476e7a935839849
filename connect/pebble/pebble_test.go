package pebble

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// sums adds up the numbers below count by their remainders, and returns the results in order.
func sums(ctx context.Context, count, keys int, spec window.Spec, options ...weir.Option) (lines []string, onDisk bool, err error) {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	p := weir.New("sums", options...)
	timed := weir.EventTimeUnix(weir.FromSlice(p, numbers).Named("numbers"), func(n int) int64 { return int64(n) }, time.Millisecond).Named("times")
	results, _ := ops.Aggregate(ops.KeyBy(timed, func(n int) string { return fmt.Sprint(n * 7919 % keys) }), spec, agg.Sum(func(n int) float64 { return 1 / float64(n+1) }))
	started := make(chan *weir.Run, 1)
	weir.ToFunc(results.Named("sums"), func(_ context.Context, r ops.Result[string, float64]) error {
		if len(lines) == 0 {
			onDisk = (<-started).Report().Operator("sums").OnDisk > 0
		}
		lines = append(lines, fmt.Sprint(r.Key, r.End.UnixMilli(), r.Value))
		return nil
	})
	run, err := p.Start(ctx)
	if err == nil {
		started <- run
		_, err = run.Wait()
	}
	return lines, onDisk, err
}

func TestALimitChangesNoResultAndLeavesNoFile(t *testing.T) {
	for _, spec := range []window.Spec{window.Interval(time.Hour), window.Session(time.Hour)} {
		want, _, err := sums(t.Context(), 45_000, 30_000, spec)
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		got, onDisk, err := sums(t.Context(), 45_000, 30_000, spec,
			weir.WithStateMemory(2<<20, Dir(dir)), weir.WithShards(1), weir.WithCredits(1), weir.WithCheckpoints(supervisor.Memory(), time.Nanosecond))
		left, _ := os.ReadDir(dir)
		if err != nil || !onDisk || !slices.Equal(got, want) || len(left) > 0 {
			t.Errorf("%v: %d of %d results (same: %t, from disk: %t), %v; left %v", spec, len(got), len(want), slices.Equal(got, want), onDisk, err, left)
		}
	}
}

func TestAFullDiskFailsTheRun(t *testing.T) {
	want, _, _ := sums(t.Context(), 15_000, 12_000, window.Interval(time.Hour))
	for full := int64(1); ; full += 1 + full/3 {
		var writes atomic.Int64
		files := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if slices.Contains([]errorfs.OpKind{errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileReadAt}, op.Kind) && writes.Add(1) >= full {
				return syscall.ENOSPC
			}
			return nil
		}))
		dir := t.TempDir()
		got, _, err := sums(t.Context(), 15_000, 12_000, window.Interval(time.Hour), weir.WithStateMemory(1<<20, dirOn(files, dir)))
		left, _ := os.ReadDir(dir)
		if len(left) > 0 || !slices.Equal(got, want[:len(got)]) || !errors.Is(err, syscall.ENOSPC) && (err != nil || len(got) < len(want)) {
			t.Fatalf("full at write %d: %d of %d results, %v; left %v", full, len(got), len(want), err, left)
		}
		if writes.Load() < full {
			if full < 20 {
				t.Errorf("only %d writes", full)
			}
			return
		}
	}
}

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	dir := t.TempDir()
	inUse, release, err := makeFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	abandoned, foreign := filepath.Join(dir, folderPrefix+"1"), filepath.Join(dir, "notes")
	for _, folder := range []string{inUse, abandoned, foreign} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(folder, dataName), 0o700))
	}
	_, _, runErr := sums(t.Context(), 1, 1, window.Interval(time.Hour), weir.WithStateMemory(1<<20, Dir(dir)))
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	if err := errors.Join(err, runErr, release()); err != nil || !slices.Equal(left, []string{foreign, inUse}) {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestNoChangedBitOfATableGivesOtherPages(t *testing.T) {
	dir := t.TempDir()
	d, err := open(vfs.Default, dir, func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	want := bytes.Repeat([]byte("page"), 25)
	written, err := d.Write(func(yield func(key, page []byte) bool) { yield([]byte("key"), want) })
	if err != nil {
		t.Fatal(err)
	}
	stored := written.(*table)
	whole, err := os.ReadFile(stored.file.name)
	for place := 0; err == nil && place < len(whole); place++ {
		whole[place] ^= 1
		err = os.WriteFile(stored.file.name, whole, 0o600)
		whole[place] ^= 1
		if got, failure := stored.Read(nil, nil, 0); failure == nil && !bytes.Equal(got, want) {
			t.Errorf("with byte %d changed, it read %q", place, got)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}
