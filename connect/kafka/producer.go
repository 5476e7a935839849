package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
)

// ErrFenced says that a later run has taken over a sink's topic and writer name.
var ErrFenced = errors.New("another run has taken over the sink")

const (
	// These keep a transaction within its time limit after a burst of output. The
	// first is small, since Open has time for only a few attempts.
	firstTransactionBytes, mostTransactionBytes = 1 << 20, 4 * broker.HeldLimit
	transactionTimeout                          = 10 * time.Second
	// smallTransactionBytes is up to what size a failure is not blamed on the size.
	smallTransactionBytes = 128 << 10
	// renewAfter keeps the receipt of an idle sink from expiring.
	renewAfter = 10 * time.Minute
)

// receipt says how far a writer has published. Each transaction stores one, as
// the offset of partition 0 in the writer's group, so it is there if and only if the records are.
type receipt struct {
	found  bool
	number uint64
	// owner is the run that wrote it.
	lineage, owner string
}

// producer publishes an outbox so that each record is committed once, in order.
//
// After any failure it starts a new session. That ends the transaction that
// was open and fences its sender; the receipt then says what is left to do. So a
// crash, a refusal and a lost answer are all mended in one way.
type producer struct {
	outbox    *outbox
	id, owner string
	options   []kgo.Opt
	outages   broker.Outages
	// transactionBytes halves after a failed transaction, and doubles after a quick one.
	transactionBytes int

	// fresh says that the lineage is new, and so replaces any other.
	fresh bool
	// confirmedAt is when a receipt of this owner was last stored. Until one is, the producer takes over from any other.
	confirmedAt time.Time
	// doubtful says that some of the sealed records may have been committed, which only a receipt can tell.
	doubtful bool
	failed   bool

	// conn is the session, in which the receipt was read under this producer id and epoch.
	conn       *kgo.Client
	producerID int64
	epoch      int16
}

