package agg

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/upgrade"
)

// A snapshot is a format byte, the layout, numbers and blocks, the gaps if there are any, and a checksum.
const (
	tableFormat   = 1
	slidingFormat = 2
	rowsFormat    = 3
)

var errDamaged = errors.New("agg: the saved state is damaged")

type writer struct{ data []byte }

func newWriter(format byte, layout []string) *writer {
	w := &writer{data: []byte{format}}
	w.number(len(layout))
	for _, name := range layout {
		w.block([]byte(name))
	}
	return w
}

func (w *writer) number(n int) { w.data = binary.AppendUvarint(w.data, uint64(n)) }

func (w *writer) block(data []byte) {
	w.number(len(data))
	if need := len(w.data) + len(data); need > cap(w.data) {
		// append grows large slices by only a quarter.
		w.data = append(make([]byte, 0, 2*need), w.data...)
	}
	w.data = append(w.data, data...)
}

func (w *writer) finish() []byte {
	return binary.LittleEndian.AppendUint32(w.data, crc32.ChecksumIEEE(w.data))
}

type reader struct {
	data  []byte
	rules *upgrade.Rules
	match
}

func newReader(data []byte, format byte, of *traits) (*reader, error) {
	end := len(data) - crc32.Size
	if end < 1 || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, errDamaged
	}
	if data[0] != format {
		return nil, fmt.Errorf("agg: the saved state has format %d, not %d: it is of another kind of window or a newer version", data[0], format)
	}
	r := &reader{data: data[1:end], rules: upgrade.Of(of)}
	count, err := r.number()
	if err != nil {
		return nil, err
	}
	var saved []string
	for range count {
		name, err := r.block()
		if err != nil {
			return nil, err
		}
		saved = append(saved, string(name))
	}
	r.match, err = matchLayouts(saved, of.layout, r.rules)
	return r, err
}

func (r *reader) number() (int, error) {
	n, width := binary.Uvarint(r.data)
	if width <= 0 || n > math.MaxInt32 {
		return 0, errDamaged
	}
	r.data = r.data[width:]
	return int(n), nil
}

func (r *reader) block() ([]byte, error) {
	n, err := r.number()
	if err != nil || n > len(r.data) {
		return nil, errDamaged
	}
	block := r.data[:n]
	r.data = r.data[n:]
	return block, nil
}

func (r *reader) skip(blocks int) (err error) {
	for ; blocks > 0 && err == nil; blocks-- {
		_, err = r.block()
	}
	return err
}

// readList decodes a block that must hold count elements.
func readList[E any](r *reader, count int) ([]E, error) {
	block, err := r.block()
	if err != nil {
		return nil, err
	}
	var list []E
	if err := codec.Upgrade(block, &list, r.rules); err != nil {
		return nil, err
	}
	if len(list) != count {
		return nil, errDamaged
	}
	return list, nil
}
