package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// The server's codes for what has to do with storage.
const (
	accountFull, serverFull, outOfStorage, storeFailed = 10002, 10023, 10047, 10077
	maxBytesRequired, overStreamLimit, noSuitablePeers = 10113, 10122, 10005
)

// These are the most that Weir's own streams reserve where an account requires max_bytes.
const (
	largeReservation, smallReservation = 1 << 30, 4 << 20
	leastReservation                   = 64 << 10
)

// explainFull adds the remedy to a refusal for lack of storage.
func explainFull(err error) error {
	switch {
	case hasCode(err, serverFull):
		return fmt.Errorf("the server's storage is full; free some, or raise max_file_store: %w", err)
	case hasCode(err, accountFull):
		return fmt.Errorf("the account's storage is full; free some, or raise max_file: %w", err)
	case hasCode(err, storeFailed) && strings.Contains(err.Error(), "maximum bytes"):
		return fmt.Errorf("the stream's storage is full; raise its max_bytes: %w", err)
	}
	return err
}

// createOwn makes one of Weir's own streams, without a limit if the account allows that. Create
// must make a stream that refuses messages beyond maxBytes, and drops none for them.
//
// A limit reserves storage, and only the server knows how much it has. So the stream
// takes a quarter of the most that is granted, which leaves room for the next.
func (c *Client) createOwn(ctx context.Context, name string, most int64, create func(maxBytes int64) error) error {
	if err := create(0); !hasCode(err, maxBytesRequired) {
		return err
	}
	granted := 4 * most
	err := create(granted)
	for isTooMuch(err) && granted > 4*leastReservation {
		granted /= 2
		err = create(granted)
	}
	if err != nil {
		return err
	}
	found, err := c.inspect(ctx, name)
	if err != nil {
		return err
	}
	found.Config.MaxBytes = granted / 4
	_, err = c.js.UpdateStream(ctx, found.Config)
	return err
}

func isTooMuch(err error) bool {
	return hasCode(err, outOfStorage, overStreamLimit) || hasCode(err, noSuitablePeers) && strings.Contains(err.Error(), "insufficient storage")
}

// createOwnStream is createOwn for a plain stream.
func (c *Client) createOwnStream(ctx context.Context, config natsjs.StreamConfig, most int64) error {
	return c.createOwn(ctx, config.Name, most, func(maxBytes int64) error {
		if config.MaxBytes = maxBytes; maxBytes > 0 {
			config.Discard = natsjs.DiscardNew
		}
		return c.createStream(ctx, config)
	})
}

func (c *Client) createStream(ctx context.Context, config natsjs.StreamConfig) error {
	_, err := c.js.CreateStream(ctx, config)
	if hasCode(err, tooManyConsumers) {
		// The account has a lower limit, which then takes the default's place.
		config.MaxConsumers = 0
		_, err = c.js.CreateStream(ctx, config)
	}
	return err
}

// isRefusal reports whether the server has answered, and said no.
func isRefusal(err error) bool { return errors.As(err, new(*natsjs.APIError)) }
