package punctuation

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"
	_ "time/tzdata"
)

// watermarksAfter returns the watermark after each time, scanning in batches.
func watermarksAfter(t *testing.T, g *Generator, times []int64, batch int) []int64 {
	t.Helper()
	bulk := *g
	inBulk := watermarksInBulk(&bulk, times, batch)
	var after []int64
	for len(times) > 0 {
		before := g.Watermark()
		n, advanced := g.Scan(times[:min(batch, len(times))])
		if advanced != (g.Watermark() > before) || g.Watermark() < before {
			t.Fatalf("advanced is %t, yet the watermark went from %d to %d", advanced, before, g.Watermark())
		}
		after = append(append(after, slices.Repeat([]int64{before}, n-1)...), g.Watermark())
		times = times[n:]
	}
	if !slices.Equal(inBulk, after) || bulk != *g {
		t.Fatalf("ScanAll gave %v and left %+v; Scan gave %v and left %+v", inBulk, bulk, after, *g)
	}
	return after
}

func watermarksInBulk(g *Generator, times []int64, batch int) (after []int64) {
	for run := range slices.Chunk(times, batch) {
		watermark := g.Watermark()
		rises := g.ScanAll(run, nil)
		for i := range run {
			if len(rises) > 0 && rises[0].Count == i+1 && rises[0].Watermark > watermark {
				watermark, rises = rises[0].Watermark, rises[1:]
			}
			after = append(after, watermark)
		}
	}
	return after
}

func TestGenerator(t *testing.T) {
	const none = BeginningOfTime
	guard := Rule{MaxJump: 3600}
	for _, c := range []struct {
		name                      string
		rule                      Rule
		times, want               []int64
		settled, strays, smallest int64
	}{
		{"lag and gap", Rule{Lag: 20, MinimumGap: 10}, []int64{100, 105, 90, 110, 112}, []int64{80, 80, 80, 90, 90}, 92, 0, 15},
		{"smallest lag", Rule{}, []int64{1, 11, 2}, []int64{1, 11, 11}, 11, 0, 9},
		{"stray", guard, []int64{1, 2, 3, 86400, 4, 11}, []int64{none, none, 1, 1, 4, 11}, 11, 1, 0},
		{"first time is far ahead", guard, []int64{86400, 1, 2, 3}, []int64{none, none, 1, 3}, 3, 0, 0},
		{"real jump", guard, []int64{1, 1, 1, 9002, 9000, 9001}, []int64{none, none, 1, 1, 1, 9000}, 9000, 0, 0},
		{"exactly MaxJump", guard, []int64{1, 1, 1, 3601}, []int64{none, none, 1, 3601}, 3601, 0, 0},
		{"ends on strays", guard, []int64{1, 1, 1, 9000, 9001}, []int64{none, none, 1, 1, 1}, 1, 2, 0},
		{"ends unconfirmed", guard, []int64{86400, 5}, []int64{none, none}, 5, 0, 0},
		{"empty", guard, nil, nil, none, 0, 0},
		{"extremes", Rule{Lag: 10, MinimumGap: math.MaxInt64}, []int64{none + 1, EndOfTime - 1, none + 1},
			[]int64{none, EndOfTime - 11, EndOfTime - 11}, EndOfTime - 11, 0, math.MaxInt64},
	} {
		g := NewGenerator(c.rule)
		got := watermarksAfter(t, &g, c.times, 100)
		before := g.Watermark()
		if advanced := g.Settle(); advanced != (c.settled > before) || !slices.Equal(got, c.want) ||
			g.Watermark() != c.settled || g.Strays() != c.strays || int64(g.SmallestLag()) != c.smallest {
			t.Errorf("%s: watermarks %v, then %+v", c.name, got, g)
		}
	}
}

func TestSetRuleNeverMovesTheWatermarkBack(t *testing.T) {
	g := NewGenerator(Rule{MaxJump: 5})
	if g.Scan([]int64{100, 90}); g.Newest() != 90 {
		t.Fatalf("newest is %d, want the least unconfirmed time", g.Newest())
	}
	for _, step := range []struct{ lag, time, want int64 }{{10, 50, 80}, {50, 100, 80}, {0, 60, 100}} {
		g.SetRule(Rule{Lag: time.Duration(step.lag)})
		if g.Scan([]int64{step.time}); g.Watermark() != step.want {
			t.Fatalf("%+v: watermark %d", step, g.Watermark())
		}
	}
}

