package weir_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
	wt "github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) {
	appSystem() // one that was made in a synctest bubble could not be used outside it
	goleak.VerifyTestMain(m)
}

var errBoom = errors.New("boom")

// appSystem stands for an application's actor system. Tests share it, as making one is slow.
var appSystem = sync.OnceValue(func() *actor.ActorSystem {
	return actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
})

func newPipeline(options ...weir.Option) *weir.Pipeline {
	return weir.New("test", append([]weir.Option{weir.WithActorSystem(appSystem()),
		weir.WithPolicy(supervisor.Policy{Backoff: supervisor.NoBackoff})}, options...)...)
}

func newHarness(t *testing.T, options ...weir.Option) *wt.Harness {
	return wt.New(t, append(options, weir.WithActorSystem(appSystem()))...)
}

func withStore() weir.Option { return weir.WithCheckpoints(supervisor.Memory(), 0) }

// startRun starts a run that is cancelled when the test ends.
func startRun(t *testing.T, p *weir.Pipeline) *weir.Run {
	t.Helper()
	run, err := p.Start(t.Context())
	noError(t, err)
	t.Cleanup(func() { <-run.Done() })
	return run
}

func runToEnd(t *testing.T, p *weir.Pipeline) weir.Report {
	t.Helper()
	report, err := p.Run(t.Context())
	noError(t, err)
	return report
}

func drainRun(t *testing.T, run *weir.Run) weir.Report {
	t.Helper()
	report, err := run.Drain(t.Context())
	noError(t, err)
	return report
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%.2000s", diff)
	}
}

// wantError checks that err matches target, unless that is nil, and has each text in it.
func wantError(t *testing.T, err, target error, texts ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want one that matches %v", err, target)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("error lacks %q: %v", text, err)
		}
	}
}

func upTo(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func discard[T any](context.Context, T) error { return nil }

// oneToOne declares an operator with the ports "in" and "out".
func oneToOne[T, U any](stream weir.Stream[T], name string) (*weir.Operator, *weir.Input[T], *weir.Output[U]) {
	op := weir.NewOperator(stream.Pipeline(), "custom").Named(name)
	return op, weir.NewInput(op, "in", stream), weir.NewOutput[U](op, "out", weir.Free)
}

// checked submits each tuple, and then fails if check does.
func checked[T any](stream weir.Stream[T], name string, check func(T) error) weir.Stream[T] {
	_, in, out := oneToOne[T, T](stream, name)
	in.OnTuple(func(tuple T) error {
		out.Submit(tuple)
		return check(tuple)
	})
	return out.Stream()
}

// failTimes returns a check that fails the first so many times that it sees bad.
func failTimes[T comparable](bad T, times int) func(T) error {
	return func(tuple T) error {
		if tuple == bad && times > 0 {
			times--
			return errBoom
		}
		return nil
	}
}

// totals emits the sum so far. Its operator is named "total".
func totals(stream weir.Stream[int]) weir.Stream[int] {
	op, in, out := oneToOne[int, int](stream, "total")
	sum := weir.NewState(op, "sum", 0)
	in.OnTuple(func(n int) error {
		sum.Set(sum.Get() + n)
		out.Submit(sum.Get())
		return nil
	})
	return out.Stream()
}

// memorySink is an exactly-once sink whose output outlives a pipeline.
type memorySink[T any] struct {
	tuples        []T
	keep          int
	opens, closes int
	openErr       error
}

func (s *memorySink[T]) Open(context.Context) error {
	if s.openErr == nil {
		s.tuples, s.opens = s.tuples[:s.keep], s.opens+1
	}
	return s.openErr
}

func (s *memorySink[T]) Write(_ context.Context, tuple T) error {
	s.tuples = append(s.tuples, tuple)
	return nil
}

func (s *memorySink[T]) Close() error {
	s.closes++
	return nil
}

func (s *memorySink[T]) Snapshot() ([]byte, error) { return []byte(strconv.Itoa(len(s.tuples))), nil }

func (s *memorySink[T]) Restore(snapshot []byte) (err error) {
	s.keep, err = strconv.Atoi(string(snapshot))
	return err
}

// funcSource is a source made of one function.
type funcSource[T any] struct {
	read          func(context.Context, *weir.Fetch[T]) error
	opens, closes int
}

func (s *funcSource[T]) Open(context.Context) error {
	s.opens++
	return nil
}

func (s *funcSource[T]) Read(ctx context.Context, fetch *weir.Fetch[T]) error {
	return s.read(ctx, fetch)
}

func (s *funcSource[T]) Close() error {
	s.closes++
	return nil
}
