package kafka_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/supervisor"
)

// writing is a running pipeline from a feed to the rig's topic.
type writing struct {
	*weir.Run
	crash context.CancelFunc
	send  func(values ...event)
}

func (r *rig) buildWriting(p *weir.Pipeline, client *kafka.Client, options ...kafka.SinkOption) *weir.Feed[event] {
	feed := weir.NewFeed[event](p)
	options = append(options, kafka.Key(keyOf))
	weir.To(feed.Stream().Named("in"), kafka.NewSink(client, r.topic, payload.JSON[event](), options...)).Named("out")
	return feed
}

func (r *rig) write(p *weir.Pipeline, client *kafka.Client, options ...kafka.SinkOption) writing {
	r.Helper()
	feed := r.buildWriting(p, client, options...)
	run, crash := r.start(p)
	return writing{run, crash, func(values ...event) {
		for _, value := range values {
			r.ok(feed.Send(r.ctx, value))
		}
	}}
}

func (r *rig) resume() writing {
	r.Helper()
	return r.write(r.pipeline(), r.client)
}

func (r *rig) resumeError() error {
	p := r.pipeline()
	r.buildWriting(p, r.client)
	_, err := p.Start(r.ctx)
	return err
}

func (r *rig) commit(w writing, values []event) {
	r.Helper()
	w.send(values...)
	r.ok(w.Checkpoint(r.ctx))
}

func TestOutputWaitsForACheckpoint(t *testing.T) {
	r := newRig(t, 3)
	w := r.resume()
	w.send(events(0, 50)...)
	r.ok(w.Flush(r.ctx))
	r.holds(nil)
	r.ok(w.Checkpoint(r.ctx))
	r.holds(events(0, 50))
	w.send(events(50, 50)...)
	_, err := w.Drain(r.ctx)
	r.ok(err)
	r.holds(events(0, 100))
}

// The steps of a transaction, each failing before or after the brokers act on it.
func forEachFault(t *testing.T, test func(r *rig, step kmsg.Key, fault fate)) {
	for _, step := range []kmsg.Key{kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		for side, fault := range map[string]fate{"before ": requestLost, "after ": answerLost} {
			t.Run(side+step.Name(), func(t *testing.T) { test(newRig(t, 3), step, fault) })
		}
	}
}

func TestExactlyOnceAcrossACrash(t *testing.T) {
	forEachFault(t, func(r *rig, step kmsg.Key, fault fate) {
		client, wire := r.newClient()
		w := r.write(r.pipeline(), client)
		r.commit(w, events(0, 20))
		var struck atomic.Bool
		wire.set(func(key kmsg.Key) fate {
			if key == step && !struck.Swap(true) {
				return fault
			}
			if !struck.Load() {
				return delivered
			}
			w.crash()
			return requestLost
		})
		w.send(events(20, 20)...)
		r.fails(w.Checkpoint(r.ctx), context.Canceled, "")
		if <-w.Done(); step == kmsg.EndTxn && fault == answerLost {
			r.holds(events(0, 40))
		}

		w = r.resume()
		r.holds(events(0, 40))
		r.commit(w, events(40, 20))
		r.suspend(w.Run)
		r.suspend(r.resume().Run)
		r.holds(events(0, 60))
	})
}

func TestExactlyOnceThroughAnOutageWithoutAStore(t *testing.T) {
	forEachFault(t, func(r *rig, step kmsg.Key, fault fate) {
		w := r.write(weir.New("test"), r.client)
		var struck atomic.Bool
		r.wire.set(func(key kmsg.Key) fate {
			if key == step && !struck.Swap(true) {
				return fault
			}
			return map[bool]fate{true: requestLost}[struck.Load()]
		})
		w.send(events(0, 20)...)
		r.awaitOutage(w.Run, "out", true)
		r.wire.always(delivered)
		r.awaitOutage(w.Run, "out", false)
		w.send(events(20, 20)...)
		_, err := w.Drain(r.ctx)
		r.ok(err)
		r.holds(events(0, 40))
	})
}

func TestATransactionThatIsTooLargeIsSplit(t *testing.T) {
	r := newRig(t, 1)
	w := r.resume()
	var batches atomic.Int32
	r.wire.set(func(key kmsg.Key) fate {
		switch {
		case key == kmsg.InitProducerID || key == kmsg.EndTxn:
			batches.Store(0)
		case key == kmsg.Produce:
			batches.Add(1)
		case key == kmsg.AddOffsetsToTxn && batches.Load() > 1:
			return requestLost
		}
		return delivered
	})
	// Each fills a batch.
	large := events(0, 4, strings.Repeat("x", 300<<10))
	r.commit(w, large)
	r.suspend(w.Run)
	r.holds(large)
}

