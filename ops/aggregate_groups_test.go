package ops_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// sale is a tuple, or a watermark at At seconds. Fault says what goes wrong with it.
type sale struct {
	ID, Key, Group, Fault int
	At                    int64
	Watermark             bool
}

const (
	failsInGroup = iota + 1
	failsInValue
	failsInResult
)

type saleResult = ops.Result[int, ops.Group[int, []int]]

// groupCase is a seeded window and input. With a gap, the windows are sessions.
type groupCase struct {
	size, step, discard, gap int64
	custom                   bool
	script                   []sale
}

func newGroupCase(seed uint64) (c groupCase) {
	r := rand.New(rand.NewPCG(seed, 0))
	c.size, c.step, c.discard, c.custom = 1+r.Int64N(12), 1+r.Int64N(5), r.Int64N(2)*r.Int64N(9), r.IntN(4) == 0
	switch seed % 5 {
	case 0:
		c.gap, c.discard = 1+r.Int64N(4), 0
	case 1:
		c.step = c.size
	case 2:
		c.size, c.step = 50, 1
	}
	keys, groups, lag, watermark := 1+r.IntN(5), 1+r.IntN(14), r.Int64N(12), int64(0)
	for id := range 250 {
		now := int64(100 + id/3)
		s := sale{ID: id, Key: r.IntN(keys), Group: r.IntN(groups), At: now - r.Int64N(14)}
		if r.IntN(15) == 0 && (c.size < 50 || id < 20) {
			s.Fault = 1 + r.IntN(3)
		}
		c.script = append(c.script, s)
		if r.IntN(6) == 0 && now-lag > watermark {
			watermark = now - lag
			c.script = append(c.script, sale{At: watermark, Watermark: true})
		}
	}
	return c
}

func (c groupCase) spec() window.Spec {
	if c.gap > 0 {
		return window.Session(time.Duration(c.gap) * time.Second)
	}
	return window.Interval(time.Duration(c.size) * time.Second).Every(time.Duration(c.step) * time.Second).DiscardAge(time.Duration(c.discard) * time.Second)
}

// aggregate lists IDs: by event time, or if it is Custom by arrival. That one merges only in sessions.
func (c groupCase) aggregate() agg.Aggregate[sale, []int] {
	checked := func(s sale) sale {
		if s.Fault == failsInValue {
			panic("no value")
		}
		return s
	}
	if !c.custom {
		return agg.Map(agg.Collect(checked), saleIDs)
	}
	merge := func(a, b []sale) []sale {
		if len(a) > 0 && c.gap == 0 {
			panic("no merge")
		}
		return slices.SortedFunc(slices.Values(slices.Concat(a, b)), func(a, b sale) int { return a.ID - b.ID })
	}
	return agg.Map(agg.Custom(func(a []sale, s sale) []sale { return append(a, checked(s)) }, merge, slices.Clone[[]sale]), saleIDs)
}

func saleIDs(sales []sale) (ids []int, _ error) {
	for _, s := range sales {
		if s.Fault == failsInResult {
			return nil, errors.New("no result")
		}
		ids = append(ids, s.ID)
	}
	return ids, nil
}

// groupOutcome is all that can be seen of a run.
type groupOutcome struct {
	out                 []weirtest.Event
	late                []sale
	lateCount, failures int64
	dropped             int64
}

// naiveWindow keeps every tuple of a key's window.
type naiveWindow struct {
	start, end int64
	key        int
	sales      []sale
	changed    bool
}

// naiveGroups is the twin of AggregateGroups.
type naiveGroups struct {
	groupCase
	groupOutcome
	open      []*naiveWindow
	firings   map[int64]int // by the start of a pane
	watermark int64
}

func second(n int64) time.Time { return time.Unix(n, 0).UTC() }

