// Package httpsource lets HTTP clients send tuples to a pipeline.
//
// [NewHandler] puts the body of each POST into a [weir.DurableFeed], whole or not
// at all, and answers 200 once it is durable. The server is the caller's.
package httpsource

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/typesys"
)

// Option changes a handler.
type Option func(*settings)

type settings struct {
	maxBody int64
	maxWait time.Duration
	// token is a digest, so that comparing takes as long whatever the lengths. It is nil if none is needed.
	token *[sha256.Size]byte
}

// MaxBody limits a request's body, before and after it is decompressed. The default, and the most, is 10,000,000 bytes.
func MaxBody(bytes int64) Option {
	return func(s *settings) { s.maxBody = min(bytes, typesys.MaxMessageSize) }
}

// MaxWait sets how long a request waits for a pipeline that is behind, before it gets 429. The default is 5 s.
func MaxWait(limit time.Duration) Option { return func(s *settings) { s.maxWait = limit } }

// BearerToken admits only requests with the header "Authorization: Bearer TOKEN". An empty token admits none.
func BearerToken(token string) Option {
	return func(s *settings) { s.token = new(sha256.Sum256([]byte(token))) }
}

// NewHandler returns a handler that sends the tuples of each POST to the feed.
//
// The Content-Type picks JSON, JSON Lines or msgpack, which are read by the rules of package
// payload. An outermost array is always a list of tuples. A request whose Idempotency-Key
// the feed remembers is answered with 200 and not taken again, whatever tuples it has.
//
// After any status but 200 nothing was taken. A client should repeat its request after 429 and 503.
func NewHandler[T any](feed *weir.DurableFeed[T], options ...Option) http.Handler {
	return &handler[T]{feed: feed, settings: option.Apply(settings{maxBody: typesys.MaxMessageSize, maxWait: 5 * time.Second}, options)}
}

type handler[T any] struct {
	settings
	feed   *weir.DurableFeed[T]
	memory budget
}

// receipt is the body of a 200.
type receipt struct {
	Accepted int  `json:"accepted"`
	Repeated bool `json:"repeated,omitempty"`
}

// refusal is any other answer.
type refusal struct {
	status int
	Reason string `json:"error"`
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (h *handler[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	taken, refused := h.take(w, r)
	if refused == nil {
		answer(w, http.StatusOK, taken)
		return
	}
	switch refused.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	answer(w, refused.status, refused)
}

func answer[B any](w http.ResponseWriter, status int, body B) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone will ask again
}

func (h *handler[T]) take(w http.ResponseWriter, r *http.Request) (receipt, *refusal) {
	if !h.admits(r) {
		return receipt{}, refuse(http.StatusUnauthorized, "the bearer token is missing or wrong")
	}
	if r.Method != http.MethodPost {
		return receipt{}, refuse(http.StatusMethodNotAllowed, "send tuples with POST")
	}
	format, known := formatOf[T](r.Header.Get("Content-Type"))
	if !known {
		return receipt{}, refuse(http.StatusUnsupportedMediaType, "the Content-Type must be application/json, application/x-ndjson or application/msgpack")
	}
	share := &share{budget: &h.memory}
	defer share.release()
	body, refused := readBody(w, r, h.maxBody, share)
	if refused != nil {
		return receipt{}, refused
	}
	tuples, places, refused := format.decode(body)
	if refused != nil {
		return receipt{}, refused
	}
	// The least wait leaves time to reach a feed that has room.
	ctx, cancel := context.WithTimeout(r.Context(), max(h.maxWait, 100*time.Millisecond))
	defer cancel()
	repeated, err := h.feed.SendOnce(ctx, r.Header.Get("Idempotency-Key"), tuples...)
	switch {
	case err != nil:
		return receipt{}, refusalOf(err, places)
	case repeated:
		return receipt{Repeated: true}, nil
	}
	return receipt{Accepted: len(tuples)}, nil
}

func (s *settings) admits(r *http.Request) bool {
	if s.token == nil {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimLeft(token, " ")
	given := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(given[:], s.token[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

// refusalOf answers an error of the feed. The cause of an outage is for the run's report, not for clients.
func refusalOf(err error, places []place) *refusal {
	var culprit interface {
		TupleIndex() int
		Unwrap() error
	}
	switch {
	case errors.As(err, &culprit):
		return refuse(http.StatusBadRequest, "%v: %v", places[culprit.TupleIndex()], culprit.Unwrap())
	case errors.Is(err, typesys.ErrTooLarge):
		return refuse(http.StatusRequestEntityTooLarge, "%v; send fewer tuples at once", err)
	case errors.Is(err, weir.ErrBadTuple):
		return refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, weir.ErrNotRunning):
		return refuse(http.StatusServiceUnavailable, "the pipeline has not started")
	case errors.Is(err, weir.ErrClosed):
		return refuse(http.StatusServiceUnavailable, "the pipeline has stopped taking input")
	case errors.Is(err, weir.ErrUnavailable):
		return refuse(http.StatusServiceUnavailable, "the pipeline cannot write to its disk")
	}
	return refuse(http.StatusTooManyRequests, "the pipeline is behind")
}
