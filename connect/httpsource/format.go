package httpsource

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/connect/payload"
)

// mostTuples keeps a body of tiny tuples from taking many times its size in memory.
const mostTuples = 500_000

var errTooMany = fmt.Errorf("the body has more than the limit of %d tuples", mostTuples)

// place is where a tuple starts in a body: on a line, as an item of a list, or both. Each counts from 1, and 0 is none.
type place struct{ line, item int }

func (p place) String() string {
	switch {
	case p.item == 0:
		return fmt.Sprintf("line %d", p.line)
	case p.line == 0:
		return fmt.Sprintf("item %d", p.item)
	}
	return fmt.Sprintf("line %d, item %d", p.line, p.item)
}

// splitter passes the bytes of each tuple to take. It keeps at up to date, so that any error has a place.
type splitter func(body []byte, at *place, take func(tuple []byte) error) error

type format[T any] struct {
	split splitter
	codec payload.Codec[T]
}

func formatOf[T any](contentType string) (_ format[T], known bool) {
	media, _, err := mime.ParseMediaType(contentType)
	if err != nil && !errors.Is(err, mime.ErrInvalidMediaParameter) {
		media = contentType
	}
	if strings.HasSuffix(media, "+json") {
		media = "application/json"
	}
	switch media {
	// Clients give the last three to a body that nobody has labelled.
	case "application/json", "", "application/x-www-form-urlencoded", "text/plain":
		return format[T]{splitJSON, payload.JSON[T]()}, true
	case "application/x-ndjson", "application/ndjson", "application/jsonl", "application/jsonlines", "application/x-jsonlines":
		return format[T]{splitLines, payload.JSON[T]()}, true
	case "application/msgpack", "application/x-msgpack", "application/vnd.msgpack":
		return format[T]{splitMsgpack, payload.Msgpack[T]()}, true
	}
	return format[T]{}, false
}

func (f format[T]) decode(body []byte) (tuples []T, places []place, _ *refusal) {
	if len(body) == 0 {
		return nil, nil, refuse(http.StatusBadRequest, "the body is empty")
	}
	var at place
	var decoded weir.Fetch[T]
	err := f.split(body, &at, func(tuple []byte) error {
		if len(places) == mostTuples {
			return errTooMany
		}
		broker.Decode(&decoded, f.codec, tuple, "request", int64(max(at.line, at.item)))
		if places = append(places, at); len(decoded.Unreadable) > 0 {
			return decoded.Unreadable[0].Err
		}
		return nil
	})
	switch {
	case errors.Is(err, errTooMany):
		return nil, nil, refuse(http.StatusRequestEntityTooLarge, "%v", err)
	case err != nil:
		return nil, nil, refuse(http.StatusBadRequest, "%v: %v", at, err)
	}
	return decoded.Values, places, nil
}
