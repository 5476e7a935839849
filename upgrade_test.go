package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// sale has a price of 1 and a tip of 100, so that a sum shows which it is and how many it saw.
type sale struct {
	Second     int64
	Price, Tip int64
}

type takings struct {
	Prices, Tips int64
	Top          agg.Maybe[int64]
}

var (
	prices = agg.Field(func(t *takings) *int64 { return &t.Prices }, agg.Sum(func(s sale) int64 { return s.Price }))
	tips   = agg.Field(func(t *takings) *int64 { return &t.Tips }, agg.Sum(func(s sale) int64 { return s.Tip }))
	top    = agg.Field(func(t *takings) *agg.Maybe[int64] { return &t.Top }, agg.Optional(agg.Max(func(s sale) int64 { return s.Second })))
)

// release adds one version's operators to a stream of sales.
type release func(weir.Stream[sale])

// shop is a service that is stopped and started in one version after another.
type shop struct {
	t     *testing.T
	store supervisor.Store
	lines []string
	// always is an option of every version.
	always  weir.Option
	maxJump time.Duration
}

func newShop(t *testing.T) *shop { return &shop{t: t, store: supervisor.Memory()} }

func upgradeOf(u weir.Upgrade) []weir.Option { return []weir.Option{weir.WithUpgrade(u)} }

func (s *shop) build(version release, options []weir.Option) (*weir.Pipeline, *weir.Feed[sale]) {
	p := newPipeline(append([]weir.Option{weir.WithCheckpoints(s.store, 0), weir.WithShards(2), s.always}, options...)...)
	feed := weir.NewFeed[sale](p)
	version(weir.EventTimeUnix(feed.Stream().Named("feed"), func(s sale) int64 { return s.Second }, time.Second, weir.MaxJump(s.maxJump)).Named("time"))
	return p, feed
}

// run sends a sale at each of the seconds and suspends. It returns the changes, which a dry run must have foretold.
func (s *shop) run(version release, options []weir.Option, seconds ...int64) string {
	s.t.Helper()
	p, _ := s.build(version, options)
	before := s.stored()
	foretold, err := p.DryRun(s.t.Context())
	noError(s.t, err)
	same(s.t, s.stored(), before)

	p, feed := s.build(version, options)
	run := startRun(s.t, p)
	for _, second := range seconds {
		noError(s.t, feed.Send(s.t.Context(), sale{second, 1, 100}))
	}
	report, err := run.Suspend(s.t.Context())
	noError(s.t, err)
	same(s.t, report.Checkpoints.Changes, foretold)
	var changes []string
	for _, change := range foretold {
		if change.Fate != weir.StateKept || change.State != "" {
			changes = append(changes, change.String())
		}
	}
	return strings.Join(changes, "; ")
}

func (s *shop) stored() string {
	ids, _ := s.store.List(s.t.Context())
	kept, _ := supervisor.Kept(s.t.Context(), s.store)
	return fmt.Sprint(ids, kept)
}

func (s *shop) refuses(version release, options []weir.Option, texts ...string) {
	s.t.Helper()
	before := s.stored()
	p, _ := s.build(version, options)
	_, err := p.DryRun(s.t.Context())
	wantError(s.t, err, weir.ErrIncompatible, texts...)
	p, _ = s.build(version, options)
	_, err = p.Start(s.t.Context())
	wantError(s.t, err, weir.ErrIncompatible, texts...)
	same(s.t, s.stored(), before)
}

func (s *shop) gave(lines ...string) {
	s.t.Helper()
	same(s.t, s.lines, lines)
	s.lines = nil
}

func (s *shop) note(value takings, partial bool) error {
	line := fmt.Sprint(value.Prices, " ", value.Tips)
	if value.Top.Valid {
		line += fmt.Sprint(" top ", value.Top.Value)
	}
	if partial {
		line += " partial"
	}
	s.lines = append(s.lines, line)
	return nil
}

func oneKey(sale) string { return "key" }

func (s *shop) totals(name string, spec window.Spec, fields ...agg.Binding[sale, takings]) release {
	return func(sales weir.Stream[sale]) {
		results, _ := ops.Aggregate(ops.KeyBy(sales, oneKey), spec, agg.Into(fields...))
		weir.ToFunc(results.Named(name), func(_ context.Context, r ops.Result[string, takings]) error { return s.note(r.Value, r.Partial) })
	}
}

