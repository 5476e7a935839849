package jetstream

import (
	"cmp"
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

var (
	errAnotherWriter = broker.Permanentf("another writer has published there; give each sink a writer name of its own")
	errLagging       = errors.New("a replica of the stream lags")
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
	// receipts is nil for a writer that no later run resumes.
	receipts *receipts
}

// tail is the sequence of the last message on a backlog's subject, if that is known.
type tail struct {
	known    bool
	sequence uint64
	// stored is the sequence that the writer's last message was given, even if that has been removed.
	stored uint64
	// suspect says that a lookup has failed, perhaps because another's large message is there.
	suspect bool
}

func (w *writer) open(client *Client, found streamInfo, name string) error {
	w.tails = make([]tail, found.partitions)
	return w.outbox.open(client, found, name)
}

// publish returns once the sealed messages are stored.
func (w *writer) publish(ctx context.Context) error { return w.release(ctx, w.step) }

// step gets no bodies if all are out, and only their receipt has failed.
func (w *writer) step(ctx context.Context, partition int, bodies [][]byte) error {
	if len(bodies) > 0 {
		if err := w.advance(ctx, partition, bodies); err != nil {
			return err
		}
	}
	return w.receipts.write(ctx, partition, w.Writer, receipt{w.StreamIdentity, w.Lineage, w.Lanes[partition].Published, w.tails[partition].stored})
}

// advance drops the first of bodies from the backlog, or more, as they are stored or found to be.
func (w *writer) advance(ctx context.Context, partition int, bodies [][]byte) error {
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
	t.sequence, t.stored = ack.Sequence, ack.Sequence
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

// findTail learns how far a backlog is stored, and drops that from it.
func (w *writer) findTail(ctx context.Context, partition int) error {
	found, err := w.client.inspect(ctx, w.Stream)
	if err != nil {
		return err
	}
	if found.identity != w.StreamIdentity {
		return broker.Permanentf("the stream was deleted and created anew, so earlier output is gone")
	}
	last, err := w.lastOn(ctx, found, partition)
	if err != nil {
		return err
	}
	b := &w.Lanes[partition]
	reached := receipt{Number: b.Published, Sequence: w.tails[partition].stored}
	if last.sequence != 0 {
		lineage, number, err := parseNumber(last.number)
		if err != nil || lineage != w.Lineage {
			if number = 0; last.sequence > w.Since {
				return errAnotherWriter
			}
		}
		reached.Number, reached.Sequence = number, last.sequence
	}
	if last.sequence == 0 || reached.Number < w.sealed[partition] {
		noted, err := w.receipts.read(ctx, partition, w.Writer)
		if err != nil {
			return err
		}
		switch {
		case noted.Stream != w.StreamIdentity || !found.mayHaveRemoved(noted.Sequence):
		case noted.Lineage != w.Lineage && noted.Sequence > max(w.Since, reached.Sequence):
			return errAnotherWriter
		case noted.Lineage == w.Lineage && noted.Number > reached.Number:
			reached = noted
		}
	}
	switch {
	case reached.Number < b.Published:
		return w.lostOutput(ctx, partition, last.sequence, reached.Number)
	case reached.Number > w.sealed[partition]:
		return broker.Permanentf("its last message is number %d, but this checkpoint goes only to %d: a later run has taken over", reached.Number, w.sealed[partition])
	case reached.Number < w.sealed[partition] && found.Config.Sealed:
		return broker.Permanentf("the stream is sealed")
	}
	b.Drop(reached.Number)
	w.tails[partition] = tail{known: true, sequence: last.sequence, stored: reached.Sequence}
	return nil
}

// lastOn looks up the last message on a backlog's subject. If the answer is out of date, the guard of the next batch fails.
func (w *writer) lastOn(ctx context.Context, found streamInfo, partition int) (head, error) {
	t, subject := &w.tails[partition], w.subject(partition)
	small := w.AllSmall && w.Lanes[partition].Published > 0 && !t.suspect
	if !small {
		// This spares a new writer a consumer for each partition.
		if counts, err := found.list(ctx, subject); err != nil || counts[subject] == 0 {
			return head{}, err
		}
	}
	last, err := w.client.headOf(ctx, found, query{LastOn: subject}, small)
	if t.suspect = err != nil; err == nil && !small && last.sequence == 0 {
		err = errLagging
	}
	return last, err
}

// lostOutput fails for good once the leader confirms that a message is the last.
func (w *writer) lostOutput(ctx context.Context, partition int, sequence, number uint64) error {
	later, err := w.client.get(ctx, w.Stream, query{Sequence: sequence + 1, NextOn: w.subject(partition)})
	if err != nil || later != nil {
		return cmp.Or(err, errLagging)
	}
	return broker.Permanentf("the server has lost output: its last message is number %d, but %d were stored; see its setting sync_interval", number, w.Lanes[partition].Published)
}

func parseNumber(header string) (lineage string, number uint64, err error) {
	lineage, digits, _ := strings.Cut(header, "-")
	if number, err = strconv.ParseUint(digits, 10, 64); err != nil {
		return "", 0, errors.New("it has no " + numberHeader + " header")
	}
	return lineage, number, nil
}
