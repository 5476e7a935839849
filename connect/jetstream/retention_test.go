package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
)

func (r *rig) change(stream string, change func(*natsjs.StreamConfig)) {
	r.Helper()
	config := r.stream(stream).CachedInfo().Config
	change(&config)
	_, err := r.plain.UpdateStream(r.ctx, config)
	r.ok(err)
}

// published returns how many messages a stream has ever taken.
func (r *rig) published(stream string) int { return int(r.stream(stream).CachedInfo().State.LastSeq) }

// withAccount makes every client a user of an account with these JetStream limits.
func withAccount(t *testing.T, limits string) func(*server.Options) {
	return func(o *server.Options) {
		err := o.ProcessConfigString(fmt.Sprintf(`
			accounts { app { jetstream { %s }, users: [{user: app, password: word}] } }
			no_auth_user: app`, limits))
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestOutputThatWasRemovedIsNotPublishedAgain(t *testing.T) {
	want := events(0, 2500)
	removals := map[string]func(*natsjs.StreamConfig){
		"max-age":  func(c *natsjs.StreamConfig) { c.MaxAge, c.Duplicates = 200*time.Millisecond, 0 },
		"interest": func(c *natsjs.StreamConfig) { c.Retention = natsjs.InterestPolicy },
		"purge":    nil,
	}
	endings := map[string]func(*rig, supervisor.Store){
		"finished": func(r *rig, store supervisor.Store) {
			_, err := r.write(want, weir.WithCheckpoints(store, 0))
			r.ok(err)
		},
		"killed": func(r *rig, store supervisor.Store) {
			ctx, kill := context.WithCancel(r.ctx)
			defer kill()
			p := weir.New("writer", weir.WithCheckpoints(store, 0))
			feed := weir.NewFeed[event](p)
			r.sink(feed.Stream().Named("in"), "results")
			run, err := p.Start(ctx)
			r.ok(err)
			for _, e := range want {
				r.ok(feed.Send(ctx, e))
			}
			r.ok(run.Checkpoint(ctx))
			kill()
			<-run.Done()
		},
	}
	for removal, retain := range removals {
		for ending, firstRun := range endings {
			t.Run(removal+" "+ending, func(t *testing.T) {
				r, store := newRig(t), supervisor.Memory()
				r.create("results", 2)
				if retain != nil {
					r.change("results", retain)
				}
				if firstRun(r, store); retain == nil {
					r.ok(r.stream("results").Purge(r.ctx))
				}
				r.await("the output to go", func() bool { return r.count("results") == 0 })
				if ending == "finished" {
					firstRun(r, store)
				} else {
					p := weir.New("writer", weir.WithCheckpoints(store, 0))
					r.sink(weir.NewFeed[event](p).Stream().Named("in"), "results")
					r.suspend(r.start(p))
				}
				if got := r.published("results"); got != len(want) {
					t.Errorf("%d messages were published, want %d", got, len(want))
				}
			})
		}
	}
}

func TestOutputThatNeverWentOutIsPublishedAfterOlderOutputWasRemoved(t *testing.T) {
	r, store := newRig(t), supervisor.Memory()
	r.create("results", 2)
	_, err := r.write(events(0, 50), weir.WithCheckpoints(supervisor.Memory(), 0))
	r.ok(err)
	if _, err := r.write(events(50, 50), weir.WithCheckpoints(crashingStore{store, true}, 0)); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	r.ok(r.stream("results").Purge(r.ctx))
	_, err = r.write(events(50, 50), weir.WithCheckpoints(store, 0))
	r.ok(err)
	r.same(contents[event](r, "results"), events(50, 50))
}

// crashingAfterOutput fails the third checkpoint, which would record that the output of the second has gone out.
type crashingAfterOutput struct{ supervisor.Store }

func (s crashingAfterOutput) Save(ctx context.Context, id uint64, data []byte) error {
	if id > 2 {
		return errCrash
	}
	return s.Store.Save(ctx, id, data)
}

func TestAJobWhoseReceiptAnotherHasReplacedRepeatsNothing(t *testing.T) {
	r, first := newRig(t), supervisor.Memory()
	r.create("results", 1)
	if _, err := r.write(events(0, 5), weir.WithCheckpoints(crashingAfterOutput{first}, 0)); !errors.Is(err, errCrash) || r.published("results") != 5 {
		t.Fatalf("got %v, and %d messages", err, r.published("results"))
	}
	_, err := r.write(events(0, 5), weir.WithCheckpoints(supervisor.Memory(), 0))
	r.ok(err)
	r.ok(r.stream("results").Purge(r.ctx))
	if _, err := r.write(events(0, 5), weir.WithCheckpoints(first, 0)); err == nil || !strings.Contains(err.Error(), "another writer") {
		t.Errorf("got %v", err)
	}
	// The receipts outlive the stream, and say nothing about the next of its name.
	r.ok(r.plain.DeleteStream(r.ctx, "results"))
	r.create("results", 1)
	_, err = r.write(events(0, 5), weir.WithCheckpoints(supervisor.Memory(), 0))
	r.ok(err)
	r.same(contents[event](r, "results"), events(0, 5))
}

func TestAFinishedJobRunsAgainWhenItsOutputIsSealed(t *testing.T) {
	r, store := newRig(t), supervisor.Memory()
	r.create("results", 2)
	for range 2 {
		_, err := r.write(events(0, 50), weir.WithCheckpoints(store, 0))
		r.ok(errors.Join(err, r.client.SealStream(r.ctx, "results")))
	}
	r.same(contents[event](r, "results"), events(0, 50))
}

func TestASinkThatMayKeepNoReceiptsSaysSoAndGoesOn(t *testing.T) {
	for name, restrict := range map[string]func(*server.Options){
		"max_streams": withAccount(t, "max_streams: 1"),
		"permissions": func(o *server.Options) {
			few := &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"results.*.*", "$JS.API.>"}}}
			o.Users, o.NoAuthUser = []*server.User{{Username: "app", Password: "word", Permissions: few}}, "app"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, store := newRig(t, restrict), supervisor.Memory()
			r.create("results", 3)
			core, logs := observer.New(zap.WarnLevel)
			_, err := r.write(events(0, 50), weir.WithCheckpoints(store, 0), weir.WithLogger(zap.New(core)))
			r.ok(err)
			if warnings := logs.FilterMessageSnippet("receipts").Len(); warnings != 1 {
				t.Errorf("%d warnings among %v", warnings, logs.All())
			}
			r.same(contents[event](r, "results"), events(0, 50))
		})
	}
}