func (s *shop) groups(name string, spec window.Spec, fields ...agg.Binding[sale, takings]) release {
	return func(sales weir.Stream[sale]) {
		results, _ := ops.AggregateGroups(ops.KeyBy(sales, oneKey), spec, oneKey, agg.Into(fields...))
		weir.ToFunc(results.Named(name), func(_ context.Context, r ops.Result[string, ops.Group[string, takings]]) error {
			return s.note(r.Value.Value, r.Partial)
		})
	}
}

func together(versions ...release) release {
	return func(sales weir.Stream[sale]) {
		for _, version := range versions {
			version(sales)
		}
	}
}

var (
	asked      = upgradeOf(weir.Upgrade{})
	tenSeconds = window.Interval(10 * time.Second)
)

// eachWindow runs a test for each kind of window, with and without groups and a limit on memory. With sales at 1, 2, 3, 21, 22, 23
// and 50, the first result of each has the first three. The hopping one gives each result twice.
func eachWindow(t *testing.T, test func(s *shop, version func(...agg.Binding[sale, takings]) release)) {
	for name, spec := range map[string]window.Spec{
		"tumbling": tenSeconds, "hopping": tenSeconds.Every(5 * time.Second), "session": window.Session(5 * time.Second),
		"count": window.Tumbling(window.Count(3)), "sliding": window.Sliding(window.Count(3), window.Count(3)),
	} {
		for kind, build := range map[string]func(*shop, string, window.Spec, ...agg.Binding[sale, takings]) release{"plain": (*shop).totals, "groups": (*shop).groups} {
			for where, limit := range map[string]weir.Option{"in memory": nil, "on disk": weir.WithStateMemory(1, statetest.Scratch(func() error { return nil }))} {
				t.Run(name+" "+kind+" "+where, func(t *testing.T) {
					s := newShop(t)
					s.always = limit
					test(s, func(fields ...agg.Binding[sale, takings]) release { return build(s, "totals", spec, fields...) })
				})
			}
		}
	}
}

func TestSwappedSumsKeepTheirValues(t *testing.T) {
	for _, options := range [][]weir.Option{nil, asked} {
		eachWindow(t, func(s *shop, version func(...agg.Binding[sale, takings]) release) {
			s.run(version(prices, tips), nil, 1, 2)
			s.run(version(tips, prices), options, 3, 21)
			same(s.t, slices.Compact(s.lines), []string{"3 300"})
		})
	}
}

func TestAnAddedAggregateHasNoValueInOpenWindows(t *testing.T) {
	eachWindow(t, func(s *shop, version func(...agg.Binding[sale, takings]) release) {
		s.run(version(prices), nil, 1)
		s.refuses(version(top, prices), nil, "the aggregates changed", "weir.WithUpgrade")
		same(s.t, s.run(version(top, prices), asked, 2), "kept: totals: aggregate Prices; started empty: totals: aggregate Top")
		same(s.t, s.run(version(top, prices), asked), "")
		s.run(version(prices, top), nil, 3, 21, 22, 23, 50)
		same(s.t, slices.Compact(s.lines), []string{"3 0", "3 0 top 23"})
	})
	// A plain field cannot say that it has no value, so the result says it.
	eachWindow(t, func(s *shop, version func(...agg.Binding[sale, takings]) release) {
		s.run(version(prices), nil, 1)
		s.run(version(tips, prices), asked, 2)
		s.run(version(tips, prices), nil, 3, 21, 22, 23, 50)
		same(s.t, slices.Compact(s.lines), []string{"3 0 partial", "3 300"})
	})
}

func TestARemovedAggregateIsDropped(t *testing.T) {
	eachWindow(t, func(s *shop, version func(...agg.Binding[sale, takings]) release) {
		s.run(version(prices, tips), nil, 1, 2)
		s.refuses(version(tips), nil, "the aggregates changed")
		same(s.t, s.run(version(tips), asked, 3, 21), "kept: totals: aggregate Tips; dropped: totals: aggregate Prices")
		same(s.t, slices.Compact(s.lines), []string{"0 300"})
	})
}

