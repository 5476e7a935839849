package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/payload"
)

// reading returns a pipeline that appends the topic to got.
func (r *rig) reading(got *[]event, options ...kafka.SourceOption) *weir.Pipeline {
	p := r.pipeline()
	weir.ToSlice(r.source(p, options...), got)
	return p
}

// readSome reads until the checkpoint counts so many tuples.
func (r *rig) readSome(got *[]event, count int64, options ...kafka.SourceOption) {
	r.Helper()
	run, _ := r.start(r.reading(got, options...))
	r.awaitRead(run, count)
	r.suspend(run)
}

func timed(tuples weir.Stream[event], options ...weir.TimeOption) weir.Stream[event] {
	return weir.EventTimeUnix(tuples, func(e event) int64 { return e.Second }, time.Second, options...).Named("time")
}

func TestResumesAtTheExactOffsetAndTellsTheGroup(t *testing.T) {
	r := newRig(t, 2)
	group := kafka.ConsumerGroup(r.topic)
	told := func(first, second int64) bool {
		offsets, _ := r.admin.FetchOffsets(r.ctx, r.topic)
		return offsets[r.topic][0].At == first && offsets[r.topic][1].At == second
	}
	r.publish(0, events(0, 30, "a")...)
	r.publish(1, events(0, 20, "b")...)
	var got []event
	run, crash := r.start(r.reading(&got, group))
	r.awaitRead(run, 50)
	r.ok(run.Checkpoint(r.ctx))
	r.await("the group's offsets", func() bool { return told(30, 20) })
	r.publish(1, events(20, 5, "b")...)
	r.awaitRead(run, 55)
	crash()
	if <-run.Done(); !told(30, 20) {
		t.Fatal("the group was told of offsets that no checkpoint holds")
	}

	got = nil
	_, err := r.reading(&got, group, kafka.StopAtEnd()).Run(r.ctx)
	r.ok(err)
	if r.same(got, events(20, 5, "b")); !told(30, 25) {
		t.Fatal("the group was not told of the final checkpoint")
	}
}

func TestGroupThatRefusesFailsTheRun(t *testing.T) {
	r := newRig(t, 1)
	r.needsFake()
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	_, err := r.reading(new([]event), kafka.ConsumerGroup("lag")).Run(r.ctx)
	r.fails(err, kerr.GroupAuthorizationFailed, `group "lag"`)
}

func TestReadsOnlyCommittedRecords(t *testing.T) {
	r := newRig(t, 1)
	writer := r.producer(kgo.TransactionalID(r.topic))
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		r.ok(writer.BeginTransaction())
		r.produce(writer, 0, events(10*i, 10)...)
		r.ok(writer.EndTransaction(r.ctx, outcome))
	}
	var got []event
	_, err := r.reading(&got, kafka.StopAtEnd()).Run(r.ctx)
	r.ok(err)
	r.same(got, slices.Concat(events(0, 10), events(20, 10)))
}

func TestUndecodableRecordsGoToTheErrorOutput(t *testing.T) {
	r := newRig(t, 2)
	r.publish(1, events(0, 2)...)
	r.ok(r.plain.ProduceSync(r.ctx, &kgo.Record{Topic: r.topic, Partition: 1, Value: []byte("{oops")}).FirstErr())
	r.publish(1, events(2, 2)...)
	p := weir.New("test")
	in := r.source(p, kafka.StopAtEnd())
	var got []event
	var failures []weir.Failure[event]
	weir.ToSlice(in, &got)
	weir.ToSlice(weir.Errors[event](in.Operator()), &failures)
	_, err := p.Run(r.ctx)
	r.ok(err)
	r.same(got, events(0, 4))
	if len(failures) != 1 || failures[0].Input != r.topic+"/1" || failures[0].Position != 2 || failures[0].Text != "{oops" {
		t.Fatalf("the failures are %+v", failures)
	}
}

func TestReadsThePartitionThatIsFurthestBehind(t *testing.T) {
	r := newRig(t, 3)
	const each = 4000
	for partition := range 3 {
		r.publish(int32(partition), events((2-partition)*each, each, fmt.Sprint(partition))...)
	}
	var got []event
	p := r.pipeline()
	weir.ToSlice(timed(r.source(p, kafka.StopAtEnd())), &got)
	report, err := p.Run(r.ctx)
	r.ok(err)
	if lag := report.Operator("time").SmallestLag; len(got) != 3*each || lag > 0 {
		t.Fatalf("got %d events, which need a lag of %v", len(got), lag)
	}
	// Each partition has one turn to show where it is.
	if rest := got[3*1024:]; !slices.IsSortedFunc(rest, func(a, b event) int { return int(a.Second - b.Second) }) {
		t.Fatal("a partition was read while another was further behind")
	}
}

