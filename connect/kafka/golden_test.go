package kafka

import (
	"testing"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/codec/codectest"
)

func TestVersion1StateOpens(t *testing.T) {
	id := [16]byte{1, 2, 15: 3}
	codectest.Golden(t, "source", savedSource{Topic: "clicks", Positions: []position{{TopicID: id, Offset: 40, Epoch: 2, End: 90, Bounded: true}}})
	codectest.Golden(t, "sink", savedOutbox{
		Topic: "totals", Writer: "out", TopicID: id, Lineage: "first",
		Output: broker.Backlog[record]{Published: 7, Pending: []record{{Key: "home", Value: []byte("12")}}},
	})
}