func newProducer(o *outbox, conn *kgo.Client, fresh bool) *producer {
	p := &producer{outbox: o, id: "weir." + o.topic + "." + o.writer, owner: rand.Text()[:13], fresh: fresh, doubtful: len(o.saved.Output.Pending) > 0}
	p.transactionBytes = firstTransactionBytes
	// Version 5 of these requests belongs to a newer protocol, which changes the
	// epoch with each transaction. Holding them at 4 keeps franz-go to the older too.
	versions, allowed := new(kversion.Versions), kversion.Stable()
	if chosen, _ := conn.OptValue(kgo.MaxVersions).(*kversion.Versions); chosen != nil {
		allowed = chosen
	}
	allowed.EachMaxKeyVersion(func(key, version int16) {
		if key == kmsg.TxnOffsetCommit.Int16() || key == kmsg.EndTxn.Int16() {
			version = min(version, 4)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	// franz-go would measure a delivery timeout from the record's own timestamp.
	p.options = o.client.with(kgo.TransactionalID(p.id), kgo.MaxVersions(versions), kgo.RecordDeliveryTimeout(0),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(byKey)), kgo.ProducerBatchMaxBytes(int32(o.rules.batchLimit)))
	return p
}

func (p *producer) done() bool {
	return p.outbox.saved.Output.Published >= p.outbox.sealed && time.Since(p.confirmedAt) < renewAfter
}

// publish returns once the sealed records are committed.
func (p *producer) publish(ctx context.Context) error {
	for !p.done() {
		if err := p.advance(ctx); err != nil {
			return err
		}
	}
	return nil
}

// catchUp is publish for Open, which has no report to show an outage in. It gives up when commits stop.
func (p *producer) catchUp(ctx context.Context) (err error) {
	for err == nil && !p.done() {
		limited, cancel := context.WithTimeoutCause(ctx, broker.OpenPatience, fmt.Errorf("no Kafka transaction was committed for %v", broker.OpenPatience))
		err = p.advance(limited)
		cancel()
	}
	return err
}

// advance returns once one transaction is committed, or none is needed.
func (p *producer) advance(ctx context.Context) error {
	if err := retry(ctx, &p.outages, transactionTimeout, p.attempt); err != nil {
		p.failed = isPermanent(err)
		return fmt.Errorf("publish to topic %q: %w", p.outbox.topic, err)
	}
	return nil
}

func (p *producer) attempt(ctx context.Context) (err error) {
	connected := p.conn != nil
	if !connected {
		if p.conn, err = kgo.NewClient(p.options...); err != nil {
			return broker.Permanent(err)
		}
	}
	// Only closing the client gives up on records that are in flight.
	conn, closed := p.conn, make(chan struct{})
	keep := context.AfterFunc(ctx, func() {
		defer close(closed)
		conn.Close()
	})
	defer func() {
		if !keep() {
			<-closed
			if p.conn = nil; err != nil && !isPermanent(err) {
				err = fmt.Errorf("the transaction was not answered: %w", ctx.Err())
			}
		} else if err != nil {
			p.disconnect()
		}
	}()
	if !connected {
		if err := p.resume(ctx); err != nil || p.done() {
			return err
		}
	}
	return p.transact(ctx)
}

func (p *producer) disconnect() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}

// resume starts a session, and drops from the outbox what has been committed.
func (p *producer) resume(ctx context.Context) error {
	found, err := describe(ctx, p.conn, p.outbox.topic)
	if err != nil {
		return err
	}
	if found.id != p.outbox.saved.TopicID {
		return broker.Permanentf("%w: the topic was deleted and created anew, so earlier output is gone", weir.ErrIncompatible)
	}
	// A run that has been replaced must find out without fencing its successor.
	// While a transaction is open it cannot; the successor then just starts a new session.
	if _, err := p.readReceipt(ctx); err != nil && !errors.Is(err, kerr.UnstableOffsetCommit) {
		return err
	}
	if p.producerID, p.epoch, err = p.conn.ProducerID(ctx); err != nil {
		return err
	}
	if p.producerID < 0 {
		return broker.Permanentf("the brokers do not support transactions")
	}
	last, err := p.readReceipt(ctx)
	if err != nil {
		return err
	}
	saved := &p.outbox.saved
	switch {
	case !last.found && p.doubtful && !p.outbox.repeatUnconfirmed:
		return broker.Permanentf("%w: group %q has expired or was deleted, so it is not known whether the last %d records were published; to publish them anyway, choose to repeat unconfirmed output",
			weir.ErrIncompatible, p.id, p.outbox.sealed-saved.Output.Published)
	case last.lineage != saved.Lineage:
		return nil
	case last.number < saved.Output.Published:
		return broker.Permanentf("the brokers have lost output: group %q has %d records on its receipt, but %d were committed", p.id, last.number, saved.Output.Published)
	}
	p.doubtful = false
	if saved.Output.Drop(last.number); last.owner == p.owner && p.confirmedAt.IsZero() {
		p.confirmedAt, p.fresh = time.Now(), false
	}
	return nil
}

// readReceipt refuses one which shows that another run has come since this one's checkpoint.
func (p *producer) readReceipt(ctx context.Context) (last receipt, err error) {
	offsets, err := kadm.NewClient(p.conn).FetchOffsets(kadm.RequireStable(ctx), p.id)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return last, nil
	}
	if err == nil {
		err = offsets.Error()
	}
	if err != nil {
		return last, fmt.Errorf("read group %q: %w", p.id, err)
	}
	offset, ok := offsets.Lookup(p.outbox.topic, 0)
	if !ok || offset.At < 0 {
		return last, nil
	}
	last.found, last.number = true, uint64(offset.At)
	last.lineage, last.owner, _ = strings.Cut(offset.Metadata, "-")
	switch ours := last.lineage == p.outbox.saved.Lineage; {
	case last.owner != p.owner && !p.confirmedAt.IsZero():
		err = broker.Permanentf("%w %q; sinks that write at the same time need different writer names", ErrFenced, p.id)
	case !ours && !p.fresh:
		err = broker.Permanentf("%w: %w %q since this checkpoint", weir.ErrIncompatible, ErrFenced, p.id)
	case ours && last.number > p.outbox.sealed:
		err = broker.Permanentf("%w: %w %q: it has published %d records, and this checkpoint goes only to %d", weir.ErrIncompatible, ErrFenced, p.id, last.number, p.outbox.sealed)
	}
	return last, err
}