func TestTheFirstWindowsOfAnAddedOperatorArePartial(t *testing.T) {
	for name, c := range map[string]struct {
		spec window.Spec
		want []string
	}{
		"tumbling": {tenSeconds, []string{"1 0 partial", "2 0"}},
		"hopping":  {tenSeconds.Every(5 * time.Second), []string{"1 0 partial", "2 0 partial", "2 0", "1 0"}},
		"session":  {window.Session(3 * time.Second), []string{"1 0 partial", "2 0"}},
		"count":    {window.Tumbling(window.Count(3)), []string{"3 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			first := func(sales weir.Stream[sale]) { weir.ToFunc(sales, discard) }
			second := together(first, s.totals("totals", c.spec, prices))
			s.run(first, nil, 1, 6)
			s.refuses(second, nil, `"totals" keeps state, but is not in the checkpoint`, "weir.WithUpgrade")
			same(t, s.run(second, asked), "started empty: totals")
			s.run(second, nil, 8)
			s.run(second, asked, 13, 15, 40)
			s.gave(c.want...)
		})
	}
}

func TestAnOperatorAddedWithItsOwnEventTimeJudgesByItsFirstTuple(t *testing.T) {
	s := newShop(t)
	first := func(sales weir.Stream[sale]) { weir.ToFunc(sales, discard) }
	second := func(sales weir.Stream[sale]) {
		later := weir.EventTimeUnix(sales, func(s sale) int64 { return s.Second + 100 }, time.Second, weir.Lag(3*time.Second))
		s.totals("totals", tenSeconds, prices)(later.Named("later"))
	}
	s.run(first, nil, 1)
	s.run(second, asked)
	s.run(second, nil, 8, 12, 25, 50)
	s.gave("1 0 partial", "1 0 partial", "1 0")
}

func TestAnAddedOperatorHasMissedTheTuplesOfAJumpThatIsNotYetConfirmed(t *testing.T) {
	for name, c := range map[string]struct {
		before, after []int64
		want          []string
	}{
		"a jump":       {[]int64{1, 2, 3, 5001, 5002}, []int64{5003, 5011, 5021}, []string{"1 0 partial", "1 0"}},
		"two windows":  {[]int64{1, 2, 3, 5011, 5009}, []int64{5009, 5012, 5021, 5031}, []string{"1 0 partial", "1 0 partial", "1 0"}},
		"two strays":   {[]int64{1, 2, 3, 5001}, []int64{5002, 4, 11, 21}, []string{"1 0 partial", "1 0"}},
		"a stray":      {[]int64{1, 2, 3, 5001}, []int64{4, 11, 21}, []string{"1 0 partial", "1 0"}},
		"first tuples": {[]int64{9, 11}, []int64{12, 21, 31}, []string{"1 0 partial", "1 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.maxJump = time.Hour
			first := func(sales weir.Stream[sale]) { weir.ToFunc(sales, discard) }
			s.run(first, nil, c.before...)
			second := together(first, s.totals("totals", tenSeconds, prices))
			s.run(second, asked)
			s.run(second, nil, c.after...)
			s.gave(c.want...)
		})
	}
}

func TestTheFirstPunctWindowOfAnAddedOperatorIsPartial(t *testing.T) {
	s := newShop(t)
	version := func(next release) release {
		return func(sales weir.Stream[sale]) {
			op := weir.NewOperator(sales.Pipeline(), "tens")
			out := weir.NewOutput[sale](op, "out", weir.Generating)
			weir.NewInput(op, "in", sales).OnTuple(func(s sale) error {
				if out.Submit(s); s.Second%10 == 0 {
					return out.Punctuate()
				}
				return nil
			})
			next(out.Stream())
		}
	}
	s.run(version(together()), nil, 1)
	second := version(s.totals("totals", window.Tumbling(window.Punct()), prices))
	s.run(second, asked, 2)
	s.run(second, nil, 10, 11, 12, 20)
	s.gave("2 0 partial", "3 0")
}

// twoTills is a source whose first split ends with the first sale. The second has the others.
type twoTills struct {
	funcSource[sale]
	waiting []sale
}

func (*twoTills) Splits() []string          { return []string{"closed", "open"} }
func (*twoTills) Snapshot() ([]byte, error) { return nil, nil }
func (*twoTills) Restore([]byte) error      { return nil }
func (s *twoTills) Backlog() int            { return len(s.waiting) }

func (s *twoTills) Read(ctx context.Context, fetch *weir.Fetch[sale]) error {
	if len(s.waiting) == 0 {
		<-ctx.Done()
		return ctx.Err()
	}
	fetch.Split = slices.Min(fetch.Order)
	fetch.SplitEnded, fetch.Values, s.waiting = fetch.Split == 0, append(fetch.Values, s.waiting[0]), s.waiting[1:]
	return nil
}

