package nexmark_test

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/bench"
	"github.com/weir/weir/bench/internal/nexmark"
)

type eventStream = weir.Stream[nexmark.Event]

type query struct {
	name  string
	model model
	// build reads people from the first stream, and the rest from the second.
	build func(people, rest eventStream, rows *[]row)
	joins bool
}

func collect[R any](results weir.Stream[R], rows *[]row, fields func(R) row) {
	weir.ToFunc(results, func(_ context.Context, result R) error {
		*rows = append(*rows, fields(result))
		return nil
	})
}

func queries() []query {
	return []query{
		{"q1", modelQ1, func(_, rest eventStream, rows *[]row) {
			collect(nexmark.Q1(nexmark.Bids(rest)), rows, func(b nexmark.InEuros) row {
				return row{b.Seq, b.Auction, b.Bidder, b.EuroCents, b.Time, text(b.Extra)}
			})
		}, false},
		{"q2", modelQ2, func(_, rest eventStream, rows *[]row) {
			collect(nexmark.Q2(nexmark.Bids(rest)), rows, func(o nexmark.Offer) row { return row{o.Auction, o.Price} })
		}, false},
		{"q3", modelQ3, func(people, rest eventStream, rows *[]row) {
			collect(nexmark.Q3(nexmark.People(people), nexmark.Auctions(rest)), rows, func(l nexmark.Listing) row {
				return row{text(l.Name), text(l.City), text(l.State), l.Auction}
			})
		}, true},
		{"q5", modelQ5, func(_, rest eventStream, rows *[]row) {
			collect(nexmark.Q5(nexmark.Bids(rest)), rows, func(h nexmark.Hot) row { return row{h.Start, h.Auction, h.Bids} })
		}, false},
		{"q7", modelQ7, func(_, rest eventStream, rows *[]row) {
			collect(nexmark.Q7(nexmark.Bids(rest)), rows, func(h nexmark.Highest) row { return row{h.Start, h.Auction, h.Bidder, h.Price} })
		}, false},
		{"q8", modelQ8, func(people, rest eventStream, rows *[]row) {
			collect(nexmark.Q8(nexmark.People(people), nexmark.Auctions(rest)), rows, func(s nexmark.NewSeller) row {
				return row{s.Start, s.Person, text(s.Name)}
			})
		}, true},
		{"q11", modelQ11, func(_, rest eventStream, rows *[]row) {
			collect(nexmark.Q11(nexmark.Bids(rest)), rows, func(s nexmark.Session) row { return row{s.Bidder, s.Start, s.Finish, s.Bids} })
		}, false},
	}
}

// thinned spans 70 s of generated events, longer than any state lives, in few tuples.
func thinned() (events []nexmark.Event) {
	dice := rand.New(rand.NewPCG(1, 2))
	for e := range generated(700_000) {
		// Keep every tenth person, with what they sell.
		if e.Person != nil && e.Person.ID%10 == 0 ||
			e.Auction != nil && e.Auction.Seller%10 == 0 && dice.IntN(8) == 0 ||
			isBid(e) && dice.IntN(150) == 0 {
			events = append(events, e)
		}
	}
	return events
}

// onEdges has what the generator rarely makes: ties, times on and next to the
// borders of windows, and bids exactly a session's gap apart.
func onEdges() (events []nexmark.Event) {
	dice := rand.New(rand.NewPCG(3, 4))
	for i := range int64(400) {
		at := func() int64 { return 1_700_000_000_000 + i/40*5000 + dice.Int64N(3) - 1 }
		events = append(events,
			nexmark.Event{Person: &nexmark.Person{ID: i, Name: fmt.Sprint(i), State: "OR", Time: at()}},
			nexmark.Event{Auction: &nexmark.Auction{ID: i, Seller: i - dice.Int64N(100), Category: 10, Time: at()}},
			nexmark.Event{Bid: nexmark.Bid{Auction: 41 * dice.Int64N(60), Bidder: dice.Int64N(60), Price: dice.Int64N(5), Time: at()}})
	}
	return events
}

// check compares rows with the model's, in any order.
func (q query) check(t *testing.T, events []nexmark.Event, got []row) {
	t.Helper()
	var want []row
	q.model(slices.Values(events), func(fields ...int64) { want = append(want, fields) })
	slices.SortFunc(want, slices.Compare)
	if got = slices.SortedFunc(slices.Values(got), slices.Compare); len(want) < 5 || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %d rows, want %d:\n%.300s\n%.300s", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestQueriesEqualTheirModels(t *testing.T) {
	for input, events := range map[string][]nexmark.Event{"generated": thinned(), "edges": onEdges()} {
		for _, q := range queries() {
			t.Run(q.name+"/"+input, func(t *testing.T) {
				var first []row
				for i, setting := range []struct{ batch, shards int }{{1024, 1}, {1, 2}, {7, 1}, {100, 5}} {
					var rows []row
					p := weir.New(q.name, weir.WithBatchSize(setting.batch), weir.WithShards(setting.shards))
					source := weir.FromSlice(p, events)
					q.build(source, source, &rows)
					report, err := p.Run(t.Context())
					if err != nil {
						t.Fatal(err)
					}
					for _, op := range report.Operators {
						if op.Late > 0 {
							t.Errorf("%+v: %d tuples were late at %s", setting, op.Late, op.Name)
						}
					}
					if i == 0 {
						first = rows
						q.check(t, events, rows)
					} else if !slices.EqualFunc(rows, first, slices.Equal) {
						t.Errorf("%+v changes the rows or their order", setting)
					}
				}
			})
		}
	}
}