func TestASmallTransactionThatFailsSplitsNoLaterOne(t *testing.T) {
	r := newRig(t, 1)
	w := r.resume()
	var retried atomic.Bool
	var commits atomic.Int32
	r.wire.set(func(key kmsg.Key) fate {
		switch {
		case key == kmsg.InitProducerID:
			retried.Store(true)
		case key == kmsg.AddOffsetsToTxn && !retried.Load():
			return requestLost
		case key == kmsg.EndTxn:
			commits.Add(1)
		}
		return delivered
	})
	r.commit(w, events(0, 1))
	commits.Store(0)
	if r.commit(w, events(1, 20)); commits.Load() != 1 {
		t.Errorf("one checkpoint took %d transactions", commits.Load())
	}
	r.suspend(w.Run)
	r.holds(slices.Concat(events(0, 1), events(1, 20)))
}

// Open has time for few attempts, and each restart would begin at the same size.
func TestARestartBeginsWithASmallTransaction(t *testing.T) {
	r := newRig(t, 1)
	client, wire := r.newClient()
	w := r.write(r.pipeline(), client)
	wire.set(func(kmsg.Key) fate {
		w.crash()
		return requestLost
	})
	large := events(0, 4, strings.Repeat("x", 300<<10))
	w.send(large...)
	r.fails(w.Checkpoint(r.ctx), context.Canceled, "")
	<-w.Done()
	var commits atomic.Int32
	r.wire.set(func(key kmsg.Key) fate {
		if key == kmsg.EndTxn {
			commits.Add(1)
		}
		return delivered
	})
	w = r.resume()
	if commits.Load() < 2 {
		t.Errorf("Open made %d commits", commits.Load())
	}
	r.suspend(w.Run)
	r.holds(large)
}

// copyOfStore stands for another machine that has the same checkpoints.
func (r *rig) copyOfStore() supervisor.Store {
	copied := supervisor.Memory()
	r.ok(copied.Open(r.ctx))
	for _, id := range must(r.store.List(r.ctx)) {
		r.ok(copied.Save(r.ctx, id, must(r.store.Load(r.ctx, id))))
	}
	r.ok(copied.Close())
	return copied
}

func TestZombieIsFenced(t *testing.T) {
	r := newRig(t, 3)
	zombie := r.resume()
	r.commit(zombie, events(0, 20))
	r.store = r.copyOfStore()
	client, wire := r.newClient()
	successor := r.write(r.pipeline(), client)
	wire.set(func(key kmsg.Key) fate {
		if key == kmsg.InitProducerID {
			t.Error("the zombie fenced its successor")
		}
		return delivered
	})
	zombie.send(events(1000, 20)...)
	r.fails(zombie.Checkpoint(r.ctx), kafka.ErrFenced, "weir."+r.topic+".out")
	r.commit(successor, events(20, 20))
	r.suspend(successor.Run)
	r.holds(events(0, 40))
}

func TestWritersOfDifferentNamesShareATopic(t *testing.T) {
	r := newRig(t, 2)
	first, second := r.resume(), r.write(weir.New("test"), r.client, kafka.WriterName("second"))
	second.send(events(0, 5, "second")...)
	r.commit(first, events(0, 5, "first"))
	must(second.Drain(r.ctx))
	r.suspend(first.Run)
	r.holds(slices.Concat(events(0, 5, "first"), events(0, 5, "second")))
}

func TestRefusesToResumeWhenOutputCouldRepeat(t *testing.T) {
	for words, change := range map[string]func(*rig){
		"goes only to 10": func(r *rig) {
			w := r.resume()
			older := r.copyOfStore()
			r.commit(w, events(10, 10))
			r.suspend(w.Run)
			r.store = older
		},
		"since this checkpoint": func(r *rig) { must(r.write(weir.New("test"), r.client).Drain(r.ctx)) },
		"created anew":          func(r *rig) { r.recreate(1, nil) },
		"has expired":           func(r *rig) { must(r.admin.DeleteGroup(r.ctx, "weir."+r.topic+".out")) },
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, 1)
			w := r.resume()
			w.send(events(0, 10)...)
			r.suspend(w.Run)
			change(r)
			if r.fails(r.resumeError(), weir.ErrIncompatible, words); words == "has expired" {
				r.suspend(r.write(r.pipeline(), r.client, kafka.RepeatUnconfirmed()).Run)
				r.holds(slices.Concat(events(0, 10), events(0, 10)))
			}
		})
	}
}

// Brokers forget both the receipt and the producer of a sink that has long been idle.
func TestRunningSinkOutlivesItsReceipt(t *testing.T) {
	r := newRig(t, 1)
	id := "weir." + r.topic + ".out"
	w := r.resume()
	r.commit(w, events(0, 10))
	must(r.admin.DeleteGroup(r.ctx, id))
	_, _, err := r.producer(kgo.TransactionalID(id)).ProducerID(r.ctx)
	r.ok(err)
	r.commit(w, events(10, 10))
	r.suspend(w.Run)
	r.holds(events(0, 20))
}

