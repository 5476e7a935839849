package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

const (
	// These limit a response, in bytes as the broker stores them. A larger batch comes whole.
	partitionBytes, responseBytes = 1 << 20, 16 << 20
	readCommitted                 = 1
	// restLength is the pause between fetches that the broker was not asked to hold.
	restLength = 20 * time.Millisecond
)

// leader fetches the partitions that one broker leads.
type leader struct {
	*fetcher
	id   int32
	work chan struct{}
	// turn rotates the partitions, since a full response leaves out the last ones.
	turn int
	// idleFor is how long to wait for work before the next fetch.
	idleFor time.Duration
}

func (l *leader) rest() {
	if l.idleFor > 0 {
		wait.For(l.ctx, l.work, l.idleFor)
	}
}

// claim returns the cursors that have room, and how long the broker may wait for records.
func (l *leader) claim() (claimed []*cursor, hold time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	hold = longPoll
	for _, c := range l.cursors {
		if c.leader != l.id || c.ended() {
			continue
		}
		// A held request would delay a partition that has a backlog, or the news that one has none.
		if c.drainedAt.IsZero() {
			hold = 0
		}
		// A request names one topic, and cursors pass to its successor one by one.
		if len(c.chunks) == 0 && !c.fetching && (len(claimed) == 0 || c.TopicID == claimed[0].TopicID) {
			c.fetching, claimed = true, append(claimed, c)
		} else {
			hold = min(hold, restLength)
		}
	}
	l.turn++
	first := l.turn % max(len(claimed), 1)
	return slices.Concat(claimed[first:], claimed[:first]), hold
}

func (l *leader) release(claimed []*cursor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range claimed {
		c.fetching = false
	}
	wait.Notify(l.wake)
}

// fetch makes one request.
func (l *leader) fetch(ctx context.Context) (err error) {
	claimed, hold := l.claim()
	if l.idleFor = longPoll; len(claimed) == 0 {
		return nil
	}
	if l.idleFor = 0; hold == 0 {
		l.idleFor = restLength
	}
	defer func() {
		if l.release(claimed); err != nil {
			wait.Notify(l.stale)
		}
	}()
	response, err := l.request(claimed, hold).RequestWith(ctx, l.conn.Broker(int(l.id)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("fetch from broker %d: %w", l.id, err)
	}
	answers := map[int32]*kmsg.FetchResponseTopicPartition{}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answers[topic.Partitions[i].Partition] = &topic.Partitions[i]
		}
	}
	for _, c := range claimed {
		if answer := answers[c.partition]; answer != nil {
			failure := l.receive(ctx, c, answer)
			if isPermanent(failure) {
				return failure
			}
			err = cmp.Or(err, failure)
		}
	}
	return err
}

func (l *leader) request(claimed []*cursor, hold time.Duration) *kmsg.FetchRequest {
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = l.topic, claimed[0].TopicID
	for _, c := range claimed {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.LastFetchedEpoch, p.PartitionMaxBytes = c.partition, c.Offset, c.Epoch, partitionBytes
		topic.Partitions = append(topic.Partitions, p)
	}
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel = -1, -1, readCommitted
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(hold.Milliseconds()), 1, responseBytes
	request.Topics = append(request.Topics, topic)
	return request
}

func (l *leader) receive(ctx context.Context, c *cursor, answer *kmsg.FetchResponseTopicPartition) error {
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return l.relocate(ctx, c)
	case err != nil:
		return fmt.Errorf("fetch partition %d of topic %q: %w", c.partition, l.topic, err)
	case answer.DivergingEpoch.EndOffset >= 0:
		return l.truncated(c, answer.DivergingEpoch.EndOffset)
	}
	// Records point into their batches, and would keep the whole response alive.
	answer.RecordBatches = bytes.Clone(answer.RecordBatches)
	options := kgo.ProcessFetchPartitionOpts{Offset: c.Offset, IsolationLevel: kgo.ReadCommitted(), Topic: l.topic, Partition: c.partition}
	// A transaction's marker may be the last record, whose epoch shows whether the log is later cut.
	options.KeepControlRecords = true
	fetched, next := kgo.ProcessFetchPartition(options, answer, l.decompressor, nil)
	if fetched.Err != nil {
		return broker.Permanentf("partition %d of topic %q is damaged after offset %d: %w", c.partition, l.topic, c.Offset, fetched.Err)
	}
	records := fetched.Records
	if c.Bounded {
		records, next = slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Offset >= c.End }), min(next, c.End)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if c.fresh = false; next > c.Offset {
		c.Offset, c.Epoch, l.idleFor = next, -1, 0
		if last := len(records) - 1; last >= 0 && records[last].Offset == next-1 {
			c.Epoch = records[last].LeaderEpoch
		}
		c.push(slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() }), nil)
	}
	if c.drainedAt, c.open = (time.Time{}), answer.HighWatermark > answer.LastStableOffset; c.Offset >= answer.LastStableOffset {
		c.drainedAt = time.Now()
	}
	return nil
}

// relocate finds out on which side of the log a cursor is.
func (l *leader) relocate(ctx context.Context, c *cursor) error {
	listed, err := kadm.NewClient(l.conn).ListStartOffsets(ctx, l.topic)
	start, ok := listed.Lookup(l.topic, c.partition)
	if !ok || start.Err != nil {
		return fmt.Errorf("find the start of partition %d of topic %q: %w", c.partition, l.topic, cmp.Or[error](start.Err, err, kerr.OffsetOutOfRange))
	}
	if start.Offset <= c.Offset {
		return l.checkEnd(ctx, c)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	to := c.position
	if to.Offset, to.Epoch = start.Offset, -1; c.fresh {
		c.position = to
		c.push(nil, nil)
		return nil
	}
	return l.lose(c, to, fmt.Sprintf("the records before offset %d have been removed", start.Offset))
}

// checkEnd tells a log that has shrunk from a refusal by a leader that is still catching up.
func (l *leader) checkEnd(ctx context.Context, c *cursor) error {
	listed, err := kadm.NewClient(l.conn).ListEndOffsets(ctx, l.topic)
	if end, ok := listed.Lookup(l.topic, c.partition); ok && end.Err == nil && end.Offset < c.Offset {
		return l.truncated(c, end.Offset)
	}
	return fmt.Errorf("fetch partition %d of topic %q at offset %d: %w", c.partition, l.topic, c.Offset, cmp.Or[error](err, kerr.OffsetOutOfRange))
}

// truncated is for a log that has lost records which were read, so that their offsets are used again.
func (l *leader) truncated(c *cursor, end int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	to := c.position
	to.Offset, to.Epoch, to.End = min(end, c.Offset), -1, min(end, c.End)
	return l.lose(c, to, fmt.Sprintf("the brokers have lost the records from offset %d on", end))
}
