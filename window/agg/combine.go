package agg

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/footprint"
)

// Binding ties an aggregate to one field of the result struct R. [Field] makes one.
type Binding[T, R any] struct {
	part       Aggregate[T, R]
	start, end uintptr // the field's bytes within R
}

// Field sends the result of a to a field of R, for [Into]. The function must
// return the address of a field of its argument and do nothing else. Checkpoints
// know the aggregate by the name of the field, unless it is [Named].
func Field[T, R, F any](field func(*R) *F, a Aggregate[T, F]) Binding[T, R] {
	if field == nil {
		return Binding[T, R]{part: invalid[T, R]("Field", nilFunction)}
	}
	start, ok := offsetOf(field)
	if !ok {
		return Binding[T, R]{part: invalid[T, R]("Field", fmt.Sprintf(
			"the function must return the address of a field of %v itself, not one behind a pointer, slice or map", reflect.TypeFor[R]()))}
	}
	inherited := inheritedFrom(&a)
	inherited.layout = inField(fieldPath(reflect.TypeFor[R](), start, reflect.TypeFor[F]()), a.layout)
	return Binding[T, R]{start: start, end: start + reflect.TypeFor[F]().Size(), part: Aggregate[T, R]{
		traits:       inherited,
		columns:      func(to *tableParts[T], readers *rowReaders, out *R) { a.columns(to, readers, field(out)) },
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *R) { a.queueColumns(to, readers, field(out)) },
	}}
}

// offsetOf proves that field stays inside R, so that its address can be taken
// once per table and a copy of R is a whole result.
func offsetOf[R, F any](field func(*R) *F) (offset uintptr, ok bool) {
	defer func() {
		if recover() != nil {
			ok = false
		}
	}()
	whole := new(R)
	base, address := reflect.ValueOf(whole).Pointer(), reflect.ValueOf(field(whole)).Pointer()
	return address - base, address >= base && address-base+reflect.TypeFor[F]().Size() <= reflect.TypeFor[R]().Size()
}

// Into computes several aggregates at once, each into a field of the struct R.
func Into[T, R any](fields ...Binding[T, R]) Aggregate[T, R] {
	if len(fields) == 0 {
		return invalid[T, R]("Into", "no fields")
	}
	fields = slices.Clone(fields)
	var all traits
	for i, f := range fields {
		part := inheritedFrom(&f.part)
		for j, earlier := range fields[:i] {
			if f.start < earlier.end && earlier.start < f.end {
				part.err = fmt.Errorf("it writes to the same place as field %d", j+1)
			}
		}
		if part.err != nil {
			part.err = fmt.Errorf("agg.Into: field %d: %w", i+1, part.err)
		}
		include(&all, part)
	}
	return Aggregate[T, R]{
		traits: all,
		columns: func(to *tableParts[T], readers *rowReaders, out *R) {
			for _, f := range fields {
				f.part.columns(to, readers, out)
			}
		},
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *R) {
			for _, f := range fields {
				f.part.queueColumns(to, readers, out)
			}
		},
	}
}

// All computes a list of aggregates at once. Each result is a new slice.
// Checkpoints tell those of one kind apart by their order, unless they are [Named].
func All[T, R any](aggregates ...Aggregate[T, R]) Aggregate[T, []R] {
	aggregates = slices.Clone(aggregates)
	var all traits
	for i, a := range aggregates {
		part := inheritedFrom(&a)
		if part.err != nil {
			part.err = fmt.Errorf("agg.All: aggregate %d: %w", i+1, part.err)
		}
		include(&all, part)
	}
	publish := func(results []R, out *[]R) finisher {
		return func() error {
			*out = slices.Clone(results)
			return nil
		}
	}
	return Aggregate[T, []R]{
		traits: all,
		columns: func(to *tableParts[T], readers *rowReaders, out *[]R) {
			results := make([]R, len(aggregates))
			for i, a := range aggregates {
				a.columns(to, readers, &results[i])
			}
			readers.add(publish(results, out))
		},
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *[]R) {
			results := make([]R, len(aggregates))
			to.queue.fixed += 2*footprint.Slice(results) + readerBytes
			for i, a := range aggregates {
				a.queueColumns(to, readers, &results[i])
			}
			readers.add(publish(results, out))
		},
	}
}

// Map passes each result of a through convert.
func Map[T, R, S any](a Aggregate[T, R], convert func(R) (S, error)) Aggregate[T, S] {
	if convert == nil {
		return invalid[T, S]("Map", nilFunction)
	}
	publish := func(in *R, out *S) finisher {
		return func() (err error) {
			*out, err = convert(*in)
			return err
		}
	}
	var none S
	return asOne(none, false, Aggregate[T, S]{
		traits: inheritedFrom(&a),
		columns: func(to *tableParts[T], readers *rowReaders, out *S) {
			in := new(R)
			a.columns(to, readers, in)
			readers.add(publish(in, out))
		},
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *S) {
			in := new(R)
			to.queue.fixed += footprint.Each[R](1) + readerBytes
			a.queueColumns(to, readers, in)
			readers.add(publish(in, out))
		},
	})
}

// finisher is a reader that computes a result from those of earlier readers.
type finisher func() error

func (f finisher) readRows([]row) error { return f() }
func (f finisher) read() error          { return f() }

// Maybe is the result of an [Optional] aggregate.
type Maybe[R any] struct {
	// Value is the aggregate's result.
	Value R
	// Valid is false if the aggregate saw no value, or missed some because an upgrade added it.
	Valid bool
}

// Optional tells an aggregate of no values from one whose result is zero. It
// belongs inside the [Where] or [Present] that leaves values out.
func Optional[T, R any](a Aggregate[T, R]) Aggregate[T, Maybe[R]] {
	flag := aggregateOf(func(T) struct{} { return struct{}{} }, &kernel[struct{}, bool, bool]{
		name:   "Optional",
		add:    func(seen *bool, _ struct{}, _ int64) { *seen = true },
		merge:  func(dst, src *bool) { *dst = *dst || *src },
		result: func(seen *bool) (bool, error) { return *seen, nil },
		fold: func(acc cell[bool], rows []row, _ []struct{}) {
			for _, r := range rows {
				if r != nil {
					*acc.in(r) = true
				}
			}
		},
		ignoresTuple: true,
	})
	both := Into(
		Field(func(m *Maybe[R]) *R { return &m.Value }, a),
		Field(func(m *Maybe[R]) *bool { return &m.Valid }, flag),
	)
	both.layout = slices.Concat(a.layout, namedLike(flag.layout, a.layout)) // the fields of Maybe name nothing
	return Fallback(both, Maybe[R]{})
}
