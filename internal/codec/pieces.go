package codec

import (
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A piece is a part of a value that is written in one go. An [Encoder] takes the pieces of its type in one loop, which
// is several times as fast as following the plan into each field. Both write the same bytes.
type piece struct {
	kind pieceKind
	// code is the header of a struct.
	code   byte
	depth  int
	offset uintptr
	plan   *plan
}

type pieceKind uint8

const (
	pieceHeader pieceKind = iota
	pieceInt64
	pieceUint64
	pieceString
	pieceByPlan
)

func appendPieces(pieces []piece, p *plan, offset uintptr, depth int) []piece {
	next := piece{kind: pieceByPlan, depth: depth, offset: offset, plan: p}
	switch {
	case p.form == formInt && p.size == 8:
		next.kind = pieceInt64
	case p.form == formUint && p.size == 8:
		next.kind = pieceUint64
	case p.form == formString:
		next.kind = pieceString
	case p.form == formStruct && len(p.fields) < arrayFamily.fixedCount && depth < MaxDepth:
		pieces = append(pieces, piece{kind: pieceHeader, code: msgpcode.FixedArrayLow | byte(len(p.fields))})
		for _, f := range p.fields {
			pieces = appendPieces(pieces, f.plan, offset+f.offset, depth+1)
		}
		return pieces
	}
	return append(pieces, next)
}

func encodePieces(dst []byte, pieces []piece, value unsafe.Pointer) (_ []byte, err error) {
	for i := 0; i < len(pieces) && err == nil; i++ {
		switch next := &pieces[i]; next.kind {
		case pieceHeader:
			dst = append(dst, next.code)
		case pieceInt64:
			if n := *(*int64)(unsafe.Add(value, next.offset)); n >= 0 {
				dst = appendUint(dst, uint64(n))
			} else {
				dst = appendInt(dst, n)
			}
		case pieceUint64:
			dst = appendUint(dst, *(*uint64)(unsafe.Add(value, next.offset)))
		case pieceString:
			dst, err = appendRaw(dst, &strFamily, *(*string)(unsafe.Add(value, next.offset)))
		case pieceByPlan:
			dst, err = encode(dst, next.plan, unsafe.Add(value, next.offset), next.depth)
		}
	}
	return dst, err
}

func (d *decoder) decodePieces(pieces []piece, value unsafe.Pointer) {
	for i := range pieces {
		switch next := &pieces[i]; next.kind {
		case pieceHeader:
			d.tuple(int(next.code - msgpcode.FixedArrayLow))
		case pieceInt64:
			*(*int64)(unsafe.Add(value, next.offset)) = d.signed(8)
		default:
			d.decode(next.plan, unsafe.Add(value, next.offset), next.depth)
		}
	}
}

// Record writes several values that lie together, as their encoders would in turn, but faster. The zero value has none.
type Record struct{ pieces []piece }

// AddTo adds a T at an offset to a record, and reports false if it cannot be saved.
func (e *encoder[T]) AddTo(r *Record, offset uintptr) bool {
	if e.err == nil {
		r.pieces = appendPieces(r.pieces, e.root, offset, 1)
	}
	return e.err == nil
}

// Append appends the values at an address. Its error does not say which failed.
func (r *Record) Append(dst []byte, at unsafe.Pointer) ([]byte, error) {
	return encodePieces(dst, r.pieces, at)
}