func TestAnAddedEventTimeLearnsWhichSplitsHaveEnded(t *testing.T) {
	s := newShop(t)
	version := func(name string, next release, waiting ...sale) release {
		return func(other weir.Stream[sale]) {
			tills := weir.From(other.Pipeline(), &twoTills{waiting: waiting}).Named("tills")
			next(weir.EventTimeUnix(tills, func(s sale) int64 { return s.Second }, time.Second).Named(name))
		}
	}
	s.run(version("old time", together(), sale{1, 1, 0}), nil)
	s.run(version("new time", s.totals("totals", tenSeconds, prices), sale{2, 1, 0}, sale{11, 1, 0}, sale{21, 1, 0}), upgradeOf(weir.Upgrade{Dropped: []string{"old time"}}))
	s.gave("1 0 partial", "1 0")
}

func TestAUnionMayComeBetweenASourceAndItsEventTimeAndGo(t *testing.T) {
	s := newShop(t)
	version := func(united bool, waiting ...sale) release {
		return func(other weir.Stream[sale]) {
			tills := weir.From(other.Pipeline(), &twoTills{waiting: waiting}).Named("tills")
			if united {
				tills = ops.Union(tills, weir.NewFeed[sale](other.Pipeline()).Stream().Named("more"))
			}
			s.totals("totals", tenSeconds, prices)(weir.EventTimeUnix(tills, func(s sale) int64 { return s.Second }, time.Second).Named("till time"))
		}
	}
	s.run(version(false, sale{1, 1, 0}, sale{2, 1, 0}), nil)
	s.run(version(true, sale{3, 1, 0}, sale{11, 1, 0}), asked)
	s.gave("3 0")
	s.run(version(false, sale{12, 1, 0}, sale{21, 1, 0}), upgradeOf(weir.Upgrade{Dropped: []string{"more"}}))
	s.gave("2 0")
}

func TestTuplesOnAPausedConnectionFollowARename(t *testing.T) {
	s := newShop(t)
	version := func(name string, fields ...agg.Binding[sale, takings]) release {
		return func(sales weir.Stream[sale]) {
			results, _ := ops.Aggregate(ops.KeyBy(sales, oneKey), window.Tumbling(window.Count(2)), agg.Into(fields...))
			passed := ops.Switch(results.Named("totals"), sales, func(s sale) bool { return s.Second > 5 }).Named(name)
			weir.ToFunc(passed, func(_ context.Context, r ops.Result[string, takings]) error { return s.note(r.Value, r.Partial) })
		}
	}
	s.run(version("switch", prices), nil, 1, 2, 3)
	s.refuses(version("switch", prices, tips), asked, "tuples were waiting on the connection totals.out to switch.")
	options := upgradeOf(weir.Upgrade{Renamed: map[string]string{"valve": "switch"}})
	s.run(version("valve", prices), options)
	s.gave()
	s.run(version("valve", prices), options, 6)
	s.gave("2 0", "2 0")
}

func TestAnOperatorThatStaysIsNotDroppedWithWaitingTuples(t *testing.T) {
	s := newShop(t)
	version := func(sales weir.Stream[sale]) {
		weir.ToFunc(ops.Switch(sales, sales, func(s sale) bool { return s.Second > 5 }).Named("switch"), discard)
	}
	s.run(version, nil, 1)
	dropped := upgradeOf(weir.Upgrade{Dropped: []string{"switch"}})
	s.refuses(version, dropped, "tuples were waiting for it, and would be lost")
	s.run(version, nil, 6)
	s.run(version, dropped)
}

func TestAWaitingWatermarkStopsNoUpgrade(t *testing.T) {
	version := func(name string) release {
		return func(sales weir.Stream[sale]) {
			none := ops.Filter(sales, func(sale) bool { return false }).Named(name)
			weir.ToFunc(ops.Switch(none, sales, func(sale) bool { return false }).Named("switch"), discard)
		}
	}
	for name, change := range map[string]weir.Upgrade{"none": {Dropped: []string{"switch"}}, "another connection": {}} {
		s := newShop(t)
		s.run(version("none"), nil, 1, 2)
		s.run(version(name), upgradeOf(change))
	}
}

