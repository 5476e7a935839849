package nexmark

import (
	"math/bits"
	"time"

	"github.com/weir/weir/bench/internal/splitmix"
)

const (
	// A round of events is one person, then three auctions, then 46 bids.
	eventsPerRound   = 50
	auctionsPerRound = 3

	firstMillisecond     = 1_700_000_000_000
	eventsPerMillisecond = 10
	// disorder is how far an event can be behind the newest before it.
	disorder = 50 * time.Millisecond

	// Only the newest people sell and bid, and only the newest auctions get bids.
	activePeople = 10_000
	openAuctions = 1000
	// The first of so many IDs is the hot one, until the next such run begins.
	hotRun = 100

	longestAuction = 4 * time.Second

	firstCategory, categories = 10, 5
	// Each of 1 to 10 dollars, 10 to 100 and so on is as likely as the others.
	priceDecades = 6
)

// Nothing writes to these.
var (
	names  = [...]string{"Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Juniper", "Larch", "Maple", "Oak", "Rowan", "Willow"}
	places = [...]struct{ city, state string }{
		{"Tucson", "AZ"}, {"Mesa", "AZ"}, {"Fresno", "CA"}, {"Oakland", "CA"}, {"Boise", "ID"}, {"Nampa", "ID"},
		{"Eugene", "OR"}, {"Salem", "OR"}, {"Spokane", "WA"}, {"Tacoma", "WA"}, {"Casper", "WY"}, {"Laramie", "WY"},
	}
	lowestPrices = [priceDecades]int64{1e2, 1e3, 1e4, 1e5, 1e6, 1e7}
)

// Generator makes the events of one seed.
type Generator struct {
	// first is where the seed's random numbers begin.
	first uint64
	*texts
}

// NewGenerator returns the generator of a seed.
func NewGenerator(seed uint64) Generator { return Generator{seed<<40 ^ seed>>24, sharedTexts()} }

// Fill makes the events from number first on. Each depends only on its number and
// the seed, and refers only to people and auctions of earlier events.
func (g Generator) Fill(events []Event, first int64) {
	for i := range events {
		g.generate(&events[i], first+int64(i))
	}
}

func (g Generator) generate(e *Event, i int64) {
	number := g.first + 2*uint64(i)
	when, who, what := dice(splitmix.Hash(number)), dice(splitmix.Hash(number+1)), dice(splitmix.Hash(^number))
	at := firstMillisecond + i/eventsPerMillisecond - when.roll(int64(disorder/time.Millisecond)+1)
	round, turn := i/eventsPerRound, i%eventsPerRound
	switch {
	case turn == 0:
		place, name := places[who.roll(int64(len(places)))], who.roll(int64(len(names)))
		*e = Event{Person: &Person{
			ID: round, Name: names[name], Email: g.emails[name], City: place.city, State: place.state, Time: at, Extra: g.cut(&what, 120),
		}}
	case turn <= auctionsPerRound:
		initial := when.price()
		*e = Event{Auction: &Auction{
			ID: round*auctionsPerRound + turn - 1, Seller: who.pick(round, activePeople, 3), Category: firstCategory + who.roll(categories),
			InitialBid: initial, Reserve: initial + who.price(), Time: at, Expires: at + 1 + what.roll(longestAuction.Milliseconds()),
			Item: g.cut(&what, 20), Extra: g.cut(&what, 400),
		}}
	default:
		channel := g.channel(&what)
		e.Person, e.Auction, e.Bid.Seq, e.Bid.Time, e.Bid.Price = nil, nil, i, at, when.price()
		e.Bid.Auction, e.Bid.Bidder = who.pick((round+1)*auctionsPerRound-1, openAuctions, 2), who.pick(round, activePeople, 3)
		e.Bid.Channel, e.Bid.URL, e.Bid.Extra = channel.name, channel.url, g.cut(&what, 60)
	}
}

func (d *dice) price() int64 {
	lowest := lowestPrices[d.roll(priceDecades)]
	return lowest + d.roll(9*lowest)
}

// dice is a random fraction of 2^64. Each roll uses up some of its bits.
type dice uint64

// roll returns a number from 0 to sides-1.
func (d *dice) roll(sides int64) int64 {
	whole, fraction := bits.Mul64(uint64(*d), uint64(sides))
	*d = dice(fraction)
	return int64(whole)
}

// pick returns the hot ID in so many quarters of the cases, and otherwise any of the recent ones.
func (d *dice) pick(newest, recent, hotQuarters int64) int64 {
	if d.roll(4) < hotQuarters {
		return newest - newest%hotRun
	}
	return newest - d.roll(min(recent, newest+1))
}
