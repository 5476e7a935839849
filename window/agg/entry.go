package agg

import (
	"fmt"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
)

// Rows lets Weir's own operators save and load the table's accumulators one at a time.
func (t *Table[T, R]) Rows() state.Rows { return tableRows[T, R]{t} }

// tableRows has a header of the layout and each column's shape. A row is its cells in that order.
type tableRows[T, R any] struct{ *Table[T, R] }

func (t tableRows[T, R]) Header() []byte {
	w := newWriter(rowsFormat, t.layout)
	t.columns.describe(w)
	return w.finish()
}

func (t tableRows[T, R]) Append(dst []byte, slot Slot) ([]byte, error) {
	return t.columns.appendCell(dst, t.rows.at(slot))
}

func (t tableRows[T, R]) Reader(header []byte) (func(*codec.Input, Slot), error) {
	r, err := newReader(header, rowsFormat, t.layout)
	if err != nil {
		return nil, err
	}
	read, err := t.columns.cellReader(r)
	return func(in *codec.Input, slot Slot) { read(in, t.rows.at(slot)) }, err
}

// cellReader replaces a cell with the next value.
type cellReader func(*codec.Input, row)

func (cs columns[T]) describe(w *writer) {
	for _, c := range cs {
		c.describe(w)
	}
}

func (cs columns[T]) appendCell(dst []byte, r row) (_ []byte, err error) {
	for _, c := range cs {
		if dst, err = c.appendCell(dst, r); err != nil {
			break
		}
	}
	return dst, err
}

func (cs columns[T]) cellReader(header *reader) (_ cellReader, err error) {
	readers := make([]cellReader, len(cs))
	for i, c := range cs {
		if readers[i], err = c.cellReader(header); err != nil {
			return nil, err
		}
	}
	return func(in *codec.Input, r row) {
		for _, read := range readers {
			read(in, r)
		}
	}, nil
}

func readDecoder[V any](header *reader) (decoder codec.Decoder[V], err error) {
	shape, err := header.block()
	if err != nil {
		return decoder, err
	}
	return codec.NewDecoder[V](shape)
}

func (c *kernelColumn[T, V, A, R]) describe(w *writer) { w.block(c.encoder.Shape()) }

func (c *kernelColumn[T, V, A, R]) appendCell(dst []byte, r row) ([]byte, error) {
	dst, err := c.encoder.Append(dst, c.cell.in(r))
	if err != nil {
		return dst, fmt.Errorf("agg.%s: %w", c.name, err)
	}
	return dst, nil
}

func (c *kernelColumn[T, V, A, R]) cellReader(header *reader) (cellReader, error) {
	decoder, err := readDecoder[A](header)
	if err != nil {
		return nil, fmt.Errorf("agg.%s: %w", c.name, err)
	}
	acc := new(A)
	return func(in *codec.Input, r row) {
		decoder.Read(in, acc)
		c.set(r, *acc)
	}, nil
}

func (c *groupColumn[T, G, R]) describe(w *writer) {
	w.block(c.encoder.Shape())
	c.inner.columns.describe(w)
}

func (c *groupColumn[T, G, R]) appendCell(dst []byte, r row) (_ []byte, err error) {
	members := c.cell.in(r).members
	dst = codec.AppendInt(dst, int64(len(members)))
	for i := 0; i < len(members) && err == nil; i++ {
		if dst, err = c.encoder.Append(dst, &members[i]); err == nil {
			dst, err = c.inner.columns.appendCell(dst, c.inner.rows.at(members[i].slot))
		}
	}
	return dst, err
}

func (c *groupColumn[T, G, R]) cellReader(header *reader) (cellReader, error) {
	decoder, err := readDecoder[member[G]](header)
	if err != nil {
		return nil, fmt.Errorf("agg.GroupBy: %w", err)
	}
	readInner, err := c.inner.columns.cellReader(header)
	m := new(member[G])
	return func(in *codec.Input, r row) {
		set := c.cell.in(r)
		c.empty(set)
		for count := in.Int(); count > 0 && in.Err() == nil; count-- {
			decoder.Read(in, m)
			if m.Count < 1 || set.find(m.Key) >= 0 {
				in.Fail(errDamaged)
				return
			}
			m.slot, c.arrivals = c.inner.New(), max(c.arrivals, m.First+1)
			c.add(set, *m)
			readInner(in, c.inner.rows.at(m.slot))
		}
	}, err
}