func TestFetchesLittleAheadOfAPartitionThatIsNotRead(t *testing.T) {
	r := newRig(t, 2)
	const size, each = 600_000, 24
	bulky := r.producer(kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.produce(bulky, 0, events(0, each, strings.Repeat("a", size))...)
	r.produce(bulky, 1, events(0, each, strings.Repeat("b", size))...)
	source := kafka.NewSource(r.client, r.topic, payload.JSON[event]())
	r.ok(source.Open(r.ctx))
	defer source.Close()
	for _, order := range [][]int{{1, 0}, {0, 1}} {
		for second := range int64(each) {
			fetch := weir.Fetch[event]{Values: make([]event, 0, 1), Order: order}
			r.ok(source.Read(r.ctx, &fetch))
			if fetch.Split != order[0] || fetch.Values[0].Second != second {
				t.Fatalf("got event %d of split %d, want %d of %d", fetch.Values[0].Second, fetch.Split, second, order[0])
			}
		}
		if ahead := r.wire.received.Load()/size - each; order[0] == 1 && ahead > 4 {
			t.Fatalf("%d records of the other partition were fetched", ahead)
		}
	}
}

func TestPicksUpAddedPartitions(t *testing.T) {
	r := newRig(t, 1)
	add := func(partition int32, key string) {
		r.ok(must(r.admin.CreatePartitions(r.ctx, 1, r.topic)).Error())
		r.awaitPartitions(partition + 1)
		r.produce(r.producer(), partition, events(0, 5, key)...)
	}
	r.publish(0, events(0, 5, "a")...)
	var got []event
	run, _ := r.start(r.reading(&got))
	r.awaitRead(run, 5)
	add(1, "while running")
	r.awaitRead(run, 10)
	r.suspend(run)
	add(2, "while down")
	r.readSome(&got, 15)
	r.same(got, slices.Concat(events(0, 5, "a"), events(0, 5, "while running"), events(0, 5, "while down")))
}

func (r *rig) removeBefore(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(r.topic, 0, offset, -1)
	r.ok(must(r.admin.DeleteRecords(r.ctx, offsets)).Error())
}

func TestLostPosition(t *testing.T) {
	for words, lose := range map[string]func(*rig){
		"have been removed": func(r *rig) {
			r.publish(0, events(10, 10)...)
			r.publish(0, events(20, 20)...)
			r.removeBefore(20)
		},
		"created anew": func(r *rig) {
			r.recreate(1, nil)
			r.publish(0, events(20, 20)...)
		},
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, 1)
			r.publish(0, events(0, 5, "gone before the first run")...)
			r.publish(0, events(5, 5)...)
			r.removeBefore(5)
			var got []event
			r.readSome(&got, 5)
			lose(r)
			_, err := r.reading(&got).Run(r.ctx)
			r.fails(err, kafka.ErrPositionLost, words)

			var losses []error
			r.readSome(&got, 25, kafka.SkipLost(func(loss error) { losses = append(losses, loss) }))
			r.fails(errors.Join(losses...), kafka.ErrPositionLost, words)
			r.same(got, slices.Concat(events(5, 5), events(20, 20)))
		})
	}
}

func TestTopicCreatedAnewUnderARunningSource(t *testing.T) {
	r := newRig(t, 1)
	r.publish(0, events(0, 5)...)
	run, _ := r.start(r.reading(new([]event)))
	r.awaitRead(run, 5)
	r.recreate(1, nil)
	_, err := run.Wait()
	r.fails(err, kafka.ErrPositionLost, "created anew")
}

func TestFollowsLeadersAsTheyMove(t *testing.T) {
	r := newRig(t, 1)
	r.needsFake()
	var got []event
	run, _ := r.start(r.reading(&got))
	for round := range 4 {
		r.ok(r.fake.MoveTopicPartition(r.topic, 0, int32(round%3)))
		r.produce(r.producer(), 0, events(5*round, 5)...)
		r.awaitRead(run, int64(5*round+5))
	}
	r.suspend(run)
	r.same(got, events(0, 20))
}

