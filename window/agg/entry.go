package agg

import (
	"fmt"
	"unsafe"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
)

// rowsHolder lets Weir's own operators save and load a table's accumulators one at a time.
type rowsHolder = state.Holder[state.Rows] //nolint:unused // package state calls its promoted method

// tableRows has a header of the layout and each leaf's shape. A row is its cells in that order, and then its gaps.
type tableRows struct {
	table *slotTable
	// record writes all the cells at once. It is nil if one needs more than an encoder.
	record *codec.Record
}

func (t tableRows) KeepsValues() bool { return t.table.keepsValues }

func (t tableRows) Header() []byte {
	w := newWriter(rowsFormat, t.table.layout)
	for _, c := range t.table.leaves {
		c.describe(w)
	}
	return w.finish()
}

func (t tableRows) Append(dst []byte, slot Slot) ([]byte, error) {
	dst, err := t.appendCells(dst, t.table.rows.at(slot))
	if t.table.gaps == nil {
		return append(dst, 0), err
	}
	missed := t.table.gaps[slot]
	return append(codec.AppendInt(dst, int64(len(missed))), missed...), err // 0 and 1 are their own encoding
}

// appendCells goes cell by cell where there is no record, and to name the aggregate that has failed.
func (t tableRows) appendCells(dst []byte, r row) (_ []byte, err error) {
	if t.record != nil {
		if longer, err := t.record.Append(dst, unsafe.Pointer(r)); err == nil {
			return longer, nil
		}
	}
	for i := 0; i < len(t.table.leaves) && err == nil; i++ {
		dst, err = t.table.leaves[i].appendCell(dst, r)
	}
	return dst, err
}

func newTableRows(t *slotTable) tableRows {
	record := new(codec.Record)
	for _, c := range t.leaves {
		if !c.addTo(record) {
			return tableRows{t, nil}
		}
	}
	return tableRows{t, record}
}

func readGaps(in *codec.Input) gaps {
	var marks []byte
	for count := in.Int(); count > 0 && in.Err() == nil; count-- {
		marks = append(marks, byte(in.Int()))
	}
	return gaps(marks)
}

func (t tableRows) Reader(header []byte) (func(*codec.Input, Slot), error) {
	r, err := newReader(header, rowsFormat, &t.table.traits)
	if err != nil {
		return nil, err
	}
	cells := make([]cellReader, len(r.leaves))
	for i, p := range r.leaves {
		if p.now != nil {
			cells[i], err = t.table.leaves[p.now.leaf].cellReader(r)
		} else {
			cells[i], err = p.skipCell, r.skip(p.blocks(1))
		}
		if err != nil {
			return nil, err
		}
	}
	return func(in *codec.Input, slot Slot) {
		row := t.table.rows.at(slot)
		for _, read := range cells {
			read(in, row)
		}
		if t.table.gaps != nil {
			t.table.gaps.close(slot)
		}
		t.table.gaps.add(slot, r.gapsNow(readGaps(in)))
	}, nil
}

// cellReader replaces a cell with the next value.
type cellReader func(*codec.Input, row)

// skipCell is the cellReader of a leaf that is gone.
func (p *part) skipCell(in *codec.Input, _ row) {
	if p.kind != groupKind {
		in.Skip()
		return
	}
	for count := in.Int(); count > 0 && in.Err() == nil; count-- {
		in.Skip()
		for _, inner := range leavesOf(p.parts, nil) {
			inner.skipCell(in, nil)
		}
		readGaps(in)
	}
}

func readDecoder[V any](header *reader) (decoder codec.Decoder[V], err error) {
	shape, err := header.block()
	if err != nil {
		return decoder, err
	}
	return codec.UpgradeDecoder[V](shape, header.rules)
}

func (c *kernelColumn[V, A, R]) describe(w *writer) { w.block(c.encoder.Shape()) }

func (c *kernelColumn[V, A, R]) addTo(r *codec.Record) bool {
	return c.encoder.AddTo(r, c.cell.offset)
}

func (c *kernelColumn[V, A, R]) appendCell(dst []byte, r row) ([]byte, error) {
	dst, err := c.encoder.Append(dst, c.cell.in(r))
	return dst, named(c.kernel.name, err)
}

func (c *kernelColumn[V, A, R]) cellReader(header *reader) (cellReader, error) {
	decoder, err := readDecoder[A](header)
	if err != nil {
		return nil, named(c.kernel.name, err)
	}
	acc := new(A)
	return func(in *codec.Input, r row) {
		decoder.Read(in, acc)
		c.set(r, *acc)
	}, nil
}

func (c *groupColumn[T, G, R]) describe(w *writer) {
	w.block(c.encoder.Shape())
	w.block((*state.Held(c.inner)).Header())
}

func (*groupColumn[T, G, R]) addTo(*codec.Record) bool { return false }

func (c *groupColumn[T, G, R]) appendCell(dst []byte, r row) (_ []byte, err error) {
	members := c.cell.in(r).members
	dst = codec.AppendInt(dst, int64(len(members)))
	for i := 0; i < len(members) && err == nil; i++ {
		if dst, err = c.encoder.Append(dst, &members[i]); err == nil {
			dst, err = (*state.Held(c.inner)).Append(dst, members[i].slot)
		}
	}
	return dst, err
}

func (c *groupColumn[T, G, R]) cellReader(header *reader) (cellReader, error) {
	decoder, err := readDecoder[member[G]](header)
	if err != nil {
		return nil, fmt.Errorf("agg.GroupBy: %w", err)
	}
	innerHeader, err := header.block()
	if err != nil {
		return nil, err
	}
	upgrade.Give(c.inner, header.rules)
	readInner, err := (*state.Held(c.inner)).Reader(innerHeader)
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
			readInner(in, m.slot)
		}
	}, err
}
