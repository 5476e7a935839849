package state

import (
	"iter"
	"sync/atomic"

	"github.com/weir/weir/internal/codec"
)

// Logged is state that is saved entry by entry, and that may move to disk. Its methods run in its operator's actor.
type Logged interface {
	// Open comes at each launch, before anything is loaded. The state must then be empty.
	Open(Env)
	// Cut returns what is not in an entry, such as the shapes of its types, and each shard's log.
	Cut() (header []byte, logs []*Log, err error)
	// Load reads a header, and returns what reads the next entry. Each comes once, oldest first, and may replace or add to an earlier one.
	Load(header []byte) (func(*codec.Input), error)
	// Restore reads the state as checkpoint format 1 had it.
	Restore(snapshot []byte) error
	// Relieve moves the state to disk if its [Quota] says so. No entry may be in use then.
	Relieve()
}

// Holder is embedded in a public type, to carry what only Weir's own packages may use. That is often an
// unexported struct around the public value, with further methods: other packages can call those on
// the result of [Held], although they cannot name its type. Held costs a call, so keep it out of loops over tuples.
type Holder[V any] struct{ value V }

func (h *Holder[V]) held() *V { return &h.value }

// Held returns the place of what h carries.
func Held[V any](h interface{ held() *V }) *V { return h.held() }

// Load gives a part its header and then its entries, a few megabytes at a time.
func Load(part Logged, header []byte, entries iter.Seq2[[]byte, error]) error {
	const relieveEvery = 1024
	read, err := part.Load(header)
	if err != nil {
		return err
	}
	var in codec.Input
	count := 0
	for data, err := range entries {
		if err != nil {
			return err
		}
		for in.Reset(data); in.More(); count++ {
			if count%relieveEvery == 0 {
				part.Relieve()
			}
			read(&in)
		}
		if in.Err() != nil {
			return in.Err()
		}
	}
	return nil
}

// Env is what one launch of a pipeline offers to an operator's state. The zero value offers nothing.
type Env struct {
	// Saves says that there are checkpoints, and Whole that each must hold every entry.
	Saves, Whole bool
	// BlockBytes is the size of a log's blocks, if not the usual.
	BlockBytes int
	// Memory is nil unless there is a limit. OnDisk then counts the operator's bytes that are beyond it.
	Memory *Memory
	OnDisk *atomic.Int64
}

// Sizes are those of a log's blocks, of a segment, and of what may stay in the manifest.
type Sizes struct{ Block, Segment, Inline int }

// Sized is a store that chooses them. Only tests have one, so that a few keys fill many segments.
type Sized interface{ StateSizes() Sizes }

// Exclusive is a store that no other run can write to while it is open. One with a lease is not.
type Exclusive interface{ Exclusive() }

// Encode appends the entry in a slot.
type Encode func(dst []byte, slot Slot) ([]byte, error)

// Rows saves and loads values by slot, for code that does not know their type.
type Rows interface {
	// KeepsValues reports whether a row holds every value. Merging rows ahead of their result then saves nothing.
	KeepsValues() bool
	// Header describes what Append writes.
	Header() []byte
	Append(dst []byte, slot Slot) ([]byte, error)
	// Reader returns what replaces a slot's value with one that was saved under a header.
	Reader(header []byte) (func(*codec.Input, Slot), error)
}
