package ops_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pattern"
	"github.com/weir/weir/ops"
)

// onTime leaves out the clicks that come behind the watermark, and sorts the others.
func onTime(clicks []click, lag int64) (kept []click) {
	newest := clicks[0].At
	for _, c := range clicks {
		if newest = max(newest, c.At); c.At >= newest-lag {
			kept = append(kept, c)
		}
	}
	return byTime(kept)
}

func valuesOf[T any](results []stamped[T]) (values []T) {
	for _, r := range results {
		values = append(values, r.Value)
	}
	return values
}

func TestRecentSeesEachKeyInOrder(t *testing.T) {
	eachSeed(t, 8, func(seed uint64, dice *rand.Rand) {
		clicks, lag, n := randomClicks(dice, 300, 10, -50), []int64{0, 2, 4, 1000}[seed%4], 1+dice.IntN(4)
		got := valuesOf(alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[string] {
			results, _ := ops.Recent(ops.KeyBy(clicksIn(p, "in", clicks, lag), clickKey), n, func(recent []click) string { return fmt.Sprint(recent) })
			return results.Named("recent")
		}))
		var want []string
		seen := map[string][]click{}
		for _, c := range onTime(clicks, lag) {
			seen[c.Key] = append(seen[c.Key], c)
			want = append(want, fmt.Sprint(seen[c.Key][max(len(seen[c.Key])-n, 0):]))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%v, want\n%v", seed, got, want)
		}
	})
}

func TestSilenceAlertsOnceForEachGap(t *testing.T) {
	eachSeed(t, 8, func(seed uint64, dice *rand.Rand) {
		clicks, lag, after := randomClicks(dice, 300, 20, 0), dice.Int64N(6), 1+dice.Int64N(20)
		got := valuesOf(alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Silent[string]] {
			alerts, _ := ops.Silence(ops.KeyBy(clicksIn(p, "in", clicks, lag), clickKey), time.Duration(after)*time.Millisecond)
			return alerts.Named("silence")
		}))
		var want []ops.Silent[string]
		ordered := onTime(clicks, lag)
		for i, c := range ordered {
			spoke := slices.ContainsFunc(ordered[i+1:], func(next click) bool { return next.Key == c.Key && next.At < c.At+after })
			if !spoke && c.At+after <= ordered[len(ordered)-1].At {
				want = append(want, ops.Silent[string]{Key: c.Key, LastSeen: time.UnixMilli(c.At).UTC(), AlertAt: time.UnixMilli(c.At + after).UTC()})
			}
		}
		slices.SortFunc(want, func(a, b ops.Silent[string]) int {
			return cmp.Or(a.AlertAt.Compare(b.AlertAt), cmp.Compare(a.Key, b.Key))
		})
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%v, want\n%v", seed, got, want)
		}
	})
}

func TestLookupsEqualTheirModels(t *testing.T) {
	type pair = ops.Joined[click, click]
	eachSeed(t, 8, func(seed uint64, dice *rand.Rand) {
		clicks, table, timed := randomClicks(dice, 200, 20, 0), randomClicks(dice, 150, 15, 10), seed%2 == 0
		if !timed {
			table = naiveLatest(table, 1000)
		}
		got := valuesOf(alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[pair] {
			rows := ops.KeyBy(clicksIn(p, "in", clicks, 4), clickKey)
			if !timed {
				return ops.Lookup(rows, ops.KeyBy(weir.FromSlice(p, table).Named("table"), clickKey)).Named("lookup")
			}
			found, _ := ops.LookupAsOf(rows, ops.KeyBy(clicksIn(p, "table", table, 4), clickKey))
			return found.Named("lookup")
		}))
		var want []pair
		if timed {
			clicks = byTime(clicks)
		}
		for _, c := range clicks {
			found := pair{Left: c, HasLeft: true}
			for _, row := range byTime(table) {
				if row.Key == c.Key && (!timed || row.At <= c.At) {
					found.Right, found.HasRight = row, true
				}
			}
			want = append(want, found)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%v, want\n%v", seed, got, want)
		}
	})
}