func TestAnAddedSourceCannotFeedAnInputThatHasEnded(t *testing.T) {
	s := newShop(t)
	version := func(names ...string) release {
		return func(sales weir.Stream[sale]) {
			all := weir.Pending[int](sales.Pipeline())
			for _, name := range names {
				weir.Connect(weir.FromSlice(sales.Pipeline(), []int{1}).Named(name), all)
			}
			weir.ToFunc(all, discard).Named("sink")
		}
	}
	p, _ := s.build(version("first"), nil)
	run := startRun(t, p)
	noError(t, run.Flush(t.Context()))
	_, err := run.Suspend(t.Context())
	noError(t, err)
	s.refuses(version("first", "second"), asked, `source "second" starts empty, but feeds the input "in" of "sink"`)
}

func TestAnAddedSourceStartsEmptyAndMissesNothing(t *testing.T) {
	s := newShop(t)
	first := s.totals("totals", tenSeconds, prices)
	s.run(first, nil, 1)
	second := together(first, func(sales weir.Stream[sale]) {
		refunds := weir.FromSlice(sales.Pipeline(), []sale{{1, 0, 7}}).Named("refunds")
		s.totals("refunded", tenSeconds, tips)(weir.EventTimeUnix(refunds, func(s sale) int64 { return s.Second }, time.Second).Named("refund time"))
	})
	p, _ := s.build(second, asked)
	run := startRun(t, p)
	noError(t, run.Flush(t.Context()))
	s.gave("0 7")
	drainRun(t, run)
	s.gave("1 0")
	s.refuses(first, upgradeOf(weir.Upgrade{Dropped: []string{"refunds", "refund time", "refunded"}}), "had finished")
}

func TestARenamedOperatorKeepsItsState(t *testing.T) {
	s := newShop(t)
	s.run(s.totals("totals", tenSeconds, prices), nil, 1, 2)
	// Another operator takes the old name.
	renamed := together(s.totals("sums", tenSeconds, prices), func(sales weir.Stream[sale]) {
		s.totals("totals", tenSeconds, tips)(ops.Filter(sales, func(sale) bool { return false }))
	})
	s.refuses(s.totals("sums", tenSeconds, prices), asked, `"totals": it has saved state, but is not in the pipeline`, "Renamed")
	options := upgradeOf(weir.Upgrade{Renamed: map[string]string{"sums": "totals"}})
	same(t, s.run(renamed, options, 3), "changed: sums: name, from totals; started empty: totals")
	same(t, s.run(renamed, options, 21), "")
	s.gave("3 0")
}

func TestStateIsDroppedOnlyByNameAndOnlyOnce(t *testing.T) {
	s := newShop(t)
	s.run(s.totals("totals", tenSeconds, prices), nil, 1, 2)
	longer, dropped := s.totals("totals", window.Interval(20*time.Second), prices), weir.Upgrade{Dropped: []string{"totals"}}
	removed := func(sales weir.Stream[sale]) { weir.ToFunc(sales, discard) }
	s.refuses(removed, asked, "is not in the pipeline", "Dropped")
	s.refuses(longer, asked, "the window has changed")
	s.refuses(func(sales weir.Stream[sale]) {
		results, _ := ops.Aggregate(ops.KeyBy(sales, func(sale) int { return 1 }), tenSeconds, agg.Into(prices))
		results.Named("totals")
	}, asked, "changed kind")

	same(t, s.run(longer, upgradeOf(dropped), 3), "started empty: totals; dropped: totals")
	s.run(longer, nil, 4)
	same(t, s.run(longer, upgradeOf(dropped), 5, 21, 41), "")
	s.gave("3 0 partial", "1 0")

	s.refuses(s.totals("totals", tenSeconds, prices), upgradeOf(dropped), "the window has changed", "Version")
	dropped.Version = "3"
	same(t, s.run(s.totals("totals", tenSeconds, prices), upgradeOf(dropped)), "started empty: totals; dropped: totals")
	same(t, s.run(removed, upgradeOf(dropped)), "dropped: totals")
}

