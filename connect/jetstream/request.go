package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
)

func isPermanent(err error) bool {
	return broker.IsPermanent(err) || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload)
}

func hasCode(err error, codes ...natsjs.ErrorCode) bool {
	refusal, refused := errors.AsType[*natsjs.APIError](err)
	return refused && slices.Contains(codes, refusal.ErrorCode)
}

var policy = broker.Policy{System: "JetStream", Timeout: broker.FirstTimeout, Permanent: isPermanent}

// outages retries requests to JetStream.
type outages struct{ broker.Outages }

func (o *outages) retry(ctx context.Context, client *Client, attempt func(context.Context) error) error {
	return o.Retry(ctx, policy, func(ctx context.Context) error { return client.explain(attempt(ctx)) })
}

var errUndelivered = errors.New("does not deliver it")

// explain adds to a request that got no answer what the server last refused, which it tells only the connection.
func (c *Client) explain(err error) error {
	if !isAny(err, nats.ErrConnectionClosed, context.DeadlineExceeded, errUndelivered) {
		return err
	}
	// Other errors may come from the application's callbacks, and quote credentials.
	last := c.conn.LastError()
	if !isAny(last, nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired, nats.ErrPermissionViolation, nats.ErrMaxSubscriptionsExceeded) {
		return err
	}
	return fmt.Errorf("%w; the connection's last error: %w", err, last)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// retry is [outages.retry] for a connector that does one thing at a time.
func (c *Client) retry(ctx context.Context, attempt func(context.Context) error) error {
	return new(outages).retry(ctx, c, attempt)
}

// prepare is retry with a limit, for calls that have no report to show an outage
// in. A group's instance has its worker's log, and waits for as long as it takes.
func (c *Client) prepare(ctx context.Context, attempt func(context.Context) error) error {
	if instanceOf(ctx) == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, broker.OpenPatience, fmt.Errorf("JetStream was out of reach for %v", broker.OpenPatience))
		defer cancel()
	}
	return c.retry(ctx, func(ctx context.Context) error {
		err := attempt(ctx)
		if hasCode(err, natsjs.JSErrCodeJetStreamNotEnabled, natsjs.JSErrCodeJetStreamNotEnabledForAccount) {
			return broker.Permanent(err)
		}
		return err
	})
}

// query picks a stored message: by sequence, the last on a subject, or the next on one.
type query struct {
	Sequence uint64 `json:"seq,omitempty"`
	LastOn   string `json:"last_by_subj,omitempty"`
	NextOn   string `json:"next_by_subj,omitempty"`
}

type storedMessage struct {
	Sequence uint64    `json:"seq"`
	Headers  []byte    `json:"hdrs"`
	Data     []byte    `json:"data"`
	Time     time.Time `json:"time"`
}

func (m *storedMessage) header(name string) string {
	headers, _ := nats.DecodeHeadersMsg(m.Headers)
	return headers.Get(name)
}

// get returns a message, or nil if there is none. It asks the stream's leader;
// nats.go would ask any replica where the stream allows that, and a replica may lag.
func (c *Client) get(ctx context.Context, stream string, which query) (*storedMessage, error) {
	request, err := json.Marshal(which)
	if err != nil {
		return nil, err
	}
	reply, err := c.conn.RequestWithContext(ctx, c.apiPrefix+"STREAM.MSG.GET."+stream, request)
	if err != nil {
		return nil, err
	}
	var response struct {
		Message *storedMessage   `json:"message"`
		Error   *natsjs.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &response); err != nil {
		return nil, err
	}
	if response.Error != nil && response.Error.ErrorCode != natsjs.JSErrCodeMessageNotFound {
		return nil, response.Error
	}
	return response.Message, nil
}

// trim removes the messages on a subject that come before a sequence, and reports
// whether it did. A failure is harmless: the next call removes the same messages.
func trim(ctx context.Context, stream natsjs.Stream, subject string, before uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, broker.FirstTimeout)
	defer cancel()
	// To the server, sequences 0 and 1 can mean "everything".
	return before <= 1 || stream.Purge(ctx, natsjs.WithPurgeSubject(subject), natsjs.WithPurgeSequence(before)) == nil
}
