package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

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

// maxSmall returns the size up to which a message is small: the answer to a get of it, which
// is in base64, stays within max_payload. A leaf node cuts its link for one that does not.
func (c *Client) maxSmall() int { return c.maxBody() / 4 * 3 }

// get returns a message, which must be small, or nil if there is none. It asks the stream's
// leader; nats.go would ask any replica where the stream allows that, and a replica may lag.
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

// head is what Weir needs to know of a stored message. Its sequence is zero if there is none.
type head struct {
	sequence uint64
	time     int64
	number   string
}

// headOf looks up a message by its sequence, or as the last on a subject. Unless it is known to be
// small, that takes a consumer, the only way to leave the body behind. Then a replica may answer, and may lag.
func (c *Client) headOf(ctx context.Context, stream streamInfo, which query, small bool) (head, error) {
	if !small {
		// A work queue allows no such consumer, and an account may have none to spare.
		if found, err := c.peek(ctx, stream, which); !isRefusal(err) {
			return found, err
		}
	}
	stored, err := c.get(ctx, stream.Config.Name, which)
	if err != nil || stored == nil {
		return head{}, err
	}
	return head{stored.Sequence, stored.Time.UnixNano(), stored.header(numberHeader)}, nil
}

func (c *Client) peek(ctx context.Context, stream streamInfo, which query) (head, error) {
	config := natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverLastPolicy, FilterSubject: which.LastOn, HeadersOnly: true}
	if which.LastOn == "" {
		config.DeliverPolicy, config.OptStartSeq = natsjs.DeliverByStartSequencePolicy, which.Sequence
	}
	from, err := c.newConsumer(ctx, stream.handle, config, 1)
	if err != nil {
		return head{}, err
	}
	defer from.close()
	if from.created.NumPending == 0 {
		return head{}, nil
	}
	if err := from.request(1, 0); err != nil {
		return head{}, err
	}
	delivery := from.await(ctx, nil)
	if delivery == nil {
		return head{}, ctx.Err()
	}
	found, _, err := from.accept(delivery)
	switch {
	case err != nil:
		return head{}, err
	case found.Msg == nil:
		return head{}, errors.New("a message was removed while it was looked up")
	case which.LastOn == "" && found.sequence != which.Sequence:
		return head{}, nil
	}
	return head{found.sequence, found.time, found.Header.Get(numberHeader)}, nil
}
