package live

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
)

func plotOf(t *testing.T, points []Point, point func(Point) Point) (plotState, weir.Report) {
	t.Helper()
	p := weir.New("plotted")
	page := NewPage(p)
	Plot(page, "title", weir.FromSlice(p, points), point)
	report, err := p.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return page.plots[0].state(), report
}

func same(p Point) Point { return p }

func at(millis int) time.Time { return time.UnixMilli(int64(millis)) }

func TestPlotIsBounded(t *testing.T) {
	var points []Point
	for window := range 500 {
		for key := range 20 {
			points = append(points, Point{strings.Repeat("é", 1000) + strconv.Itoa(key), at(window), 1})
		}
	}
	state, _ := plotOf(t, points, same)
	if len(state.Series) != maxSeries || state.LeftOut != 500*(20-maxSeries) {
		t.Fatalf("%d series, %d left out", len(state.Series), state.LeftOut)
	}
	for _, line := range state.Series {
		if len(line.Name) > 2*maxNameBytes || len(line.Samples) != maxPoints || line.Samples[maxPoints-1].Millis != 499 {
			t.Errorf("%q has %v", line.Name, line.Samples)
		}
	}
}

func TestPlotShowsTheLargestSeriesInLastingColours(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	chart, peaks, colours := newPlot("title"), map[string]float64{}, map[string]int{}
	for window := range 50 {
		for _, key := range random.Perm(300)[:100] {
			name, value := strconv.Itoa(key), random.NormFloat64()*float64(key)
			chart.addAll([]Point{{name, at(window), value}}, time.Time{})
			peaks[name] = max(peaks[name], math.Abs(value))
		}
		want := slices.SortedFunc(maps.Keys(peaks), func(a, b string) int { return cmp.Compare(peaks[b], peaks[a]) })[:maxSeries]
		shown, used := map[string]int{}, map[int]bool{}
		for i, line := range chart.state().Series {
			if before, stayed := colours[line.Name]; line.Name != want[i] || stayed && before != line.Colour || used[line.Colour] {
				t.Fatalf("window %d: series %d is %s in colour %d, want %s; the colours were %v", window, i, line.Name, line.Colour, want[i], colours)
			}
			shown[line.Name], used[line.Colour] = line.Colour, true
		}
		colours = shown
		if len(shown) != maxSeries {
			t.Fatalf("window %d: %v", window, shown)
		}
	}
}

func TestSilentSeriesMakeRoom(t *testing.T) {
	var points []Point
	for key := range maxSeries {
		points = append(points, Point{strconv.Itoa(key), at(0), 1})
	}
	for window := range 2 * maxPoints {
		points = append(points, Point{"new", at(window), 1})
	}
	if state, _ := plotOf(t, points, same); len(state.Series) != 1 || state.Series[0].Name != "new" {
		t.Errorf("got %v", state.Series)
	}
}

func TestPlotSortsReplacesAndSkips(t *testing.T) {
	points := []Point{{"a", at(3), 1}, {"panic", at(4), 1}, {"a", at(1), 2}, {"a", at(3), 5}, {"a", at(6), math.NaN()}, {"a", at(7), math.Inf(1)}, {"panic", at(8), 1}}
	state, report := plotOf(t, points, func(p Point) Point {
		if p.Series == "panic" {
			panic("no such point")
		}
		return p
	})
	if len(state.Series) != 1 || !slices.Equal(state.Series[0].Samples, []sample{{1, 2}, {3, 5}}) || state.NotNumbers != 2 {
		t.Errorf("got %v", state.Series)
	}
	if dropped := report.Operator("plot").Dropped; dropped["plot function panicked"] != 2 || len(report.Restarts) > 0 {
		t.Errorf("dropped %v, restarts %v", dropped, report.Restarts)
	}
}

func TestPlotComesAndGoesAndAllowsAFallback(t *testing.T) {
	store := supervisor.Memory()
	run := func(plotted bool) weir.Report {
		p := weir.New("saved", weir.WithCheckpoints(store, 0))
		if stream := weir.NewFeed[Point](p).Stream().Named("in"); plotted {
			Plot(NewPage(p), "title", stream, same)
		}
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		report, err := run.Suspend(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
	run(true)
	run(false)
	newest := run(true).Checkpoints.ID
	if err := errors.Join(store.Open(t.Context()), store.Save(t.Context(), newest+1, []byte("damaged")), store.Close()); err != nil {
		t.Fatal(err)
	}
	if c := run(true).Checkpoints; len(c.Damaged) != 1 || c.ResumedFrom != newest {
		t.Errorf("got %+v", c)
	}
}

// BenchmarkPlot gives the cost of a result, in windows of a thousand keys.
func BenchmarkPlot(b *testing.B) {
	points := make([]Point, b.N)
	keys := make([]string, 1000)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	for i := range points {
		points[i] = Point{keys[i%len(keys)], at(i / len(keys)), 1}
	}
	p := weir.New("bench")
	Plot(NewPage(p), "title", weir.FromSlice(p, points), same)
	b.ResetTimer()
	if _, err := p.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
}
