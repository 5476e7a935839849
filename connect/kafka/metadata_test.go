package kafka_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/payload"
)

type described struct {
	N    int
	Meta kafka.Metadata `json:"-"`
}

func (r *rig) buildDescribing(p *weir.Pipeline, client *kafka.Client, options ...kafka.SinkOption) (*weir.Feed[described], *weir.Operator) {
	feed := weir.NewFeed[described](p)
	options = append(options, kafka.WriteMetadata(func(d described) (kafka.Metadata, error) {
		return d.Meta, map[int]error{-1: errors.New("no metadata")}[d.N]
	}))
	return feed, weir.To(feed.Stream().Named("in"), kafka.NewSink(client, r.topic, payload.JSON[described](), options...)).Named("out")
}

func (r *rig) readDescribed() (got []described) {
	p := weir.New("test")
	weir.ToSlice(weir.From(p, kafka.NewSource(r.client, r.topic, payload.JSON[described](), kafka.StopAtEnd(),
		kafka.ReadMetadata(func(d described, m kafka.Metadata) described { return described{d.N, m} }))), &got)
	must(p.Run(r.ctx))
	slices.SortFunc(got, func(a, b described) int { return a.N - b.N })
	return got
}

func TestMetadataSurvivesACheckpointAndTheBrokers(t *testing.T) {
	r := newRig(t, 3)
	at := time.Date(2021, 2, 3, 4, 5, 6, 7e6, time.UTC)
	want := []described{
		{0, kafka.Metadata{Time: at}},
		{1, kafka.Metadata{Key: []byte{}, Time: time.Unix(0, 0).UTC()}},
		{2, kafka.Metadata{Key: []byte("\xff\x00"), Time: at.Add(-time.Hour), Headers: []kafka.Header{{"b", []byte("\xfe")}, {"a", nil}, {"b", []byte{}}}}},
	}
	client, wire := r.newClient()
	p := r.pipeline()
	feed, _ := r.buildDescribing(p, client)
	run, crash := r.start(p)
	wire.set(func(kmsg.Key) fate {
		crash()
		return requestLost
	})
	for _, value := range want {
		r.ok(feed.Send(r.ctx, value))
	}
	r.fails(run.Checkpoint(r.ctx), context.Canceled, "")
	<-run.Done()
	p = r.pipeline()
	r.buildDescribing(p, r.client)
	run, _ = r.start(p)
	r.suspend(run)
	if got := r.readDescribed(); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v", got)
	}

	// Another client sees the same, with each record in the partition that it would have picked.
	hash, consumer := kgo.StickyKeyPartitioner(nil).ForTopic(r.topic), r.producer(kgo.ConsumeTopics(r.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for seen := 0; seen < len(want) && r.ctx.Err() == nil; {
		consumer.PollFetches(r.ctx).EachRecord(func(record *kgo.Record) {
			meta, partition := want[must(payload.JSON[described]().Decode(record.Value)).N].Meta, 0
			seen++
			if record.Key != nil {
				partition = hash.Partition(record, 3)
			}
			if !reflect.DeepEqual(record.Key, meta.Key) || !record.Timestamp.Equal(meta.Time) || len(record.Headers) != len(meta.Headers) || int(record.Partition) != partition {
				t.Errorf("got %+v for %+v", record, meta)
			}
		})
	}
	r.ok(r.ctx.Err())
}

func TestKeyOptionOverridesMetadata(t *testing.T) {
	r := newRig(t, 1)
	p, began := weir.New("test"), time.Now().Truncate(time.Millisecond)
	feed, _ := r.buildDescribing(p, r.client, kafka.Key(func(described) string { return "chosen" }))
	run, _ := r.start(p)
	r.ok(feed.Send(r.ctx, described{Meta: kafka.Metadata{Key: []byte("other")}}))
	must(run.Drain(r.ctx))
	if got := r.readDescribed(); len(got) != 1 || string(got[0].Meta.Key) != "chosen" || got[0].Meta.Time.Before(began) {
		t.Fatalf("got %+v", got)
	}
}

func TestMetadataThatTheBrokersWouldRefuseGoesToTheErrorOutput(t *testing.T) {
	r := newRig(t, 1)
	r.recreate(1, map[string]*string{"cleanup.policy": new("compact"), "max.message.bytes": new("2000")})
	key := []byte("k")
	refused := map[string]described{
		"no metadata":       {-1, kafka.Metadata{Key: key}},
		"needs a key":       {},
		"1969":              {0, kafka.Metadata{Key: key, Time: time.Unix(-1, 0)}},
		"3000":              {0, kafka.Metadata{Key: key, Time: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)}},
		"max.message.bytes": {0, kafka.Metadata{Key: key, Headers: make([]kafka.Header, 1000)}},
	}
	r.refusesMetadata(refused)
}