// transact commits the next sealed records, if there are any, with their receipt.
func (p *producer) transact(ctx context.Context) (err error) {
	output := &p.outbox.saved.Output
	records, size := p.recordsOf(output.Pending[:p.outbox.sealed-output.Published])
	began := time.Now()
	defer func() {
		// Any failure counts, since the brokers' own time limit shows as a refusal.
		if err != nil && size > smallTransactionBytes {
			p.transactionBytes = size / 2
		} else if err == nil && time.Since(began) < transactionTimeout/2 {
			p.transactionBytes = min(2*p.transactionBytes, mostTransactionBytes)
		}
	}()
	number := output.Published + uint64(len(records))
	if len(records) > 0 {
		if err := p.produce(ctx, records); err != nil {
			return err
		}
	}
	if err := p.writeReceipt(ctx, number); err != nil {
		return err
	}
	p.doubtful = len(records) > 0
	if err := p.commit(ctx, len(records) > 0); err != nil {
		return err
	}
	output.Drop(number)
	p.confirmedAt, p.fresh, p.doubtful = time.Now(), false, false
	return nil
}

func (p *producer) recordsOf(pending []record) (records []*kgo.Record, size int) {
	for len(records) < len(pending) && size < p.transactionBytes {
		held := pending[len(records)]
		records, size = append(records, held.forKafka(p.outbox.topic, p.outbox.keyed())), size+held.size()+batchOverhead
	}
	return records, size
}

func (p *producer) produce(ctx context.Context, records []*kgo.Record) error {
	if err := p.conn.BeginTransaction(); err != nil {
		return err
	}
	results := p.conn.ProduceSync(ctx, records...)
	for _, result := range results {
		if isPermanent(result.Err) {
			return result.Err
		}
	}
	return results.FirstErr()
}

// writeReceipt adds the receipt to the transaction, which franz-go would do only for a
// member of the group. It uses the session's first epoch, so that if the client
// has quietly taken another, the brokers refuse and the receipt is read again.
func (p *producer) writeReceipt(ctx context.Context, number uint64) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.id, p.id, p.producerID, p.epoch
	added, err := add.RequestWith(ctx, p.conn)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}
	partition, topic, commit := kmsg.NewTxnOffsetCommitRequestTopicPartition(), kmsg.NewTxnOffsetCommitRequestTopic(), kmsg.NewPtrTxnOffsetCommitRequest()
	partition.Offset, partition.Metadata = int64(number), new(p.outbox.saved.Lineage+"-"+p.owner)
	topic.Topic, topic.Partitions = p.outbox.topic, append(topic.Partitions, partition)
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = p.id, p.id, p.producerID, p.epoch
	commit.Generation, commit.Topics = -1, append(commit.Topics, topic)
	committed, err := commit.RequestWith(ctx, p.conn)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errors.New("the brokers did not confirm the receipt")
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}

func (p *producer) commit(ctx context.Context, produced bool) error {
	if produced {
		return p.conn.EndTransaction(ctx, kgo.TryCommit)
	}
	// franz-go sends nothing for a transaction without records.
	end := kmsg.NewPtrEndTxnRequest()
	end.TransactionalID, end.ProducerID, end.ProducerEpoch, end.Commit = p.id, p.producerID, p.epoch, true
	ended, err := end.RequestWith(ctx, p.conn)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(ended.ErrorCode)
}
