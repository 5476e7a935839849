package weir_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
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
