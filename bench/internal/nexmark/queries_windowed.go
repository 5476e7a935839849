package nexmark

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// period is the size of every window, and the gap between sessions.
const period = 10 * time.Second

// Hot is a row of [Q5].
type Hot struct{ Start, Auction, Bids int64 }

// Q5 finds, every 2 seconds, the auctions with the most bids in the last 10.
func Q5(bids weir.Stream[Bid]) weir.Stream[Hot] {
	counts, _ := ops.Aggregate(byAuction(bids), window.Interval(period).Every(2*time.Second), agg.Count[Bid]())
	rows := ops.Map(counts.Named("bidsPerAuction"), func(r ops.Result[int64, int64]) Hot { return Hot{r.Start.UnixMilli(), r.Key, r.Value} })
	// A result is dated at its window's last instant, so each 2 seconds hold those of one window.
	return greatest(rows, 2*time.Second, func(h Hot) int64 { return h.Bids })
}

// greatest keeps the tuples of each window that have its greatest rank.
func greatest[T any](tuples weir.Stream[T], size time.Duration, rank func(T) int64) weir.Stream[T] {
	windows, _ := ops.Aggregate(ops.Unkeyed(tuples), window.Interval(size), agg.CollectArgMax(rank, func(t T) T { return t }))
	return ops.FlatMap(windows.Named("greatest"), func(tied ops.Result[ops.NoKey, []T], emit func(T)) error {
		for _, tuple := range tied.Value {
			emit(tuple)
		}
		return nil
	})
}

// Highest is a row of [Q7].
type Highest struct{ Start, Auction, Bidder, Price int64 }

// Q7 finds the bids with the highest price in each 10 seconds.
func Q7(bids weir.Stream[Bid]) weir.Stream[Highest] {
	rows := ops.Map(bids, func(b Bid) Highest {
		return Highest{b.Time - b.Time%period.Milliseconds(), b.Auction, b.Bidder, b.Price}
	})
	return greatest(rows, period, func(h Highest) int64 { return h.Price })
}

// NewSeller is a row of [Q8].
type NewSeller struct {
	Start, Person int64
	Name          string
}

// Q8 finds the people who signed up and opened an auction in the same window of 10 seconds.
func Q8(people weir.Stream[Person], auctions weir.Stream[Auction]) weir.Stream[NewSeller] {
	opened, _ := ops.Aggregate(bySeller(auctions), window.Interval(period), agg.Count[Auction]())
	sellers := ops.KeyBy(opened.Named("auctionsPerSeller"), func(r ops.Result[int64, int64]) int64 { return r.Key })
	// A result is dated at its window's last instant, so only a person's own window is less than a period ahead.
	return ops.IntervalJoin(byID(people), sellers, 0, period-time.Nanosecond, func(p Person, r ops.Result[int64, int64]) NewSeller {
		return NewSeller{r.Start.UnixMilli(), p.ID, p.Name}
	}).Matches.Named("newSellers")
}

// Session is a row of [Q11].
type Session struct{ Bidder, Start, Finish, Bids int64 }

// Q11 counts each bidder's bids in sessions that end after 10 seconds without one.
func Q11(bids weir.Stream[Bid]) weir.Stream[Session] {
	sessions, _ := ops.Aggregate(byBidder(bids), window.Session(period), agg.Count[int64]())
	return ops.Map(sessions.Named("sessions"), func(r ops.Result[int64, int64]) Session {
		return Session{r.Key, r.Start.UnixMilli(), r.End.UnixMilli(), r.Value}
	})
}

// Active is a row of [Q12].
type Active struct{ Bidder, Bids int64 }

// Q12 counts each bidder's bids in each 10 seconds of the wall clock.
func Q12(bids weir.Stream[Bid]) weir.Stream[Active] {
	counts, _ := ops.Aggregate(byBidder(weir.EventTime(bids, func(Bid) time.Time { return time.Now() }).Named("clock")), window.Interval(period), agg.Count[int64]())
	return ops.Map(counts.Named("bidsPerBidder"), func(r ops.Result[int64, int64]) Active { return Active{r.Key, r.Value} })
}

func byAuction(bids weir.Stream[Bid]) ops.Keyed[int64, Bid] {
	return ops.KeyBy(bids, func(b Bid) int64 { return b.Auction })
}

// byBidder keeps only the bidder of each bid.
func byBidder(bids weir.Stream[Bid]) ops.Keyed[int64, int64] {
	return ops.KeyBy(ops.Map(bids, func(b Bid) int64 { return b.Bidder }), func(bidder int64) int64 { return bidder })
}

func byID(people weir.Stream[Person]) ops.Keyed[int64, Person] {
	return ops.KeyBy(people, func(p Person) int64 { return p.ID })
}

func bySeller(auctions weir.Stream[Auction]) ops.Keyed[int64, Auction] {
	return ops.KeyBy(auctions, func(a Auction) int64 { return a.Seller })
}
