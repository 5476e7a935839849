package agg

import (
	"cmp"
	"unsafe"
)

// Min gives the least value. As with the built-in min, a NaN makes the result NaN.
func Min[T any, V cmp.Ordered](value func(T) V) Aggregate[T, V] {
	return aggregateOf(value, extremeKernel[V]("Min", least))
}

// Max gives the greatest value. As with the built-in max, a NaN makes the result NaN.
func Max[T any, V cmp.Ordered](value func(T) V) Aggregate[T, V] {
	return aggregateOf(value, extremeKernel[V]("Max", greatest))
}

// direction says which extreme is wanted.
type direction bool

const (
	least    direction = false
	greatest direction = true
)

type extreme[V cmp.Ordered] struct {
	value V
	seen  bool
}

func (e extreme[V]) with(v V, want direction) extreme[V] {
	switch {
	case !e.seen:
	case want == greatest:
		v = max(e.value, v)
	default:
		v = min(e.value, v)
	}
	return extreme[V]{v, true}
}

// or returns the extreme, or v if there is none yet.
func (e extreme[V]) or(v V) V {
	if e.seen {
		v = e.value
	}
	return v
}

// beats reports that v certainly leaves e as it is. A tie might not: zeros have signs.
func (e extreme[V]) beats(v V, want direction) bool {
	if want == greatest {
		return v < e.value && e.seen
	}
	return v > e.value && e.seen
}

func extremeKernel[V cmp.Ordered](name string, want direction) *kernel[V, extreme[V], V] {
	return &kernel[V, extreme[V], V]{
		name: name,
		add:  func(e *extreme[V], v V, _ int64) { *e = e.with(v, want) },
		merge: func(dst, src *extreme[V]) {
			if src.seen {
				*dst = dst.with(src.value, want)
			}
		},
		result: func(e *extreme[V]) (V, error) { return e.value, nil },
		fold:   func(acc cell[extreme[V]], rows []row, values []V) { foldExtreme(acc, rows, values, want) },
		merged: func(acc cell[extreme[V]], rows []row) (e extreme[V]) {
			for _, r := range rows {
				if part := acc.in(r); part.seen {
					e = e.with(part.value, want)
				}
			}
			return e
		},
		fastReader: func(c *stackColumn[V, extreme[V], V]) queueReader { return &extremeReader[V]{c, want} },
	}
}

func foldExtreme[V cmp.Ordered](acc cell[extreme[V]], rows []row, values []V, want direction) {
	values = values[:len(rows)]
	// Numbers go without a branch, which a new extreme would mispredict.
	if unsafe.Sizeof(values[0]) <= 8 && want == greatest {
		for i, r := range rows {
			if r != nil {
				e := acc.in(r)
				*e = extreme[V]{max(e.or(values[i]), values[i]), true}
			}
		}
		return
	}
	if unsafe.Sizeof(values[0]) <= 8 {
		for i, r := range rows {
			if r != nil {
				e := acc.in(r)
				*e = extreme[V]{min(e.or(values[i]), values[i]), true}
			}
		}
		return
	}
	for i, r := range rows {
		if r != nil {
			if e := acc.in(r); !e.beats(values[i], want) {
				*e = e.with(values[i], want)
			}
		}
	}
}

// extremeReader is stackColumn.read with the comparison inlined.
type extremeReader[V cmp.Ordered] struct {
	column *stackColumn[V, extreme[V], V]
	want   direction
}

func (fast *extremeReader[V]) read() error {
	c, s, want := fast.column, fast.column.span, fast.want
	if c.epoch != s.epoch {
		fast.findSteps()
	}
	e := c.back
	for p := c.folded; p < s.tail; p++ {
		e = e.with(*c.values.at(p), want)
	}
	c.back, c.folded = e, s.tail
	for top := len(c.steps) - 1; top >= 0; top-- {
		if oldest := &c.steps[top]; oldest.position >= s.head {
			e = e.with(oldest.value, want)
			break
		}
		c.steps = c.steps[:top]
	}
	*c.out = e.value
	return nil
}

func (fast *extremeReader[V]) findSteps() {
	c, s, want := fast.column, fast.column.span, fast.want
	c.restack()
	steps, values := c.steps[:0], c.values
	var e extreme[V]
	for p := s.split - 1; p >= s.head; p-- {
		if v := *values.at(p); !e.beats(v, want) {
			e = e.with(v, want)
			steps = append(steps, step[V]{e.value, p})
		}
	}
	c.steps, c.epoch = steps, s.epoch
}
