package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// The bare appends and the sends take turns, as a disk's speed drifts.
const feedRounds = 10

type payment struct {
	Account string
	Cents   int64
	At      time.Time
}

func measureFeed(ctx context.Context) (figures []Figure, err error) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for _, keys := range []int{0, 500_000} {
		more, err := compareSends(ctx, filepath.Join(dir, fmt.Sprint(keys)), keys, 200)
		if err != nil {
			return nil, err
		}
		figures = append(figures, more...)
	}
	return figures, nil
}

// compareSends times sends with ids to a service that holds so many keys and takes a
// checkpoint every second, and checks that it counts each. A sender sends so many in a round.
func compareSends(ctx context.Context, dir string, keys, each int) (figures []Figure, err error) {
	p := weir.New("bench", weir.WithCheckpoints(supervisor.Dir(filepath.Join(dir, "state")), time.Second))
	timeOf := func(p payment) time.Time { return p.At }
	feed := weir.NewDurableFeed(p, filepath.Join(dir, "log"), timeOf)
	timed := weir.EventTime(feed.Stream().Named("payments"), timeOf).Named("time")
	sums, _ := ops.Aggregate(ops.KeyBy(timed, func(p payment) string { return p.Account }),
		window.Interval(time.Hour), agg.Sum(func(p payment) int64 { return p.Cents }))
	var counted int64
	weir.ToFunc(sums.Named("sums"), func(_ context.Context, r ops.Result[string, int64]) error {
		counted += r.Value
		return nil
	})
	run, err := p.Start(ctx)
	if err != nil {
		return nil, err
	}
	var sent atomic.Int64
	defer func() {
		_, drainErr := run.Drain(ctx)
		if err = errors.Join(err, drainErr); err == nil && counted != sent.Load() {
			err = fmt.Errorf("%w: %d of %d payments were counted", ErrWrongAnswer, counted, sent.Load())
		}
	}()
	now := time.Now().UTC()
	next := func() (id string, _ payment) {
		n := sent.Add(1)
		return fmt.Sprintf("%036d", n), payment{fmt.Sprintf("%036d", n%int64(max(keys, 1))), 1, now}
	}
	for left := keys; left > 0 && err == nil; left -= 1000 {
		unit := make([]payment, min(left, 1000))
		for i := range unit {
			_, unit[i] = next()
		}
		err = feed.Send(ctx, unit...)
	}
	if err = errors.Join(err, run.Checkpoint(ctx)); err != nil {
		return nil, err
	}

	bare, err := os.OpenFile(filepath.Join(dir, "bare"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer bare.Close()
	record := make([]byte, 100)
	appendAndSync := func() error {
		_, err := bare.Write(record)
		return errors.Join(err, bare.Sync())
	}
	send := func() error {
		id, payment := next()
		_, err := feed.SendOnce(ctx, id, payment)
		return err
	}
	for _, senders := range []int{1, 64} {
		var appends, sends calls
		for range feedRounds {
			if err := errors.Join(appends.time(1, each, appendAndSync), sends.time(senders, each, send)); err != nil {
				return nil, err
			}
		}
		name, median := fmt.Sprintf("%d keys, %d sending: ", keys, senders), percentile(sends.took, 0.5)
		figures = append(figures,
			inUnit(name+"bare append and sync, p50", percentile(appends.took, 0.5), time.Microsecond),
			inUnit(name+"send, p50", median, time.Microsecond),
			inUnit(name+"send, p99", percentile(sends.took, 0.99), time.Microsecond),
			Figure{name + "a send's wait against bare, p50", float64(median) / float64(percentile(appends.took, 0.5)), "x"},
			Figure{name + "wall time per send against bare", float64(sends.wall) / float64(senders) / float64(appends.wall), "x"})
	}
	return figures, nil
}

// calls is how long each call took, and all of them together.
type calls struct {
	took []time.Duration
	wall time.Duration
}

func (c *calls) time(callers, each int, call func() error) error {
	took, errs, began := make([][]time.Duration, callers), make([]error, callers), time.Now()
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for len(took[i]) < each && errs[i] == nil {
				called := time.Now()
				errs[i] = call()
				took[i] = append(took[i], time.Since(called))
			}
		})
	}
	running.Wait()
	c.wall += time.Since(began)
	c.took = append(c.took, slices.Concat(took...)...)
	return errors.Join(errs...)
}
