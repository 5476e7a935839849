package jetstream_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func (r *rig) openStore() supervisor.SegmentStore {
	r.Helper()
	store := jetstream.NewStore(r.client, "job", jetstream.Lease(patience)).(supervisor.SegmentStore)
	r.ok(store.Open(r.ctx))
	r.Cleanup(func() { r.ok(store.Close()) })
	return store
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func (r *rig) holdsSegment(store supervisor.SegmentStore, name string, want []byte) {
	r.Helper()
	if got, err := store.LoadSegment(r.ctx, name); err != nil || !bytes.Equal(got, want) {
		r.Errorf("segment %s has %d bytes, %v; want %d", name, len(got), err, len(want))
	}
}

func TestSegmentsOfAnySizeComeBackAndGo(t *testing.T) {
	const chunk = 4096 - 512
	r := newRig(t, func(o *server.Options) { o.MaxPayload = 4096 })
	store := r.openStore()
	sizes := map[string]int{"a": 0, "a-1": 1, "b": chunk, "c": chunk + 1, "d": 5 * chunk}
	for name, size := range sizes {
		r.ok(store.SaveSegment(r.ctx, name, noise(size)))
	}
	for _, name := range []string{"", "*", ">", "a.b"} {
		if store.DeleteSegment(r.ctx, name) == nil || store.SaveSegment(r.ctx, name, nil) == nil {
			t.Errorf("the name %q was taken", name)
		}
	}
	for name, size := range sizes {
		r.holdsSegment(store, name, noise(size))
	}
	r.ok(errors.Join(store.DeleteSegment(r.ctx, "a"), store.DeleteSegment(r.ctx, "a"), store.DeleteSegment(r.ctx, "d")))
	if _, err := store.LoadSegment(r.ctx, "d"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a deleted segment: %v", err)
	}
	names, err := store.ListSegments(r.ctx)
	if slices.Sort(names); err != nil || !slices.Equal(names, []string{"a-1", "b", "c"}) {
		t.Errorf("it lists %v, %v", names, err)
	}
}

func TestARepeatedChunkIsReadOnceAndAMissingOneIsDamage(t *testing.T) {
	r := newRig(t)
	store := r.openStore()
	for name, offsets := range map[string][]int{"repeated": {0, 0, 1, 0, 2, 2}, "gap": {0, 2}, "short": {0, 1}, "headless": {1, 2}} {
		for _, offset := range offsets {
			_, err := r.plain.PublishMsg(r.ctx, &nats.Msg{Subject: "weir~job.segment-0." + name, Data: []byte{"abc"[offset]},
				Header: nats.Header{"Weir-Offset": {fmt.Sprint(offset)}, "Weir-Size": {"3"}}})
			r.ok(err)
		}
		if name == "repeated" {
			r.holdsSegment(store, name, []byte("abc"))
		} else if data, err := store.LoadSegment(r.ctx, name); !errors.Is(err, supervisor.ErrDamaged) {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
}

// The oldest segment stays, so the server can never just cut off the start of the stream.
// It frees what lies further in when it next syncs.
func TestDeletedSegmentsFreeTheServersDisk(t *testing.T) {
	var dir string
	r := newRig(t, func(o *server.Options) { dir, o.SyncInterval = o.StoreDir, 200*time.Millisecond })
	store, data := r.openStore(), noise(1<<20)
	r.ok(store.SaveSegment(r.ctx, "oldest", data))
	for id := uint64(1); id <= 100; id++ {
		r.ok(store.SaveSegment(r.ctx, fmt.Sprint(id), data))
		r.ok(store.Save(r.ctx, id, []byte("manifest")))
		r.ok(store.DeleteSegment(r.ctx, fmt.Sprint(id-1)))
	}
	r.holdsSegment(store, "oldest", data)
	if messages := r.count("weir~job"); messages > 14 {
		t.Errorf("two segments and two manifests are left, in %d messages", messages)
	}
	r.await("the server to give back 90 of 101 MiB", func() bool {
		var used int64
		r.ok(filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
			if err == nil { // the server may be removing it
				used += file.Size()
			}
			return nil
		}))
		return used > 2<<20 && used < 11<<20
	})
}

func TestAGroupSavesOnlyWhatChangedAndHandsItOver(t *testing.T) {
	const keys, partitions = 20_000, 2
	r := newRig(t)
	r.create("events", partitions)
	r.create("results", 1)
	input := make([]event, keys)
	for i := range input {
		input[i].Key = fmt.Sprintf("%036d", i)
	}
	build := func(p *weir.Pipeline) {
		timed := weir.EventTimeUnix(r.source(p, "events"), secondOf, time.Second).Named("time")
		counts, _ := ops.Aggregate(ops.KeyBy(timed, keyOf), window.Interval(time.Hour), agg.Count[event]())
		toResults(r, counts.Named("counts"))
	}
	worker := r.join(build)
	chunks, err := r.plain.Conn().SubscribeSync("weir~group.>")
	r.ok(errors.Join(err, r.plain.Conn().Flush()))
	// save returns the bytes that the stores have been sent, once some more events are in a checkpoint.
	sent := 0
	save := func(events []event) int {
		r.publish("events", events...)
		sent += len(events)
		var before map[int]weir.Report
		r.await("the events", func() bool {
			before = worker.Reports()
			return len(before) == partitions && before[0].Operator("counts").In()+before[1].Operator("counts").In() == int64(sent)
		})
		for partition, report := range before {
			// One may have been under way.
			r.await("a checkpoint", func() bool { return worker.Reports()[partition].Checkpoints.ID >= report.Checkpoints.ID+2 })
		}
		r.ok(r.plain.Conn().Flush())
		_, written, err := chunks.Pending()
		r.ok(err)
		return written
	}
	whole := save(input)
	checkpoints := func() int { return worker.Reports()[0].Checkpoints.Saved + worker.Reports()[1].Checkpoints.Saved }
	before := checkpoints()
	changed := save(input[:keys/100]) - whole
	each := changed / (checkpoints() - before) * partitions
	if state := keys * 36; whole < state || each > state/8 {
		t.Errorf("all keys took %d bytes, and each round of checkpoints after that %d", whole, each)
	}
	r.ok(errors.Join(chunks.Unsubscribe(), worker.Leave(r.ctx)))

	r.ok(r.client.SealStream(r.ctx, "events"))
	r.ok(r.join(build).Wait())
	results := contents[ops.Result[string, int64]](r, "results")
	counts := map[string]int64{}
	for _, result := range results {
		counts[result.Key] = result.Value
	}
	for _, e := range slices.Concat(input, input[:keys/100]) {
		counts[e.Key]--
	}
	if maps.DeleteFunc(counts, func(_ string, left int64) bool { return left == 0 }); len(results) != keys || len(counts) > 0 {
		t.Errorf("there are %d results, and %d keys have the wrong count", len(results), len(counts))
	}
}

// The file is a checkpoint that version 1 took after two tuples. It is put on the server as that version did.
func TestAVersion1CheckpointOnTheServerResumes(t *testing.T) {
	r := newRig(t)
	store := r.openStore()
	r.ok(store.Close())
	saved, err := os.ReadFile("testdata/v1/store.weir")
	r.ok(err)
	for chunk := range slices.Chunk(saved, len(saved)/2+1) {
		_, err := r.plain.Publish(r.ctx, "weir~job.0.1", chunk)
		r.ok(err)
	}
	_, err = r.plain.Publish(r.ctx, "$KV.weir-job.lease.0", []byte(`{"checkpoints":[{"id":2,"chunks":[1,2]}]}`))
	r.ok(err)

	p := weir.New("job", weir.WithCheckpoints(store, time.Hour))
	feed := weir.NewFeed[string](p)
	counts, _ := ops.Aggregate(ops.KeyBy(feed.Stream().Named("in"), func(s string) string { return s }), window.Tumbling(window.Count(3)), agg.Count[string]())
	var results []ops.Result[string, int64]
	weir.ToSlice(counts.Named("counts"), &results)
	run := r.start(p)
	r.ok(feed.Send(r.ctx, "a"))
	if _, err := run.Drain(r.ctx); err != nil || len(results) != 1 || results[0].Value != 3 {
		t.Errorf("got %+v, %v", results, err)
	}
}
