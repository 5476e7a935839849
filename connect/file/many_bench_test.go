package file

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// spread writes rows, one for each millisecond, to files that each hold a stretch of time or are dealt rows in turn.
func spread(tb testing.TB, header, pattern string, rows, files int, dealt bool, store func(string) string) (paths []string) {
	tb.Helper()
	dir := tb.TempDir()
	for file := range files {
		text := []byte(header)
		for i := range rows / files {
			row := file*(rows/files) + i
			if dealt {
				row = i*files + file
			}
			text = fmt.Appendf(text, pattern, 1700000000000+row, row*7919%1009, row%997, row%100)
		}
		paths = append(paths, filepath.Join(dir, fmt.Sprint(file)))
		must(tb, os.WriteFile(paths[file], []byte(store(string(text))), 0o600))
	}
	return paths
}

const (
	spreadHeader = "ts,key,value\n"
	spreadCSV    = "%d,k%d,%d.%02d\n"
	spreadJSON   = `{"ts":%d,"key":"k%d","value":%d.%02d}` + "\n"
)

// timeSums sums by key and minute, and returns how long that took.
func timeSums(b *testing.B, paths []string, rows int) time.Duration {
	began, p, source := time.Now(), weir.New("sums"), eventSource(paths...)
	_, err := source.Columns(b.Context())
	must(b, err)
	events := weir.EventTimeUnix(weir.From(p, source), func(e event) int64 { return e.time }, time.Nanosecond, weir.Lag(time.Second))
	sums, _ := ops.Aggregate(ops.KeyBy(events, func(e event) string { return e.key }), window.Interval(time.Minute), agg.Sum(func(e event) float64 { return e.value }))
	sums.Named("sums")
	report, err := p.Run(b.Context())
	must(b, err)
	same(b, []int64{report.Operator("sums").In(), report.Operator("sums").Late}, []int64{int64(rows), 0})
	return time.Since(began)
}

// BenchmarkManyFiles compares files of 5,000 rows with one file of the same rows.
func BenchmarkManyFiles(b *testing.B) {
	for _, form := range []struct {
		name, header, pattern string
		store                 func(string) string
	}{{"csv", spreadHeader, spreadCSV, strings.Clone}, {"json", "", spreadJSON, strings.Clone}, {"gzip", spreadHeader, spreadCSV, gzipped}} {
		for _, files := range []int{100, 1000} {
			for _, layout := range []string{"consecutive", "dealt"} {
				b.Run(fmt.Sprintf("%s/%d/%s", form.name, files, layout), func(b *testing.B) {
					rows := 5000 * files
					one := spread(b, form.header, form.pattern, rows, 1, false, form.store)
					many := spread(b, form.header, form.pattern, rows, files, layout == "dealt", form.store)
					var inOne, inMany time.Duration
					for b.Loop() {
						inOne += timeSums(b, one, rows)
						inMany += timeSums(b, many, rows)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(float64(inMany)/float64(b.N*rows), "ns/row")
					b.ReportMetric(float64(inMany)/float64(inOne), "x-one-file")
				})
			}
		}
	}
}
