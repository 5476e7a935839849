package jetstream

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// unclosedWatch is a bucket whose watcher never closes its channel.
type unclosedWatch struct {
	natsjs.KeyValue
	updates chan natsjs.KeyValueEntry
	stopped bool
}

func (w *unclosedWatch) WatchAll(context.Context, ...natsjs.WatchOpt) (natsjs.KeyWatcher, error) {
	return w, nil
}

func (w *unclosedWatch) Updates() <-chan natsjs.KeyValueEntry { return w.updates }

func (w *unclosedWatch) Stop() error {
	w.stopped = true
	return nil
}

func TestAWatchEndsThoughItsChannelStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := &unclosedWatch{updates: make(chan natsjs.KeyValueEntry, 1)}
		// The test fails if this goroutine is left blocked.
		go func() {
			for range 10 {
				bucket.updates <- nil
			}
		}()
		if err := (&ledger{bucket: bucket}).watchOnce(t.Context(), time.Second, nil); err != nil {
			t.Error(err)
		}
		if !bucket.stopped {
			t.Error("the watcher was not stopped")
		}
	})
}
