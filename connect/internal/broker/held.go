package broker

import (
	"context"

	"github.com/weir/weir"
)

const (
	// HeldLimit is how many bytes a sink takes in before it asks for a checkpoint.
	HeldLimit = 16 << 20
	// EagerLimit is how many bytes a sink without a store gathers before it publishes.
	EagerLimit = 1 << 20
	// messageOverhead is what holding a message costs beyond its bytes.
	messageOverhead = 32
)

// Backlog is a numbered sequence of messages, of which the unpublished ones are held.
type Backlog[M any] struct {
	// Published is the number of the message before Pending.
	Published uint64
	Pending   []M
}

// Last returns the number of the newest message.
func (b *Backlog[M]) Last() uint64 { return b.Published + uint64(len(b.Pending)) }

// Drop forgets the messages up to a number.
func (b *Backlog[M]) Drop(through uint64) {
	if through > b.Published {
		count := through - b.Published
		clear(b.Pending[:count])
		b.Published, b.Pending = through, b.Pending[count:]
	}
}

// Gathered is the size of the output that a sink has taken since its last snapshot.
type Gathered int

// Add counts a message, and asks for a checkpoint on reaching [HeldLimit].
func (g *Gathered) Add(ctx context.Context, bytes int) {
	before := *g
	if *g += Gathered(bytes + messageOverhead); before < HeldLimit && *g >= HeldLimit {
		weir.RequestCheckpoint(ctx)
	}
}
