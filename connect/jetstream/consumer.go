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

// consumer is a consumer on the server, and the inbox that it delivers to.
//
// It sends its own requests. The Fetch of nats.go leaves the server idle between
// two, and all its ways to consume drop a message that has a Status header and no body.
type consumer struct {
	client *Client
	// created is what the server said of it at first.
	created  *natsjs.ConsumerInfo
	inbox    *nats.Subscription
	arriving chan *nats.Msg
	// early is a message that hasDelivered took from arriving.
	early *nats.Msg
	// asked is how many messages have been requested and not yet accepted, and window the most that may be.
	asked, window int
	askedAt       time.Time
	accepted      uint64
	// served says that a message has come since the last request, and oversized that the next fits in none.
	served, oversized bool
}

// newConsumer creates one that is asked for up to window messages at a time.
func (c *Client) newConsumer(ctx context.Context, stream natsjs.Stream, config natsjs.ConsumerConfig, window int) (*consumer, error) {
	of := stream.CachedInfo().Config
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = natsjs.AckNonePolicy, true, 1, 30*time.Second
	if limit := of.ConsumerLimits.InactiveThreshold; limit > 0 {
		config.InactiveThreshold = min(config.InactiveThreshold, limit)
	}
	if of.Retention != natsjs.LimitsPolicy {
		config.Replicas = of.Replicas // the server insists
	}
	created, err := stream.CreateConsumer(ctx, config)
	if err != nil {
		return nil, err
	}
	// The room to spare is for a request that was only thought lost. Beyond it nats.go drops messages, which accept notices.
	made := &consumer{client: c, created: created.CachedInfo(), window: window, arriving: make(chan *nats.Msg, 2*window)}
	// The server refuses a request that is over its limit max_request_batch.
	if limit := made.created.Config.MaxRequestBatch; limit > 0 {
		made.window = min(window, limit)
	}
	if made.inbox, err = c.conn.ChanSubscribe(c.conn.NewInbox(), made.arriving); err != nil {
		made.close()
		return nil, err
	}
	return made, nil
}

// close does not wait for the answer: the server drops an unused consumer anyway.
func (c *consumer) close() {
	_ = c.inbox.Unsubscribe()
	_ = c.client.conn.PublishRequest(c.subject("DELETE"), c.client.conn.NewInbox(), nil)
}

func (c *cursor) attach(ctx context.Context) (err error) {
	config := natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverByStartSequencePolicy, OptStartSeq: c.position.Through + 1, FilterSubject: c.filter}
	// This may pass, as when the consumers of a crashed reader expire.
	if c.consumer, err = c.client.newConsumer(ctx, c.stream, config, pullMessages); hasCode(err, tooManyConsumers) {
		return fmt.Errorf("stream %q needs a consumer for each partition and reader; raise max_consumers of the stream or the account: %w", c.name, err)
	}
	return err
}

func (c *cursor) detach() {
	if c.consumer != nil {
		c.consumer.close()
		c.consumer = nil
	}
}

func (c *consumer) subject(request string) string {
	return c.client.apiPrefix + "CONSUMER." + request + "." + c.created.Stream + "." + c.created.Name
}

// request asks for messages, and unless maxBytes is zero for no more than that.
func (c *consumer) request(batch int, maxBytes int64) error {
	body := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, batch, maxBytes, pullWait)
	return c.client.conn.PublishRequest(c.subject("MSG.NEXT"), c.inbox.Subject, body)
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
	batch := c.window - c.asked
	c.asked, c.askedAt, c.served = c.window, time.Now(), false
	return c.request(batch, c.client.budget.share())
}

// await returns the next delivery, or nil if there is none before silence or ctx ends.
func (c *consumer) await(ctx context.Context, silence <-chan time.Time) *nats.Msg {
	if next := c.early; next != nil {
		c.early = nil
		return next
	}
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

// hasDelivered reports whether a message has arrived, or word of one that is oversized.
func (c *consumer) hasDelivered() (bool, error) {
	for c.early == nil && len(c.arriving) > 0 {
		if delivery := <-c.arriving; delivery.Reply != "" {
			c.early = delivery
		} else if _, _, err := c.accept(delivery); err != nil {
			return false, err
		}
	}
	return c.early != nil || c.oversized, nil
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
	if c.request(1, 0) != nil {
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
			return next, 0, fmt.Errorf("the consumer of stream %q answered %s %s", c.created.Stream, delivery.Header.Get("Status"), delivery.Header.Get("Description"))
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
	return message{Msg: delivery, sequence: about.Sequence.Stream, time: about.Timestamp.UnixNano()}, about.NumPending, nil
}
