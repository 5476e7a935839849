package agg

// Each of these is its column's read in a loop, with the state in local variables.

func (c *countReader) slide(by stretch, to resultList) bool {
	out, count := fieldOf(to, c.out), c.span.tail-c.span.head
	for i := range by.pushes {
		count += 1 - by.pops
		out.set(i, count)
	}
	return true
}

func (fast intSumReader[N]) slide(by stretch, to resultList) bool {
	c, s := fast.column, fast.column.span
	if c.behind() && fast.read() != nil || int64(len(c.packed)) < s.split-s.head {
		return c.slideReading(fast, by, to)
	}
	out, values, packed := fieldOf(to, c.out), c.values, c.packed
	back, tail, oldest := c.back, s.tail, s.split-s.head-1
	for i := range by.pushes {
		back = back.plus(widen(*values.at(tail + int64(i))))
		sum := back
		oldest -= by.pops
		if oldest >= 0 {
			sum = sum.plus(widen(packed[oldest]))
		}
		if widen(N(sum.lo)) != sum {
			return false
		}
		out.set(i, N(sum.lo))
	}
	c.back, c.folded = back, tail+int64(by.pushes)
	return true
}

func (fast floatSumReader[N]) slide(by stretch, to resultList) bool {
	c, s := fast.column, fast.column.span
	if c.behind() && fast.read() != nil {
		return false
	}
	out, values, front := fieldOf(to, c.out), c.values, c.front
	back, tail, oldest := c.back, s.tail, s.split-s.head-1
	for i := range by.pushes {
		back = back.add(float64(*values.at(tail + int64(i))))
		sum := back
		oldest -= by.pops
		if oldest >= 0 {
			sum = front[oldest].plus(sum)
		}
		out.set(i, N(sum.float()))
	}
	c.back, c.folded = back, tail+int64(by.pushes)
	return true
}

func (fast *extremeReader[V]) slide(by stretch, to resultList) bool {
	c, s, want := fast.column, fast.column.span, fast.want
	if c.behind() && fast.read() != nil {
		return false
	}
	out, values, steps := fieldOf(to, c.out), c.values, c.steps
	back, head, tail := c.back, s.head, s.tail
	for i := range by.pushes {
		back = back.with(*values.at(tail + int64(i)), want)
		for head += by.pops; len(steps) > 0 && steps[len(steps)-1].position < head; {
			steps = steps[:len(steps)-1]
		}
		e := back
		if len(steps) > 0 {
			e = e.with(steps[len(steps)-1].value, want)
		}
		out.set(i, e.value)
	}
	c.back, c.folded, c.steps = back, tail+int64(by.pushes), c.steps[:len(steps)]
	return true
}
