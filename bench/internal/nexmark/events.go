// Package nexmark holds the queries of Nexmark, the benchmark about an online
// auction house, and a generator of their input. They use only Weir's public
// API, and so double as examples of it.
//
// Times are in milliseconds since the Unix epoch, and prices in cents.
package nexmark

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

// Person is a user who has just signed up.
type Person struct {
	ID    int64  `csv:"id"`
	Name  string `csv:"name"`
	Email string `csv:"email"`
	City  string `csv:"city"`
	State string `csv:"state"`
	Time  int64  `csv:"time"`
	Extra string `csv:"extra"`
}

// Auction is an item that a person has just put up for sale.
type Auction struct {
	ID         int64  `csv:"id"`
	Item       string `csv:"item"`
	InitialBid int64  `csv:"initial_bid"`
	Reserve    int64  `csv:"reserve"`
	Time       int64  `csv:"time"`
	Expires    int64  `csv:"expires"`
	Seller     int64  `csv:"seller"`
	Category   int64  `csv:"category"`
	Extra      string `csv:"extra"`
}

// Bid is a person's offer in an auction. Seq is the number of its event.
type Bid struct {
	Seq     int64  `csv:"seq"`
	Auction int64  `csv:"auction"`
	Bidder  int64  `csv:"bidder"`
	Price   int64  `csv:"price"`
	Channel string `csv:"channel"`
	URL     string `csv:"url"`
	Time    int64  `csv:"time"`
	Extra   string `csv:"extra"`
}

// Side is a row of the table that [Q13] reads.
type Side struct {
	Key   int64  `csv:"key"`
	Value string `csv:"value"`
}

// Event is a bid, unless it has a person or an auction.
type Event struct {
	Bid     Bid
	Person  *Person
	Auction *Auction
}

// People picks out the people, with their event times.
func People(events weir.Stream[Event]) weir.Stream[Person] {
	return pick(events, func(e Event) *Person { return e.Person }, func(p Person) int64 { return p.Time }).Named("people")
}

// Auctions picks out the auctions, with their event times.
func Auctions(events weir.Stream[Event]) weir.Stream[Auction] {
	return pick(events, func(e Event) *Auction { return e.Auction }, func(a Auction) int64 { return a.Time }).Named("auctions")
}

// Bids picks out the bids, with their event times.
func Bids(events weir.Stream[Event]) weir.Stream[Bid] {
	return timed(UntimedBids(events), func(b Bid) int64 { return b.Time }).Named("bids")
}

// UntimedBids picks out the bids, for a query that needs no event time.
func UntimedBids(events weir.Stream[Event]) weir.Stream[Bid] {
	return ops.FilterMap(events, func(e Event) (Bid, bool) { return e.Bid, e.Person == nil && e.Auction == nil })
}

func pick[T any](events weir.Stream[Event], part func(Event) *T, timeOf func(T) int64) weir.Stream[T] {
	present := ops.FilterMap(events, func(e Event) (*T, bool) {
		p := part(e)
		return p, p != nil
	})
	return timed(ops.Map(present, func(p *T) T { return *p }), timeOf)
}

// timed lags by the generator's disorder, so none of its events is late.
func timed[T any](stream weir.Stream[T], timeOf func(T) int64) weir.Stream[T] {
	return weir.EventTimeUnix(stream, timeOf, time.Millisecond, weir.Lag(disorder))
}
