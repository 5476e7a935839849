package windowop

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/window"
)

// Grid cuts event time into cells, at each instant at which something may report.
type Grid struct {
	step int64
	// windows is nil if the instants are aligned to the epoch.
	windows *window.Spec
	// recent has the last two cells, as tuples that are out of order go back and forth between them.
	recent [2]Cell
}

// Cell is the span [From, To) between two instants.
type Cell struct {
	From, To int64
	// reports has the instants at which its tuples are first in an early result, if the grid follows windows.
	reports []int64
}

// Steps returns a grid that is aligned to the epoch. A step of zero makes each instant a cell.
func Steps(step time.Duration) Grid { return Grid{step: max(int64(step), 1)} }

// StepsIn returns the grid of valid windows' bounds, and of each step after a window's start.
func StepsIn(spec window.Spec, step time.Duration) Grid {
	g := Steps(step)
	if windows, _, _ := spec.Around(0); len(windows) != 1 || windows[0] != [2]int64{math.MinInt64, math.MaxInt64} {
		g.windows = &spec
	}
	return g
}

// At returns the cell of a time. It is valid until the next call.
func (g *Grid) At(t int64) *Cell {
	if c := &g.recent[0]; t >= c.From && t < c.To {
		return c
	}
	return g.find(t)
}

func (g *Grid) find(t int64) *Cell {
	c := &g.recent[0]
	if g.step == 1 && g.windows == nil {
		c.From, c.To = t, after(t, 1)
		return c
	}
	g.recent[0], g.recent[1] = g.recent[1], g.recent[0]
	switch {
	case t >= c.From && t < c.To:
	case g.windows == nil:
		into := t % g.step
		if into < 0 {
			into += g.step
		}
		c.From, c.To = max(t, math.MinInt64+into)-into, after(t, g.step-into)
	default:
		g.findInWindows(t, c)
	}
	return c
}

func (g *Grid) findInWindows(t int64, c *Cell) {
	windows, from, to := g.windows.Around(t)
	*c = Cell{from, to, c.reports[:0]}
	for _, bounds := range windows {
		last := t - int64(uint64(t-bounds[0])%uint64(g.step))
		next := after(last, g.step)
		c.From, c.To = max(c.From, last), min(c.To, next)
		if next < bounds[1] {
			c.reports = append(c.reports, next)
		}
	}
	slices.Sort(c.reports)
	c.reports = slices.Compact(c.reports)
}

// reportsOf returns the instants at which the tuples of a cell are first in an early result.
func (g *Grid) reportsOf(c *Cell) []int64 {
	if g.windows == nil {
		c.reports = append(c.reports[:0], c.To)
	}
	return c.reports
}

// reportsAt reports whether a window that is open at an instant gives an early result then.
func (g *Grid) reportsAt(start, instant int64) bool {
	return g.windows == nil || start < instant && uint64(instant-start)%uint64(g.step) == 0
}

func after(t, span int64) int64 { return min(t, math.MaxInt64-span) + span }
