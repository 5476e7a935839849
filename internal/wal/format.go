package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// A log is a head file and segments, each named after the position of its first
// byte. A segment is a run of frames, and a frame is what one sync made durable:
//
//	length, checksum of the body, checksum of these two with the log's identity and the frame's position, body
//
// Numbers are big-endian. A frame is written only once the one before is synced, so only the last can be torn.
const (
	frameHeaderLen = 12
	sectorLen      = 512
	headMagic      = "weir-log"
	formatVersion  = 1
)

// ErrDamaged marks a log that has lost or changed bytes.
var ErrDamaged = errors.New("the log is damaged")

var (
	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// head says which segments must be there. It fits a sector and is
// overwritten in place, so changing it is atomic and needs no free space.
type head struct {
	Identity uint64
	// First and Last are the positions of segments. The log reaches at least to End.
	First, Last, End int64
}

func (h head) encode() []byte {
	data, _ := binary.Append(append([]byte(headMagic), formatVersion), order, h) // its size is fixed
	return order.AppendUint32(data, checksum(data))
}

func decodeHead(data []byte) (h head, err error) {
	sumAt := len(data) - 4
	if sumAt <= len(headMagic) || !bytes.HasPrefix(data, []byte(headMagic)) || order.Uint32(data[sumAt:]) != checksum(data[:sumAt]) {
		return h, fmt.Errorf("%w: its head is missing, changed or cut short", ErrDamaged)
	}
	if version := data[len(headMagic)]; version != formatVersion {
		return h, fmt.Errorf("it has format %d and this program reads %d; upgrade Weir", version, formatVersion)
	}
	if _, err := binary.Decode(data[len(headMagic)+1:sumAt], order, &h); err != nil {
		return h, fmt.Errorf("%w: its head is too short", ErrDamaged)
	}
	return h, nil
}

// identity tells one log from another, and ties each frame to its log.
type identity uint64

func (id identity) headerSum(header []byte, at int64) uint32 {
	return checksum(append(order.AppendUint64(order.AppendUint64(make([]byte, 0, 24), uint64(id)), uint64(at)), header[:8]...))
}

func (id identity) appendFrame(dst, body []byte, at int64) []byte {
	dst = order.AppendUint32(order.AppendUint32(dst, uint32(len(body))), checksum(body))
	return append(order.AppendUint32(dst, id.headerSum(dst[len(dst)-8:], at)), body...)
}

// frameLen returns the length of the frame that data begins with, or 0 unless its header is sound.
func (id identity) frameLen(data []byte, at int64) int {
	if len(data) < frameHeaderLen || order.Uint32(data) == 0 || order.Uint32(data[8:]) != id.headerSum(data, at) {
		return 0
	}
	return frameHeaderLen + int(order.Uint32(data))
}

// body returns that of the frame that data begins with, or nil unless it is whole.
func (id identity) body(data []byte, at int64) []byte {
	length := id.frameLen(data, at)
	if length == 0 || length > len(data) || order.Uint32(data[4:]) != checksum(data[frameHeaderLen:length]) {
		return nil
	}
	return data[frameHeaderLen:length]
}

// torn reports whether a segment ends in a write that a crash interrupted, given
// the offset of a frame that is not whole. Such a write is cut short or has a
// blank sector, and nothing follows it. Any other change is damage.
func (id identity) torn(segment []byte, start int64, offset int) bool {
	rest := segment[offset:]
	length := id.frameLen(rest, start+int64(offset))
	if len(rest) < max(length, frameHeaderLen) {
		return true
	}
	if length > 0 && length < len(rest) {
		return false
	}
	for later := offset + 1; later < len(segment); later++ {
		if id.frameLen(segment[later:], start+int64(later)) > 0 {
			return false
		}
	}
	// Without a header, it is the header that must have a blank part.
	for from := offset; from < offset+max(length, frameHeaderLen); {
		to := min(from-from%sectorLen+sectorLen, len(segment))
		ofSoundHeader := length > 0 && to <= offset+frameHeaderLen // whose first bytes are mostly zero anyway
		if !ofSoundHeader && !slices.ContainsFunc(segment[from:to], func(b byte) bool { return b != 0 }) {
			return true
		}
		from = to
	}
	return false
}

// The body of a queue's frame is a run of records: the payload's length times two, plus
// one if there is an id, as a varint; the id's digest and time, if so; and the payload.
func appendRecord(dst []byte, id *sentID, payload []byte) []byte {
	if id == nil {
		return append(binary.AppendUvarint(dst, uint64(len(payload))<<1), payload...)
	}
	return append(id.appendTo(binary.AppendUvarint(dst, uint64(len(payload))<<1|1)), payload...)
}

func decodeRecords(body []byte) (payloads [][]byte, ids []sentID, err error) {
	for len(body) > 0 {
		word, n := binary.Uvarint(body)
		length, idLen := word>>1, int(word&1)*sentIDLen
		if n <= 0 || length+uint64(n+idLen) > uint64(len(body)) {
			return nil, nil, fmt.Errorf("%w: a record is longer than its frame", ErrDamaged)
		}
		if idLen > 0 {
			ids = append(ids, decodeSentID(body[n:]))
		}
		body = body[n+idLen:]
		payloads, body = append(payloads, body[:length]), body[length:]
	}
	return payloads, ids, nil
}
