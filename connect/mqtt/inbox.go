package mqtt

import (
	"sync"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/internal/wait"
)

const (
	// batchBytes bounds the messages that share a sync, unless there is only one.
	batchBytes = 4 << 20
	// batchMessages bounds them too, as a crash after the sync repeats them all.
	batchMessages = 1024
	// messageOverhead is more than the log adds to a topic and a payload.
	messageOverhead = 64
)

// inbox holds one connection's messages until they are logged.
type inbox struct {
	// filled is signalled when there is something to take.
	filled chan struct{}

	mu       sync.Mutex
	room     sync.Cond
	messages []*paho.Publish
	bytes    int
	// bounded makes awaitRoom wait. It must not while an answer is awaited, which would be stuck behind it.
	bounded bool
}

func newInbox() *inbox {
	b := &inbox{filled: make(chan struct{}, 1)}
	b.room.L = &b.mu
	return b
}

func weigh(message *paho.Publish) int {
	return len(message.Topic) + len(message.Payload) + messageOverhead
}

// awaitRoom holds up reading from the socket. Were put to wait, Paho would pile up a whole window of messages, however large.
func (b *inbox) awaitRoom() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.bounded && b.bytes >= batchBytes {
		b.room.Wait()
	}
}

func (b *inbox) put(message *paho.Publish) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages, b.bytes = append(b.messages, message), b.bytes+weigh(message)
	wait.Notify(b.filled)
}

// take returns the next batch, which may be empty.
func (b *inbox) take() []*paho.Publish {
	b.mu.Lock()
	defer b.mu.Unlock()
	var batch []*paho.Publish
	for bytes := 0; len(b.messages) > 0 && len(batch) < batchMessages && (batch == nil || bytes+weigh(b.messages[0]) <= batchBytes); {
		next := b.messages[0]
		b.messages[0], b.messages = nil, b.messages[1:]
		batch, bytes, b.bytes = append(batch, next), bytes+weigh(next), b.bytes-weigh(next)
	}
	b.room.Signal()
	return batch
}

func (b *inbox) bound(bounded bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bounded = bounded
	b.room.Signal()
}
