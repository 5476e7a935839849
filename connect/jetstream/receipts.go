package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/outage"
)

// receipt says which message was the last that a writer stored on a subject.
type receipt struct {
	// Stream is the output stream's identity.
	Stream   string `json:"stream"`
	Lineage  string `json:"lineage"`
	Number   uint64 `json:"number"`
	Sequence uint64 `json:"sequence"`
}

// receipts is a stream beside an output stream, with the latest receipt of each of its subjects.
// A writer learns from it how far it got once retention has removed its messages. The first receipt creates it.
type receipts struct {
	client   *Client
	name     string
	replicas int
	// exists says that the last write found the stream.
	exists atomic.Bool
	// refused says that the server allows no receipts, so that the writer does without.
	refused atomic.Bool
}

func receiptsOf(client *Client, output streamInfo) *receipts {
	return &receipts{client: client, name: output.Config.Name + "~receipts", replicas: output.Config.Replicas}
}

// read returns the zero receipt if there is none, as it does for nil receipts.
func (r *receipts) read(ctx context.Context, partition int, writer string) (found receipt, err error) {
	if r == nil || r.refused.Load() {
		return found, nil
	}
	stored, err := r.client.get(ctx, r.name, query{LastOn: subjectOf(r.name, partition, writer)})
	if stored == nil {
		if hasCode(err, natsjs.JSErrCodeStreamNotFound) {
			return found, nil
		}
		return found, r.unlessRefused(ctx, err)
	}
	if err := json.Unmarshal(stored.Data, &found); err != nil {
		return found, broker.Permanentf("message %d of stream %q is not a receipt: %w", stored.Sequence, r.name, err)
	}
	return found, nil
}

// write does nothing for nil receipts.
func (r *receipts) write(ctx context.Context, partition int, writer string, latest receipt) error {
	if r == nil || r.refused.Load() {
		return nil
	}
	body, err := json.Marshal(latest)
	if err != nil {
		return err
	}
	if !r.exists.Load() {
		err = r.ensure(ctx)
	}
	if err == nil {
		_, err = r.client.js.Publish(ctx, subjectOf(r.name, partition, writer), body, natsjs.WithRetryAttempts(0))
	}
	r.exists.Store(err == nil)
	return r.unlessRefused(ctx, err)
}

func (r *receipts) ensure(ctx context.Context) error {
	if _, err := r.client.inspect(ctx, r.name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	config := natsjs.StreamConfig{Name: r.name, Subjects: []string{r.name + ".*.*"}, Replicas: r.replicas, MaxMsgsPerSubject: 1}
	return creationError(r.client.createOwnStream(ctx, config, smallReservation))
}

// unlessRefused gives up on receipts if the account's limits or the user's permissions rule them out.
func (r *receipts) unlessRefused(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	explained := r.client.explain(err)
	if !broker.IsPermanent(err) && (!errors.Is(explained, nats.ErrPermissionViolation) || !strings.Contains(explained.Error(), r.name)) {
		return fmt.Errorf("stream %q: %w", r.name, err)
	}
	if !r.refused.Swap(true) {
		outage.Warn(ctx, fmt.Sprintf("cannot keep receipts in stream %q, so a resumed run may repeat output that retention has removed", r.name), explained)
	}
	return nil
}

// mayHaveRemoved reports whether a message that is missing can have been removed, rather than lost with the end of the stream.
func (s streamInfo) mayHaveRemoved(sequence uint64) bool {
	return s.State.LastSeq >= sequence && (s.State.FirstSeq > sequence || s.State.NumDeleted > 0)
}
