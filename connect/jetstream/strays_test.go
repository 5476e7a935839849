package jetstream_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/supervisor"
)

var straySubjects = []string{"events.4.x", "events.03.x", "events.-1.x", "events.+1.x", "events.user.x"}

// createWide makes the stream "events" with four partitions, as one that takes any subject of three parts.
func (r *rig) createWide() {
	r.create("events", 4)
	r.change("events", func(c *natsjs.StreamConfig) { c.Subjects = []string{"events.*.*"} })
}

func (r *rig) publishOn(subjects ...string) {
	r.Helper()
	for _, subject := range subjects {
		_, err := r.plain.Publish(r.ctx, subject, []byte(`{"Key":"stray"}`))
		r.ok(err)
	}
}

// readingStrays is reading with the error output connected.
func (r *rig) readingStrays(store supervisor.Store, got *[]event, strays *[]weir.Failure[event], options ...jetstream.SourceOption) *weir.Pipeline {
	p := weir.New("reader", weir.WithCheckpoints(store, 0))
	in := r.source(p, "events", options...)
	weir.ToSlice(in, got)
	weir.ToSlice(weir.Errors[event](in.Operator()), strays)
	return p
}

func (r *rig) wantStrays(strays []weir.Failure[event], subjects []string) {
	r.Helper()
	var got []string
	for _, stray := range strays {
		if got = append(got, stray.Input); stray.Text != `{"Key":"stray"}` || !strings.Contains(stray.Reason, "events.3.*") {
			r.Errorf("got %+v", stray)
		}
	}
	if !slices.Equal(got, subjects) {
		r.Errorf("the error output has %v, want %v", got, subjects)
	}
}

func TestAStreamRefusesSubjectsOutsideItsPartitions(t *testing.T) {
	r := newRig(t)
	r.create("events", 4)
	for _, subject := range straySubjects {
		if _, err := r.plain.Publish(r.ctx, subject, nil, natsjs.WithRetryAttempts(0)); err == nil {
			t.Errorf("%s was acknowledged", subject)
		}
	}
	r.publishOn("events.0.x", "events.3.x")
	r.create("most", 1024)
	r.publishOn("most.1023.x")
}

func TestAMessageOutsideThePartitionsFailsTheRun(t *testing.T) {
	r := newRig(t)
	r.createWide()
	r.publishOn("events.03.x")
	_, err := r.reading(supervisor.Memory(), new([]event), jetstream.StopAtEnd()).Run(r.ctx)
	if err == nil || !strings.Contains(err.Error(), "events.03.x:1") {
		t.Errorf("got %v", err)
	}
}

func TestMessagesOutsideThePartitionsReachTheErrorOutputOnce(t *testing.T) {
	r, store := newRig(t), supervisor.Memory()
	r.createWide()
	r.publish("events", events(0, 100)...)
	var got []event
	var strays []weir.Failure[event]
	run := r.start(r.readingStrays(store, &got, &strays))
	r.awaitRead(run, 100)
	r.publishOn(straySubjects[:2]...)
	r.publish("events", events(100, 100)...)
	r.await("two strays", func() bool { return run.Report().Operator("in").Failed == 2 })
	r.suspend(run)

	r.publish("events", events(200, 100)...)
	r.publishOn(straySubjects[2:]...)
	_, err := r.readingStrays(store, &got, &strays, jetstream.StopAtEnd()).Run(r.ctx)
	r.ok(err)
	r.same(got, events(0, 300))
	r.wantStrays(strays, straySubjects)
}

func TestAStrayIsFoundAmongTooManySubjectsToList(t *testing.T) {
	const subjects = 9000
	r := newRig(t)
	r.createWide()
	for i := range subjects {
		r.ok(r.plain.Conn().Publish(fmt.Sprintf("events.%d.writer%d", i%4, i), []byte(`{}`)))
	}
	r.publishOn(straySubjects[0])
	var got []event
	var strays []weir.Failure[event]
	_, err := r.readingStrays(supervisor.Memory(), &got, &strays, jetstream.StopAtEnd()).Run(r.ctx)
	if r.ok(err); len(got) != subjects {
		t.Errorf("read %d events", len(got))
	}
	r.wantStrays(strays, straySubjects[:1])
}

func TestAGroupReportsAStrayOnce(t *testing.T) {
	r := newRig(t)
	r.createWide()
	r.publishOn(straySubjects...)
	r.ok(r.client.SealStream(r.ctx, "events"))
	var strays []weir.Failure[event]
	worker, err := r.client.Join(r.ctx, "group", "events", func(p *weir.Pipeline) error {
		weir.ToSlice(weir.Errors[event](r.source(p, "events").Operator()), &strays)
		return nil
	})
	r.ok(err)
	r.ok(worker.Wait())
	r.wantStrays(strays, straySubjects)
}
