package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// visit is a tuple of the pipelines with many keys.
type visit struct {
	User   string
	Second int64
	Amount float64
}

func userOf(v visit) string    { return v.User }
func amountOf(v visit) float64 { return v.Amount }

func drawVisits(d dice) []visit {
	keys, perSecond, disorder := pick(d, 3, 40, 300), pick(d, 2, 10, 400), pick[int64](d, 1, 4, 30)
	visits := make([]visit, pick(d, 50, 300, 800))
	for i := range visits {
		visits[i] = visit{"u\x00" + strconv.Itoa(d.IntN(1+d.IntN(keys))), int64(i/perSecond) - d.Int64N(disorder), d.NormFloat64() * math.Pow(10, float64(d.IntN(18)))}
	}
	return visits
}

// A stateful builds the part of a pipeline that is under test.
type stateful func(weir.Stream[visit]) weir.Stream[string]

func printed[T any](results weir.Stream[T]) weir.Stream[string] {
	return ops.Map(results.Named("state"), func(result T) string { return fmt.Sprintf("%+v", result) })
}

func windowed[K comparable, R any](key func(visit) K, spec window.Spec, aggregate agg.Aggregate[visit, R]) stateful {
	return func(visits weir.Stream[visit]) weir.Stream[string] {
		results, _ := ops.Aggregate(ops.KeyBy(visits, key), spec, aggregate)
		return printed(results)
	}
}

func statefuls() map[string]stateful {
	sum := agg.Sum(amountOf)
	custom := agg.Custom(func(seen []float64, v visit) []float64 { return append(seen, v.Amount) },
		func(a, b []float64) []float64 { return append(a, b...) }, func(seen []float64) string { return fmt.Sprint(seen) })
	zeroOrMore := func(v visit) float64 { return math.Copysign(float64(len(v.User)-3), v.Amount) }
	type pair struct {
		Day  time.Time
		User string
	}
	return map[string]stateful{
		"tumbling":          windowed(userOf, window.Interval(20*time.Second), sum),
		"tumbling, late":    windowed(userOf, window.Interval(5*time.Second).DiscardAge(20*time.Second), custom),
		"hopping":           windowed(userOf, window.Interval(15*time.Second).Every(5*time.Second), agg.Collect(amountOf)),
		"hopping, long":     windowed(userOf, window.Interval(50*time.Second).Every(time.Second), sum),
		"hopping, late":     windowed(userOf, window.Interval(9*time.Second).Every(3*time.Second).DiscardAge(12*time.Second), sum),
		"sessions":          windowed(userOf, window.Session(4*time.Second), sum),
		"sessions, custom":  windowed(userOf, window.Session(2*time.Second), custom),
		"sessions of zeros": windowed(zeroOrMore, window.Session(2*time.Second), sum),
		"slices of zeros":   windowed(zeroOrMore, window.Interval(4*time.Second).Every(2*time.Second), sum),
		"keys with times":   windowed(func(v visit) pair { return pair{time.Unix(v.Second/7, 0).UTC(), v.User} }, window.Interval(time.Minute), sum),
		"groups":            windowed(userOf, window.Interval(30*time.Second).Every(10*time.Second), agg.GroupBy(func(v visit) int64 { return v.Second % 11 }, sum)),
		"keyed state":       func(visits weir.Stream[visit]) weir.Stream[string] { return accounts(visits, false) },
		"sharded state":     func(visits weir.Stream[visit]) weir.Stream[string] { return accounts(visits, true) },
		"listed state":      listedTotals,
	}
}

// accounts sets, changes in place, deletes and expires state, and moves and cancels timers.
func accounts(visits weir.Stream[visit], sharded bool) weir.Stream[string] {
	op := weir.NewOperator(visits.Pipeline(), "accounts")
	in, out := weir.NewInput(op, "in", visits), weir.NewOutput[string](op, "out", weir.Free)
	submit := func(_, line string) { out.Submit(line) }
	totals := weir.NewKeyedState[string, float64](op, "totals").ExpireAfter(25*time.Second, weir.InEventTime, func(user string, total float64) error {
		submit(user, fmt.Sprint("expired ", user, total))
		return nil
	})
	counts := weir.NewKeyedState[string, *int](op, "counts")
	var timers *weir.Timers[string]
	timers = weir.NewTimers(op, "quiet", weir.InEventTime, func(user string, at time.Time) error {
		total, _ := totals.Get(user)
		submit(user, fmt.Sprint("quiet ", user, at.Unix(), total))
		if _, counted := counts.Get(user); counted {
			counts.Delete(user)
			timers.Set(user, at.Add(3*time.Second))
		}
		return nil
	}).FireAfterEnd(2 * time.Second)
	handle := func(user string, v visit) error {
		total, _ := totals.Get(user)
		totals.Set(user, total+v.Amount)
		count, found := counts.Get(user)
		if !found {
			count = new(int)
			counts.Set(user, count)
		}
		*count++
		if *count%5 == 0 {
			timers.Cancel(user)
		} else {
			timers.Set(user, time.Unix(v.Second+6, 0))
		}
		submit(user, fmt.Sprint(user, total, *count))
		return nil
	}
	if sharded {
		submit = weir.ShardByKey(in, out, userOf, handle).Submit
	} else {
		in.OnTuple(func(v visit) error { return handle(v.User, v) })
	}
	return printed(out.Stream())
}

