package nexmark

import (
	"cmp"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// step is how often the queries whose answers change bring them up to date.
const step = 2 * time.Second

// Listing is a row of [Q3].
type Listing struct {
	Name, City, State string
	Auction           int64
}

// Q3 finds who in Oregon, Idaho or California sells in category 10.
func Q3(people weir.Stream[Person], auctions weir.Stream[Auction]) weir.Stream[Listing] {
	locals := ops.Filter(people, func(p Person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	pairs := ops.RunningJoin(byID(locals), bySeller(inCategory10(auctions)), step).Named("listings")
	return ops.Map(pairs, func(c ops.Change[ops.PairKey, ops.Joined[Person, Auction]]) Listing {
		return Listing{c.Value.Left.Name, c.Value.Left.City, c.Value.Left.State, c.Value.Right.ID}
	})
}

func inCategory10(auctions weir.Stream[Auction]) weir.Stream[Auction] {
	return ops.Filter(auctions, func(a Auction) bool { return a.Category == 10 })
}

// Expanded is a row of [Q20].
type Expanded struct {
	Seq, Auction, Price int64
	URL, Item           string
	Reserve, Seller     int64
	Extra               string
}

// Q20 gives the bids in category 10 with their auctions.
func Q20(auctions weir.Stream[Auction], bids weir.Stream[Bid]) weir.Stream[Expanded] {
	type offer struct {
		Seq, Auction, Price int64
		URL                 string
	}
	type lot struct {
		ID, Reserve, Seller int64
		Item, Extra         string
	}
	offers := ops.Map(bids, func(b Bid) offer { return offer{b.Seq, b.Auction, b.Price, b.URL} })
	lots := ops.Map(inCategory10(auctions), func(a Auction) lot { return lot{a.ID, a.Reserve, a.Seller, a.Item, a.Extra} })
	pairs := ops.RunningJoin(ops.KeyBy(offers, func(o offer) int64 { return o.Auction }), ops.KeyBy(lots, func(l lot) int64 { return l.ID }), step)
	return ops.Map(pairs.Named("expanded"), func(c ops.Change[ops.PairKey, ops.Joined[offer, lot]]) Expanded {
		o, l := &c.Value.Left, &c.Value.Right
		return Expanded{o.Seq, o.Auction, o.Price, o.URL, l.Item, l.Reserve, l.Seller, l.Extra}
	})
}

// Entry is a bid that came while its auction was open.
type Entry struct{ Auction, Seller, Category, Expires, Seq, Bidder, Price, Time int64 }

func entries(auctions weir.Stream[Auction], bids weir.Stream[Bid]) weir.Stream[Entry] {
	type offer struct{ Auction, Seq, Bidder, Price, Time int64 }
	type lot struct{ ID, Seller, Category, Expires int64 }
	offers := ops.Map(bids, func(b Bid) offer { return offer{b.Auction, b.Seq, b.Bidder, b.Price, b.Time} })
	lots := ops.Map(auctions, func(a Auction) lot { return lot{a.ID, a.Seller, a.Category, a.Expires} })
	// A bid that is dated before its auction finds none.
	found, _ := ops.LookupAsOf(ops.KeyBy(offers, func(o offer) int64 { return o.Auction }), ops.KeyBy(lots, func(l lot) int64 { return l.ID }))
	return ops.FilterMap(found.Named("entries"), func(j ops.Joined[offer, lot]) (Entry, bool) {
		o, l := j.Left, j.Right
		return Entry{l.ID, l.Seller, l.Category, l.Expires, o.Seq, o.Bidder, o.Price, o.Time}, j.HasRight && o.Time <= l.Expires
	})
}

func dearerFirst(a, b Entry) int {
	return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Time, b.Time), cmp.Compare(a.Seq, b.Seq))
}

// Q9 keeps each auction's winning bid.
func Q9(auctions weir.Stream[Auction], bids weir.Stream[Bid]) weir.Stream[ops.Change[ops.Place[int64], Entry]] {
	byAuction := ops.KeyBy(entries(auctions, bids), func(e Entry) int64 { return e.Auction })
	return ops.RunningTop(byAuction, step, 1, dearerFirst).Named("winners")
}

// Q4 keeps the average winning price in each category.
func Q4(auctions weir.Stream[Auction], bids weir.Stream[Bid]) weir.Stream[ops.Change[int64, float64]] {
	byCategory := ops.GroupBy(Q9(auctions, bids), func(e Entry) int64 { return e.Category })
	return ops.Running(byCategory, step, agg.Mean(func(e Entry) int64 { return e.Price })).Named("averages")
}

// Sale is a row of [Q6].
type Sale struct {
	Seller, Auction int64
	Average         float64
}

// Q6 gives, for each sale, the average price of the seller's last ten.
func Q6(auctions weir.Stream[Auction], bids weir.Stream[Bid]) weir.Stream[Sale] {
	lastTen := agg.Into(
		agg.Field(func(s *Sale) *int64 { return &s.Auction }, agg.Last(func(e Entry) int64 { return e.Auction })),
		agg.Field(func(s *Sale) *float64 { return &s.Average }, agg.Mean(func(e Entry) int64 { return e.Price })))
	bySeller := ops.KeyBy(sales(entries(auctions, bids)), func(e Entry) int64 { return e.Seller })
	averages, _ := ops.Aggregate(bySeller, window.Sliding(window.Count(10), window.Count(1)), lastTen, ops.IncompleteWindows())
	return ops.Map(averages.Named("lastTen"), func(r ops.Result[int64, Sale]) Sale { return Sale{r.Key, r.Value.Auction, r.Value.Average} })
}

// sales gives each auction's winning bid once it has expired. Timers fire in order of time, and then of key.
func sales(entries weir.Stream[Entry]) weir.Stream[Entry] {
	op := weir.NewOperator(entries.Pipeline(), "sales").Named("sales")
	out, leaders := weir.NewOutput[Entry](op, "out", weir.Free), weir.NewKeyedState[int64, Entry](op, "leaders")
	ends := weir.NewTimers(op, "ends", weir.InEventTime, func(auction int64, _ time.Time) error {
		winner, _ := leaders.Get(auction)
		leaders.Delete(auction)
		out.Submit(winner)
		return nil
	})
	weir.NewInput(op, "in", entries).OnTuple(func(e Entry) error {
		if leader, found := leaders.Get(e.Auction); !found || dearerFirst(e, leader) < 0 {
			leaders.Set(e.Auction, e)
			ends.Set(e.Auction, time.UnixMilli(e.Expires+1))
		}
		return nil
	})
	return out.Stream()
}