func naiveWatermarks(rule Rule, times []int64) (after []int64, strays, smallest int64) {
	var accepted, run []int64
	watermark := BeginningOfTime
	for _, t := range times {
		if rule.MaxJump == 0 || accepted != nil && t-slices.Max(accepted) <= int64(rule.MaxJump) {
			accepted, strays, run = append(accepted, t), strays+int64(len(run)), nil
		} else if run = append(run, t); len(run) == 3 {
			accepted, run = append(accepted, slices.Min(run)), nil
		}
		if accepted != nil {
			smallest = max(smallest, slices.Max(accepted)-t)
			if next := slices.Max(accepted) - int64(rule.Lag); watermark == BeginningOfTime || next >= watermark+int64(rule.MinimumGap) {
				watermark = next
			}
		}
		after = append(after, watermark)
	}
	return after, strays, smallest
}

func TestGeneratorMatchesNaiveTwinAcrossSaves(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		rule := Rule{time.Duration(random.IntN(9)), time.Duration(random.IntN(3) * 15), time.Duration(random.IntN(4) * 6)}
		times := make([]int64, 60)
		for i := range times {
			times[i] = int64(2*i - 60 + random.IntN(10) + random.IntN(4)/3*random.IntN(90))
		}
		cut, first := random.IntN(len(times)), NewGenerator(rule)
		got := watermarksAfter(t, &first, times[:cut], 1+random.IntN(40))
		saved, err := first.MarshalBinary()
		var g Generator
		if err != nil || g.UnmarshalBinary(saved) != nil || g != first || g.UnmarshalBinary(saved[:cut]) == nil {
			t.Fatalf("saving %+v gave %+v, %v", first, g, err)
		}
		got = append(got, watermarksAfter(t, &g, times[cut:], 1+random.IntN(40))...)
		want, strays, smallest := naiveWatermarks(rule, times)
		if !slices.Equal(got, want) || g.Strays() != strays || int64(g.SmallestLag()) != smallest {
			t.Fatalf("%v: got %v and %+v, want %v, %d strays, lag %d", times, got, g, want, strays, smallest)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// realTimes reads a column of a CSV file, or the ts field of JSON lines.
func realTimes(t *testing.T, name string, column int) (times []int64) {
	dir := os.Getenv("WEIR_DATA")
	if dir == "" {
		t.Skip("WEIR_DATA names no folder of real data files")
	}
	data := must(os.ReadFile(filepath.Join(dir, name)))
	zone := must(time.LoadLocation("America/New_York"))
	add := func(text string) {
		if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
			times = append(times, ms*1e6)
		} else {
			times = append(times, must(time.ParseInLocation(time.DateTime, text, zone)).UnixNano())
		}
	}
	if filepath.Ext(name) == ".csv" {
		for _, row := range must(csv.NewReader(bytes.NewReader(data)).ReadAll())[1:] {
			add(row[column])
		}
		return times
	}
	for line := range bytes.Lines(data) {
		var row struct{ TS string }
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		add(row.TS)
	}
	return times
}

func TestGeneratorOnRealFiles(t *testing.T) {
	const day, taxi = 24 * time.Hour, "yellow_tripdata_sample_2019-03.csv"
	for _, c := range []struct {
		file         string
		column       int
		rule         Rule
		smallest     string
		late, strays int64
	}{
		{taxi, 1, Rule{Lag: 31 * day}, "1029h6m55s", 3016, 0},
		{taxi, 1, Rule{Lag: 31 * day, MaxJump: 7 * day}, "", 0, 1},
		{"stock_bars.jsonl", 0, Rule{Lag: 27 * time.Minute}, "28m0s", 114, 0},
		{"earthquakes.csv", 2, Rule{Lag: 26 * day}, "623h58m23.54s", 0, 0},
	} {
		times, g, late := realTimes(t, c.file, c.column), NewGenerator(c.rule), int64(0)
		for i, watermark := range watermarksAfter(t, &g, times, 256) {
			if times[i] < watermark {
				late++
			}
		}
		g.Settle()
		if late != c.late || g.Strays() != c.strays || (late == 0) != (g.SmallestLag() <= c.rule.Lag) ||
			c.smallest != "" && g.SmallestLag().String() != c.smallest {
			t.Errorf("%+v: %d late, %d strays, smallest lag %s", c, late, g.Strays(), g.SmallestLag())
		}
	}
}

func BenchmarkScan(b *testing.B) {
	random, times := rand.New(rand.NewPCG(5, 6)), make([]int64, 1<<15)
	for i := range times {
		times[i] = int64(i)*1000 + random.Int64N(50_000)
	}
	for b.Loop() {
		g := NewGenerator(Rule{Lag: time.Second, MinimumGap: time.Millisecond, MaxJump: time.Hour})
		for rest := times; len(rest) > 0; {
			n, _ := g.Scan(rest)
			rest = rest[n:]
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(times)), "ns/tuple")
}