// ledger keeps a value as State, as KeyedState and in the tuples of a window, and notes each before it changes them.
func ledger[K comparable, S any](s *shop, name string, value S) release {
	return func(sales weir.Stream[sale]) {
		op := weir.NewOperator(sales.Pipeline(), "ledger").Named("ledger")
		plain, keyed := weir.NewState(op, "plain", *new(S)), weir.NewKeyedState[K, S](op, name)
		weir.NewInput(op, "in", sales).OnTuple(func(sale) error {
			held, _ := keyed.Get(*new(K))
			s.lines = append(s.lines, fmt.Sprintf("%+v %+v", plain.Get(), held))
			plain.Set(value)
			keyed.Set(*new(K), value)
			return nil
		})
	}
}

type (
	accountV1 struct {
		Owner string
		Notes []string
		Cents int64
	}
	accountV2 struct {
		Cents int64
		Owner string
		Since int
	}
	accountV3 struct{ Euros float64 }
)

func TestStateFieldsAreMatchedDroppedAndConverted(t *testing.T) {
	s := newShop(t)
	s.run(ledger[string](s, "accounts", accountV1{"ada", []string{"new"}, 250}), nil, 1)
	s.lines = nil
	second := ledger[string](s, "accounts", accountV2{Cents: 350})
	s.refuses(second, nil, `field "Notes"`, "weir.WithUpgrade")
	same(t, s.run(second, asked, 2), "dropped: ledger: field accountV2.Notes; started empty: ledger: field accountV2.Since")
	s.gave("{Cents:250 Owner:ada Since:0} {Cents:250 Owner:ada Since:0}")

	third := ledger[string](s, "balances", accountV3{9})
	converting := func(err error) []weir.Option {
		return upgradeOf(weir.Upgrade{Renamed: map[string]string{"ledger/balances": "ledger/accounts"}, Conversions: []weir.Conversion{
			weir.Convert("ledger", func(old accountV2) (accountV3, error) { return accountV3{float64(old.Cents) / 100}, err }),
		}})
	}
	s.refuses(third, converting(errors.New("no rate")), "no rate")
	same(t, s.run(third, converting(nil), 3),
		"changed: ledger: type weir_test.accountV2, converted to weir_test.accountV3; changed: ledger: name of state balances, from accounts")
	same(t, s.run(third, converting(nil), 4), "")
	s.gave("{Euros:3.5} {Euros:3.5}", "{Euros:9} {Euros:9}")

	s.refuses(ledger[string](s, "balances", 1.5), asked, "changed kind")
	other := ledger[string](s, "other", accountV3{})
	s.refuses(other, asked, `"balances" is no longer declared`)
	same(t, s.run(other, upgradeOf(weir.Upgrade{Dropped: []string{"ledger/balances"}}), 5), "dropped: ledger: state balances; started empty: ledger: state other")
	s.gave("{Euros:9} {Euros:0}")
}

func TestAKeyLosesNoField(t *testing.T) {
	s := newShop(t)
	s.run(ledger[struct{ Shop, Till int }](s, "accounts", 1), nil, 1)
	s.refuses(ledger[struct{ Shop int }](s, "accounts", 1), asked, `field "Till"`)
}

// waiting holds values in a window, a queue and both kinds of join.
func waiting[V any](s *shop, value V) release {
	return func(sales weir.Stream[sale]) {
		values := ops.Map(sales, func(sale) V { return value })
		keyed := ops.KeyBy(values, func(V) string { return "key" })
		sorted, _ := ops.Sort(keyed, window.Tumbling(window.Count(2)), func(_, _ V) int { return 0 })
		weir.ToFunc(sorted.Named("sort"), func(_ context.Context, v V) error {
			s.lines = append(s.lines, fmt.Sprint(v))
			return nil
		})
		ops.Delay(values, time.Hour).Named("delay")
		ops.IntervalJoin(keyed, keyed, -time.Hour, time.Hour, func(a, _ V) V { return a }).Matches.Named("join")
	}
}

func TestWaitingTuplesLoseFields(t *testing.T) {
	s := newShop(t)
	s.run(waiting(s, accountV1{"ada", []string{"new"}, 250}), nil, 1)
	s.refuses(waiting(s, accountV2{}), nil, `"sort"`, `"delay"`, `"join"`)
	s.run(waiting(s, accountV2{}), asked, 2)
	s.gave("{250 ada 0}", "{0  0}")
}

