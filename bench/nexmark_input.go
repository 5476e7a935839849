package bench

import (
	"context"
	"os"
	"path/filepath"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/nexmark"
	"github.com/weir/weir/connect/file"
)

// WriteNexmarkInput writes the events of a job into dir, as person.csv, auction.csv and bid.csv, and the table side.csv.
func WriteNexmarkInput(ctx context.Context, job Job, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // as mkdir
		return err
	}
	_, err := runNexmark(ctx, Job{Events: job.Events, Seed: job.Seed}, func(events auctionEvents, _ *Digest) {
		weir.To(nexmark.People(events), file.CSVSink[nexmark.Person](filepath.Join(dir, "person.csv")))
		weir.To(nexmark.Auctions(events), file.CSVSink[nexmark.Auction](filepath.Join(dir, "auction.csv")))
		weir.To(nexmark.UntimedBids(events), file.CSVSink[nexmark.Bid](filepath.Join(dir, "bid.csv")))
		weir.To(sideTable(events), file.CSVSink[nexmark.Side](filepath.Join(dir, "side.csv")))
	})
	return err
}
