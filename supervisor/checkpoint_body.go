package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// The body is made of four kinds of array:
//
//	[id, pipeline, seconds, nanoseconds, initial, finished, [operator...], [extent...]]
//	[name, kind, watermark, [part...]]
//	[name, data]
//	[operator, part, segment, from, size, sum]
//
// Version 1 has no list of extents.
const (
	bodyFields     = 8
	operatorFields = 4
	partFields     = 2
	extentFields   = 6
)

// maxBodyLen lets Encode allocate once.
func (m *Manifest) maxBodyLen() int {
	const perValue = 9 // the longest msgpack number or length
	n := (1+bodyFields)*perValue + len(m.Pipeline)
	for _, op := range m.Operators {
		n += (1+operatorFields)*perValue + len(op.Name) + len(op.Kind)
		for _, part := range op.Parts {
			n += (1+partFields)*perValue + len(part.Name) + len(part.Data)
		}
	}
	for _, extent := range m.Extents {
		n += (1+extentFields)*perValue + len(extent.Segment)
	}
	return n
}

func (m *Manifest) writeBody(buf *bytes.Buffer) error {
	e := msgpack.NewEncoder(buf)
	err := errors.Join(e.EncodeArrayLen(bodyFields), e.EncodeUint(m.ID), e.EncodeString(m.Pipeline),
		e.EncodeInt(m.Taken.Unix()), e.EncodeInt(int64(m.Taken.Nanosecond())),
		e.EncodeBool(m.Initial), e.EncodeBool(m.Finished), e.EncodeArrayLen(len(m.Operators)))
	for _, op := range m.Operators {
		err = errors.Join(err, e.EncodeArrayLen(operatorFields), e.EncodeString(op.Name), e.EncodeString(op.Kind),
			e.EncodeInt(op.Watermark), e.EncodeArrayLen(len(op.Parts)))
		for _, part := range op.Parts {
			if uint64(len(part.Data)) > math.MaxUint32 {
				return fmt.Errorf("part %q of operator %q has %d bytes, and a part must be under 4 GiB", part.Name, op.Name, len(part.Data))
			}
			err = errors.Join(err, e.EncodeArrayLen(partFields), e.EncodeString(part.Name), e.EncodeBytes(part.Data))
		}
	}
	err = errors.Join(err, e.EncodeArrayLen(len(m.Extents)))
	for _, x := range m.Extents {
		err = errors.Join(err, e.EncodeArrayLen(extentFields), e.EncodeInt(int64(x.Operator)), e.EncodeInt(int64(x.Part)),
			e.EncodeString(x.Segment), e.EncodeInt(int64(x.From)), e.EncodeInt(int64(x.Size)), e.EncodeUint(uint64(x.Sum)))
	}
	return err
}

// A bodyReader keeps its first error and from then on reads zeros.
type bodyReader struct {
	body []byte
	rest *bytes.Reader // the decoder does not buffer a bytes.Reader, so this is its exact position
	err  error
	*msgpack.Decoder
}

// readBody needs a body that has passed codec.Validate: the library trusts lengths.
func readBody(body []byte, version uint32) (*Manifest, error) {
	rest := bytes.NewReader(body)
	r := &bodyReader{body: body, rest: rest, Decoder: msgpack.NewDecoder(rest)}
	if version == 1 {
		r.record(bodyFields - 1)
	} else {
		r.record(bodyFields)
	}
	m := &Manifest{Checkpoint: Checkpoint{
		ID:        readValue(r, r.DecodeUint64),
		Pipeline:  readValue(r, r.DecodeString),
		Taken:     time.Unix(readValue(r, r.DecodeInt64), readValue(r, r.DecodeInt64)).UTC(),
		Initial:   readValue(r, r.DecodeBool),
		Finished:  readValue(r, r.DecodeBool),
		Operators: readRecords(r, operatorFields, r.operator),
	}}
	if version > 1 {
		m.Extents = readRecords(r, extentFields, r.extent)
	}
	if r.err == nil && slices.ContainsFunc(m.Extents, func(e Extent) bool { return !m.holds(e) }) {
		return nil, errors.New("an extent is out of range")
	}
	return m, r.err
}

func (r *bodyReader) extent() Extent {
	return Extent{
		Operator: readValue(r, r.DecodeInt),
		Part:     readValue(r, r.DecodeInt),
		Segment:  readValue(r, r.DecodeString),
		From:     readValue(r, r.DecodeInt),
		Size:     readValue(r, r.DecodeInt),
		Sum:      readValue(r, r.DecodeUint32),
	}
}

func (r *bodyReader) operator() OperatorState {
	return OperatorState{
		Name:      readValue(r, r.DecodeString),
		Kind:      readValue(r, r.DecodeString),
		Watermark: readValue(r, r.DecodeInt64),
		Parts:     readRecords(r, partFields, r.part),
	}
}

func (r *bodyReader) part() Part {
	part := Part{Name: readValue(r, r.DecodeString)}
	if n := readValue(r, r.DecodeBytesLen); n >= 0 && r.err == nil {
		start := len(r.body) - r.rest.Len()
		part.Data = r.body[start : start+n : start+n]
		_, r.err = r.rest.Seek(int64(n), io.SeekCurrent)
	}
	return part
}

func (r *bodyReader) record(fields int) {
	if n := readValue(r, r.DecodeArrayLen); n != fields && r.err == nil {
		r.err = fmt.Errorf("a record has %d fields, not %d", n, fields)
	}
}

func readValue[T any](r *bodyReader, decode func() (T, error)) (v T) {
	if r.err == nil {
		v, r.err = decode()
	}
	return v
}

func readRecords[T any](r *bodyReader, fields int, decode func() T) []T {
	n := readValue(r, r.DecodeArrayLen)
	if n <= 0 || r.err != nil {
		return nil
	}
	if n > r.rest.Len()/(1+fields) {
		r.err = fmt.Errorf("%d records cannot fit in %d bytes", n, r.rest.Len())
		return nil
	}
	records := make([]T, n)
	for i := 0; i < n && r.err == nil; i++ {
		r.record(fields)
		records[i] = decode()
	}
	return records
}
