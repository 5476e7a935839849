package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// ledger is the server's record of one group or store: a key-value bucket of
// leases, and a stream of the checkpoints that they point to.
type ledger struct {
	client *Client
	name   string
	bucket natsjs.KeyValue
	// keys is the stream behind the bucket, and chunks the stream of checkpoints.
	keys, chunks streamInfo
}

func bucketName(name string) string { return "weir-" + name }

// ownStream names the checkpoints of a group or store; its other streams add to that name.
func ownStream(name string) string { return "weir~" + name }

func leaseKey(partition int) string { return "lease." + strconv.Itoa(partition) }

// openLedger creates what is missing. The number of partitions can never change, which the stream of checkpoints records.
func (c *Client) openLedger(ctx context.Context, name string, settings streamSettings) (*ledger, error) {
	if c == nil {
		return nil, errNoClient
	}
	if err := checkName("group or store", name); err != nil {
		return nil, err
	}
	chunks, err := c.ensureStream(ctx, ownStream(name), settings)
	if err != nil {
		return nil, err
	}
	g := &ledger{client: c, name: name, chunks: chunks}
	err = c.prepare(ctx, func(ctx context.Context) (err error) {
		if g.bucket, err = c.js.KeyValue(ctx, bucketName(name)); errors.Is(err, natsjs.ErrBucketNotFound) {
			err = c.createOwn(ctx, "KV_"+bucketName(name), smallReservation, func(maxBytes int64) (err error) {
				g.bucket, err = c.js.CreateKeyValue(ctx, natsjs.KeyValueConfig{Bucket: bucketName(name), Replicas: chunks.Config.Replicas, MaxBytes: maxBytes})
				return err
			})
		}
		if err != nil {
			return creationError(err)
		}
		g.keys, err = c.inspect(ctx, "KV_"+bucketName(name))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open bucket %q: %w", bucketName(name), err)
	}
	return g, nil
}

func (g *ledger) keySubject(key string) string { return "$KV." + bucketName(g.name) + "." + key }

// read returns a partition's record and its revision, which is zero if it has none.
func (g *ledger) read(ctx context.Context, partition int) (record, uint64, error) {
	stored, err := g.client.get(ctx, g.keys.Config.Name, query{LastOn: g.keySubject(leaseKey(partition))})
	if err != nil || stored == nil {
		return record{}, 0, err
	}
	r, err := parseRecord(stored.Data)
	return r, stored.Sequence, err
}

// swap replaces a partition's record if it still has the given revision, and returns the new one.
func (g *ledger) swap(ctx context.Context, partition int, r record, revision uint64) (uint64, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return 0, err
	}
	return g.bucket.Update(ctx, leaseKey(partition), data, revision)
}

// publish stores a chunk, and returns its sequence.
func (g *ledger) publish(ctx context.Context, chunk *nats.Msg) (sequence uint64, err error) {
	err = g.client.retry(ctx, func(ctx context.Context) error {
		ack, err := g.client.js.PublishMsg(ctx, chunk, natsjs.WithRetryAttempts(0))
		if err != nil {
			return fmt.Errorf("stream %q: %w", g.chunks.Config.Name, err)
		}
		sequence = ack.Sequence
		return nil
	})
	return sequence, err
}

// DeleteState removes all that a worker group or a store of that name keeps on
// the server, so that its next run starts from nothing. Its input and output
// stay. No run may be using it.
func (c *Client) DeleteState(ctx context.Context, name string) error {
	if err := checkName("group or store", name); err != nil {
		return err
	}
	return c.prepare(ctx, func(ctx context.Context) error {
		doomed := []string{"KV_" + bucketName(name), ownStream(name)}
		names := c.js.StreamNames(ctx)
		for stream := range names.Name() {
			if isExchangeOf(stream, name) {
				doomed = append(doomed, stream)
			}
		}
		if err := names.Err(); err != nil {
			return err
		}
		for _, stream := range doomed {
			if err := c.js.DeleteStream(ctx, stream); err != nil && !errors.Is(err, natsjs.ErrStreamNotFound) {
				return err
			}
		}
		return nil
	})
}