func TestMistakesInAnUpgradeAreBuildErrors(t *testing.T) {
	s := newShop(t)
	for want, u := range map[string]weir.Upgrade{
		`did you mean "totals"`: {Renamed: map[string]string{"total": "sums"}},
		"rename in two steps":   {Renamed: map[string]string{"totals": "time", "time": "totals"}},
		"saved alike":           {Conversions: []weir.Conversion{weir.Convert("totals", func(cents int64) (time.Duration, error) { return 0, nil })}},
		"still declared":        {Dropped: []string{"time/watermarks"}},
		"needs Convert":         {Conversions: []weir.Conversion{{}}},
		`the state of "sums"`:   {Conversions: []weir.Conversion{weir.Convert("sums", func(int64) (string, error) { return "", nil })}},
	} {
		p, _ := s.build(s.totals("totals", tenSeconds, prices), upgradeOf(u))
		wantError(t, p.Check(), weir.ErrInvalid, want)
	}
}

func exported[R any](path string, row func(sale) R) release {
	return func(sales weir.Stream[sale]) { weir.To(ops.Map(sales, row), file.CSVSink[R](path)).Named("export") }
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	noError(t, err)
	return string(text)
}

type secondRow struct{ Second int64 }

func secondOf(s sale) secondRow { return secondRow{s.Second} }
func wholeSale(s sale) sale     { return s }

func TestAnOutputWithOtherColumnsNeedsANewFile(t *testing.T) {
	s, old, next := newShop(t), filepath.Join(t.TempDir(), "old.csv"), filepath.Join(t.TempDir(), "next.csv")
	s.run(exported(old, secondOf), nil, 1)
	s.refuses(exported(old, wholeSale), asked, "the columns of", "write to a new file")
	s.refuses(exported(old, wholeSale), upgradeOf(weir.Upgrade{Dropped: []string{"export"}}), "would replace it")
	s.refuses(exported(next, wholeSale), nil, "the columns of")
	same(t, s.run(exported(next, wholeSale), asked, 2), "started empty: export: file "+next)
	s.run(exported(next, wholeSale), asked, 3)
	same(t, contentOf(t, old)+contentOf(t, next), "Second\n1\nSecond,Price,Tip\n2,1,100\n3,1,100\n")

	noError(t, os.Remove(next))
	s.refuses(exported(next, wholeSale), asked, next)
}

func TestANewFileRepeatsNothingThatACrashLeftInTheOld(t *testing.T) {
	s, old, next := newShop(t), filepath.Join(t.TempDir(), "old.csv"), filepath.Join(t.TempDir(), "next.csv")
	s.run(exported(old, secondOf), nil, 1)
	noError(t, os.WriteFile(old, []byte("Second\n1\n2\n"), 0o600))
	s.refuses(exported(next, wholeSale), asked, "old.csv has rows from after the checkpoint", "first 9 bytes")
	s.refuses(exported(next, secondOf), asked, "first 9 bytes")
	noError(t, os.Truncate(old, 9))
	noError(t, os.WriteFile(next, []byte("other results\n"), 0o600))
	s.refuses(exported(next, secondOf), asked, "next.csv has content")
	noError(t, os.Remove(next))
	s.run(exported(next, wholeSale), asked, 2)
	same(t, contentOf(t, old)+contentOf(t, next), "Second\n1\nSecond,Price,Tip\n2,1,100\n")
}

func TestRollingBackToTheKeptCheckpoint(t *testing.T) {
	s := newShop(t)
	s.store = supervisor.Dir(t.TempDir(), supervisor.Keep(1))
	// So many windows are saved in segments of their own.
	version := func(fields ...agg.Binding[sale, takings]) release {
		return func(sales weir.Stream[sale]) {
			s.totals("totals", tenSeconds, fields...)(sales)
			copies := ops.FlatMap(sales, func(s sale, emit func(sale)) error {
				for s.Tip = 0; s.Tip < 10_000; s.Tip++ {
					emit(s)
				}
				return nil
			})
			results, _ := ops.Aggregate(ops.KeyBy(copies, func(s sale) int64 { return s.Tip }), tenSeconds, agg.Into(fields...))
			results.Named("many")
		}
	}
	s.run(version(prices, tips), nil, 1, 2)
	s.run(version(prices), asked, 3)
	s.run(version(prices), asked, 21, 31)
	s.gave("3 0", "1 0")
	kept, err := supervisor.Kept(t.Context(), s.store)
	noError(t, err)
	same(t, kept, []uint64{2})
	segments, err := s.store.(supervisor.SegmentStore).ListSegments(t.Context())
	noError(t, err)

	wantError(t, supervisor.RollBack(t.Context(), s.store, 7), fs.ErrNotExist, "keeps [2]")
	noError(t, supervisor.RollBack(t.Context(), s.store, 2))
	s.run(version(prices, tips), nil, 4, 21)
	s.gave("3 300")

	noError(t, supervisor.RemoveKept(t.Context(), s.store, 2))
	s.run(version(prices, tips), nil)
	left, err := s.store.(supervisor.SegmentStore).ListSegments(t.Context())
	noError(t, err)
	if len(segments) < 3 || slices.ContainsFunc(left, func(name string) bool { return slices.Contains(segments, name) }) {
		t.Errorf("of the segments %v, some are still among %v", segments, left)
	}
}

