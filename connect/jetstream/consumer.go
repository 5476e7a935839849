package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
)

// These limit one request for messages. The next is sent when half have come.
const pullMessages, pullBytes = 8192, 4 << 20

// consumer is a cursor's consumer on the server, and the inbox that it delivers to.
//
// It sends its own requests. The Fetch of nats.go leaves the server idle between
// two, and all its ways to consume drop a message that has a Status header and no body.
type consumer struct {
	client       *Client
	stream, name string
	inbox        *nats.Subscription
	arriving     chan *nats.Msg
	// asked is how many messages have been requested and not yet accepted, and window the most that may be.
	asked, window int
	askedAt       time.Time
	accepted      uint64
	// served says that a message has come since the last request, and oversized that the next fits in none.
	served, oversized bool
}

func (c *cursor) attach(ctx context.Context) error {
	linger := 30 * time.Second
	if limit := c.stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		linger = min(linger, limit)
	}
	created, err := c.stream.CreateConsumer(ctx, natsjs.ConsumerConfig{
		DeliverPolicy: natsjs.DeliverByStartSequencePolicy, OptStartSeq: c.position.Through + 1, FilterSubject: c.filter,
		AckPolicy: natsjs.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: linger,
	})
	// This may pass, as when the consumers of a crashed reader expire.
	if hasCode(err, tooManyConsumers) {
		return fmt.Errorf("stream %q needs a consumer for each partition and reader; raise max_consumers of the stream or the account: %w", c.name, err)
	}
	if err != nil {
		return err
	}
	info := created.CachedInfo()
	// The room to spare is for a request that was only thought lost. Beyond it nats.go drops messages, which accept notices.
	c.consumer = &consumer{client: c.client, stream: c.name, name: info.Name, window: pullMessages, arriving: make(chan *nats.Msg, 2*pullMessages)}
	// The server refuses a request that is over its limit max_request_batch.
	if limit := info.Config.MaxRequestBatch; limit > 0 {
		c.consumer.window = min(pullMessages, limit)
	}
	c.consumer.inbox, err = c.client.conn.ChanSubscribe(c.client.conn.NewInbox(), c.consumer.arriving)
	return err
}

// detach does not wait for the answer: the server drops an unused consumer anyway.
func (c *cursor) detach() {
	if c.consumer != nil {
		_ = c.consumer.inbox.Unsubscribe()
		_ = c.client.conn.PublishRequest(c.consumer.subject("DELETE"), c.client.conn.NewInbox(), nil)
		c.consumer = nil
	}
}

func (c *consumer) subject(request string) string {
	return c.client.apiPrefix + "CONSUMER." + request + "." + c.stream + "." + c.name
}

// ask requests more messages once half the window is free.
func (c *consumer) ask() error {
	// A request that has neither been served nor said that it expired was lost.
	if len(c.arriving) == 0 && time.Since(c.askedAt) > 2*pullWait {
		c.asked = 0
	}
	if c.asked > c.window/2 || c.oversized {
		return nil
	}
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, c.window-c.asked, c.client.budget.share(), pullWait)
	c.asked, c.askedAt, c.served = c.window, time.Now(), false
	return c.client.conn.PublishRequest(c.subject("MSG.NEXT"), c.inbox.Subject, request)
}

// await returns the next delivery, or nil if there is none before silence or ctx ends.
func (c *consumer) await(ctx context.Context, silence <-chan time.Time) *nats.Msg {
	if len(c.arriving) > 0 {
		return <-c.arriving
	}
	if c.oversized {
		return c.awaitOversized(ctx)
	}
	select {
	case delivery := <-c.arriving:
		return delivery
	case <-silence:
	case <-ctx.Done():
	}
	return nil
}

// awaitOversized waits for a turn, and pulls one message of any size. The turn
// ends here, since a cursor that kept it while its reader is busy would block the others.
func (c *consumer) awaitOversized(ctx context.Context) *nats.Msg {
	select {
	case c.client.budget.turns <- struct{}{}:
		defer func() { <-c.client.budget.turns }()
	case <-ctx.Done():
		return nil
	}
	c.asked, c.askedAt, c.oversized = 1, time.Now(), false
	if c.client.conn.PublishRequest(c.subject("MSG.NEXT"), c.inbox.Subject, fmt.Appendf(nil, `{"batch":1,"expires":%d}`, pullWait)) != nil {
		return nil
	}
	if delivery := c.await(ctx, time.After(pullWait)); delivery != nil {
		return delivery
	}
	// On a slow link it is still on the way, and comes before the answer to a ping.
	ctx, cancel := context.WithTimeout(ctx, broker.OpenPatience)
	defer cancel()
	if c.client.conn.FlushWithContext(ctx) != nil || len(c.arriving) == 0 {
		return nil
	}
	return <-c.arriving
}

// accept returns a delivery as a message, and how many the server has behind it.
// The message is empty if the delivery only says that a request has ended.
func (c *consumer) accept(delivery *nats.Msg) (next message, behind uint64, err error) {
	if delivery.Reply == "" {
		unsent, err := strconv.Atoi(delivery.Header.Get("Nats-Pending-Messages"))
		if err != nil {
			return next, 0, fmt.Errorf("the consumer of stream %q answered %s %s", c.stream, delivery.Header.Get("Status"), delivery.Header.Get("Description"))
		}
		c.asked = max(c.asked-unsent, 0)
		c.oversized = c.asked == 0 && !c.served && delivery.Header.Get("Description") == "Message Size Exceeds MaxBytes"
		return next, 0, nil
	}
	about, err := delivery.Metadata()
	if err != nil {
		return next, 0, err
	}
	if c.accepted++; about.Sequence.Consumer != c.accepted {
		return next, 0, errors.New("a message was lost on the way")
	}
	c.asked, c.served = max(c.asked-1, 0), true
	return message{delivery, about.Sequence.Stream, about.Timestamp.UnixNano()}, about.NumPending, nil
}
