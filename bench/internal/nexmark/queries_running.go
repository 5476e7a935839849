package nexmark

import (
	"cmp"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window/agg"
)

// Day is a day of UTC, as its first millisecond.
type Day int64

// offer is what the daily counts read of a bid.
type offer struct{ Auction, Bidder, Price, Time int64 }

func offerOf(b Bid) offer { return offer{b.Auction, b.Bidder, b.Price, b.Time} }

func (b offer) day() Day { return Day(b.Time - b.Time%(24*60*60*1000)) }

// String gives the date.
func (d Day) String() string { return dayOf(int64(d)) }

// Minute is a time of which only the hour and minute are shown.
type Minute int64

// String gives the time of day.
func (m Minute) String() string { return minuteOf(int64(m)) }

// Bands counts something in all bids, and in those under 100 dollars, under 10,000 dollars, and above.
type Bands struct{ All, Low, Middle, High int64 }

func inBands(count agg.Aggregate[offer, int64]) agg.Aggregate[offer, Bands] {
	return agg.Into(
		agg.Field(func(b *Bands) *int64 { return &b.All }, count),
		agg.Field(func(b *Bands) *int64 { return &b.Low }, agg.Where(func(b offer) bool { return b.Price < 10_000 }, count)),
		agg.Field(func(b *Bands) *int64 { return &b.Middle }, agg.Where(func(b offer) bool { return b.Price >= 10_000 && b.Price < 1_000_000 }, count)),
		agg.Field(func(b *Bands) *int64 { return &b.High }, agg.Where(func(b offer) bool { return b.Price >= 1_000_000 }, count)))
}

// Activity is a row of [Q15] and [Q16].
type Activity struct {
	Last                    Minute
	Bids, Bidders, Auctions Bands
}

func activity() agg.Aggregate[offer, Activity] {
	return agg.Into(
		agg.Field(func(a *Activity) *Minute { return &a.Last }, agg.Max(func(b offer) Minute { return Minute(b.Time) })),
		agg.Field(func(a *Activity) *Bands { return &a.Bids }, inBands(agg.Count[offer]())),
		agg.Field(func(a *Activity) *Bands { return &a.Bidders }, inBands(agg.CountDistinct(func(b offer) int64 { return b.Bidder }))),
		agg.Field(func(a *Activity) *Bands { return &a.Auctions }, inBands(agg.CountDistinct(func(b offer) int64 { return b.Auction }))))
}

// Q15 keeps each day's counts of bids, bidders and auctions.
func Q15(bids weir.Stream[Bid]) weir.Stream[ops.Change[Day, Activity]] {
	return ops.Running(ops.KeyBy(ops.Map(bids, offerOf), offer.day), step, activity()).Named("days")
}

// OnDay is a key with a day.
type OnDay[K comparable] struct {
	Key K
	Day Day
}

// Q16 is [Q15] for each channel.
func Q16(bids weir.Stream[Bid]) weir.Stream[ops.Change[OnDay[string], Activity]] {
	byChannel := ops.KeyBy(bids, func(b Bid) OnDay[string] { return OnDay[string]{b.Channel, offerOf(b).day()} })
	return ops.Running(byChannel, step, agg.Present(func(b Bid) (offer, bool) { return offerOf(b), true }, activity())).Named("channels")
}

// Prices is a row of [Q17].
type Prices struct {
	Bids                   Bands
	Least, Greatest, Total int64
}

// Q17 keeps each auction's counts and prices for each day.
func Q17(bids weir.Stream[Bid]) weir.Stream[ops.Change[OnDay[int64], Prices]] {
	price := func(b offer) int64 { return b.Price }
	return ops.Running(ops.KeyBy(ops.Map(bids, offerOf), func(b offer) OnDay[int64] { return OnDay[int64]{b.Auction, b.day()} }), step, agg.Into(
		agg.Field(func(p *Prices) *Bands { return &p.Bids }, inBands(agg.Count[offer]())),
		agg.Field(func(p *Prices) *int64 { return &p.Least }, agg.Min(price)),
		agg.Field(func(p *Prices) *int64 { return &p.Greatest }, agg.Max(price)),
		agg.Field(func(p *Prices) *int64 { return &p.Total }, agg.Sum(price)))).Named("auctions")
}

// Q18 keeps each bidder's last bid on each auction.
func Q18(bids weir.Stream[Bid]) weir.Stream[ops.Change[[2]int64, Bid]] {
	return ops.Latest(ops.KeyBy(bids, func(b Bid) [2]int64 { return [2]int64{b.Auction, b.Bidder} }), step).Named("last")
}

// Q19 keeps the ten highest bids on each auction.
func Q19(bids weir.Stream[Bid]) weir.Stream[ops.Change[ops.Place[int64], Bid]] {
	return ops.RunningTop(byAuction(bids), step, 10, func(a, b Bid) int {
		return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Time, b.Time))
	}).Named("highest")
}