// listedTotals now and then goes through all keys, and deletes most.
func listedTotals(visits weir.Stream[visit]) weir.Stream[string] {
	op := weir.NewOperator(visits.Pipeline(), "totals")
	out, totals, seen := weir.NewOutput[string](op, "out", weir.Free), weir.NewKeyedState[string, float64](op, "totals"), weir.NewState(op, "seen", 0)
	weir.NewInput(op, "in", visits).OnTuple(func(v visit) error {
		total, _ := totals.Get(v.User)
		totals.Set(v.User, total+v.Amount)
		totals.Set(strconv.Itoa(seen.Get()), 1)
		seen.Set(seen.Get() + 1)
		if seen.Get()%290 != 40 {
			return nil
		}
		for user, total := range totals.All() {
			out.Submit(fmt.Sprint(user, total, totals.Len()))
			if !strings.HasSuffix(user, "1") {
				totals.Delete(user)
			}
		}
		return nil
	})
	return printed(out.Stream())
}

// lineSink cuts its output back when it resumes.
type lineSink struct {
	lines  *[]string
	length int
}

func (s *lineSink) Open(context.Context) error {
	*s.lines = (*s.lines)[:s.length]
	return nil
}

func (s *lineSink) Write(_ context.Context, line string) error {
	*s.lines, s.length = append(*s.lines, line), s.length+1
	return nil
}

func (s *lineSink) Close() error              { return nil }
func (s *lineSink) Snapshot() ([]byte, error) { return []byte(strconv.Itoa(s.length)), nil }

func (s *lineSink) Restore(snapshot []byte) (err error) {
	s.length, err = strconv.Atoi(string(snapshot))
	return err
}

func runVisits(ctx context.Context, visits []visit, build stateful, lines *[]string, options ...weir.Option) error {
	p := weir.New("visits", append(options, weir.WithActorSystem(system()))...)
	timed := weir.EventTimeUnix(weir.FromSlice(p, visits).Named("visits"), func(v visit) int64 { return v.Second }, time.Second, weir.Lag(3*time.Second))
	weir.To(build(timed.Named("times")), &lineSink{lines: lines}).Named("lines")
	_, err := p.Run(ctx)
	return err
}

// Checkpoints follow each other without a break here, so the keys change while they are being saved.
func TestManyKeysSurviveKillsAndLimits(t *testing.T) {
	all := statefuls()
	names := slices.Sorted(maps.Keys(all))
	var changes, diskUses atomic.Int64
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		d, name := newDice(seed, 4), names[seed%uint64(len(names))]
		visits, memory := drawVisits(d), supervisor.Memory(supervisor.Keep(pick(d, 1, 3)))
		var want, got, history []string
		must(t, runVisits(t.Context(), visits, all[name], &want))
		for runs, err := 0, errKilled; err != nil; runs++ {
			if !errors.Is(err, errKilled) && !errors.Is(err, errDiskFull) {
				t.Fatalf("seed %d, %s: %v\n%s", seed, name, err, strings.Join(history, "\n"))
			}
			ctx, kill := context.WithCancelCause(t.Context())
			changesLeft := int64(3 + d.IntN(20+20*runs*runs))
			store, sizes := drawStore(d, memory, func(string) {
				changes.Add(1)
				if changesLeft--; changesLeft == 0 {
					kill(errKilled)
				}
			})
			limit, described := drawMemory(d, true, func() { diskUses.Add(1) })
			batch, shards := pick(d, 1, 5, 20), pick(d, 1, 1, 3)
			history = append(history, fmt.Sprintf("%s, %s, batch %d, shards %d", sizes, described, batch, shards))
			err = runVisits(ctx, visits, all[name], &got, limit, weir.WithCheckpoints(store, time.Nanosecond), weir.WithBatchSize(batch), weir.WithCredits(2), weir.WithShards(shards))
			kill(nil)
		}
		for i := range max(len(got), len(want)) {
			if i >= min(len(got), len(want)) || got[i] != want[i] {
				t.Fatalf("seed %d, %s: from line %d, got %q, want %q\n%s", seed, name, i, got[i:min(i+2, len(got))], want[i:min(i+2, len(want))], strings.Join(history, "\n"))
			}
		}
	}
	if *onlySeed == 0 && (changes.Load() < 10*int64(last) || diskUses.Load() < 10*int64(last)) {
		t.Errorf("only %d changes of the store and %d uses of the disk", changes.Load(), diskUses.Load())
	}
}