func TestTimestampOutsideTheTopicsLimitsGoesToTheErrorOutput(t *testing.T) {
	r := newRig(t, 1)
	answer(r, kmsg.DescribeConfigs, func(_ *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse) bool {
		response.Resources = []kmsg.DescribeConfigsResponseResource{{ResourceName: r.topic, Configs: []kmsg.DescribeConfigsResponseResourceConfig{
			{Name: "message.timestamp.after.max.ms", Value: new("3600000")}, {Name: "message.timestamp.before.max.ms", Value: new("86400000")},
		}}}
		return true
	})
	r.refusesMetadata(map[string]described{
		"2200": {0, kafka.Metadata{Time: time.Date(2200, 6, 1, 0, 0, 0, 0, time.UTC)}},
		"2001": {0, kafka.Metadata{Time: time.Date(2001, 6, 1, 0, 0, 0, 0, time.UTC)}},
	})
}

// refusesMetadata checks that each tuple fails with the words that it is listed under, and that a good one is written.
func (r *rig) refusesMetadata(refused map[string]described) {
	p := weir.New("test")
	feed, out := r.buildDescribing(p, r.client)
	var failures []weir.Failure[described]
	weir.ToSlice(weir.Errors[described](out), &failures)
	run, _ := r.start(p)
	var words []string
	for word, value := range refused {
		words = append(words, word)
		r.ok(feed.Send(r.ctx, value))
	}
	r.ok(feed.Send(r.ctx, described{7, kafka.Metadata{Key: []byte("k"), Time: time.Now().Add(-2 * time.Hour)}}))
	must(run.Drain(r.ctx))
	if got := r.readDescribed(); len(failures) != len(words) || len(got) != 1 || got[0].N != 7 {
		r.Fatalf("wrote %+v, with the failures %+v", got, failures)
	}
	for i, failure := range failures {
		r.fails(failure.Err, nil, words[i])
	}
}

func TestPanicOverMetadataCostsOneRecord(t *testing.T) {
	r := newRig(t, 1)
	r.publish(0, events(0, 3)...)
	p := weir.New("test")
	in := r.source(p, kafka.StopAtEnd(), kafka.ReadMetadata(func(e event, m kafka.Metadata) event {
		if e.Second == 1 {
			e.Key = m.Headers[0].Key
		}
		return e
	}))
	var got []event
	var failures []weir.Failure[event]
	weir.ToSlice(in, &got)
	weir.ToSlice(weir.Errors[event](in.Operator()), &failures)
	must(p.Run(r.ctx))
	r.same(got, slices.Delete(events(0, 3), 1, 2))
	if len(failures) != 1 || !strings.Contains(failures[0].Reason, "out of range") {
		t.Fatalf("the failures are %+v", failures)
	}
}

func TestMetadataFunctionsMustFitTheTuples(t *testing.T) {
	r := newRig(t, 1)
	r.fails(kafka.NewSource(r.client, r.topic, payload.JSON[event](), kafka.ReadMetadata(func(int, kafka.Metadata) int { return 0 })).Open(r.ctx), nil, "ReadMetadata needs")
	r.fails(kafka.NewSink(r.client, r.topic, payload.JSON[event](), kafka.WriteMetadata[event](nil)).Open(r.ctx), nil, "WriteMetadata needs")
}
