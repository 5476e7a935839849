package agg

import (
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// column works on one aggregate's cell in each row. Every change has a first
// phase, which runs user code and alters no slot, and a second, which cannot fail.
type column interface {
	// commit follows its feeder's stage, and addOne its feeder's extractOne.
	commit(rows []row, times []int64)
	addOne(r row, time int64)

	tryMerge(dst, src row)
	mergeRows(dst, src row)

	claim(claims []cellClaim) []cellClaim
	reset(r row)
	// heldBytes is the memory that the accumulators point to, of which so many are in use.
	heldBytes(used int) int64
	leaves(list []leaf) []leaf
}

// feeder is the first phase of adding tuples to a column, and all of it that needs their type.
type feeder[T any] interface {
	stage(values []T) (int, error)
	// tryAdd follows every feeder's extractOne, as a Custom add may write through a pointer.
	extractOne(value T)
	tryAdd(r row, value T)
}

// leaf is a column with a cell of its own.
type leaf interface {
	save(w *writer, table *rows, slots []Slot) error
	load(r *reader, table *rows, slots []Slot) error

	describe(w *writer)
	// addTo reports whether a record can write the cell as appendCell does.
	addTo(*codec.Record) bool
	appendCell(dst []byte, r row) ([]byte, error)
	cellReader(header *reader) (cellReader, error)
}

// rowReader writes the result of merging some rows to where it was bound.
type rowReader interface {
	readRows(rows []row) error
}

// tableParts is what an aggregate adds its parts to.
type tableParts[T any] struct {
	feeders feeders[T]
	columns columns
}

// feeders applies each operation to several feeders.
type feeders[T any] []feeder[T]

func (fs feeders[T]) stage(values []T) (staged int, failure error) {
	for _, f := range fs {
		if n, err := f.stage(values); err != nil {
			values, failure = values[:n], err
		}
	}
	return len(values), failure
}

func (fs feeders[T]) extractOne(value T) {
	for _, f := range fs {
		f.extractOne(value)
	}
}

func (fs feeders[T]) tryAdd(r row, value T) {
	for _, f := range fs {
		f.tryAdd(r, value)
	}
}

// columns applies each operation to several columns.
type columns []column

func (cs columns) commit(rows []row, times []int64) {
	for _, c := range cs {
		c.commit(rows, times)
	}
}

func (cs columns) addOne(r row, time int64) {
	for _, c := range cs {
		c.addOne(r, time)
	}
}

func (cs columns) tryMerge(dst, src row) {
	for _, c := range cs {
		c.tryMerge(dst, src)
	}
}

func (cs columns) mergeRows(dst, src row) {
	for _, c := range cs {
		c.mergeRows(dst, src)
	}
}

func (cs columns) claim(claims []cellClaim) []cellClaim {
	for _, c := range cs {
		claims = c.claim(claims)
	}
	return claims
}

func (cs columns) reset(r row) {
	for _, c := range cs {
		c.reset(r)
	}
}

func (cs columns) heldBytes(used int) (total int64) {
	for _, c := range cs {
		total += c.heldBytes(used)
	}
	return total
}

func (cs columns) leaves(list []leaf) []leaf {
	for _, c := range cs {
		list = c.leaves(list)
	}
	return list
}

// kernelColumn is the column of a kernel.
type kernelColumn[V, A, R any] struct {
	kernel  *kernel[V, A, R]
	cell    cell[A]
	encoder codec.Encoder[A]
	// held adds up the accumulators' sizes. Those without one may still point to a value, as that of [Last] does.
	held    state.Arrays
	sample  state.Sampler[A]
	in      operands[V]
	scratch A
	out     *R
	_       prefetch.Apart
}

// operands is what a column is about to fold: a batch of values, or one.
type operands[V any] struct {
	staged  []V
	pending V
}

// extractor is the feeder of a kernel's column.
type extractor[T, V any] struct {
	extract      func(T) V
	ignoresTuple bool
	to           *operands[V]
	// twin, if set, is where an earlier extractor with the same function stages its values.
	twin *[]V
}

// extracted is a feeder or writer that stages what a function makes of each tuple.
type extracted[T, V any] interface {
	extraction() (func(T) V, *[]V)
}

func (e *extractor[T, V]) extraction() (func(T) V, *[]V) { return e.extract, &e.to.staged }

// twinOf returns where an earlier feeder or writer keeps what extract makes, or nil. A function
// that several aggregates were given then runs once for them all.
func twinOf[T, V, C any](extract func(T) V, earlier []C) *[]V {
	closure := func(f func(T) V) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&f)) }
	for _, other := range earlier {
		if other, ok := any(other).(extracted[T, V]); ok {
			if theirs, staged := other.extraction(); closure(theirs) == closure(extract) {
				return staged
			}
		}
	}
	return nil
}

