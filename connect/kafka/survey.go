package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

const (
	surveyEvery = 250 * time.Millisecond
	// quietFor is how long a leader's word that a partition has nothing more is believed.
	quietFor = time.Second
	// gapAfter is how many fetches may bring nothing of a partition before a gap is looked for.
	gapAfter = 3
)

// start fetches until stop, unless it fails. Meanwhile it repeats a chore of the source's.
func (f *fetcher) start(ctx context.Context, found topicInfo, positions []position, fresh bool, chore func(context.Context) error) error {
	for _, at := range positions {
		c := f.add(at, fresh)
		if at.ended() {
			c.chunks = []*chunk{{after: at}}
		}
	}
	if _, err := f.adopt(found); err != nil {
		return err
	}
	if err := f.assign(); err != nil {
		return err
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	for _, step := range []func(context.Context) error{f.survey, f.checkProgress, chore} {
		f.running.Go(func() { f.repeat(step) })
	}
	return nil
}

func (f *fetcher) add(at position, fresh bool) *cursor {
	c := &cursor{position: at, partition: int32(len(f.cursors)), leader: leader{-1, -1}, fresh: fresh, servedAt: time.Now()}
	f.cursors = append(f.cursors, c)
	return c
}

func (f *fetcher) stop() (failed bool) {
	f.cancel()
	f.running.Wait()
	if f.reader != nil {
		f.reader.Close()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure != nil
}

// repeat runs a step until the fetcher stops or the step fails for good.
func (f *fetcher) repeat(step func(context.Context) error) {
	for ; f.ctx.Err() == nil; wait.Sleep(f.ctx, surveyEvery) {
		if err := retry(f.ctx, &f.outages, broker.FirstTimeout, step); isPermanent(err) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.failure = cmp.Or(f.failure, err)
			return
		}
	}
}

// survey asks for what the consumer does not say: whether a partition is empty
// rather than slow, why a position was refused, and whether the topic has changed.
func (f *fetcher) survey(ctx context.Context) error {
	found, err := describe(ctx, f.conn, f.topic)
	if err != nil {
		return err
	}
	asked, err := f.adopt(found)
	if err != nil {
		return err
	}
	epochs := map[int32]int32{}
	for _, c := range asked {
		epochs[c.partition] = c.leader.epoch
	}
	high, highErr := listOffsets(ctx, f.conn, f.topic, epochs, logEnd)
	stable, stableErr := listOffsets(ctx, f.conn, f.topic, epochs, stableEnd)
	f.mu.Lock()
	for partition, offset := range stable {
		if end, listed := high[partition]; listed {
			c := f.cursors[partition]
			c.stable, c.high, c.listedAt, c.fresh = offset, end, time.Now(), c.fresh && c.Offset < offset
		}
	}
	f.mu.Unlock()
	for more, i := true, 0; more && i < len(asked); i++ {
		if end, listed := high[asked[i].partition]; listed && asked[i].doubted {
			err = f.relocate(ctx, asked[i], end)
		} else if listed && asked[i].unserved >= gapAfter {
			more, err = f.passGap(ctx, asked[i])
		}
		more = more && err == nil
	}
	return cmp.Or(err, highErr, stableErr)
}

// adopt brings the cursors in line with the topic, and returns copies of those that have not ended.
func (f *fetcher) adopt(found topicInfo) (open []cursor, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(found.leaders) < len(f.cursors) && f.cursors[0].TopicID != found.id {
		return nil, broker.Permanentf("%w: topic %q was created anew, with %d partitions instead of %d", ErrPositionLost, f.topic, len(found.leaders), len(f.cursors))
	}
	for len(f.cursors) < len(found.leaders) && !f.cursors[0].Bounded {
		f.added, f.outdated = append(f.added, f.add(position{TopicID: found.id, Epoch: -1}, false).position), true
	}
	// A broker that lags may not know of the newest partitions, or of the newest leader.
	for i, c := range f.cursors[:min(len(f.cursors), len(found.leaders))] {
		if !c.ended() && c.TopicID != found.id {
			// What a bounded source was to read went with the old topic.
			c.TopicID, c.End, c.leader.epoch, c.fresh, c.doubted, c.listedAt, f.outdated = found.id, 0, -1, true, false, time.Time{}, true
			if err := f.lose(c, 0, "the topic was deleted and created anew"); err != nil {
				return nil, err
			}
		}
		c.leader = (leader{found.leaders[i].broker, max(found.leaders[i].epoch, c.leader.epoch, c.Epoch)})
		if !c.ended() {
			open = append(open, *c)
		}
	}
	return open, nil
}

// relocate finds out on which side of the log a doubted cursor is, if on either.
func (f *fetcher) relocate(ctx context.Context, asked cursor, end int64) error {
	starts, err := listOffsets(ctx, f.conn, f.topic, asked.epoch(), logStart)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c, start := f.cursors[asked.partition], starts[asked.partition]
	c.doubted, f.outdated = false, true
	switch {
	case start > c.Offset && c.fresh:
		c.moveTo(start, nil)
	case start > c.Offset:
		return f.lose(c, start, fmt.Sprintf("the records before offset %d have been removed", start))
	case end < c.Offset:
		return f.truncated(c, end)
	}
	return nil
}

// truncated is for a log that has lost records which were read, so that their offsets are used again.
func (f *fetcher) truncated(c *cursor, end int64) error {
	c.End = min(c.End, end)
	return f.lose(c, end, fmt.Sprintf("the brokers have lost the records from offset %d on", end))
}

// lose moves a cursor past records that are gone, if the user chose that.
func (f *fetcher) lose(c *cursor, to int64, why string) error {
	loss := broker.Permanentf("%w: topic %q, partition %d, offset %d: %s", ErrPositionLost, f.topic, c.partition, c.Offset, why)
	if !f.skipLost {
		c.doubted = true
		return loss
	}
	c.moveTo(to, loss)
	return nil
}

// passGap moves a cursor over offsets that compaction or an abort has left
// without records. Only a fetch shows those, and the consumer hides an empty one.
func (f *fetcher) passGap(ctx context.Context, asked cursor) (found bool, err error) {
	// A broker also answers with nothing while it waits for tiered storage.
	local, _ := listOffsets(ctx, f.conn, f.topic, asked.epoch(), localStart)
	p, request := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	p.Partition, p.FetchOffset, p.CurrentLeaderEpoch, p.PartitionMaxBytes = asked.partition, asked.Offset, asked.leader.epoch, partitionBytes
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.FetchRequestTopic{{Topic: f.topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	response, err := request.RequestWith(ctx, f.conn.Broker(int(asked.leader.broker)))
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.cursors[asked.partition]
	c.unserved = 0
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return false, err
	}
	answer := &response.Topics[0].Partitions[0]
	options := kgo.ProcessFetchPartitionOpts{Offset: asked.Offset, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, answer, f.conn.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil)
	if start, known := local[c.partition]; known && start <= asked.Offset && len(answer.RecordBatches) == 0 {
		next = answer.LastStableOffset
	}
	c.trouble = cmp.Or(fetched.Err, c.trouble)
	if fetched.Err != nil || len(fetched.Records) > 0 || next <= c.Offset || c.position != asked.position {
		return false, nil
	}
	c.moveTo(next, nil)
	return true, nil
}

// checkProgress fails while a partition has waited too long, which makes that an outage.
func (f *fetcher) checkProgress(context.Context) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// The consumer fetches no more until the source has room for what it holds.
	backpressure := f.reader != nil && f.reader.BufferedFetchRecords() > 0
	for _, c := range f.cursors {
		switch {
		case backpressure || c.full():
			c.served()
		case time.Since(c.servedAt) > broker.FirstTimeout:
			err = fmt.Errorf("partition %d of topic %q: %w", c.partition, f.topic, cmp.Or(c.trouble, errSlow))
		case c.Bounded && c.supply() == undecided:
			err = cmp.Or(err, fmt.Errorf("partition %d of topic %q waits for an open transaction to end", c.partition, f.topic))
		}
	}
	return err
}
