package agg

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/footprint"
)

type timed[V any] struct {
	value V
	time  int64
}

// collection is values in order of arrival.
type collection[V any] struct {
	items    []timed[V]
	indirect int64 // the bytes that the values point to
}

func (c *collection[V]) add(v V, time int64, weigh func(*V) int64) {
	c.items = append(c.items, timed[V]{v, time})
	c.indirect += weigh(&c.items[len(c.items)-1].value)
}

func (c *collection[V]) merge(later *collection[V]) {
	c.items = append(c.items, later.items...)
	c.indirect += later.indirect
}

func (c *collection[V]) size() int64 { return footprint.Slice(c.items) + c.indirect }

func (c *collection[V]) oldestFirst() ([]V, error) {
	items := c.items
	byTime := func(a, b timed[V]) int { return cmp.Compare(a.time, b.time) }
	if !slices.IsSortedFunc(items, byTime) {
		items = slices.Clone(items)
		slices.SortStableFunc(items, byTime)
	}
	return project(items, func(item *timed[V]) V { return item.value }), nil
}

// project returns a new list of a part of each element, or nil for none.
func project[E, P any](list []E, part func(*E) P) []P {
	if len(list) == 0 {
		return nil
	}
	parts := make([]P, len(list))
	for i := range list {
		parts[i] = part(&list[i])
	}
	return parts
}

// Collect lists the values, oldest first.
func Collect[T, V any](value func(T) V) Aggregate[T, []V] { return collect("Collect", value) }

func collect[T, V any](name string, value func(T) V) Aggregate[T, []V] {
	weigh := footprint.Weigher[V]()
	return aggregateOf(value, &kernel[V, collection[V], []V]{
		name:   name,
		add:    func(c *collection[V], v V, time int64) { c.add(v, time, weigh) },
		merge:  (*collection[V]).merge,
		result: (*collection[V]).oldestFirst,
		size:   (*collection[V]).size,

		keepsValues: true,
	})
}

// Concat joins strings, oldest first. It is the sum of strings.
func Concat[T any](value func(T) string) Aggregate[T, string] {
	return Map(collect("Concat", value), func(parts []string) (string, error) { return strings.Join(parts, ""), nil })
}

// CollectArgMin lists the values of all tuples with the least rank, oldest first.
func CollectArgMin[T any, K cmp.Ordered, V any](rank func(T) K, value func(T) V) Aggregate[T, []V] {
	return collectExtreme("CollectArgMin", rankWith(rank, value), least)
}

// CollectArgMax lists the values of all tuples with the greatest rank, oldest first.
func CollectArgMax[T any, K cmp.Ordered, V any](rank func(T) K, value func(T) V) Aggregate[T, []V] {
	return collectExtreme("CollectArgMax", rankWith(rank, value), greatest)
}

// leaders is the values that share the most extreme rank so far.
type leaders[K cmp.Ordered, V any] struct {
	rank   K
	values collection[V]
}

// admits reports whether values of a rank belong, and drops any that they beat.
func (l *leaders[K, V]) admits(rank K, want direction) bool {
	order := compareToward(want, rank, l.rank)
	if len(l.values.items) == 0 || order > 0 {
		*l = leaders[K, V]{rank: rank}
		return true
	}
	return order == 0
}

func collectExtreme[T any, K cmp.Ordered, V any](name string, extract func(T) ranked[K, V], want direction) Aggregate[T, []V] {
	weigh := footprint.Weigher[V]()
	return aggregateOf(extract, &kernel[ranked[K, V], leaders[K, V], []V]{
		name: name,
		add: func(l *leaders[K, V], r ranked[K, V], time int64) {
			if l.admits(r.rank, want) {
				l.values.add(r.value, time, weigh)
			}
		},
		merge: func(dst, src *leaders[K, V]) {
			if len(src.values.items) > 0 && dst.admits(src.rank, want) {
				dst.values.merge(&src.values)
			}
		},
		result: func(l *leaders[K, V]) ([]V, error) { return l.values.oldestFirst() },
		size:   func(l *leaders[K, V]) int64 { return l.values.size() },
	})
}
