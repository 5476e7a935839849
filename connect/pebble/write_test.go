package pebble

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/fault"
)

func TestAWriteThatFailsInAnyBatchIsAnError(t *testing.T) {
	const pages = 64
	page := make([]byte, batchBytes/10)
	for failing := int64(1); ; failing++ {
		var writes atomic.Int64
		files := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && writes.Add(1) == failing {
				return syscall.ENOSPC
			}
			return nil
		}))
		d, err := open(files, "scratch", func() error { return nil })
		if err != nil {
			t.Fatal(err)
		}
		_, err = d.Write(func(yield func(key, page []byte) bool) {
			for i := 0; i < pages && yield(pageKey(i), page); i++ {
			}
		})
		_ = d.Close()
		if writes.Load() < failing {
			if err != nil || failing < 4 {
				t.Errorf("the table took %d writes: %v", writes.Load(), err)
			}
			return
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("write %d failed, and gave %v", failing, err)
		}
	}
}

func TestAFailureToMakeAPageEndsTheWriting(t *testing.T) {
	d, _ := openForTest(t)
	failure, page := errors.New("no"), make([]byte, batchBytes)
	err := fault.Guard(func() error {
		_, err := d.Write(func(yield func(key, page []byte) bool) {
			yield(pageKey(0), page)
			fault.Raise(failure)
		})
		return err
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
