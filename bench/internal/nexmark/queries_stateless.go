package nexmark

import (
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
)

// Listed is a row of [Q0].
type Listed struct {
	Seq, Auction, Bidder, Price, Time int64
	Extra                             string
}

// Q0 passes on every bid.
func Q0(bids weir.Stream[Bid]) weir.Stream[Listed] {
	return ops.Map(bids, func(b Bid) Listed { return Listed{b.Seq, b.Auction, b.Bidder, b.Price, b.Time, b.Extra} })
}

// InEuros is a row of [Q1].
type InEuros struct {
	Seq, Auction, Bidder, EuroCents, Time int64
	Extra                                 string
}

func euroCents(price int64) int64 { return price * 908 / 1000 }

// Q1 converts each bid from dollars to euros, rounding down to a cent.
func Q1(bids weir.Stream[Bid]) weir.Stream[InEuros] {
	return ops.Map(bids, func(b Bid) InEuros { return InEuros{b.Seq, b.Auction, b.Bidder, euroCents(b.Price), b.Time, b.Extra} })
}

// Offer is a row of [Q2].
type Offer struct{ Auction, Price int64 }

// Q2 selects the prices offered in every 123rd auction.
func Q2(bids weir.Stream[Bid]) weir.Stream[Offer] {
	return ops.FilterMap(bids, func(b Bid) (Offer, bool) { return Offer{b.Auction, b.Price}, b.Auction%123 == 0 })
}

// Q10 writes each bid to a file of its day and minute, under dir.
func Q10(bids weir.Stream[Bid], dir string) {
	minute, folders := int64(-1), []string(nil)
	weir.To(bids, file.Partitioned(dir, file.CSVSink[Bid], func(b Bid) []string {
		if b.Time/60_000 != minute {
			minute, folders = b.Time/60_000, []string{"day=" + dayOf(b.Time), "minute=" + minuteOf(b.Time)}
		}
		return folders
	})).Named("files")
}

func dayOf(millis int64) string    { return time.UnixMilli(millis).UTC().Format(time.DateOnly) }
func minuteOf(millis int64) string { return time.UnixMilli(millis).UTC().Format("15:04") }

// Valued is a row of [Q13].
type Valued struct {
	Seq, Auction, Price int64
	Value               string
}

// Q13 gives each bid a value from a table.
func Q13(bids weir.Stream[Bid], side weir.Stream[Side]) weir.Stream[Valued] {
	type offer struct{ Seq, Auction, Price int64 }
	offers := ops.Map(bids, func(b Bid) offer { return offer{b.Seq, b.Auction, b.Price} })
	found := ops.Lookup(ops.KeyBy(offers, func(o offer) int64 { return o.Auction % sideKeys }), ops.KeyBy(side, func(s Side) int64 { return s.Key }))
	return ops.FilterMap(found.Named("values"), func(j ops.Joined[offer, Side]) (Valued, bool) {
		return Valued{j.Left.Seq, j.Left.Auction, j.Left.Price, j.Right.Value}, j.HasRight
	})
}

// Described is a row of [Q14].
type Described struct {
	Seq, EuroCents int64
	Period         string
	LettersC       int64
}

// Q14 describes the bids of 10,000 to 500,000 euros.
func Q14(bids weir.Stream[Bid]) weir.Stream[Described] {
	return ops.FilterMap(bids, func(b Bid) (Described, bool) {
		cents, period := euroCents(b.Price), "night"
		if cents <= 1_000_000 || cents >= 50_000_000 {
			return Described{}, false
		}
		if hour := time.UnixMilli(b.Time).UTC().Hour(); hour >= 8 && hour <= 18 {
			period = "day"
		} else if hour == 7 || hour == 19 {
			period = "other"
		}
		return Described{b.Seq, cents, period, int64(strings.Count(b.Extra, "c"))}, true
	})
}

// Channelled is a row of [Q21].
type Channelled struct {
	Seq                int64
	Channel, ChannelID string
}

// Q21 finds the id of each bid's channel, from its name or else its URL.
func Q21(bids weir.Stream[Bid]) weir.Stream[Channelled] {
	return ops.FilterMap(bids, func(b Bid) (Channelled, bool) {
		for i, name := range [...]string{"apple", "google", "facebook", "baidu"} {
			if len(name) == len(b.Channel) && strings.EqualFold(name, b.Channel) {
				return Channelled{b.Seq, b.Channel, "0123"[i : i+1]}, true
			}
		}
		_, id, _ := strings.Cut(b.URL, "&channel_id=")
		id, _, _ = strings.Cut(id, "&")
		return Channelled{b.Seq, b.Channel, id}, id != ""
	})
}

// Folders is a row of [Q22].
type Folders struct {
	Seq                  int64
	First, Second, Third string
}

// Q22 takes the first three folders out of each bid's URL.
func Q22(bids weir.Stream[Bid]) weir.Stream[Folders] {
	return ops.Map(bids, func(b Bid) Folders {
		var parts [6]string
		for i, rest := 0, b.URL; i < len(parts); i++ {
			parts[i], rest, _ = strings.Cut(rest, "/")
		}
		return Folders{b.Seq, parts[3], parts[4], parts[5]}
	})
}
