package weir_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func TestRestartsReachSlogAtItsLevel(t *testing.T) {
	for level, lines := range map[slog.Level]int{slog.LevelWarn: 1, slog.LevelError: 0} {
		var log strings.Builder
		p := newPipeline(weir.WithSlog(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: level}))), weir.WithSlog(nil))
		weir.ToFunc(checked(weir.FromSlice(p, upTo(3)), "fragile", failTimes(1, 1)), discard)
		runToEnd(t, p)
		same(t, []int{strings.Count(log.String(), "level=WARN"), strings.Count(log.String(), "operator=fragile")}, []int{lines, lines})
	}
}

func TestEventTimesAsTimes(t *testing.T) {
	noon := time.Date(2025, time.March, 3, 12, 0, 0, 5, time.UTC)
	p := newPipeline()
	shift, in, out := oneToOne[time.Time, int](weir.EventTime(weir.FromSlice(p, []time.Time{noon}), func(at time.Time) time.Time { return at }), "shift")
	in.OnTuple(func(time.Time) error {
		out.SubmitAtTime(0, shift.Time().Add(time.Hour))
		out.SubmitAtTime(0, noon.AddDate(1000, 0, 0))
		return nil
	})
	var got []time.Time
	read := weir.NewOperator(p, "read")
	weir.NewInput(read, "in", out.Stream()).OnTuple(func(int) error {
		got = append(got, read.Time())
		return nil
	})
	runToEnd(t, p)
	same(t, []any{len(got), got[0], got[1].Year()}, []any{2, noon.Add(time.Hour), 2262})
}

func TestTheLogFollowsATupleToTheErrorOutput(t *testing.T) {
	bad := failTimes(1, math.MaxInt)
	for name, build := range map[string]func(weir.Stream[int]) weir.Stream[int]{
		"operator": func(numbers weir.Stream[int]) weir.Stream[int] { return checked(numbers, "fragile", bad) },
		"partition": func(numbers weir.Stream[int]) weir.Stream[int] {
			sums, _ := ops.Aggregate(ops.KeyBy(numbers, func(n int) int { return n }), window.Tumbling(window.Count(1)), agg.Sum(func(n int) int {
				if n == 1 {
					panic("one")
				}
				return n
			}))
			return ops.Map(sums.Named("fragile"), func(r ops.Result[int, int]) int { return r.Value })
		},
	} {
		t.Run(name, func(t *testing.T) {
			core, logs := observer.New(zap.WarnLevel)
			p := newPipeline(weir.WithLogger(zap.New(core)))
			weir.ToFunc(build(weir.FromSlice(p, upTo(3))), discard)
			weir.ToFunc(weir.AllErrors(p), discard)
			runToEnd(t, p)
			var lines []string
			for _, line := range logs.FilterField(zap.String("operator", "fragile")).All() {
				lines = append(lines, fmt.Sprint(line.ContextMap()["attempt"], " ", line.Message))
			}
			same(t, lines, []string{"1 restarting in place", "2 restarting in place", "3 sent to the error output"})
		})
	}
}

func TestRejectedTuplesAreLoggedOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		p := newPipeline(weir.WithLogger(zap.New(core)))
		_, in, _ := oneToOne[int, int](weir.FromSlice(p, upTo(25)), "picky")
		in.OnTuple(func(n int) error {
			time.Sleep(100 * time.Millisecond)
			return in.Reject(n, errors.New("no"))
		})
		weir.ToFunc(weir.AllErrors(p), discard)
		runToEnd(t, p)
		var counts []any
		for _, line := range logs.FilterMessage("sent to the error output").All() {
			counts = append(counts, line.ContextMap()["failed"])
		}
		same(t, counts, []any{int64(1), int64(11), int64(21)})
	})
}
