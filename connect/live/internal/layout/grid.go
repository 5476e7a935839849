package layout

import (
	"cmp"
	"math"
	"slices"
)

const (
	orderingSweeps = 12
	aligningSweeps = 8
)

// grid holds the columns, each from top to bottom.
type grid [][]*cell

// cell is a box, or with no height the slot by which an edge crosses a column.
type cell struct {
	column    int
	y, height float64
	wanted    float64
	in, out   []*hop
}

// hop is the part of an edge between two neighbouring columns.
type hop struct {
	from, to   *cell
	fromY, toY float64
}

func (h *hop) start() float64 { return h.from.y + h.fromY }
func (h *hop) end() float64   { return h.to.y + h.toY }

func (g grid) add(column int, height float64) *cell {
	c := &cell{column: column, height: height}
	g[column] = append(g[column], c)
	return c
}

func (g grid) link(from, to *cell, fromY, toY float64) (chain []*hop) {
	for from != to {
		h := &hop{from: from, fromY: fromY, to: to, toY: toY}
		if from.column+1 < to.column {
			h.to, h.toY = g.add(from.column+1, 0), 0
		}
		from.out, h.to.in, chain = append(from.out, h), append(h.to.in, h), append(chain, h)
		from, fromY = h.to, 0
	}
	return chain
}

// arrange gives every cell its place, and returns the bottom of the lowest.
func (g grid) arrange() float64 {
	for _, column := range g {
		stack(column)
	}
	var best grid
	fewest := math.MaxInt
	for sweep := range orderingSweeps {
		g.sweep(sweep%2 == 0, true)
		if count := g.crossings(); count < fewest {
			best, fewest = nil, count
			for _, column := range g {
				best = append(best, slices.Clone(column))
			}
		}
	}
	copy(g, best)
	for sweep := range aligningSweeps {
		g.sweep(sweep%2 == 1, false)
	}
	top, bottom := math.Inf(1), 0.0
	cells := slices.Concat(g...)
	for _, c := range cells {
		top = min(top, c.y)
	}
	for _, c := range cells {
		c.y = math.Round(c.y - top + margin)
		bottom = max(bottom, c.y+c.height)
	}
	return bottom
}

// sweep moves each column in turn toward the one before it.
func (g grid) sweep(rightward, reorder bool) {
	for i := range g {
		column := g[i]
		if !rightward {
			column = g[len(g)-1-i]
		}
		for _, c := range column {
			c.wanted = c.y + c.pull(rightward)
		}
		if reorder {
			slices.SortStableFunc(column, func(a, b *cell) int { return cmp.Compare(a.wanted+a.height/2, b.wanted+b.height/2) })
		}
		stack(column)
	}
}

// pull is how far the cell should move to be centred on its neighbours of one side.
// Boxes line up by their middles: ports sit at different heights, and following
// them would make a chain into a staircase.
func (c *cell) pull(fromLeft bool) float64 {
	hops := c.out
	if fromLeft {
		hops = c.in
	}
	sum := 0.0
	for _, h := range hops {
		drop := h.end() - h.start()
		if h.from.height > 0 && h.to.height > 0 {
			// The ports still count a little, to order the consumers of one box.
			drop = h.to.y + h.to.height/2 - h.from.y - h.from.height/2 + (h.toY-h.fromY)/1000
		}
		sum += drop
	}
	if fromLeft {
		sum = -sum
	}
	return sum / float64(max(len(hops), 1))
}

// stack puts the cells, in order and without overlap, as near as it can to where
// they want to be. This is isotonic regression, by pooling adjacent violators.
func stack(column []*cell) {
	type pool struct {
		first      int
		sum, count float64
	}
	var pools []pool
	offsets := make([]float64, len(column))
	for i, c := range column {
		if i > 0 {
			above, gap := column[i-1], float64(slotGap)
			if above.height > 0 && c.height > 0 {
				gap = boxGap
			}
			offsets[i] = offsets[i-1] + above.height + gap
		}
		p := pool{i, c.wanted - offsets[i], 1}
		for len(pools) > 0 {
			last := pools[len(pools)-1]
			if last.sum/last.count <= p.sum/p.count {
				break
			}
			p, pools = pool{last.first, last.sum + p.sum, last.count + p.count}, pools[:len(pools)-1]
		}
		pools = append(pools, p)
	}
	for _, p := range pools {
		for i := p.first; i < p.first+int(p.count); i++ {
			column[i].y = p.sum/p.count + offsets[i]
		}
	}
}

func (g grid) crossings() (count int) {
	for _, column := range g {
		var hops []*hop
		for _, c := range column {
			hops = append(hops, c.out...)
		}
		for i, a := range hops {
			for _, b := range hops[:i] {
				if (a.start()-b.start())*(a.end()-b.end()) < 0 {
					count++
				}
			}
		}
	}
	return count
}
