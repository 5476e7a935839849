package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/outage"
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
	defer o.watch(ctx)()
	return o.Retry(ctx, policy, func(ctx context.Context) error { return client.explain(attempt(ctx)) })
}

var errSlow = errors.New("the server or the link to it is slow")

// watch reports a wait that no timeout ends, such as that of a write to a frozen connection.
func (o *outages) watch(ctx context.Context) (done func()) {
	return o.WatchFor(ctx, policy, outage.Notice, errSlow)
}

var (
	errUndelivered  = errors.New("does not deliver it")
	errDisconnected = errors.New("the connection to the server is down")
)

// explain adds to a request that got no answer what the server last refused,
// which it tells only the connection. To a lack of storage it adds the remedy.
func (c *Client) explain(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) { // it speaks of a buffer, which [Connect] turns off
		return errDisconnected
	}
	if !isAny(err, nats.ErrConnectionClosed, context.DeadlineExceeded, errUndelivered) {
		return explainFull(err)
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

// trim removes the messages on a subject that come before a sequence, and reports
// whether it did. A failure is harmless: the next call removes the same messages.
func trim(ctx context.Context, stream natsjs.Stream, subject string, before uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, broker.FirstTimeout)
	defer cancel()
	// To the server, sequences 0 and 1 can mean "everything".
	return before <= 1 || stream.Purge(ctx, natsjs.WithPurgeSubject(subject), natsjs.WithPurgeSequence(before)) == nil
}
