package live

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// plot is shared by the sink and the page's readers, who hold the lock only to copy it.
type plot struct {
	title string

	mu sync.Mutex
	// series are in order of arrival.
	series []*series
	byName map[string]*series
	// floor is at most the least peak, so most small newcomers are turned away without a search.
	floor float64
	// step counts how often newest has risen. Silence is measured in steps,
	// because the plot does not know how long a window is.
	newest, step int64
	// results counts those with a number, and notNumbers the others.
	results, notNumbers int64
	// colours has the series that were last shown. Each keeps its place for as long as it is shown.
	colours [maxSeries]*series
}

type series struct {
	name              string
	samples           []sample // by time
	peak              float64
	lastStep, results int64
}

type sample struct {
	Millis int64   `json:"t"`
	Value  float64 `json:"v"`
}

func newPlot(title string) *plot {
	return &plot{title: title, newest: math.MinInt64, byName: map[string]*series{}}
}

func (p *plot) addAll(points []Point, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, point := range points {
		if point.At.IsZero() {
			point.At = now
		}
		if math.IsNaN(point.Value) || math.IsInf(point.Value, 0) {
			p.notNumbers++
		} else {
			p.add(shorten(point.Series), sample{point.At.UnixMilli(), point.Value})
		}
	}
}

func (p *plot) add(name string, s sample) {
	p.results++
	if s.Millis > p.newest {
		p.newest = s.Millis
		p.step++
		p.remove(func(line *series) bool { return p.step-line.lastStep > maxPoints })
	}
	line := p.byName[name]
	if line == nil {
		if !p.makeRoom(math.Abs(s.Value)) {
			return
		}
		// The name may be a slice of something much larger.
		line = &series{name: strings.Clone(name)}
		p.series, p.byName[line.name] = append(p.series, line), line
	}
	line.lastStep = p.step
	line.results++
	line.put(s)
	p.floor = min(p.floor, line.peak)
}

// makeRoom reports whether a new series of some size is kept, if need be in place of the smallest.
func (p *plot) makeRoom(size float64) bool {
	if len(p.series) < maxCandidates {
		return true
	}
	if size <= p.floor {
		return false
	}
	smallest := slices.MinFunc(p.series, func(a, b *series) int { return cmp.Compare(a.peak, b.peak) })
	p.floor = smallest.peak
	if size <= p.floor {
		return false
	}
	p.remove(func(line *series) bool { return line == smallest })
	return true
}

func (p *plot) remove(leaves func(*series) bool) {
	p.series = slices.DeleteFunc(p.series, func(line *series) bool {
		gone := leaves(line)
		if gone {
			delete(p.byName, line.name)
		}
		return gone
	})
}

func (line *series) put(s sample) {
	i, found := slices.BinarySearchFunc(line.samples, s.Millis, func(s sample, millis int64) int { return cmp.Compare(s.Millis, millis) })
	var lost sample
	if found {
		lost, line.samples[i] = line.samples[i], s
	} else {
		line.samples = slices.Insert(line.samples, i, s)
	}
	if len(line.samples) > maxPoints {
		lost, line.samples = line.samples[0], line.samples[1:]
	}
	line.peak = max(line.peak, math.Abs(s.Value))
	if math.Abs(lost.Value) == line.peak {
		line.peak = 0
		for _, kept := range line.samples {
			line.peak = max(line.peak, math.Abs(kept.Value))
		}
	}
}

type plotState struct {
	Title      string        `json:"title"`
	Series     []seriesState `json:"series"`
	LeftOut    int64         `json:"leftOut"`
	NotNumbers int64         `json:"notNumbers"`
}

type seriesState struct {
	Name    string   `json:"name"`
	Colour  int      `json:"colour"`
	Samples []sample `json:"samples"`
}

func (p *plot) state() plotState {
	p.mu.Lock()
	defer p.mu.Unlock()
	shown := slices.SortedStableFunc(slices.Values(p.series), func(a, b *series) int { return cmp.Compare(b.peak, a.peak) })
	shown = shown[:min(len(shown), maxSeries)]
	for colour, line := range p.colours {
		if !slices.Contains(shown, line) {
			p.colours[colour] = nil
		}
	}
	drawn := plotState{Title: p.title, LeftOut: p.results, NotNumbers: p.notNumbers, Series: []seriesState{}}
	for _, line := range shown {
		colour := slices.Index(p.colours[:], line)
		if colour < 0 {
			colour = slices.Index(p.colours[:], nil)
			p.colours[colour] = line
		}
		drawn.Series, drawn.LeftOut = append(drawn.Series, seriesState{line.name, colour, slices.Clone(line.samples)}), drawn.LeftOut-line.results
	}
	return drawn
}
