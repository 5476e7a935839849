package nexmark_test

import (
	"math"
	"testing"
)

func TestGenerator(t *testing.T) {
	const rounds = 12_000
	var people, auctions, bids, hotSellers, hotBidders, hotAuctions, newest, furthestBehind int64
	// refer checks that an ID is one of the most recent, and counts it if it is the hot one.
	refer := func(id, count, recent int64, hot *int64) {
		if id < max(0, count-recent) || id >= count {
			t.Fatalf("ID %d is not among the last %d of %d", id, recent, count)
		}
		if id == (count-1)/100*100 {
			*hot++
		}
	}
	for e := range generated(50 * rounds) {
		at := e.Bid.Time
		switch {
		case e.Person != nil:
			at = e.Person.Time
			if e.Person.ID != people {
				t.Fatalf("person %d is %+v", people, e.Person)
			}
			people++
		case e.Auction != nil:
			if at = e.Auction.Time; e.Auction.Expires <= at || e.Auction.Expires > at+4000 {
				t.Fatalf("auction %d is %+v", auctions, e.Auction)
			}
			if e.Auction.ID != auctions || e.Auction.Category < 10 || e.Auction.Category > 14 {
				t.Fatalf("auction %d is %+v", auctions, e.Auction)
			}
			refer(e.Auction.Seller, people, 10_000, &hotSellers)
			auctions++
		default:
			if e.Bid.Price < 100 || e.Bid.Price >= 1e8 {
				t.Fatalf("bid %d is %+v", bids, e.Bid)
			}
			refer(e.Bid.Bidder, people, 10_000, &hotBidders)
			refer(e.Bid.Auction, auctions, 1000, &hotAuctions)
			bids++
		}
		newest, furthestBehind = max(newest, at), max(furthestBehind, newest-at)
	}
	if people != rounds || auctions != 3*rounds || bids != 46*rounds || furthestBehind != 50 {
		t.Errorf("%d people, %d auctions and %d bids, up to %d ms behind", people, auctions, bids, furthestBehind)
	}
	for _, share := range []struct {
		name    string
		hot, of int64
		want    float64
	}{{"sellers", hotSellers, auctions, 0.75}, {"bidders", hotBidders, bids, 0.75}, {"auctions", hotAuctions, bids, 0.5}} {
		if got := float64(share.hot) / float64(share.of); math.Abs(got-share.want) > 0.01 {
			t.Errorf("hot %s have a share of %.3f, want %.2f", share.name, got, share.want)
		}
	}
}