func TestLookupRefusesATableThatItCannotUse(t *testing.T) {
	itself := func(n int64) int64 { return n }
	for want, tableOf := range map[string]func(rows weir.Stream[int64]) weir.Stream[int64]{
		"never ends":      func(rows weir.Stream[int64]) weir.Stream[int64] { return ops.Beacon(rows.Pipeline(), itself) },
		"read them apart": func(rows weir.Stream[int64]) weir.Stream[int64] { return rows },
		"the key 7 twice": func(rows weir.Stream[int64]) weir.Stream[int64] {
			return weir.FromSlice(rows.Pipeline(), []int64{7, 8, 7})
		},
	} {
		p := weir.New("test")
		rows := weir.FromSlice(p, []int64{1})
		ops.Lookup(ops.KeyBy(rows, itself), ops.KeyBy(tableOf(rows), itself))
		if _, err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACallThatTimesOutIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, hung := weir.New("test"), false
		var got []int
		weir.ToSlice(ops.Call(weir.FromSlice(p, []int{1, 2, 3}), 2, time.Second, func(ctx context.Context, n int) (int, error) {
			if n == 1 && !hung {
				hung = true
				<-ctx.Done()
			}
			return 10 * n, ctx.Err()
		}), &got)
		if _, err := p.Run(t.Context()); err != nil || !slices.Equal(got, []int{10, 20, 30}) {
			t.Error(got, err)
		}
	})
}

// randomPattern repeats without limit only what takes a row, as matchers differ on loops that take none.
func randomPattern(dice *rand.Rand, depth int) (text string, nullable bool) {
	switch kind := dice.IntN(5); {
	case depth == 0 || kind == 0:
		return string(rune('a' + dice.IntN(4))), false
	case kind <= 2:
		first, firstNullable := randomPattern(dice, depth-1)
		second, secondNullable := randomPattern(dice, depth-1)
		if dice.IntN(3) == 0 {
			return "(" + first + " | " + second + ")", firstNullable || secondNullable
		}
		return first + " " + second, firstNullable && secondNullable
	}
	part, nullable := randomPattern(dice, depth-1)
	counts := []string{"?", "{2}", "{1,3}", "{0,2}", "*", "+", "{2,}"}
	if nullable {
		counts = counts[:4]
	}
	count := counts[dice.IntN(len(counts))]
	return "(" + part + ")" + count + []string{"", "", "?"}[dice.IntN(3)], nullable || count == "?" || count == "*" || count == "{0,2}"
}

// backtracker is the naive matcher of one key's clicks.
type backtracker struct {
	ops.Pattern[click]
	names []string
	rows  []click
	// starved says that some way to match wanted a row beyond the last.
	starved bool
}

type named = []ops.NamedTuple[click]

func (b *backtracker) fits(name string, row click, before named) bool {
	if relate := b.Relate[name]; relate != nil {
		return relate(row, before)
	}
	return b.Define[name] == nil || b.Define[name](row)
}

func (b *backtracker) match(n *pattern.Node, at int, before named, then func(int, named) bool) bool {
	switch n.Kind {
	case pattern.Named:
		for b.Gaps && len(before) > 0 && at < len(b.rows) && !slices.ContainsFunc(b.names, func(name string) bool { return b.fits(name, b.rows[at], before) }) {
			at++
		}
		b.starved = b.starved || at == len(b.rows)
		name := b.names[n.Name]
		return at < len(b.rows) && b.fits(name, b.rows[at], before) && then(at+1, append(slices.Clip(before), ops.NamedTuple[click]{Name: name, Tuple: b.rows[at]}))
	case pattern.Choice:
		return slices.ContainsFunc(n.Parts, func(part *pattern.Node) bool { return b.match(part, at, before, then) })
	case pattern.Sequence:
		if len(n.Parts) == 0 {
			return then(at, before)
		}
		return b.match(n.Parts[0], at, before, func(at int, before named) bool {
			return b.match(&pattern.Node{Kind: pattern.Sequence, Parts: n.Parts[1:]}, at, before, then)
		})
	default:
		rest := *n
		rest.Least, rest.Most = n.Least-1, n.Most-1
		again := func() bool {
			return n.Most != 0 && b.match(n.Parts[0], at, before, func(at int, before named) bool { return b.match(&rest, at, before, then) })
		}
		if n.Reluctant {
			return n.Least <= 0 && then(at, before) || again()
		}
		return again() || n.Least <= 0 && then(at, before)
	}
}