func TestOutageIsReportedAndIsNotSilence(t *testing.T) {
	for name, fault := range map[string]fate{"down": requestLost, "slow": unanswered} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.publish(0, events(100, 5)...)
			r.wire.set(func(key kmsg.Key) fate { return map[kmsg.Key]fate{kmsg.Fetch: fault}[key] })
			var got []event
			p := r.pipeline()
			weir.ToSlice(timed(r.source(p), weir.IdleTimeout(20*time.Millisecond)), &got)
			run, _ := r.start(p)
			r.awaitOutage(run, "in", true)
			r.ok(run.Checkpoint(r.ctx))
			r.wire.always(delivered)
			// The empty partition does fall silent.
			r.awaitReport(run, "time", "a watermark", func(op weir.OperatorReport) bool { return op.Watermark.Unix() >= 104 })
			r.awaitOutage(run, "in", false)
			r.suspend(run)
			r.same(got, events(100, 5))
		})
	}
}

func TestAQuietPartitionOfASlowTopicFallsSilent(t *testing.T) {
	r := newRig(t, 2)
	p := r.pipeline()
	weir.ToSlice(timed(r.source(p), weir.IdleTimeout(400*time.Millisecond)), new([]event))
	run, _ := r.start(p)
	sent := 0
	r.awaitReport(run, "time", "a watermark", func(op weir.OperatorReport) bool {
		if sent++; sent == 1024 {
			t.Fatal("the watermark waits for the end of a turn")
		}
		r.publish(0, events(sent, 1)...)
		return op.Watermark.Unix() > 0
	})
	r.suspend(run)
}

func TestOnlyADrainedPartitionIsSilent(t *testing.T) {
	r := newRig(t, 1)
	source := kafka.NewSource(r.client, r.topic, payload.JSON[event]())
	r.ok(source.Open(r.ctx))
	defer source.Close()
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	becomes := func(what string, behind bool) {
		r.await(what, func() bool {
			fetch := weir.Fetch[event]{Values: make([]event, 0, 1), Order: []int{0}}
			r.fails(source.Read(ended, &fetch), context.Canceled, "")
			return fetch.Behind == behind
		})
	}
	becomes("silence", false)
	writer := r.producer(kgo.TransactionalID(r.topic))
	r.ok(writer.BeginTransaction())
	r.produce(writer, 0, events(0, 1)...)
	becomes("an open transaction", true)
	r.ok(writer.EndTransaction(r.ctx, kgo.TryAbort))
	becomes("silence after the abort", false)
	r.wire.always(unanswered)
	becomes("a broker that stopped answering", true)
}

func TestRefusals(t *testing.T) {
	r := newRig(t, 1)
	for _, brokers := range []string{"", " ", ":9092", "host", "host:0", "host:1,", "me:hunter2@host:9092", "hunter2@host:9092", "kafka://host:9092"} {
		_, err := kafka.NewClient(brokers)
		if r.fails(err, nil, "host:port"); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error repeats a password: %v", err)
		}
	}
	open := func(client *kafka.Client, topic string) error {
		return kafka.NewSource(client, topic, payload.JSON[event]()).Open(r.ctx)
	}
	r.fails(open(nil, r.topic), nil, "NewClient")
	r.fails(open(new(kafka.Client), r.topic), nil, "NewClient")
	r.fails(open(r.client, r.topic+"-absent"), fs.ErrNotExist, "does not exist")
	r.fails(open(must(kafka.NewClient(r.brokers, kgo.ConsumeTopics(r.topic))), r.topic), nil, "give those to NewSource")

	r.readSome(new([]event), 0)
	p := r.pipeline()
	weir.ToSlice(weir.From(p, kafka.NewSource(r.client, "other", payload.JSON[event]())).Named("in"), new([]event))
	_, err := p.Run(r.ctx)
	r.fails(err, weir.ErrIncompatible, `would now read "other"`)
}

func TestCredentialsStayOutOfErrors(t *testing.T) {
	t.Parallel()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "hunter2")))
	defer cluster.Close()
	client := must(kafka.NewClient(cluster.ListenAddrs()[0], kgo.SASL(plain.Auth{User: "me", Pass: "hunter2"}.AsMechanism())))
	source := kafka.NewSource(client, "t", payload.JSON[event]())
	check(source.Open(t.Context()))
	check(source.Close())

	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("hunter2 has expired")
		return response, nil, true
	})
	if err := source.Open(t.Context()); !errors.Is(err, kerr.SaslAuthenticationFailed) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got error %v", err)
	}
}
