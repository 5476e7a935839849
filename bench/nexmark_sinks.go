package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/bits"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/nexmark"
	"github.com/weir/weir/bench/internal/splitmix"
	"github.com/weir/weir/ops"
)

// resultRow sums up the cells of one row, and keeps them too if a table is wanted.
type resultRow struct {
	sum   uint64
	keeps bool
	cells []string
}

func (r *resultRow) add(word uint64) { r.sum = bits.RotateLeft64(r.sum, 23)*0x9E3779B97F4A7C15 + word }

func (r *resultRow) numbers(numbers ...int64) *resultRow {
	for _, n := range numbers {
		if r.add(uint64(n)); r.keeps {
			r.cells = append(r.cells, strconv.FormatInt(n, 10))
		}
	}
	return r
}

func (r *resultRow) fraction(f float64) *resultRow {
	if r.add(math.Float64bits(f)); r.keeps {
		r.cells = append(r.cells, strconv.FormatFloat(f, 'f', -1, 64))
	}
	return r
}

func (r *resultRow) text(text string) *resultRow {
	if r.add(xxhash.Sum64String(text)); r.keeps {
		r.cells = append(r.cells, text)
	}
	return r
}

// shown adds a number that a table shows as text.
func shown[N interface {
	~int64
	fmt.Stringer
}](r *resultRow, n N) *resultRow {
	if r.add(uint64(n)); r.keeps {
		r.cells = append(r.cells, n.String())
	}
	return r
}

// end adds the row to a digest, and returns its cells.
func (r *resultRow) end(d *Digest) (cells []string) {
	d.Add(int64(r.sum))
	cells, r.sum, r.cells = r.cells, 0, nil
	return cells
}

// digesting runs a query into a sink that sums up its results. If the job wants a table, keep gets each with its cells.
func digesting[R any](ctx context.Context, job Job, query func(auctionEvents) weir.Stream[R], fill func(*resultRow, *R), keep func(*R, []string)) (Digest, error) {
	return runNexmark(ctx, job, func(events auctionEvents, digest *Digest) {
		row := &resultRow{keeps: job.Table != nil}
		weir.NewInput(weir.NewOperator(events.Pipeline(), "sink"), "in", query(events)).OnBatch(func(batch *weir.Batch[R]) error {
			for i := range batch.Tuples {
				fill(row, &batch.Tuples[i])
				if cells := row.end(digest); row.keeps {
					keep(&batch.Tuples[i], cells)
				}
			}
			return nil
		})
	})
}

// appending is the workload of a query whose every result is a row of its table.
func appending[R any](name, description string, query func(auctionEvents) weir.Stream[R], header string, fill func(*resultRow, *R)) Workload {
	return nexmarkWorkload(name, description, func(ctx context.Context, job Job) (Digest, error) {
		var rows [][]string
		digest, err := digesting(ctx, job, query, fill, func(_ *R, cells []string) { rows = append(rows, cells) })
		return digest, cmp.Or(err, writeTable(job.Table, header, rows))
	})
}

// updating is the workload of a query that gives changes to its table.
func updating[K comparable, V any](
	name, description string, query func(auctionEvents) weir.Stream[ops.Change[K, V]], header string, fill func(*resultRow, *ops.Change[K, V]),
) Workload {
	return nexmarkWorkload(name, description, func(ctx context.Context, job Job) (Digest, error) {
		rows := map[K][]string{}
		digest, err := digesting(ctx, job, query, func(r *resultRow, c *ops.Change[K, V]) {
			r.add(uint64(c.Op))
			fill(r, c)
		}, func(c *ops.Change[K, V], cells []string) {
			if rows[c.Key] = cells; c.Op == ops.Remove {
				delete(rows, c.Key)
			}
		})
		return digest, cmp.Or(err, writeTable(job.Table, header, slices.Collect(maps.Values(rows))))
	})
}

// writeTable does nothing with a nil writer.
func writeTable(to io.Writer, header string, rows [][]string) error {
	if to == nil {
		return nil
	}
	return csv.NewWriter(to).WriteAll(slices.Insert(rows, 0, strings.Split(header, ",")))
}

// countByWallClock has a digest that does not depend on where the windows fall: its rows are the bids that they count.
func countByWallClock(ctx context.Context, job Job) (Digest, error) {
	totals := map[int64]int64{}
	digest, err := runNexmark(ctx, job, func(events auctionEvents, digest *Digest) {
		weir.ToFunc(nexmark.Q12(nexmark.UntimedBids(events)), func(_ context.Context, a nexmark.Active) error {
			digest.Rows, digest.Checksum = digest.Rows+a.Bids, digest.Checksum+uint64(a.Bids)*splitmix.Hash(uint64(a.Bidder))
			if job.Table != nil {
				totals[a.Bidder] += a.Bids
			}
			return nil
		})
	})
	var rows [][]string
	for bidder, bids := range totals {
		rows = append(rows, (&resultRow{keeps: true}).numbers(bidder, bids).cells)
	}
	return digest, cmp.Or(err, writeTable(job.Table, "bidder,bids", rows))
}

// writeByMinute reads the files again to count their rows, which its timing includes.
func writeByMinute(ctx context.Context, job Job) (digest Digest, err error) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		return digest, err
	}
	defer os.RemoveAll(dir)
	if _, err := runNexmark(ctx, job, func(events auctionEvents, _ *Digest) { nexmark.Q10(nexmark.UntimedBids(events), dir) }); err != nil {
		return digest, err
	}
	names, err := fs.Glob(os.DirFS(dir), "day=*/minute=*/part.csv")
	var rows [][]string
	for i := 0; i < len(names) && err == nil; i++ {
		var lines lineCounter
		err = lines.read(filepath.Join(dir, names[i]))
		name, _ := url.PathUnescape(names[i])
		parts := strings.FieldsFunc(name, func(r rune) bool { return r == '=' || r == '/' })
		rows = append(rows, (&resultRow{keeps: true}).text(parts[1]).text(parts[3]).numbers(int64(lines)-1).end(&digest))
	}
	return digest, cmp.Or(err, writeTable(job.Table, "day,minute,bids", rows))
}

type lineCounter int64

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

func (c *lineCounter) read(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(c, f)
	return err
}
