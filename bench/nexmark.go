package bench

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/nexmark"
	"github.com/weir/weir/ops"
)

type (
	auctionEvents = weir.Stream[nexmark.Event]
	activity      = nexmark.Activity
)

const (
	bandsOfBids = "bids,low_bids,middle_bids,high_bids"
	allBands    = bandsOfBids + ",bidders,low_bidders,middle_bidders,high_bidders,auctions,low_auctions,middle_auctions,high_auctions"
)

func nexmarkWorkloads() []Workload {
	timed, untimed := nexmark.Bids, nexmark.UntimedBids
	bands := func(r *resultRow, b *nexmark.Bands) *resultRow { return r.numbers(b.All, b.Low, b.Middle, b.High) }
	allOf := func(r *resultRow, a *activity) { bands(bands(bands(r, &a.Bids), &a.Bidders), &a.Auctions) }
	return []Workload{
		appending("q0", "every bid", over(untimed, nexmark.Q0), "seq,auction,bidder,price,time,extra", func(r *resultRow, b *nexmark.Listed) {
			r.numbers(b.Seq, b.Auction, b.Bidder, b.Price, b.Time).text(b.Extra)
		}),
		appending("q1", "bids in euros", over(untimed, nexmark.Q1), "seq,auction,bidder,euro_cents,time,extra", func(r *resultRow, b *nexmark.InEuros) {
			r.numbers(b.Seq, b.Auction, b.Bidder, b.EuroCents, b.Time).text(b.Extra)
		}),
		appending("q2", "bids in a few auctions", over(untimed, nexmark.Q2), "auction,price", func(r *resultRow, o *nexmark.Offer) { r.numbers(o.Auction, o.Price) }),
		appending("q3", "local sellers joined with their auctions", overBoth(nexmark.People, nexmark.Auctions, nexmark.Q3), "name,city,state,auction",
			func(r *resultRow, l *nexmark.Listing) { r.text(l.Name).text(l.City).text(l.State).numbers(l.Auction) }),
		updating("q4", "the average winning price in each category", overBoth(nexmark.Auctions, timed, nexmark.Q4), "category,average",
			func(r *resultRow, c *ops.Change[int64, float64]) { r.numbers(c.Key).fraction(c.Value) }),
		appending("q5", "the auctions with the most bids in 10 s, every 2 s", over(timed, nexmark.Q5), "start,auction,bids",
			func(r *resultRow, h *nexmark.Hot) { r.numbers(h.Start, h.Auction, h.Bids) }),
		appending("q6", "the average of each seller's last ten sales", overBoth(nexmark.Auctions, timed, nexmark.Q6), "seller,auction,average",
			func(r *resultRow, s *nexmark.Sale) { r.numbers(s.Seller, s.Auction).fraction(s.Average) }),
		appending("q7", "the highest bids of each 10 s", over(timed, nexmark.Q7), "start,auction,bidder,price",
			func(r *resultRow, h *nexmark.Highest) { r.numbers(h.Start, h.Auction, h.Bidder, h.Price) }),
		appending("q8", "new users who open an auction in the same 10 s", overBoth(nexmark.People, nexmark.Auctions, nexmark.Q8), "start,person,name",
			func(r *resultRow, s *nexmark.NewSeller) { r.numbers(s.Start, s.Person).text(s.Name) }),
		updating("q9", "each auction's winning bid", overBoth(nexmark.Auctions, timed, nexmark.Q9), "auction,seller,seq,bidder,price",
			func(r *resultRow, c *ops.Change[ops.Place[int64], nexmark.Entry]) {
				r.numbers(c.Value.Auction, c.Value.Seller, c.Value.Seq, c.Value.Bidder, c.Value.Price)
			}),
		nexmarkWorkload("q10", "bids written to a file for each minute", writeByMinute),
		appending("q11", "bids in each bidder's sessions, with a 10 s gap", over(timed, nexmark.Q11), "bidder,start,finish,bids",
			func(r *resultRow, s *nexmark.Session) { r.numbers(s.Bidder, s.Start, s.Finish, s.Bids) }),
		nexmarkWorkload("q12", "each bidder's bids in 10 s of the wall clock", countByWallClock),
		appending("q13", "bids with a value from a table", overBoth(untimed, sideTable, nexmark.Q13), "seq,auction,price,value",
			func(r *resultRow, v *nexmark.Valued) { r.numbers(v.Seq, v.Auction, v.Price).text(v.Value) }),
		appending("q14", "arithmetic, times and letters of some bids", over(untimed, nexmark.Q14), "seq,euro_cents,period,letters_c",
			func(r *resultRow, d *nexmark.Described) {
				r.numbers(d.Seq, d.EuroCents).text(d.Period).numbers(d.LettersC)
			}),
		updating("q15", "each day's bids, bidders and auctions", over(timed, nexmark.Q15), "day,"+allBands,
			func(r *resultRow, c *ops.Change[nexmark.Day, activity]) { allOf(shown(r, c.Key), &c.Value) }),
		updating("q16", "the same for each channel", over(timed, nexmark.Q16), "channel,day,last_minute,"+allBands,
			func(r *resultRow, c *ops.Change[nexmark.OnDay[string], activity]) {
				allOf(shown(shown(r.text(c.Key.Key), c.Key.Day), c.Value.Last), &c.Value)
			}),
		updating("q17", "each auction's bids and prices by day", over(timed, nexmark.Q17), "auction,day,"+bandsOfBids+",least,greatest,average,total",
			func(r *resultRow, c *ops.Change[nexmark.OnDay[int64], nexmark.Prices]) {
				p := &c.Value
				bands(shown(r.numbers(c.Key.Key), c.Key.Day), &p.Bids).numbers(p.Least, p.Greatest).fraction(float64(p.Total) / float64(p.Bids.All)).numbers(p.Total)
			}),
		updating("q18", "each bidder's last bid on each auction", over(timed, nexmark.Q18), "auction,bidder,seq,price,channel,url,extra",
			func(r *resultRow, c *ops.Change[[2]int64, nexmark.Bid]) {
				b := &c.Value
				r.numbers(b.Auction, b.Bidder, b.Seq, b.Price).text(b.Channel).text(b.URL).text(b.Extra)
			}),
		updating("q19", "the ten highest bids on each auction", over(timed, nexmark.Q19), "auction,rank,seq,bidder,price,url,extra",
			func(r *resultRow, c *ops.Change[ops.Place[int64], nexmark.Bid]) {
				b := &c.Value
				r.numbers(b.Auction, int64(c.Key.Rank), b.Seq, b.Bidder, b.Price).text(b.URL).text(b.Extra)
			}),
		appending("q20", "bids joined with their auctions", overBoth(nexmark.Auctions, timed, nexmark.Q20), "seq,auction,price,url,item,reserve,seller,extra",
			func(r *resultRow, e *nexmark.Expanded) {
				r.numbers(e.Seq, e.Auction, e.Price).text(e.URL).text(e.Item).numbers(e.Reserve, e.Seller).text(e.Extra)
			}),
		appending("q21", "the id of each bid's channel", over(untimed, nexmark.Q21), "seq,channel,channel_id",
			func(r *resultRow, c *nexmark.Channelled) { r.numbers(c.Seq).text(c.Channel).text(c.ChannelID) }),
		appending("q22", "the folders of each bid's URL", over(untimed, nexmark.Q22), "seq,first,second,third",
			func(r *resultRow, f *nexmark.Folders) { r.numbers(f.Seq).text(f.First).text(f.Second).text(f.Third) }),
	}
}