func TestRollingBackKeepsFormat1(t *testing.T) {
	released, store := []byte(contentOf(t, "internal/simulation/testdata/v1/aggregates.weir")), supervisor.Memory()
	want, err := supervisor.Decode(released)
	noError(t, err)
	noError(t, errors.Join(store.Open(t.Context()), store.Save(t.Context(), want.ID, released), supervisor.KeepCheckpoint(t.Context(), store, want.ID), store.Close()))
	noError(t, supervisor.RollBack(t.Context(), store, want.ID))
	want.ID++
	data, err := store.Load(t.Context(), want.ID)
	noError(t, err)
	got, err := supervisor.Decode(data)
	noError(t, err)
	same(t, got, want)
	const header = 27 // it has the version
	same(t, data[:header], released[:header])
}

// dyingStore fails a write, and all after it. That write has half happened, or all of it.
type dyingStore struct {
	supervisor.SegmentStore
	writes    int
	completes bool
}

var errKilled = errors.New("killed")

func (d *dyingStore) write(whole, torn func() error) error {
	switch d.writes--; {
	case d.writes >= 0:
		return whole()
	case d.writes == -1 && d.completes:
		_ = whole()
	case d.writes == -1:
		_ = torn()
	}
	return errKilled
}

func (d *dyingStore) Save(ctx context.Context, id uint64, data []byte) error {
	return d.write(func() error { return d.SegmentStore.Save(ctx, id, data) }, func() error { return nil })
}

func (d *dyingStore) SaveSegment(ctx context.Context, name string, data []byte) error {
	return d.write(func() error { return d.SegmentStore.SaveSegment(ctx, name, data) },
		func() error { return d.SegmentStore.SaveSegment(ctx, name, data[:len(data)/2]) })
}

func TestACrashAtAnyWriteOfAnUpgrade(t *testing.T) {
	for point, died := 0, true; died; point++ {
		s, dir := newShop(t), t.TempDir()
		store, old, next := s.store, filepath.Join(dir, "old.csv"), filepath.Join(dir, "next.csv")
		first := together(s.totals("totals", tenSeconds, prices, tips), exported(old, secondOf))
		second := together(s.totals("sums", tenSeconds, top, tips), exported(next, wholeSale))
		options := upgradeOf(weir.Upgrade{Renamed: map[string]string{"sums": "totals"}})
		s.run(first, nil, 1, 2)

		s.store = &dyingStore{store.(supervisor.SegmentStore), point / 2, point%2 == 1}
		p, _ := s.build(second, options)
		run, err := p.Start(t.Context())
		if died = err != nil; died {
			wantError(t, err, errKilled)
		} else {
			_, _ = run.Suspend(t.Context()) // the store dies now
			same(t, point, 4)
		}

		s.store = store
		s.run(second, options, 3, 21, 31)
		s.gave("0 300", "0 100 top 21")
		same(t, contentOf(t, next), "Second,Price,Tip\n3,1,100\n21,1,100\n31,1,100\n")
		noError(t, supervisor.RollBack(t.Context(), store, 2))
		s.run(first, nil, 4, 21)
		s.gave("3 300")
		same(t, contentOf(t, old), "Second\n1\n2\n4\n21\n")
	}
}

func TestAnUpgradeWorksOnAStoreThatKeepsNothingAside(t *testing.T) {
	s := newShop(t)
	s.store = struct{ supervisor.Store }{s.store}
	s.run(s.totals("totals", tenSeconds, prices, tips), nil, 1)
	s.run(s.totals("totals", tenSeconds, tips), asked, 21)
	s.gave("0 100")
	wantError(t, supervisor.RollBack(t.Context(), s.store, 2), errors.ErrUnsupported)
}
