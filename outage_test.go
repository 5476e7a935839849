package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

// database is a source and a sink, one of whose calls fails until a time.
type database struct {
	memorySink[int]
	failing string
	until   time.Time
	err     error
	next    atomic.Int64
}

func (d *database) call(name string) error {
	if name == d.failing && d.next.Load() > 0 && time.Now().Before(d.until) {
		return d.err
	}
	return nil
}

func (d *database) Write(ctx context.Context, n int) error {
	if err := d.call("Write"); err != nil {
		return err
	}
	return d.memorySink.Write(ctx, n)
}

func (d *database) Flush(context.Context) error  { return d.call("Flush") }
func (d *database) Commit(context.Context) error { return d.call("Commit") }

const rowsOfDatabase = 1000

func (d *database) read(_ context.Context, fetch *weir.Fetch[int]) error {
	if d.next.Load() == 0 {
		time.Sleep(time.Millisecond) // so that the checkpoint of the start is over
	}
	if err := d.call("Read"); err != nil {
		return err
	}
	if fetch.Values = append(fetch.Values, int(d.next.Add(1)-1)); d.next.Load() == rowsOfDatabase {
		return io.EOF
	}
	return nil
}

// startDuring copies a database's rows to it, through lookups in it. The outage begins with the first row.
func startDuring(t *testing.T, d *database, outage time.Duration, policy supervisor.Policy, log *zap.Logger) (*weir.Run, *[]weir.Failure[any]) {
	d.until = time.Now().Add(outage)
	p := weir.New("test", weir.WithPolicy(policy), weir.WithLogger(log), weir.WithCheckpoints(supervisor.Memory(), time.Second),
		weir.WithBatchSize(4), weir.WithCredits(2))
	rows := weir.From[int](p, &funcSource[int]{read: d.read}).Named("Read")
	rows = checked(rows, "Lookup", func(int) error { return d.call("Lookup") })
	rows = ops.MapConcurrently(rows, 4, func(_ context.Context, n int) (int, error) { return n, d.call("Call") }).Named("Call")
	weir.To[int](rows, d).Named("sink")
	var failures []weir.Failure[any]
	weir.ToSlice(weir.AllErrors(p), &failures)
	return startRun(t, p), &failures
}

type sqlError string

func (e sqlError) Error() string    { return "SQLSTATE " + string(e) }
func (e sqlError) SQLState() string { return string(e) }

func TestServicePolicyRidesOutAnOutage(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: errBoom}
	for _, c := range []struct {
		call, operator string
		err            error
	}{
		{"Read", "Read", errBoom}, {"Write", "sink", errBoom}, {"Flush", "sink", errBoom}, {"Commit", "sink", errBoom},
		{"Lookup", "Lookup", refused}, {"Lookup", "Lookup", errors.New("database is locked (5)")}, {"Lookup", "Lookup", sqlError("57P03")},
		{"Call", "Call", fmt.Errorf("%w: status 503", weir.ErrUnavailable)}, {"Call", "Call", context.DeadlineExceeded},
	} {
		for _, length := range []time.Duration{600 * time.Millisecond, 3 * time.Minute} {
			t.Run(fmt.Sprint(c.call, " ", length), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					core, logs := observer.New(zap.InfoLevel)
					policy := supervisor.Service()
					policy.Budget = supervisor.NoRestarts
					d := &database{failing: c.call, err: c.err}
					run, failures := startDuring(t, d, length, policy, zap.New(core))
					time.Sleep(length / 2)
					synctest.Wait()
					same(t, run.Report().Operator(c.operator).Outage, c.err.Error())
					if read := d.next.Load(); c.call != "Commit" && read == rowsOfDatabase {
						t.Error("the source was not held back")
					}
					report, err := run.Wait()
					noError(t, err)
					same(t, d.tuples, upTo(rowsOfDatabase))
					same(t, len(*failures), 0)
					same(t, report.Operator(c.operator).Outage, "")
					if logs.FilterMessage("waiting out an outage").Len() == 0 || logs.FilterMessage("the outage is over").Len() == 0 {
						t.Errorf("the log has %v", logs.All())
					}
				})
			})
		}
	}
}

func TestAnOutageThatOutlastsThePatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, call := range []string{"Read", "Write", "Lookup", "Call"} {
			run, failures := startDuring(t, &database{failing: call, err: weir.ErrUnavailable}, time.Hour, supervisor.Service(), nil)
			_, err := run.Wait()
			wantError(t, err, weir.ErrUnavailable, "still failing after 15m")
			same(t, len(*failures), 0)
		}
		// An error that does not say who is at fault may be the tuple's.
		run, failures := startDuring(t, &database{failing: "Write", err: errBoom}, 20*time.Minute, supervisor.Service(), nil)
		_, err := run.Wait()
		noError(t, err)
		same(t, len(*failures), 1)
	})
}

func TestServicePolicyGivesUpABadTupleAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := weir.New("test", weir.WithPolicy(supervisor.Service())), time.Now()
		numbers := checked(weir.FromSlice(p, upTo(7)), "check", failTimes(0, math.MaxInt))
		var written []int
		answers := []error{errBoom, errBoom, errBoom, errBoom, weir.ErrBadTuple, errBoom, weir.ErrBadTuple, nil}
		weir.ToFunc(numbers, func(_ context.Context, n int) (err error) {
			switch n {
			case 1:
				return fmt.Errorf("%w: no such account", weir.ErrBadTuple)
			case 2:
				return sqlError("23505")
			case 3:
				return errors.New("UNIQUE constraint failed: payments.id")
			case 4:
				panic("a bug")
			case 5: // the tries of an outage are not the tuple's
				err, answers = answers[0], answers[1:]
			}
			if err == nil {
				written = append(written, n)
			}
			return err
		}).Named("sink")
		weir.To(weir.FromSlice(p, []chan int{nil}), file.JSONLinesSink[chan int](filepath.Join(t.TempDir(), "out"))).Named("file")
		weir.ToFunc(weir.AllErrors(p), discard)
		report := runToEnd(t, p)
		same(t, written, []int{5, 6})
		same(t, []int64{report.Operator("check").Failed, report.Operator("sink").Failed, report.Operator("file").Failed}, []int64{1, 4, 1})
		if waited := time.Since(began); waited > time.Second {
			t.Errorf("it waited %v", waited)
		}
	})
}

func TestAllErrorsTakesWhatNoOtherOutputDoes(t *testing.T) {
	p := newPipeline()
	var all []weir.Failure[any]
	weir.ToSlice(weir.AllErrors(p), &all)
	weir.ToFunc(weir.AllErrors(p), discard)
	numbers := weir.FromSlice(p, upTo(6))
	noError(t, p.Check())
	for n, name := range []string{"plain", "own", "unread"} {
		numbers = checked(numbers, name, failTimes(n, math.MaxInt))
		switch name {
		case "own":
			noError(t, p.Check())
			weir.ToFunc(weir.Errors[int](numbers.Operator()), discard).Named("ownErrors")
		case "unread":
			weir.Errors[int](numbers.Operator())
		}
	}
	ahead := func(n int) time.Time { return time.Now().AddDate(n%3%2, 0, 0) }
	numbers = weir.EventTime(numbers, ahead, weir.MaxAhead(time.Hour)).Named("times")
	var watermark int64
	op, in, _ := oneToOne[int, int](numbers, "last")
	in.OnTuple(func(n int) error {
		watermark = op.Watermark()
		return failTimes(3, 1)(n)
	})
	report := runToEnd(t, p)
	got := map[string]any{}
	for _, failure := range all {
		if got[failure.Operator] = failure.Tuple; failure.Operator == "times" {
			wantError(t, failure.Err, weir.ErrBadTuple, "ahead of the clock")
		}
	}
	same(t, got, map[string]any{"plain": 0, "unread": 2, "times": 4, "last": 3})
	same(t, []int64{int64(len(all)), report.Operator("ownErrors").In()}, []int64{4, 1})
	if watermark > time.Now().UnixNano() {
		t.Error("the refused time moved the watermark")
	}
}

func TestFailuresAreStillCountedAfterAResume(t *testing.T) {
	store := supervisor.Memory()
	for runs := range int64(3) {
		p := newPipeline(weir.WithCheckpoints(store, 0))
		feed := weir.NewFeed[int](p)
		numbers := checked(feed.Stream().Named("in"), "fragile", failTimes(1, math.MaxInt))
		if runs == 2 { // the graph may change
			numbers = ops.Map(numbers, func(n int) int { return n })
		}
		weir.ToFunc(numbers, discard)
		weir.ToFunc(weir.AllErrors(p), discard).Named("failed")
		run := startRun(t, p)
		noError(t, feed.Send(t.Context(), 1))
		report, err := run.Suspend(t.Context())
		noError(t, err)
		fragile := report.Operator("fragile")
		same(t, []int64{fragile.Failed, fragile.Out("allErrors"), report.Operator("failed").In()}, slices.Repeat([]int64{runs + 1}, 3))
	}
}

func TestAllErrorsNeedsAReaderThatWorks(t *testing.T) {
	p := newPipeline()
	checked(weir.FromSlice(p, upTo(1)), "check", failTimes(0, math.MaxInt))
	failures := weir.AllErrors(p)
	wantError(t, p.Check(), weir.ErrInvalid, "nothing reads")
	weir.ToFunc(failures, func(context.Context, weir.Failure[any]) error { return errBoom }).Named("handler")
	_, err := p.Run(t.Context())
	wantError(t, err, errBoom, `"handler"`)
}