func sideTable(events auctionEvents) weir.Stream[nexmark.Side] {
	return weir.FromSlice(events.Pipeline(), nexmark.SideTable()).Named("side")
}

func over[A, R any](input func(auctionEvents) weir.Stream[A], query func(weir.Stream[A]) weir.Stream[R]) func(auctionEvents) weir.Stream[R] {
	return func(events auctionEvents) weir.Stream[R] { return query(input(events)) }
}

func overBoth[A, B, R any](
	first func(auctionEvents) weir.Stream[A], second func(auctionEvents) weir.Stream[B], query func(weir.Stream[A], weir.Stream[B]) weir.Stream[R],
) func(auctionEvents) weir.Stream[R] {
	return func(events auctionEvents) weir.Stream[R] { return query(first(events), second(events)) }
}

func nexmarkWorkload(name, description string, run runFunc) Workload {
	return Workload{
		Name: name, Description: "Nexmark: " + description, Events: 5 * million,
		weir: run, prepare: func() { nexmark.NewGenerator(0) }, known: nexmarkAnswers[name], seeded: true,
	}
}

// runNexmark generates events of all kinds, whichever the query reads.
func runNexmark(ctx context.Context, job Job, build func(auctionEvents, *Digest)) (Digest, error) {
	return runGenerated(ctx, job, nexmark.NewGenerator(job.Seed).Fill, build)
}
