package timeparse

import (
	"cmp"
	"time"
)

// Trail is what an input's rows so far say about the next one's time: its year,
// and which it is of a local time that occurs twice. The zero value precedes the first row.
type Trail struct {
	// Years counts the turns of the year, and Month is that of the latest row.
	Years, Month int

	// Turn is the instant at which clocks go back near the latest rows, and Reached the furthest of those.
	Turn, Reached int64
	// Same counts the rows at Reached, and Before those of the instant that is a whole change of the clocks earlier.
	Same, Before int
	// Unproven is a repeated time that was taken for the first, while no row has shown a second.
	Unproven int64
	// Doubt is the first repeated time that the order of the rows left open.
	Doubt int64
}

// Doubtful returns a local time, as if in UTC, that occurs twice and that the rows so far could not place.
func (t Trail) Doubtful() (time.Time, bool) {
	wall := cmp.Or(t.Doubt, t.Unproven)
	return time.Unix(wall, 0).UTC(), wall != 0
}

// Memory keeps a parser's [Trail]. Few times need it: those without a year, and local ones near a change of the clocks.
type Memory interface {
	// Recall returns the trail before the present row.
	Recall() Trail
	// Keep takes the trail after it.
	Keep(Trail)
}

// Remember makes the parser take its times as the rows of one input, in their order.
func (p *Parser) Remember(m Memory) { p.memory = m }

// yearOf returns the year of a date that has none.
func (p *Parser) yearOf(month, day int) int {
	if p.memory == nil || month < 1 || month > 12 {
		return p.year
	}
	t := p.memory.Recall()
	switch step := month - t.Month; {
	case t.Month == 0:
	case step <= -6 && (p.Flow != Falling || step == -11 && t.Years < 0):
		t.Years++
	case step >= 6 && p.Flow == Falling, step == 11 && t.Years > 0 && day >= 25: // the latter is a straggler from the old year
		t.Years--
	}
	t.Month = month
	p.memory.Keep(t)
	return p.year + t.Years
}

// fold is a change of a zone's clocks, which repeats some local times if they go back.
type fold struct {
	// turn is its instant, and before and after are the offsets.
	turn, before, after int64
}

func (f fold) shift() int64 { return f.before - f.after }

func (f fold) repeats(wall int64) bool { return wall-f.before < f.turn && wall-f.after >= f.turn }

// near reports whether a row at wall says something about the repeated times.
func (f fold) near(wall int64) bool {
	const margin = 3 * 60 * 60
	return f.shift() > 0 && wall-f.before < f.turn+f.shift()+margin && wall-f.after >= f.turn-f.shift()-margin
}

// offset is the zone's when its clocks show wall. A time that is skipped or repeated takes the one from before.
func (f fold) offset(wall int64) int64 {
	if wall-f.before >= f.turn && wall-f.after >= f.turn {
		return f.after
	}
	return f.before
}

// foldAt returns the change within a day of wall. With none, its offsets are equal.
func (p *Parser) foldAt(wall int64) fold {
	if p.zone == time.UTC {
		return fold{}
	}
	earlier := time.Unix(wall-day, 0).In(p.zone)
	_, before := earlier.Zone()
	_, after := time.Unix(wall+day, 0).In(p.zone).Zone()
	f := fold{before: int64(before), after: int64(after)}
	if before != after {
		_, end := earlier.ZoneBounds()
		f.turn = end.Unix()
	}
	return f
}

// place returns the seconds since the epoch at which the zone's clocks show wall.
func (p *Parser) place(wall int64) int64 {
	f := p.foldAt(wall)
	if p.memory == nil || !f.near(wall) {
		return wall - f.offset(wall)
	}
	t := p.memory.Recall()
	at := t.advance(wall, f, p.Habits)
	p.memory.Keep(t)
	return at
}

// leastJitter is how far back, in seconds, a time may step in any input without showing that the clocks did.
const leastJitter = 60

// advance places a row near a fold: of two instants, it takes the first that is not behind the rows before it.
func (t *Trail) advance(wall int64, f fold, h Habits) int64 {
	at, forward := wall-f.offset(wall), int64(1)
	repeated, later := f.repeats(wall), wall-f.after
	if h.Flow == Falling {
		forward = -1
		if repeated {
			at, later = later, at
		}
	}
	slack := min(max(2*h.Jitter, leastJitter), f.shift()/2-1)
	behind := func(instant int64) bool { return t.Turn == f.turn && (t.Reached-instant)*forward > slack }
	// With a row or a set of rows for each hour, the repeated one shows only as twice as many.
	surplus := at == t.Reached && t.Same == t.Before
	switch {
	case repeated && h.Flow == Unordered:
		t.Doubt = cmp.Or(t.Doubt, wall)
		return at
	case t.Turn != f.turn, !repeated && behind(at):
		*t = Trail{Years: t.Years, Month: t.Month, Turn: f.turn, Reached: at, Doubt: cmp.Or(t.Doubt, t.Unproven)}
	case repeated && behind(later):
		t.Doubt, t.Reached, t.Same, t.Before = cmp.Or(t.Doubt, wall), at, 0, 0
	case repeated && (behind(at) || surplus):
		at, t.Unproven = later, 0
		if surplus && t.Before > 1 || at == t.Reached && t.Same == t.Before {
			t.Doubt = cmp.Or(t.Doubt, wall)
		}
	}
	switch step := (at - t.Reached) * forward; {
	case step == 0:
		t.Same++
	case step == f.shift():
		t.Reached, t.Same, t.Before = at, 1, t.Same
	case step > 0:
		t.Reached, t.Same, t.Before = at, 1, 0
	}
	if repeated && at != later && (t.Reached < f.turn) == (forward > 0) {
		t.Unproven = cmp.Or(t.Unproven, wall)
	}
	return at
}

// LearnsFromOrder reports whether any time can depend on the rows before it.
func (p *Parser) LearnsFromOrder() bool { return p.zone != time.UTC || p.year != 0 }

// FlowOf returns how some times of consecutive rows run, and their jitter.
func (p *Parser) FlowOf(texts []string) (_ Flow, jitter int64) {
	const stride = 15 * 60 // less is jitter
	clock := *p
	clock.zone, clock.memory, clock.minute = time.UTC, nil, minuteCache{}
	var (
		seen             bool
		anchor, last     int64
		ups, downs       int
		mostUp, mostDown int64
		everUp, everDown bool
	)
	for _, text := range texts {
		nanos, err := clock.Parse(text)
		if err != nil {
			continue
		}
		wall := nanos / 1e9
		if f := p.foldAt(wall); f.repeats(wall) && seen {
			wall = min(max(last, f.turn+f.after), f.turn+f.before) // a step within it shows nothing
		}
		if !seen || p.year != 0 && max(wall-last, last-wall) > 180*day {
			seen, anchor, last = true, wall, wall
		}
		if step := wall - last; max(step, -step) < stride {
			mostUp, mostDown = max(mostUp, step), max(mostDown, -step)
		}
		everUp, everDown, last = everUp || wall > last, everDown || wall < last, wall
		if wall-anchor >= stride {
			ups, anchor = ups+1, wall
		} else if anchor-wall >= stride {
			downs, anchor = downs+1, wall
		}
	}
	switch {
	case everDown && !everUp, downs > 0 && downs >= 2*ups:
		return Falling, mostUp
	case ups >= 2*downs:
		return Rising, mostDown
	}
	return Unordered, 0
}