func (e *extractor[T, V]) stage(values []T) (n int, err error) {
	if e.twin != nil {
		e.to.staged = *e.twin
		return len(values), nil
	}
	e.to.staged = resized(e.to.staged, len(values))
	if e.ignoresTuple {
		return len(values), nil
	}
	defer panics.Into(&err)
	staged, extract := e.to.staged[:len(values)], e.extract
	for i := range values {
		n = i
		staged[i] = extract(values[i])
	}
	return len(values), nil
}

func (e *extractor[T, V]) extractOne(value T) { e.to.pending = e.extract(value) }
func (*extractor[T, V]) tryAdd(row, T)        {}

func (c *kernelColumn[V, A, R]) commit(rows []row, times []int64) {
	if c.kernel.foldSized != nil {
		c.kernel.foldSized(c.cell, rows, c.in.staged, times, &c.held)
		return
	}
	if c.kernel.fold != nil {
		c.kernel.fold(c.cell, rows, c.in.staged)
		if last := len(rows) - 1; c.sample.Due(len(rows)) && last >= 0 && rows[last] != nil {
			c.sample.Sample(*c.cell.in(rows[last]))
		}
		return
	}
	for i, r := range rows {
		if r == nil {
			continue
		}
		var time int64
		if times != nil {
			time = times[i]
		}
		c.addValue(c.cell.in(r), c.in.staged[i], time)
	}
}

func (c *kernelColumn[V, A, R]) addValue(acc *A, value V, time int64) {
	if c.kernel.size == nil {
		c.kernel.add(acc, value, time)
		if c.sample.Due(1) {
			c.sample.Sample(*acc)
		}
		return
	}
	before := c.kernel.size(acc)
	c.kernel.add(acc, value, time)
	c.held.Resize(before, c.kernel.size(acc))
}

func (c *kernelColumn[V, A, R]) sizeOf(acc *A) int64 {
	if c.kernel.size == nil {
		return 0
	}
	return c.kernel.size(acc)
}

func (c *kernelColumn[V, A, R]) set(r row, value A) {
	acc := c.cell.in(r)
	if c.kernel.size == nil {
		*acc = value
		c.sample.Observe(value)
		return
	}
	before := c.kernel.size(acc)
	*acc = value
	c.held.Resize(before, c.kernel.size(acc))
}

func (c *kernelColumn[V, A, R]) tryMerge(_, _ row) {}

func (c *kernelColumn[V, A, R]) heldBytes(used int) int64 {
	return c.held.Bytes() + c.sample.Pointed(used)
}

func (c *kernelColumn[V, A, R]) leaves(list []leaf) []leaf { return append(list, c) }

func (c *kernelColumn[V, A, R]) claim(claims []cellClaim) []cellClaim {
	c.encoder = codec.NewEncoder[A]()
	return append(claims, cellClaim{reflect.TypeFor[A](), &c.cell.offset})
}

func (c *kernelColumn[V, A, R]) addOne(r row, time int64) {
	c.addValue(c.cell.in(r), c.in.pending, time)
}

func (c *kernelColumn[V, A, R]) mergeRows(dst, src row) {
	acc := c.cell.in(dst)
	before := c.sizeOf(acc)
	c.kernel.merge(acc, c.cell.in(src))
	c.held.Resize(before, c.sizeOf(acc))
}

func (c *kernelColumn[V, A, R]) reset(r row) {
	var empty A
	c.held.Resize(c.sizeOf(c.cell.in(r)), 0)
	*c.cell.in(r) = empty
}

func (c *kernelColumn[V, A, R]) readRows(rows []row) (err error) {
	if len(rows) == 1 {
		*c.out, err = c.kernel.result(c.cell.in(rows[0]))
		return err
	}
	var empty A
	if c.kernel.merged != nil {
		c.scratch = c.kernel.merged(c.cell, rows)
	} else {
		c.scratch = empty
		for _, r := range rows {
			c.kernel.merge(&c.scratch, c.cell.in(r))
		}
	}
	*c.out, err = c.kernel.result(&c.scratch)
	c.scratch = empty
	return err
}

// save writes a chunk of accumulators at a time, which bounds the copy.
func (c *kernelColumn[V, A, R]) save(w *writer, table *rows, slots []Slot) error {
	accs := make([]A, min(len(slots), chunkLen))
	for ; len(slots) > 0; slots = slots[len(accs):] {
		accs = accs[:min(len(slots), chunkLen)]
		for i := range accs {
			accs[i] = *c.cell.in(table.at(slots[i]))
		}
		data, err := codec.Marshal(accs)
		if err != nil {
			return named(c.kernel.name, err)
		}
		w.block(data)
	}
	return nil
}

func (c *kernelColumn[V, A, R]) load(r *reader, table *rows, slots []Slot) error {
	for len(slots) > 0 {
		accs, err := readList[A](r, min(len(slots), chunkLen))
		if err != nil {
			return named(c.kernel.name, err)
		}
		for i := range accs {
			c.set(table.at(slots[i]), accs[i])
		}
		slots = slots[len(accs):]
	}
	return nil
}