func (n *naiveGroups) play(s sale) {
	late, joins, fails := false, false, s.Fault == failsInGroup || s.Fault == failsInValue
	switch {
	case s.Watermark:
		n.advance(s.At)
		n.out = append(n.out, weirtest.Watermark(second(s.At-n.discard)))
		return
	case n.gap > 0:
		late = !n.joinSession(s, fails)
		joins = !late
	default:
		for start := s.At / n.step * n.step; start+n.size > s.At; start -= n.step {
			if start+n.size+n.discard <= n.watermark {
				late = true
				continue
			}
			i := slices.IndexFunc(n.open, func(w *naiveWindow) bool { return w.start == start && w.key == s.Key })
			if i < 0 {
				i, n.open = len(n.open), append(n.open, &naiveWindow{start: start, end: start + n.size, key: s.Key})
			}
			joins, n.open[i].changed = true, true
			if !fails {
				n.open[i].sales = append(n.open[i].sales, s)
			}
		}
	}
	if late {
		n.late, n.lateCount = append(n.late, s), n.lateCount+1
	} else if !joins {
		n.dropped++
	}
	if joins && fails {
		n.failures++
	}
}

func (n *naiveGroups) joinSession(s sale, fails bool) (inTime bool) {
	joined := &naiveWindow{start: s.At, end: s.At + n.gap, key: s.Key, sales: []sale{s}, changed: true}
	var others []*naiveWindow
	for _, w := range n.open {
		if w.key != s.Key || w.end <= s.At || s.At+n.gap <= w.start {
			others = append(others, w)
			continue
		}
		inTime = inTime || w.start <= s.At
		joined.start, joined.end, joined.sales = min(joined.start, w.start), max(joined.end, w.end), append(joined.sales, w.sales...)
	}
	inTime = inTime || s.At >= n.watermark
	if inTime && !fails {
		slices.SortFunc(joined.sales, func(a, b sale) int { return a.ID - b.ID })
		n.open = append(others, joined)
	}
	return inTime
}

func (n *naiveGroups) advance(watermark int64) {
	n.watermark = watermark
	slices.SortFunc(n.open, func(a, b *naiveWindow) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.start, b.start), a.key-b.key)
	})
	fired := map[int64]bool{}
	for _, w := range n.open {
		if w.changed && w.end <= watermark {
			results, err := n.results(w)
			if err != nil {
				n.failures++
			}
			for _, result := range results {
				n.out = append(n.out, weirtest.TupleAt(result.End.Add(-1), result))
			}
			n.out, w.changed, fired[w.start] = append(n.out, weirtest.Marker()), false, true
		}
	}
	for start := range fired {
		if n.gap == 0 {
			n.firings[start]++
		}
	}
	n.open = slices.DeleteFunc(n.open, func(w *naiveWindow) bool { return w.end+n.discard <= watermark })
}

func (n *naiveGroups) results(w *naiveWindow) (results []saleResult, _ error) {
	var order []int
	groups := map[int][]sale{}
	for _, s := range w.sales {
		if groups[s.Group] == nil {
			order = append(order, s.Group)
		}
		groups[s.Group] = append(groups[s.Group], s)
	}
	var counts []int64
	for _, group := range order {
		counts = append(counts, int64(len(groups[group])))
	}
	for i, group := range order {
		if !n.custom {
			slices.SortStableFunc(groups[group], func(a, b sale) int { return cmp.Compare(a.At, b.At) })
		}
		ids, err := saleIDs(groups[group])
		if err != nil {
			return nil, err
		}
		results = append(results, saleResult{
			Key: w.key, Start: second(w.start), End: second(w.end), Index: n.firings[w.start], Late: n.firings[w.start] > 0,
			Value: ops.Group[int, []int]{Key: group, Value: ids, Count: counts[i], CountAll: int64(len(w.sales)), CountGroups: int64(len(order)), CountByGroup: counts},
		})
	}
	return results, nil
}

