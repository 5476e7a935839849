package nexmark_test

import (
	"iter"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/bench/internal/nexmark"
)

// The models see the whole input, know nothing of watermarks and forget nothing.

// row is a result as the numbers that go into a workload's checksum.
type row = []int64

type model func(events iter.Seq[nexmark.Event], emit func(fields ...int64))

const tenSeconds = 10_000

func text(s string) int64 { return int64(xxhash.Sum64String(s)) }

func generated(count int64) iter.Seq[nexmark.Event] {
	return func(yield func(nexmark.Event) bool) {
		g, one := nexmark.NewGenerator(0), make([]nexmark.Event, 1)
		for i := range count {
			if g.Fill(one, i); !yield(one[0]) {
				return
			}
		}
	}
}

func isBid(e nexmark.Event) bool { return e.Person == nil && e.Auction == nil }

func eachBid(events iter.Seq[nexmark.Event], visit func(nexmark.Bid)) {
	for e := range events {
		if isBid(e) {
			visit(e.Bid)
		}
	}
}

func eachSale(events iter.Seq[nexmark.Event], visit func(nexmark.Person, nexmark.Auction)) {
	people := map[int64]nexmark.Person{}
	var auctions []nexmark.Auction
	for e := range events {
		if e.Person != nil {
			people[e.Person.ID] = *e.Person
		} else if e.Auction != nil {
			auctions = append(auctions, *e.Auction)
		}
	}
	for _, a := range auctions {
		if p, ok := people[a.Seller]; ok {
			visit(p, a)
		}
	}
}

func modelQ1(events iter.Seq[nexmark.Event], emit func(...int64)) {
	eachBid(events, func(b nexmark.Bid) { emit(b.Seq, b.Auction, b.Bidder, b.Price*908/1000, b.Time, text(b.Extra)) })
}

func modelQ2(events iter.Seq[nexmark.Event], emit func(...int64)) {
	eachBid(events, func(b nexmark.Bid) {
		if b.Auction%123 == 0 {
			emit(b.Auction, b.Price)
		}
	})
}

func modelQ3(events iter.Seq[nexmark.Event], emit func(...int64)) {
	eachSale(events, func(p nexmark.Person, a nexmark.Auction) {
		if a.Category == 10 && slices.Contains([]string{"OR", "ID", "CA"}, p.State) {
			emit(text(p.Name), text(p.City), text(p.State), a.ID)
		}
	})
}

func modelQ5(events iter.Seq[nexmark.Event], emit func(...int64)) {
	const step = 2000
	windows := map[int64]map[int64]int64{}
	eachBid(events, func(b nexmark.Bid) {
		for start := b.Time / step * step; start+tenSeconds > b.Time; start -= step {
			if windows[start] == nil {
				windows[start] = map[int64]int64{}
			}
			windows[start][b.Auction]++
		}
	})
	for start, counts := range windows {
		most := slices.Max(slices.Collect(maps.Values(counts)))
		for auction, count := range counts {
			if count == most {
				emit(start, auction, most)
			}
		}
	}
}

func modelQ7(events iter.Seq[nexmark.Event], emit func(...int64)) {
	highest := map[int64]int64{}
	eachBid(events, func(b nexmark.Bid) { highest[b.Time/tenSeconds] = max(highest[b.Time/tenSeconds], b.Price) })
	eachBid(events, func(b nexmark.Bid) {
		if b.Price == highest[b.Time/tenSeconds] {
			emit(b.Time/tenSeconds*tenSeconds, b.Auction, b.Bidder, b.Price)
		}
	})
}

func modelQ8(events iter.Seq[nexmark.Event], emit func(...int64)) {
	seen := map[int64]bool{}
	eachSale(events, func(p nexmark.Person, a nexmark.Auction) {
		if p.Time/tenSeconds == a.Time/tenSeconds && !seen[p.ID] {
			seen[p.ID] = true
			emit(p.Time/tenSeconds*tenSeconds, p.ID, text(p.Name))
		}
	})
}

func modelQ11(events iter.Seq[nexmark.Event], emit func(...int64)) {
	bidders := map[int64][]int64{}
	eachBid(events, func(b nexmark.Bid) { bidders[b.Bidder] = append(bidders[b.Bidder], b.Time) })
	for bidder, times := range bidders {
		slices.Sort(times)
		first := 0
		for i, at := range times {
			if i+1 == len(times) || times[i+1]-at >= tenSeconds {
				emit(bidder, times[first], at+tenSeconds, int64(i+1-first))
				first = i + 1
			}
		}
	}
}