// naiveMatches gives a key's matches, and the first row of each partial match that runs out of time.
func naiveMatches(p ops.Pattern[click], rows []click) (found []string) {
	tree, names, _ := pattern.Parse(p.Text)
	for len(rows) > 0 {
		b, taken := &backtracker{Pattern: p, names: names, rows: clicksBefore(rows, rows[0].At+p.Within.Milliseconds())}, 1
		if !b.match(tree, 0, nil, func(end int, tuples named) bool {
			found, taken = append(found, fmt.Sprint(tuples)), end
			return true
		}) && b.starved {
			found = append(found, fmt.Sprint("timeout ", rows[0]))
		}
		rows = rows[taken:]
	}
	return found
}

func TestMatchEqualsABacktrackingMatcher(t *testing.T) {
	eachSeed(t, 400, func(seed uint64, dice *rand.Rand) {
		text, nullable := randomPattern(dice, 3)
		if nullable {
			text += " b"
		}
		clicks, salt := randomClicks(dice, 120, 3, 0), dice.Int64N(1000)
		p := ops.Pattern[click]{Text: text, Within: time.Duration(1+dice.IntN(9)) * time.Millisecond, Gaps: seed%3 == 0,
			Define: map[string]func(click) bool{}, Relate: map[string]func(click, named) bool{}}
		for i, name := range []string{"a", "b", "c"} {
			fits := func(c click) bool { return uint64(c.ID+salt)*0x9E3779B97F4A7C15>>(50+3*i)%8 < uint64(6-2*i) }
			if !strings.Contains(text, name) {
				continue
			} else if name == "b" && seed%4 == 0 {
				p.Relate[name] = func(c click, before named) bool {
					return fits(c) != (len(before) > 0 && before[len(before)-1].Name == "c")
				}
			} else {
				p.Define[name] = fits
			}
		}
		got := map[string][]string{}
		for _, f := range runMatch(t, seed, clicks, p) {
			if f.TimedOut {
				got[f.Key] = append(got[f.Key], fmt.Sprint("timeout ", f.Tuples[0].Tuple))
			} else {
				got[f.Key] = append(got[f.Key], fmt.Sprint(f.Tuples))
			}
		}
		for _, key := range []string{"0", "1", "2"} {
			want := naiveMatches(p, slices.DeleteFunc(byTime(clicks), func(c click) bool { return c.Key != key }))
			if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got[key])), want) {
				t.Fatalf("seed %d, %s, key %s: got\n%v, want\n%v", seed, text, key, got[key], want)
			}
		}
	})
}

// runMatch returns the matches, and then the timeouts. One seed in twenty also meets crashes.
func runMatch(t *testing.T, seed uint64, clicks []click, p ops.Pattern[click]) (found []ops.Found[string, click]) {
	build := func(pipeline *weir.Pipeline) ops.Matched[string, click] {
		matched := ops.Match(ops.KeyBy(clicksIn(pipeline, "in", clicks, 4), clickKey), p)
		matched.Matches.Named("match")
		return matched
	}
	if seed%20 < 1 {
		return valuesOf(slices.Concat(
			alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Found[string, click]] { return build(p).Matches }),
			alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Found[string, click]] { return build(p).Timeouts })))
	}
	pipeline := weir.New("test")
	matched := build(pipeline)
	weir.ToSlice(ops.Union(matched.Matches, matched.Timeouts), &found)
	if _, err := pipeline.Run(t.Context()); err != nil {
		t.Fatalf("seed %d, %s: %v", seed, p.Text, err)
	}
	return found
}

func TestTooManyPartialMatchesFailTheRun(t *testing.T) {
	p := weir.New("test")
	ops.Match(ops.KeyBy(clicksIn(p, "in", slices.Repeat([]click{{Key: "busy"}}, 30), 0), clickKey), ops.Pattern[click]{
		Text: "(a | b)+ c", Within: time.Hour, Relate: map[string]func(click, named) bool{"c": func(click, named) bool { return false }},
	})
	if _, err := p.Run(t.Context()); !errors.Is(err, pattern.ErrTooMany) || !strings.Contains(err.Error(), `key busy in the pattern "(a | b)+ c"`) {
		t.Error(err)
	}
}