func TestCompactedTopicNeedsAKey(t *testing.T) {
	r := newRig(t, 1)
	r.recreate(1, map[string]*string{"cleanup.policy": new("compact")})
	r.fails(kafka.NewSink(r.client, r.topic, payload.JSON[event]()).Open(r.ctx), nil, "need a key")
	r.suspend(r.resume().Run)
}

func TestAsksForACheckpointWhenItHoldsTooMuch(t *testing.T) {
	r := newRig(t, 1)
	p := r.pipeline()
	feed := weir.NewFeed[event](p)
	weir.To(feed.Stream().Named("in"), kafka.NewSink[event](r.client, r.topic, padded{})).Named("out")
	run, _ := r.start(p)
	for _, value := range events(0, 34) {
		r.ok(feed.Send(r.ctx, value))
	}
	r.await("the output", func() bool { return must(r.admin.ListCommittedOffsets(r.ctx, r.topic))[r.topic][0].Offset >= 32 })
	r.suspend(run)
}

// padded makes each event half a mebibyte.
type padded struct{ payload.Codec[event] }

func (padded) Encode(event) ([]byte, error) { return make([]byte, 512<<10), nil }

func TestOversizedRecordGoesToTheErrorOutput(t *testing.T) {
	r := newRig(t, 1)
	r.recreate(1, map[string]*string{"max.message.bytes": new("2000")})
	r.refusesOversized("max.message.bytes")
}

func TestRecordOverTheClientsBufferGoesToTheErrorOutput(t *testing.T) {
	r := newRig(t, 1)
	r.client = must(kafka.NewClient(r.brokers, kgo.MaxBufferedBytes(2000)))
	r.refusesOversized("MaxBufferedBytes")
}

// refusesOversized checks a sink whose setting limits records to about 2000 bytes.
func (r *rig) refusesOversized(setting string) {
	p := r.pipeline()
	feed := weir.NewFeed[event](p)
	out := weir.To(feed.Stream().Named("in"), kafka.NewSink(r.client, r.topic, payload.JSON[event]())).Named("out")
	var failures []weir.Failure[event]
	weir.ToSlice(weir.Errors[event](out), &failures)
	run, _ := r.start(p)
	fitting := events(0, 10, strings.Repeat("x", 1840))
	for _, value := range append(events(0, 1, strings.Repeat("x", 2000)), fitting...) {
		r.ok(feed.Send(r.ctx, value))
	}
	must(run.Drain(r.ctx))
	if r.holds(fitting); len(failures) != 1 {
		r.Fatalf("got %d failures", len(failures))
	}
	r.fails(failures[0].Err, nil, setting)
}

func TestOptionsThatWouldBreakASinkAreRefused(t *testing.T) {
	r := newRig(t, 1)
	for name, option := range map[string]kgo.Opt{"ManualFlushing": kgo.ManualFlushing(), "DefaultProduceTopicAlways": kgo.DefaultProduceTopicAlways()} {
		client := must(kafka.NewClient(r.brokers, kgo.DefaultProduceTopic("other"), option))
		r.fails(kafka.NewSink(client, r.topic, payload.JSON[event]()).Open(r.ctx), nil, name)
	}
}

func TestRecordMayBeAsLargeAsTheTopicAllows(t *testing.T) {
	r := newRig(t, 1)
	r.recreate(1, map[string]*string{"max.message.bytes": new("10000000")})
	w, large := r.resume(), events(0, 1, strings.Repeat("x", 1_500_000))
	r.commit(w, large)
	r.suspend(w.Run)
	r.holds(large)
}

func TestRecordOverTheClientsOwnBatchLimitGoesToTheErrorOutput(t *testing.T) {
	r := newRig(t, 1)
	r.client = must(kafka.NewClient(r.brokers, kgo.ProducerBatchMaxBytes(2000)))
	r.refusesOversized("ProducerBatchMaxBytes")
}

func TestFinishedJobOutlivesItsReceipt(t *testing.T) {
	r := newRig(t, 1)
	for round := range 2 {
		p := r.pipeline()
		weir.To(weir.FromSlice(p, events(0, 10)).Named("in"), kafka.NewSink(r.client, r.topic, payload.JSON[event]())).Named("out")
		report, err := p.Run(r.ctx)
		r.ok(err)
		if report.Checkpoints.AlreadyFinished != (round == 1) {
			t.Fatalf("run %d reports %+v", round, report.Checkpoints)
		}
		must(r.admin.DeleteGroup(r.ctx, "weir."+r.topic+".out"))
	}
	r.holds(events(0, 10))
}
