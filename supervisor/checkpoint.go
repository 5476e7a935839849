package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/weir/weir/internal/codec"
)

var (
	// ErrDamaged marks bytes that are not a whole checkpoint.
	ErrDamaged = errors.New("damaged checkpoint")
	// ErrNewerFormat marks a checkpoint that a later version of Weir wrote.
	ErrNewerFormat = errors.New("checkpoint in a newer format")
)

// A Checkpoint is the state of a pipeline at one consistent cut of its input.
type Checkpoint struct {
	// ID rises with each checkpoint of a store.
	ID uint64
	// Pipeline is the pipeline's name.
	Pipeline string
	// Taken is when the checkpoint was made. It is decoded in UTC.
	Taken time.Time
	// Initial marks a checkpoint made before any input was read, and Finished
	// one made after all of it was processed.
	Initial, Finished bool
	// Operators holds each operator's state.
	Operators []OperatorState
}

// OperatorState is one operator's share of a checkpoint.
type OperatorState struct {
	// Name matches the state to an operator, and Kind says what sort of operator saved it.
	Name, Kind string
	// Watermark is in nanoseconds since the Unix epoch.
	Watermark int64
	// Parts holds the state itself.
	Parts []Part
}

// A Part is a named piece of state that only its operator interprets.
type Part struct {
	Name string
	Data []byte
}

// A checkpoint is the msgpack array [magic, version, header sum, body, sum].
// The header, which ends with its own sum, is the same in every version: that
// is what tells a newer format from a damaged version number.
const (
	formatVersion = 2
	magic         = "\x95\xafweir-checkpoint"
	wordLen       = 5 // a msgpack uint32
	headerLen     = len(magic) + 2*wordLen
)

// Encode returns the checkpoint in the current format. Each part is copied once.
func (c *Checkpoint) Encode() ([]byte, error) { return (&Manifest{Checkpoint: *c}).Encode() }

// Encode returns the manifest in the current format.
func (m *Manifest) Encode() ([]byte, error) {
	buf := bytes.NewBuffer(appendHeader(make([]byte, 0, headerLen+m.maxBodyLen()+wordLen), formatVersion))
	if err := m.writeBody(buf); err != nil {
		return nil, fmt.Errorf("encode checkpoint %d: %w", m.ID, err)
	}
	return appendSum(buf.Bytes()), nil
}

// Decode reads what [Checkpoint.Encode] wrote, in this version or an earlier one. Its error
// matches [ErrDamaged] or [ErrNewerFormat]. The parts of the result share data's memory.
func Decode(data []byte) (*Checkpoint, error) {
	m, err := DecodeManifest(data)
	if err != nil {
		return nil, err
	}
	if len(m.Extents) > 0 {
		return nil, errOnlyManifest
	}
	return &m.Checkpoint, nil
}

var errOnlyManifest = fmt.Errorf("%w: it is only a manifest, and must be read through the store that has its segments", ErrNewerFormat)

// DecodeManifest is [Decode] for a checkpoint that may name segments.
func DecodeManifest(data []byte) (*Manifest, error) {
	switch {
	case len(data) < headerLen:
		return nil, fmt.Errorf("%w: it has only %d bytes", ErrDamaged, len(data))
	case string(data[:len(magic)]) != magic:
		return nil, fmt.Errorf("%w: it does not begin as a checkpoint does", ErrDamaged)
	case !endsInSum(data[:headerLen]):
		return nil, fmt.Errorf("%w: the header's checksum does not match", ErrDamaged)
	}
	version := binary.BigEndian.Uint32(data[len(magic)+1:])
	switch {
	case version > formatVersion:
		return nil, fmt.Errorf("%w: it has version %d and this program reads up to %d; upgrade Weir", ErrNewerFormat, version, formatVersion)
	case version == 0:
		return nil, fmt.Errorf("%w: there is no format version 0", ErrDamaged)
	case len(data) < headerLen+wordLen || !endsInSum(data):
		return nil, fmt.Errorf("%w: the checksum does not match, so it was changed or cut short", ErrDamaged)
	}
	body := data[headerLen : len(data)-wordLen]
	if err := codec.Validate(body); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	m, err := readBody(body, version)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return m, nil
}

func appendHeader(dst []byte, version uint32) []byte {
	return appendSum(appendWord(append(dst, magic...), version))
}

func appendWord(dst []byte, n uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, msgpcode.Uint32), n)
}

func appendSum(data []byte) []byte { return appendWord(data, checksum(data)) }

func endsInSum(data []byte) bool {
	end := len(data) - wordLen
	return data[end] == msgpcode.Uint32 && binary.BigEndian.Uint32(data[end+1:]) == checksum(data[:end])
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }
