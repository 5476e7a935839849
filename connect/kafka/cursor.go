package kafka

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// chunk is a run of one partition's committed records.
type chunk struct {
	records []*kgo.Record
	bytes   int
	// after is the position once they are read.
	after position
	// skipped is a loss before them that the user chose to pass over.
	skipped error
}

// supply is what a partition has to offer.
type supply uint8

const (
	ready supply = iota
	// coming says that there are records to fetch, or that the leader has not lately said otherwise.
	coming
	// undecided says that all that is left waits for an open transaction.
	undecided
	quiet
)

// cursor is one partition as far as it has been fetched, which is ahead of the source.
type cursor struct {
	position
	partition int32
	leader    leader
	// chunks wait for the source, and held is their size.
	chunks []*chunk
	held   int
	// fresh says that no record is owed yet, so reading starts at whichever is oldest.
	fresh bool
	// doubted says that the consumer's last answer did not fit the position. Only a survey can say why.
	doubted, paused bool

	// stable and high are the last stable offset and the end of the log, as of listedAt.
	stable, high int64
	listedAt     time.Time

	// servedAt is when the cursor last lacked nothing. Since then its leader has
	// answered unserved fetches, and trouble is the last thing that went wrong.
	servedAt time.Time
	unserved int
	trouble  error
}

func (c *cursor) served() { c.servedAt, c.unserved, c.trouble = time.Now(), 0, nil }

func (c *cursor) epoch() map[int32]int32 { return map[int32]int32{c.partition: c.leader.epoch} }

// full leaves room for a second chunk, since pausing discards the fetch that is under way.
func (c *cursor) full() bool { return c.ended() || len(c.chunks) > 1 && c.held >= partitionBytes }

// moveTo passes over offsets that hold nothing to read.
func (c *cursor) moveTo(offset int64, skipped error) {
	c.Offset, c.Epoch = offset, -1
	c.chunks = append(c.chunks, &chunk{after: c.position, skipped: skipped})
	c.served()
}

// push takes records that are in order and not behind the cursor. The last may
// be a transaction's marker, whose epoch also shows whether the log is later cut.
func (c *cursor) push(records []*kgo.Record) {
	last := records[len(records)-1]
	c.Offset, c.Epoch, c.fresh = last.Offset+1, last.LeaderEpoch, false
	if c.Bounded && c.Offset > c.End {
		c.Offset, c.Epoch = c.End, -1
	}
	next := &chunk{after: c.position, bytes: batchOverhead}
	next.records = slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() || r.Offset >= c.Offset })
	for _, r := range next.records {
		next.bytes += len(r.Key) + len(r.Value) + batchOverhead
		// These point into the response, and would keep all of it alive.
		if r.Attrs.CompressionType() == 0 {
			r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		}
		for i, header := range r.Headers {
			r.Headers[i].Value = bytes.Clone(header.Value)
			next.bytes += len(header.Key) + len(header.Value)
		}
	}
	c.chunks, c.held = append(c.chunks, next), c.held+next.bytes
	c.served()
}

func (c *cursor) supply() supply {
	switch {
	case len(c.chunks) > 0:
		return ready
	case c.doubted || c.Offset < c.stable || time.Since(c.listedAt) > quietFor:
		return coming
	case c.Offset < c.high:
		return undecided
	}
	return quiet
}
