package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
)

// One response takes twice as long as any limit on a request. To give up on it would be to fetch it again.
func TestBacklogCrossesASlowLinkOnce(t *testing.T) {
	r := newRig(t, 16)
	r.needsFake()
	const size = 100_000
	bulky := r.producer(kgo.ProducerBatchCompression(kgo.NoCompression()))
	var want, got []event
	for partition := range int32(16) {
		r.ok(r.fake.MoveTopicPartition(r.topic, partition, 0))
	}
	for partition := range 16 {
		want = append(want, event{fmt.Sprint(partition, strings.Repeat("x", size)), 0})
		r.produce(bulky, int32(partition), want[partition])
	}
	r.client = must(kafka.NewClient(r.brokers, kgo.Dialer(r.wire.dial), kgo.RequestTimeoutOverhead(2*time.Second)))
	r.wire.bytesPerSecond.Store(16 * size / 4)
	run, _ := r.start(r.reading(&got, kafka.StopAtEnd()))
	r.await("the backlog", func() bool {
		if received := r.wire.received.Load(); received > 16*size*5/4 {
			t.Fatalf("%d bytes have crossed the link, for a backlog of %d", received, 16*size)
		}
		return run.Report().Operator("in").Finished
	})
	must(run.Wait())
	r.same(got, want)
}

// endInGap makes partition 0 seem to have lost its offsets from 5 to 9, while a function says so.
func (r *rig) endInGap(localStart int64, holds func() bool) {
	r.needsFake()
	r.ok(r.fake.MoveTopicPartition(r.topic, 0, 0))
	r.ok(r.fake.MoveTopicPartition(r.topic, 1, 1))
	r.plain = r.producer()
	r.publish(0, events(0, 5, "a")...)
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{TopicID: r.fake.TopicInfo(r.topic).TopicID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	beforeGap := must(request.RequestWith(r.ctx, r.plain.Broker(0))).Topics[0].Partitions[0].RecordBatches
	r.publish(0, events(5, 5, "a")...)
	r.publish(1, events(0, 3000, "b")...)
	r.withoutSessions()
	r.answerFetch(func(asked kmsg.FetchRequestTopicPartition, p *kmsg.FetchResponseTopicPartition) bool {
		p.HighWatermark, p.LastStableOffset = 10, 10
		if asked.Partition != 0 || asked.FetchOffset > 5 || !holds() {
			return false
		}
		if asked.FetchOffset == 0 {
			p.RecordBatches = beforeGap
		}
		r.fake.SleepControl(func() { time.Sleep(20 * time.Millisecond) }) // as a broker holds an empty fetch
		return true
	})
	r.answerListing(func(asked kmsg.ListOffsetsRequestTopicPartition, p *kmsg.ListOffsetsResponseTopicPartition) bool {
		p.Offset = localStart
		return asked.Timestamp == -4
	})
}

func TestGapAtTheEndOfAPartitionStallsNothing(t *testing.T) {
	for _, bounded := range []bool{false, true} {
		t.Run(fmt.Sprint("stop at end ", bounded), func(t *testing.T) {
			r := newRig(t, 2)
			r.endInGap(0, func() bool { return true })
			var got []event
			p := r.pipeline()
			if bounded {
				weir.ToSlice(timed(r.source(p, kafka.StopAtEnd())), &got)
				must(p.Run(r.ctx))
				r.same(got, slices.Concat(events(0, 5, "a"), events(0, 3000, "b")))
				return
			}
			weir.ToSlice(timed(r.source(p)), &got)
			run, _ := r.start(p)
			r.awaitRead(run, 3005)
			r.suspend(run)
			r.publish(0, events(10, 1, "a")...)
			p = r.pipeline()
			weir.ToSlice(timed(r.source(p)), &got)
			run, _ = r.start(p)
			r.awaitRead(run, 3006)
			r.suspend(run)
			r.same(got, slices.Concat(events(0, 5, "a"), events(10, 1, "a"), events(0, 3000, "b")))
		})
	}
}

func TestRecordsInTieredStorageAreNoGap(t *testing.T) {
	r := newRig(t, 2)
	var loaded atomic.Bool
	r.endInGap(10, func() bool { return !loaded.Load() })
	var got []event
	run, _ := r.start(r.reading(&got, kafka.StopAtEnd()))
	r.awaitReport(run, "in", "an outage", func(in weir.OperatorReport) bool { return strings.Contains(in.Outage, "partition 0") })
	loaded.Store(true)
	must(run.Wait())
	r.same(got, slices.Concat(events(0, 10, "a"), events(0, 3000, "b")))
}

// The last stable offset then follows records that are aborted, but whose marker cannot be fetched yet.
func TestAbortedRecordsBeforeAnOpenTransactionStallNothing(t *testing.T) {
	r := newRig(t, 2)
	aborting, open := r.producer(kgo.TransactionalID(r.topic+"a")), r.producer(kgo.TransactionalID(r.topic+"b"))
	for _, writer := range []*kgo.Client{aborting, open} {
		r.ok(writer.BeginTransaction())
		r.produce(writer, 0, events(0, 5, "undecided")...)
	}
	r.ok(aborting.EndTransaction(r.ctx, kgo.TryAbort))
	r.publish(1, events(0, 5)...)
	var got []event
	r.readSome(&got, 5)
	r.same(got, events(0, 5))
}

func TestStopAtEndWaitsForRecordsBehindAnOpenTransaction(t *testing.T) {
	for name, outcome := range map[string]kgo.TransactionEndTry{"abort": kgo.TryAbort, "commit": kgo.TryCommit} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			writer, want := r.producer(kgo.TransactionalID(r.topic)), events(0, 3)
			r.publish(0, want[0])
			r.ok(writer.BeginTransaction())
			r.produce(writer, 0, event{"undecided", 0})
			r.publish(0, want[1:]...)
			var got []event
			run, _ := r.start(r.reading(&got, kafka.StopAtEnd()))
			r.awaitReport(run, "in", "word of the wait", func(in weir.OperatorReport) bool { return strings.Contains(in.Outage, "open transaction") })
			r.publish(0, event{"too late", 0})
			r.ok(writer.EndTransaction(r.ctx, outcome))
			if outcome == kgo.TryCommit {
				want = append(want, event{"undecided", 0})
			}
			must(run.Wait())
			r.same(got, want)
		})
	}
}

func TestBackpressureIsNoOutage(t *testing.T) {
	r := newRig(t, 1)
	r.produce(r.producer(kgo.ProducerBatchCompression(kgo.NoCompression())), 0, events(0, 12, strings.Repeat("x", 600_000))...)
	var listings atomic.Int32
	r.wire.set(func(key kmsg.Key) fate {
		if key == kmsg.ListOffsets {
			listings.Add(1)
		}
		return delivered
	})
	p, out := weir.New("test", weir.WithBatchSize(1), weir.WithCredits(2)), make(chan event)
	weir.ToChan(r.source(p, kafka.StopAtEnd()), out)
	run, _ := r.start(p)
	<-out
	// Eight listings a second make this longer than a partition may wait.
	r.await("three seconds of surveys", func() bool { return listings.Load() > 26 })
	r.awaitOutage(run, "in", false)
	for range 11 {
		<-out
	}
	must(run.Wait())
}