// Each branch of a join gets its turn at running ahead, by a little or by the whole input.
func TestJoinsIgnoreInterleaving(t *testing.T) {
	for input, events := range map[string][]nexmark.Event{"generated": thinned(), "edges": onEdges()} {
		for _, q := range slices.DeleteFunc(queries(), func(q query) bool { return !q.joins }) {
			t.Run(q.name+"/"+input, func(t *testing.T) {
				first := inTurns(t, q, events, len(events), 0)
				q.check(t, events, first)
				for _, turns := range []struct{ length, leader int }{{len(events), 1}, {333, 0}, {333, 1}} {
					if !slices.EqualFunc(inTurns(t, q, events, turns.length, turns.leader), first, slices.Equal) {
						t.Errorf("%+v changes the rows or their order", turns)
					}
				}
			})
		}
	}
}

// inTurns sends so many events to one branch, lets them settle, then sends them to the other.
func inTurns(t *testing.T, q query, events []nexmark.Event, length, leader int) (rows []row) {
	t.Helper()
	p := weir.New(q.name)
	feeds := [2]*weir.Feed[nexmark.Event]{weir.NewFeed[nexmark.Event](p), weir.NewFeed[nexmark.Event](p)}
	q.build(feeds[0].Stream(), feeds[1].Stream(), &rows)
	run, err := p.Start(t.Context())
	must(t, err)
	for turn := range slices.Chunk(events, length) {
		for _, feed := range []*weir.Feed[nexmark.Event]{feeds[leader], feeds[1-leader]} {
			for _, e := range turn {
				must(t, feed.Send(t.Context(), e))
			}
			must(t, run.Flush(t.Context()))
		}
	}
	_, err = run.Drain(t.Context())
	must(t, err)
	return rows
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Twenty minutes of a steady input must leave no more state than the first two. The join of q3 has no time limit.
func TestStateIsBounded(t *testing.T) {
	for _, q := range queries()[3:] {
		t.Run(q.name, func(t *testing.T) {
			// Keys fall to shards at random, so with several the fullest moment could come at any time.
			p := weir.New(q.name, weir.WithShards(1))
			feed := weir.NewFeed[nexmark.Event](p)
			q.build(feed.Stream(), feed.Stream(), new([]row))
			run, err := p.Start(t.Context())
			must(t, err)
			stateAfter := func(from, to int64) (bytes int64) {
				for second := from; second < to; second++ {
					at := 1_700_000_000_000 + 1000*second
					for _, e := range []nexmark.Event{
						{Person: &nexmark.Person{ID: second, State: "OR", Time: at}},
						{Auction: &nexmark.Auction{ID: second, Seller: second, Category: 10, Time: at}},
						{Bid: nexmark.Bid{Auction: second, Bidder: second, Price: second, Time: at}},
					} {
						must(t, feed.Send(t.Context(), e))
					}
					if second%10 == 9 {
						must(t, run.Flush(t.Context()))
					}
				}
				for _, op := range run.Report().Operators {
					bytes += op.StateBytes
				}
				return bytes
			}
			if early, late := stateAfter(0, 120), stateAfter(120, 1200); early == 0 || late > early+early/10 {
				t.Errorf("state went from %d to %d bytes", early, late)
			}
			_, err = run.Drain(t.Context())
			must(t, err)
		})
	}
}

// Package bench checks its pipelines against the same answers.
func TestModelsConfirmKnownAnswers(t *testing.T) {
	for _, q := range queries() {
		w, err := bench.Find(q.name)
		must(t, err)
		for _, events := range []int64{1_000_000, w.Events} {
			t.Run(fmt.Sprint(q.name, "/", events), func(t *testing.T) {
				if events > 1_000_000 && os.Getenv("WEIR_LONG_TESTS") != "1" {
					t.Skip("set WEIR_LONG_TESTS=1 to confirm the answer at full size")
				}
				var digest bench.Digest
				q.model(generated(events), func(fields ...int64) {
					var sum uint64
					for _, field := range fields {
						sum = bits.RotateLeft64(sum, 23)*0x9E3779B97F4A7C15 + uint64(field)
					}
					digest.Add(int64(sum))
				})
				if known, _ := w.Known(events); digest != known {
					t.Errorf("the model gives %v, but %v is on record", digest, known)
				}
			})
		}
	}
}
