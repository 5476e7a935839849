package jetstream

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/internal/natsd"
	"github.com/weir/weir/supervisor"
)

func TestMissingAddressesAreRefused(t *testing.T) {
	for _, urls := range []string{"", " ", ",", "nats://", ":4222", "nats://host.invalid,", "user:word@"} {
		if _, err := checkURLs(urls); err == nil {
			t.Errorf("%q passed", urls)
		}
	}
}

func TestTheLibraryDoesNotLinkTheServer(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "./connect/...", "./ops", "./weirtest", "./bench")
	list.Dir = "../.."
	linked, err := list.Output()
	if text := string(linked); err != nil || !strings.Contains(text, "nats-io/nats.go") || strings.Contains(text, "nats-io/nats-server") {
		t.Errorf("got %v, and the packages\n%s", err, linked)
	}
}

// Publishers in other languages compute this too, so it can never change.
func TestPartitionOfIsFixed(t *testing.T) {
	for key, want := range map[string]int{"": 377, "a": 91, "user42": 351} {
		if got := PartitionOf(key, 1000); got != want {
			t.Errorf("PartitionOf(%q, 1000) = %d, want %d", key, got, want)
		}
	}
}

func TestSpreadIsEvenAndStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		workers, owners := make([]string, 1+random.IntN(6)), make([]string, 1+random.IntN(12))
		for i := range workers {
			workers[i] = fmt.Sprint("w", i)
		}
		for i := range owners {
			owners[i] = fmt.Sprint("w", random.IntN(8))
		}
		plan := spread(owners, workers)
		for _, worker := range workers {
			had, has, kept := 0, 0, 0
			for i := range plan {
				had, has, kept = had+count(owners[i] == worker), has+count(plan[i] == worker), kept+count(owners[i] == worker && plan[i] == worker)
			}
			if least := len(owners) / len(workers); has < least || has > least+1 || kept != min(had, has) {
				t.Fatalf("%v over %v gives %v", owners, workers, plan)
			}
		}
		if slices.Contains(plan, "") || !slices.Equal(spread(plan, workers), plan) {
			t.Fatalf("%v over %v gives %v, which does not stand", owners, workers, plan)
		}
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func TestAPausedOwnerIsFenced(t *testing.T) {
	t.Parallel()
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := natsd.Start(t.TempDir())
	ok(err)
	defer server.Stop()
	client, err := Connect(server.URL(), nats.Timeout(time.Minute))
	ok(err)
	defer client.Close()
	ctx := t.Context()
	paused := &soleStore{client: client, name: "job", settings: storeSettings{lease: shortestLease}}
	ok(paused.Open(ctx))
	ok(paused.Save(ctx, 1, []byte("first")))
	paused.lease.stopRenewing()
	paused.lease.renewing.Wait()
	_, err = paused.lease.renew(ctx)
	ok(err)

	successor := NewStore(client, "job", Lease(shortestLease)).(supervisor.SegmentStore)
	ok(successor.Open(ctx))
	defer successor.Close()
	ok(successor.SaveSegment(ctx, "new", []byte("state")))
	ok(paused.SaveSegment(ctx, "stale", []byte("garbage")))
	// It is enough for a sweep, had it been committed.
	if err := paused.Save(ctx, 2, make([]byte, sweepAfter*chunkBytes)); !errors.Is(err, ErrFenced) {
		t.Errorf("the paused owner's Save gave %v", err)
	}
	if _, err := paused.List(ctx); !errors.Is(err, ErrFenced) {
		t.Errorf("the paused owner's List gave %v", err)
	}
	ok(paused.Close())
	if ids, err := successor.List(ctx); err != nil || !slices.Equal(ids, []uint64{1}) {
		t.Errorf("the successor lists %v, %v", ids, err)
	}
	first, err := successor.Load(ctx, 1)
	ok(err)
	if state, err := successor.LoadSegment(ctx, "new"); err != nil || string(first) != "first" || string(state) != "state" {
		t.Errorf("the successor loads %q and %q, %v", first, state, err)
	}
}
