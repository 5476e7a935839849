package kafka_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
)

// answer lets a function stand in for the brokers, for the requests to which it returns true.
func answer[Q kmsg.Request, A kmsg.Response](r *rig, key kmsg.Key, fill func(Q, A) bool) {
	r.needsFake()
	r.fake.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := request.ResponseKind()
		return response, nil, fill(request.(Q), response.(A))
	})
}

// answerFetch is [answer] for fetches of a single partition.
func (r *rig) answerFetch(fill func(kmsg.FetchRequestTopicPartition, *kmsg.FetchResponseTopicPartition) bool) {
	answer(r, kmsg.Fetch, func(request *kmsg.FetchRequest, response *kmsg.FetchResponse) bool {
		if len(request.Topics) != 1 || len(request.Topics[0].Partitions) != 1 {
			return false
		}
		asked, p := request.Topics[0], kmsg.NewFetchResponseTopicPartition()
		p.Partition = asked.Partitions[0].Partition
		handled := fill(asked.Partitions[0], &p)
		response.Topics = []kmsg.FetchResponseTopic{{TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return handled
	})
}

// answerListing is [answer] for the offsets of a single partition.
func (r *rig) answerListing(fill func(kmsg.ListOffsetsRequestTopicPartition, *kmsg.ListOffsetsResponseTopicPartition) bool) {
	answer(r, kmsg.ListOffsets, func(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) bool {
		if len(request.Topics) == 0 || len(request.Topics[0].Partitions) == 0 {
			return false
		}
		asked, p := request.Topics[0].Partitions[0], kmsg.NewListOffsetsResponseTopicPartition()
		p.Partition = asked.Partition
		handled := fill(asked, &p)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: r.topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{p}}}
		return handled
	})
}

// withoutSessions makes every fetch name its partitions, for a test that answers in the brokers' place.
func (r *rig) withoutSessions() {
	r.client = must(kafka.NewClient(r.brokers, kgo.DisableFetchSessions()))
}

func TestTruncatedLogIsALoss(t *testing.T) {
	for _, when := range []string{"while down", "while running"} {
		t.Run(when, func(t *testing.T) {
			r := newRig(t, 1)
			r.needsFake()
			// The position then follows a transaction's marker, and not a record that was handed over.
			writer := r.producer(kgo.TransactionalID(r.topic))
			r.ok(writer.BeginTransaction())
			r.produce(writer, 0, events(0, 5)...)
			r.ok(writer.EndTransaction(r.ctx, kgo.TryCommit))
			var got []event
			run, _ := r.start(r.reading(&got))
			r.awaitRead(run, 5)
			r.ok(run.Checkpoint(r.ctx))
			if when == "while down" {
				r.suspend(run)
			}
			// The next leader has only three records of the first epoch.
			answer(r, kmsg.OffsetForLeaderEpoch, func(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse) bool {
				response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: r.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
				return request.Topics[0].Partitions[0].LeaderEpoch == 0
			})
			r.ok(r.fake.MoveTopicPartition(r.topic, 0, (r.fake.LeaderFor(r.topic, 0)+1)%3))
			if when == "while down" {
				run, _ = r.start(r.reading(&got))
			}
			_, err := run.Wait()
			r.fails(err, kafka.ErrPositionLost, "lost the records from offset 3")

			var losses []error
			r.readSome(&got, 7, kafka.SkipLost(func(loss error) { losses = append(losses, loss) }))
			r.fails(errors.Join(losses...), kafka.ErrPositionLost, "lost the records from offset 3")
			r.same(got, slices.Concat(events(0, 5), events(3, 2)))
		})
	}
}

func TestLogThatShrinksUnderOneLeaderIsALoss(t *testing.T) {
	r := newRig(t, 1)
	r.withoutSessions()
	r.publish(0, events(0, 5)...)
	r.readSome(new([]event), 5)
	r.answerFetch(func(_ kmsg.FetchRequestTopicPartition, p *kmsg.FetchResponseTopicPartition) bool {
		p.ErrorCode = kerr.OffsetOutOfRange.Code
		return true
	})
	r.answerListing(func(asked kmsg.ListOffsetsRequestTopicPartition, p *kmsg.ListOffsetsResponseTopicPartition) bool {
		p.Offset = 2
		return asked.Timestamp == -1
	})
	_, err := r.reading(new([]event)).Run(r.ctx)
	r.fails(err, kafka.ErrPositionLost, "lost the records from offset 2")
}

// A former leader that has not heard of its successor has a short log, and refuses only those who name a newer epoch.
func TestStaleLeaderIsNoLoss(t *testing.T) {
	for name, staleMetadata := range map[string]bool{"alone": false, "with its metadata": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.needsFake()
			r.withoutSessions()
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{{Topic: &r.topic}}
			before := must(request.RequestWith(r.ctx, r.plain))
			r.publish(0, events(0, 50)...)
			r.ok(r.fake.MoveTopicPartition(r.topic, 0, r.fake.LeaderFor(r.topic, 0)))
			r.publish(0, events(50, 50)...)
			var got []event
			r.readSome(&got, 100)
			r.publish(0, events(100, 10)...)

			var mended atomic.Bool
			var asked atomic.Int32
			answer(r, kmsg.Metadata, func(_ *kmsg.MetadataRequest, response *kmsg.MetadataResponse) bool {
				*response = *before
				return staleMetadata && !mended.Load()
			})
			answer(r, kmsg.OffsetForLeaderEpoch, func(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse) bool {
				p := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
				p.EndOffset, p.LeaderEpoch = -1, -1
				if request.Topics[0].Partitions[0].CurrentLeaderEpoch > 0 {
					p.ErrorCode = kerr.UnknownLeaderEpoch.Code
				}
				response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: r.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{p}}}
				return !mended.Load()
			})
			r.answerFetch(func(request kmsg.FetchRequestTopicPartition, p *kmsg.FetchResponseTopicPartition) bool {
				p.ErrorCode = kerr.OffsetOutOfRange.Code
				if request.CurrentLeaderEpoch > 0 {
					p.ErrorCode = kerr.UnknownLeaderEpoch.Code
				}
				return !mended.Load()
			})
			r.answerListing(func(request kmsg.ListOffsetsRequestTopicPartition, p *kmsg.ListOffsetsResponseTopicPartition) bool {
				p.Offset = map[int64]int64{-1: 50}[request.Timestamp]
				if request.CurrentLeaderEpoch > 0 {
					p.ErrorCode = kerr.UnknownLeaderEpoch.Code
				}
				asked.Add(1)
				return !mended.Load()
			})
			run, _ := r.start(r.reading(&got, kafka.SkipLost(func(loss error) { t.Error(loss) })))
			r.awaitReport(run, "in", "an outage", func(in weir.OperatorReport) bool {
				return t.Failed() || asked.Load() > 12 && strings.Contains(in.Outage, "UNKNOWN_LEADER_EPOCH")
			})
			mended.Store(true)
			r.awaitRead(run, 110)
			r.suspend(run)
			r.same(got, events(0, 110))
		})
	}
}
