package jetstream

import (
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/weir/weir/internal/codec/codectest"
)

func TestVersion1StateOpens(t *testing.T) {
	at := position{Stream: "created", Through: 50, Last: 40, LastTime: 1_700_000_000}
	codectest.Golden(t, "source", savedSource{Stream: "clicks", Splits: []string{"clicks.0"}, Positions: []position{at}})
	codectest.Golden(t, "inbox", savedInbox{Position: at, Writers: []heardWriter{{Lineage: "first", Number: 9, Ended: true}}})
	codectest.Golden(t, "sink", savedOutbox{
		Stream: "totals", StreamIdentity: "created", Writer: "out", Lineage: "first", Since: 3,
		Lanes: []backlog{{Published: 7, Pending: [][]byte{[]byte("12")}}},
	})
	codectest.Golden(t, "batch", batch[string]{Values: []string{"home"}, Times: []int64{5}, Progress: progress{Watermark: 4, Silent: true, Silence: 2}})

	lease, err := parseRecord([]byte(`{"owner":"a","claim":"b","lease":5,"finished":true,"checkpoints":[{"id":3,"chunks":[8,9]}]}`))
	if want := (record{Owner: "a", Claim: "b", Lease: 5, Finished: true, Checkpoints: []pointer{{ID: 3, Chunks: []uint64{8, 9}}}}); err != nil || !reflect.DeepEqual(lease, want) {
		t.Errorf("the lease is %+v, %v", lease, err)
	}
}

func TestVersion1WriterWatermarksOpen(t *testing.T) {
	codectest.Golden(t, "watermarks", []int64{1_700_000_000, 40})
	saved, err := os.ReadFile("testdata/v1/watermarks.msgpack")
	clocks := writerClocks{watermarks: make([]int64, 2)}
	if err = errors.Join(err, clocks.Restore(saved), clocks.open()); err != nil || clocks.merger.Merged() != 40 {
		t.Errorf("the watermark is %d, %v; want 40", clocks.merger.Merged(), err)
	}
}
