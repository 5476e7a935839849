package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/weir/weir/connect/payload"
)

// Publisher fills a partitioned stream from outside a pipeline. It is safe for
// concurrent use; calls take turns. It has subjects of its own, so keep one for
// the life of the program.
type Publisher[T any] struct {
	bodies payload.Codec[T]
	key    func(T) string
	mu     sync.Mutex
	writer writer
}

// NewPublisher returns a publisher that puts each value in the partition of its
// key. For a worker group, that must be the pipeline's first key, as fmt.Sprint writes it.
func NewPublisher[T any](ctx context.Context, client *Client, stream string, bodies payload.Codec[T], key func(T) string) (*Publisher[T], error) {
	if bodies == nil || key == nil {
		return nil, errors.New("a publisher needs a payload codec and a key function")
	}
	found, err := client.open(ctx, stream)
	if err != nil {
		return nil, err
	}
	p := &Publisher[T]{bodies: bodies, key: key}
	if err := p.writer.open(client, found, "in~"+rand.Text()[:10]); err != nil {
		return nil, err
	}
	return p, nil
}

// Publish returns once the values are stored, each once and in order within its
// key. It waits out an outage for as long as ctx allows. Many values in one call
// are far faster than a call for each.
//
// If one cannot be encoded, none is published. If ctx ends while it waits for
// the server, the values that are not yet stored go out with the next call,
// which may have none of its own: do not pass them again.
func (p *Publisher[T]) Publish(ctx context.Context, values ...T) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	bodies, partitions := make([][]byte, len(values)), make([]int, len(values))
	for i, value := range values {
		body, err := p.bodies.Encode(value)
		if err == nil {
			err = p.writer.checkSize(body)
		}
		if err != nil {
			return fmt.Errorf("publish to stream %q: value %d: %w", p.writer.Stream, i, err)
		}
		bodies[i], partitions[i] = body, PartitionOf(p.key(value), len(p.writer.Lanes))
	}
	for i, partition := range partitions {
		p.writer.hold(partition, bodies[i])
	}
	p.writer.seal()
	return p.writer.publish(ctx)
}
