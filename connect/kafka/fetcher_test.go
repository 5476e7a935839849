package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Looking for a gap downloads a batch, which a partition without room would throw away.
func TestOnlyAPartitionWithRoomIsSuspectedOfAGap(t *testing.T) {
	hungry := &cursor{stable: 10}
	full := &cursor{stable: 10, chunks: []*chunk{{}, {}}, held: partitionBytes}
	f := &fetcher{cursors: []*cursor{hungry, full}}
	for range gapAfter {
		f.OnBrokerE2E(kgo.BrokerMetadata{}, kmsg.Fetch.Int16(), kgo.BrokerE2E{})
	}
	if hungry.unserved != gapAfter || full.unserved != 0 {
		t.Fatalf("%d fetches count against the partition with room, and %d against the full one", hungry.unserved, full.unserved)
	}
}