// live is what a query for a key gives.
func (n *naiveGroups) live(key int) (all []saleResult, _ error) {
	for _, w := range slices.SortedFunc(slices.Values(n.open), func(a, b *naiveWindow) int { return cmp.Compare(a.start, b.start) }) {
		if w.key != key {
			continue
		}
		results, err := n.results(w)
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			result.Partial = true
			all = append(all, result)
		}
	}
	return all, nil
}

// checkGroups sends the script in runs of so many, with queries and restarts between them.
func checkGroups(t *testing.T, c groupCase, run int, options ...weir.Option) {
	h := weirtest.New(t, append(options, weir.WithCheckpoints(supervisor.Memory(), 0))...)
	in, out, late := weirtest.NewInput[[]sale](h, "in"), weirtest.NewRecorder[saleResult](h, "out"), weirtest.NewRecorder[sale](h, "late")
	failures := weirtest.NewRecorder[weir.Failure[sale]](h, "failures")
	var live ops.Live[int, ops.Group[int, []int]]
	h.Start(func(p *weir.Pipeline) {
		groupOf := func(s sale) int {
			if s.Fault == failsInGroup {
				panic("no group")
			}
			return s.Group
		}
		results, missed := ops.AggregateGroups(ops.KeyBy(playSales(in.Stream(p)), func(s sale) int { return s.Key }), c.spec(), groupOf, c.aggregate(), ops.Queryable(&live))
		out.Record(results.Named("groups"))
		late.Record(missed)
		failures.Record(weir.Errors[sale](results.Operator()))
	})
	twin := naiveGroups{groupCase: c, firings: map[int64]int{}}
	for i, sales := range slices.Collect(slices.Chunk(c.script, run)) {
		in.Send(sales)
		for _, s := range sales {
			twin.play(s)
		}
		if i%2 == 0 {
			h.Checkpoint()
			h.Kill()
		}
		got, gotErr := live.Windows(t.Context(), 0)
		want, wantErr := twin.live(0)
		if fmt.Sprint(got, gotErr != nil) != fmt.Sprint(want, wantErr != nil) {
			t.Fatalf("the open windows are\n%v, %v, want\n%v, %v", got, gotErr, want, wantErr)
		}
	}
	twin.advance(math.MaxInt64)
	in.Final()
	report := h.Drain().Operator("groups")
	out.Expect(append(twin.out, weirtest.Final())...)
	late.ExpectTuples(twin.late...)
	if report.Late != twin.lateCount || report.Failed != twin.failures || report.Dropped["between windows"] != twin.dropped {
		t.Errorf("%d late, %d failed and %v dropped, want %d, %d and %d", report.Late, report.Failed, report.Dropped, twin.lateCount, twin.failures, twin.dropped)
	}
}

// playSales submits a run of tuples and watermarks at once, so that they share batches.
func playSales(runs weir.Stream[[]sale]) weir.Stream[sale] {
	op := weir.NewOperator(runs.Pipeline(), "play").Named("play")
	op.StartEventTime()
	out := weir.NewOutput[sale](op, "out", weir.Generating)
	weir.NewInput(op, "in", runs).OnTuple(func(sales []sale) error {
		for _, s := range sales {
			if s.Watermark {
				op.SubmitWatermark(second(s.At).UnixNano())
			} else {
				out.SubmitAt(s, second(s.At).UnixNano())
			}
		}
		return nil
	})
	return out.Stream()
}

func TestEventTimeGroupsAgainstANaiveTwin(t *testing.T) {
	for seed := range uint64(40) {
		c := newGroupCase(seed)
		for _, shape := range []struct{ shards, batch, run int }{{1, 1, 40}, {2, 7, 90}, {3, 512, 150}} {
			t.Run(fmt.Sprintf("seed %d %v", seed, shape), func(t *testing.T) {
				checkGroups(t, c, shape.run, weir.WithShards(shape.shards), weir.WithBatchSize(shape.batch))
			})
		}
	}
}
