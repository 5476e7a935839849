package httpsource

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
)

// budgetBytes limits the bodies of all requests in progress together.
const budgetBytes = 32 << 20

var errBusy = errors.New("too many requests are in progress")

// budget counts bytes as they arrive, so a slow client holds only what it has sent.
type budget struct{ used atomic.Int64 }

// share is one request's part of a budget. What is written to it is charged.
type share struct {
	*budget
	bytes int64
}

func (s *share) Write(data []byte) (int, error) {
	if s.bytes += int64(len(data)); s.used.Add(int64(len(data))) > budgetBytes {
		return 0, errBusy
	}
	return len(data), nil
}

func (s *share) release() { s.used.Add(-s.bytes) }

func readBody(w http.ResponseWriter, r *http.Request, limit int64, charged *share) ([]byte, *refusal) {
	encoding := strings.ToLower(r.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" && encoding != "gzip" {
		return nil, refuse(http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, or left out")
	}
	var err error
	var body []byte
	content := http.MaxBytesReader(w, r.Body, limit)
	if r.ContentLength > limit {
		err = &http.MaxBytesError{Limit: limit}
	} else if encoding == "gzip" {
		content, err = gzip.NewReader(content)
	}
	if err == nil {
		body, err = io.ReadAll(io.TeeReader(http.MaxBytesReader(w, content, limit), charged))
	}
	switch {
	case err == nil:
		return body, nil
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", limit)
	case errors.Is(err, errBusy):
		return nil, refuse(http.StatusTooManyRequests, "%v", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "the body took too long to arrive")
	}
	return nil, refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
}
