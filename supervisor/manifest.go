package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// A SegmentStore is a [Store] that can also keep segments: immutable pieces of state that
// several checkpoints share. A run then saves only what has changed, and gives Save a [Manifest].
// Its Load returns what [Assemble] does, so that a loaded checkpoint stands alone.
//
// The run deletes the segments that no stored checkpoint names. A segment whose name starts
// with "kept-" holds a manifest, and stays, with the segments of that, until someone removes it.
type SegmentStore interface {
	Store
	// LoadManifest is Load for exactly the bytes that Save was given.
	LoadManifest(ctx context.Context, id uint64) ([]byte, error)
	// SaveSegment stores data, usually up to 4 MiB, under a new name of digits, lower-case letters
	// and hyphens. It must be durable before a later Save is. It keeps no reference to data.
	SaveSegment(ctx context.Context, name string, data []byte) error
	// LoadSegment returns bytes that become the caller's, or an error that matches [io/fs.ErrNotExist].
	LoadSegment(ctx context.Context, name string) ([]byte, error)
	// ListSegments returns the names of all segments, in any order.
	ListSegments(ctx context.Context) ([]string, error)
	// DeleteSegment removes a segment, if it is there.
	DeleteSegment(ctx context.Context, name string) error
}

// A Manifest is a checkpoint as it is stored: each part is its Data, followed by its extents in order.
type Manifest struct {
	Checkpoint
	Extents []Extent
}

// An Extent is the end of a segment, as a piece of a part.
type Extent struct {
	// Operator and Part are indexes into the checkpoint.
	Operator, Part int
	Segment        string
	// From is where the piece starts in the segment. Size and Sum, a CRC-32C, are of the whole segment.
	From, Size int
	Sum        uint32
}

// Read returns the extent's bytes. If the segment is missing or changed, the error matches [ErrDamaged].
func (e Extent) Read(ctx context.Context, store SegmentStore) ([]byte, error) {
	data, err := store.LoadSegment(ctx, e.Segment)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: its segment %s is missing", ErrDamaged, e.Segment)
	case err != nil:
		return nil, err
	case len(data) != e.Size || checksum(data) != e.Sum:
		return nil, fmt.Errorf("%w: its segment %s was changed or cut short", ErrDamaged, e.Segment)
	}
	return data[e.From:], nil
}

func (m *Manifest) holds(e Extent) bool {
	return uint(e.Operator) < uint(len(m.Operators)) && uint(e.Part) < uint(len(m.Operators[e.Operator].Parts)) &&
		0 <= e.From && e.From <= e.Size && isSegmentName(e.Segment)
}

func isSegmentName(name string) bool {
	return name != "" && strings.Trim(name, "0123456789abcdefghijklmnopqrstuvwxyz-") == ""
}

// Assemble returns a checkpoint of the store with its segments copied in, for the store's Load.
// What it cannot read as a manifest it returns as it is, for [Decode] to say why.
func Assemble(ctx context.Context, store SegmentStore, id uint64) ([]byte, error) {
	data, err := store.LoadManifest(ctx, id)
	if err != nil {
		return nil, err
	}
	if m, _ := DecodeManifest(data); m != nil && len(m.Extents) > 0 {
		if err := m.readExtents(ctx, store, true); err != nil {
			return nil, err
		}
		return m.Encode()
	}
	return data, nil
}

// readExtents checks every segment, and may move their bytes into the parts.
func (m *Manifest) readExtents(ctx context.Context, store SegmentStore, copyIn bool) error {
	for _, e := range m.Extents {
		data, err := e.Read(ctx, store)
		if err != nil {
			// A running job deletes a segment only after the checkpoints that name it.
			if _, dropped := store.LoadManifest(ctx, m.ID); errors.Is(dropped, fs.ErrNotExist) {
				return dropped
			}
			return err
		}
		if part := &m.Operators[e.Operator].Parts[e.Part]; copyIn {
			part.Data = append(part.Data, data...)
		}
	}
	if copyIn {
		m.Extents = nil
	}
	return nil
}
