package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
)

const (
	// numberHeader holds the writer's lineage and the message's number: LINEAGE-N.
	numberHeader = "Weir-Number"
	// The server stores an atomic batch whole or not at all. By default it allows 1000 messages.
	batchMessages, batchBytes = 1000, 4 << 20
	batchTooLarge             = natsjs.ErrorCode(10199)
)

// writer publishes an outbox so that each message is stored once, in order,
// however often it or another process with the same outbox tries.
//
// Each publish names the sequence that it expects to be last on its subject. A
// guard cannot name a message that is still in flight, so messages are pipelined
// in atomic batches, of which the first carries the guard.
type writer struct {
	outbox
	tails []tail
}

// tail is the sequence of the last message on a backlog's subject, if that is known.
type tail struct {
	known    bool
	sequence uint64
}

func (w *writer) open(client *Client, found streamInfo, name string) error {
	w.tails = make([]tail, found.partitions)
	return w.outbox.open(client, found, name)
}

// publish returns once the sealed messages are stored.
func (w *writer) publish(ctx context.Context) error { return w.release(ctx, w.step) }

func (w *writer) step(ctx context.Context, partition int, bodies [][]byte) error {
	t, b := &w.tails[partition], &w.Lanes[partition]
	if !t.known {
		before := b.Published
		if err := w.findTail(ctx, partition); err != nil || b.Published > before {
			return err
		}
	}
	count, size := 0, 0
	for count < min(len(bodies), batchMessages) && size < batchBytes {
		count, size = count+1, size+len(bodies[count])
	}
	ack, err := w.send(ctx, partition, bodies[:count])
	if err != nil {
		// The batch may have been stored all the same.
		if t.known = false; hasCode(err, batchTooLarge, natsjs.JSErrCodeStreamMessageExceedsMaximum) {
			return broker.Permanent(err)
		}
		return err
	}
	t.sequence = ack.Sequence
	b.Drop(b.Published + uint64(count))
	return nil
}

func (w *writer) send(ctx context.Context, partition int, bodies [][]byte) (*natsjs.PubAck, error) {
	number, batch := w.Lanes[partition].Published, rand.Text()[:13]
	message := &nats.Msg{Subject: w.subject(partition), Header: nats.Header{}}
	message.Header.Set(natsjs.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.tails[partition].sequence, 10))
	for i, body := range bodies {
		message.Data = body
		message.Header.Set(numberHeader, w.Lineage+"-"+strconv.FormatUint(number+1+uint64(i), 10))
		if len(bodies) > 1 {
			message.Header.Set("Nats-Batch-Id", batch)
			message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		if i == len(bodies)-1 {
			break
		}
		if err := w.client.conn.PublishMsg(message); err != nil {
			return nil, err
		}
		message.Header.Del(natsjs.ExpectedLastSubjSeqHeader)
	}
	if len(bodies) > 1 {
		message.Header.Set("Nats-Batch-Commit", "1")
	}
	return w.client.js.PublishMsg(ctx, message, natsjs.WithRetryAttempts(0))
}

// findTail reads a backlog's last message, and drops from the backlog what that shows to be stored.
func (w *writer) findTail(ctx context.Context, partition int) error {
	found, err := w.client.inspect(ctx, w.Stream)
	switch {
	case err != nil:
		return err
	case found.identity != w.StreamIdentity:
		return broker.Permanentf("the stream was deleted and created anew, so earlier output is gone")
	case found.Config.Sealed:
		return broker.Permanentf("the stream is sealed")
	}
	last, err := w.client.get(ctx, w.Stream, query{LastOn: w.subject(partition)})
	if err != nil {
		return err
	}
	if last == nil {
		w.tails[partition] = tail{known: true}
		return nil
	}
	b := &w.Lanes[partition]
	lineage, number, err := parseNumber(last.header(numberHeader))
	if err != nil || lineage != w.Lineage {
		if number = 0; last.Sequence > w.Since {
			return broker.Permanentf("another writer has published there; give each sink a writer name of its own")
		}
	}
	switch {
	case number < b.Published:
		return broker.Permanentf("the server has lost output: its last message is number %d, but %d were stored; see its setting sync_interval", number, b.Published)
	case number > w.sealed[partition]:
		return broker.Permanentf("its last message is number %d, but this checkpoint goes only to %d: a later run has taken over", number, w.sealed[partition])
	}
	b.Drop(number)
	w.tails[partition] = tail{true, last.Sequence}
	return nil
}

func parseNumber(header string) (lineage string, number uint64, err error) {
	lineage, digits, _ := strings.Cut(header, "-")
	if number, err = strconv.ParseUint(digits, 10, 64); err != nil {
		return "", 0, errors.New("it has no " + numberHeader + " header")
	}
	return lineage, number, nil
}
