package windowop_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// countBySecond counts four tuples in each of three seconds.
func countBySecond[R any](t *testing.T, result func(count int64) R) (results []R, err error) {
	p := weir.New("counts")
	times := weir.FromSlice(p, []int64{0, 1, 2, 3, 1000, 1001, 1002, 1003, 2000, 2001, 2002, 2003})
	timed := weir.EventTimeUnix(times, func(at int64) int64 { return at }, time.Millisecond, weir.Lag(0))
	op := weir.NewOperator(p, "fold")
	out := weir.NewOutput[R](op, "out", weir.Generating)
	weir.Fold(weir.NewInput(op, "in", timed), out, window.Interval(time.Second), weir.FoldConfig[int, int64, int64, R]{
		Aggregate: agg.Count[int64](),
		Results:   func(_ *weir.Firing[int], count int64, results []R) []R { return append(results, result(count)) },
	})
	weir.ToSlice(out.Stream(), &results)
	_, err = p.Run(t.Context())
	return results, err
}

func TestAPanicInResultsEndsTheRunAndGivesNoWrongCount(t *testing.T) {
	calls := 0
	counts, err := countBySecond(t, func(count int64) int64 {
		calls++
		if calls == 1 {
			panic("only once")
		}
		return count
	})
	if err == nil || !strings.Contains(err.Error(), "only once") || len(counts) > 0 {
		t.Errorf("got %v and the error %v, want only the panic", counts, err)
	}
}

func TestAResultThatThePortRefusesEndsTheRun(t *testing.T) {
	messages, err := countBySecond(t, func(int64) typesys.Message { return typesys.Message{Body: make([]byte, typesys.MaxMessageSize+1)} })
	if err == nil || !strings.Contains(err.Error(), `output "out"`) || len(messages) > 0 {
		t.Errorf("got %d messages and the error %v, want only a refusal", len(messages), err)
	}
}
