package httpsource_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/httpsource"
	"github.com/weir/weir/supervisor"
)

type event struct {
	N    int       `json:"n"`
	Note string    `json:"note"`
	At   time.Time `json:"at"`
}

type service struct {
	http.Handler
	t        *testing.T
	pipeline *weir.Pipeline
	run      *weir.Run
	// gate, if not nil, holds the sink up until it is closed.
	gate  chan struct{}
	taken []int
}

func newService(t *testing.T, options ...httpsource.Option) *service {
	s := &service{t: t, pipeline: weir.New("test", weir.WithCheckpoints(supervisor.Memory(), 0), weir.WithCredits(1), weir.WithBatchSize(1))}
	feed := weir.NewDurableFeed(s.pipeline, t.TempDir(), func(e event) time.Time { return cmp.Or(e.At, time.Unix(1, 0)) })
	weir.ToFunc(feed.Stream().Named("in"), func(_ context.Context, e event) error {
		if s.gate != nil {
			<-s.gate
		}
		s.taken = append(s.taken, e.N)
		return nil
	})
	s.Handler = httpsource.NewHandler(feed, options...)
	return s
}

func (s *service) start() *service {
	var err error
	if s.run, err = s.pipeline.Start(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { <-s.run.Done() })
	return s
}

func (s *service) send(method string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "/", body), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	s.ServeHTTP(response, request)
	return response
}

func (s *service) post(status int, words, body string, headers ...string) http.Header {
	s.t.Helper()
	response := s.send(http.MethodPost, strings.NewReader(body), headers...)
	if response.Code != status || !strings.Contains(response.Body.String(), words) {
		s.t.Errorf("%.80q with %q: got %d %.200s, want %d with %q", body, headers, response.Code, response.Body, status, words)
	}
	return response.Header()
}

func (s *service) wantTaken(want ...int) {
	s.t.Helper()
	if _, err := s.run.Drain(s.t.Context()); err != nil || !slices.Equal(s.taken, want) {
		s.t.Errorf("it took %v, want %v; %v", s.taken, want, err)
	}
}

const (
	json, lines, msgpack = "application/json", "application/x-ndjson", "application/msgpack"
	form                 = "application/x-www-form-urlencoded"
)

func TestFormats(t *testing.T) {
	for _, c := range []struct {
		media, body string
		want        []int
	}{
		{json, `{"n":1}`, []int{1}},
		{"Application/JSON; charset=utf-8", "\uFEFF[\n {\"n\": 1},\n {\"n\":\n2}\n]\n", []int{1, 2}},
		{"application/cloudevents+json", `[]`, nil},
		{lines, "{\"n\":1}\r\n\r\n{\"n\":2}", []int{1, 2}},
		{lines, `{"n":1}{"n":2}`, []int{1, 2}},
		{form, `{"n":1,"note":"a+b%20&c=d"}{"n":2}`, []int{1, 2}},
		{"", "{\"n\":1}\n[{\"n\":2}]\n", []int{1, 2}},
		{msgpack, "\x81\xa1n\x01", []int{1}},
		{msgpack, "\x92\x81\xa1n\x01\x82\xa1x\x91\x80\xa1n\x02\x81\xa1n\x03", []int{1, 2, 3}},
	} {
		s := newService(t).start()
		s.post(200, fmt.Sprintf(`{"accepted":%d}`, len(c.want)), c.body, "Content-Type", c.media)
		s.wantTaken(c.want...)
	}
}

func TestABadBodyIsNamedAndNothingIsTaken(t *testing.T) {
	s := newService(t).start()
	for _, c := range [][3]string{
		{json, "", "the body is empty"},
		{lines, "{\"n\":1}\n\n{\"n\":\n{\"n\":4}}\n", "line 3: invalid JSON: it is cut short"},
		{form, "{\"n\":1}\n{\"n\":2\n{\"n\":3}\n", "line 2: invalid JSON"},
		{form, "n=1", "line 1: invalid JSON"},
		{lines, "{\"n\":1}\nnull", "line 2: the message is null"},
		{lines, "{\"n\":1}\n{\"note\":\"\xe9\"}", "line 2: the text is not UTF-8"},
		{lines, "{\"n\":1}\n\n{\"at\":\"2999-01-01T00:00:00Z\"}", "line 3: its time"},
		{json, "[{\"n\":1},\n{\"n\":\"two\"}]", "line 2, item 2: json: cannot unmarshal"},
		{json, `[{"n":1},]`, "line 1, item 2: invalid JSON"},
		{json, `[{"n":1} {"n":2}]`, "line 1, item 2: invalid JSON"},
		{json, `[{"n":1}`, "line 1: invalid JSON: it is cut short"},
		{json, `[{"n":1}}`, "line 1: invalid JSON"},
		{json, "[{\"n\":1}]\n]", "line 2: invalid JSON"},
		{json, `{"x":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}", "line 1: JSON is nested deeper"},
		{msgpack, "\x93\x81\xa1n\x01\x81\xa1n\x02", "item 3: invalid msgpack: it is cut short"},
		{msgpack, "\x81\xa1n\x01\x07", "item 2: "},
		{msgpack, "\xdd\xff\xff\xff\xff", "item 1: invalid msgpack"},
		{msgpack, "\xdb\xff\xff\xff\xff", "item 1: invalid msgpack"},
		{msgpack, strings.Repeat("\x91", 1_000_000) + "\x01", "item 1: invalid msgpack"},
	} {
		s.post(400, c[2], c[1], "Content-Type", c[0], "Idempotency-Key", "k")
	}
	cut := io.MultiReader(strings.NewReader("{\"n\":1}\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got := s.send(http.MethodPost, cut).Code; got != 400 {
		t.Errorf("a body that breaks off got %d", got)
	}
	s.post(415, "Content-Type", "n\n1", "Content-Type", "text/csv")
	s.post(415, "Content-Encoding", `{"n":1}`, "Content-Encoding", "br")
	s.post(400, "cannot be read", `{"n":1,"note":"not gzip"}`, "Content-Encoding", "gzip")
	s.post(200, `{"accepted":1}`, `{"n":9}`, "Idempotency-Key", "k")
	s.wantTaken(9)
}

func zipped(text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, text) // a buffer does not fail
	_ = packer.Close()
	return packed.String()
}

func TestLimits(t *testing.T) {
	s := newService(t, httpsource.MaxBody(100)).start()
	fits := `{"n":1}` + strings.Repeat(" ", 93)
	s.post(200, "", fits)
	s.post(413, "limit of 100 bytes", fits+" ")
	s.post(200, "", zipped(fits), "Content-Encoding", "gzip")
	s.post(413, "limit of 100 bytes", zipped(fits+" "), "Content-Encoding", "gzip")
	if got := s.send(http.MethodPost, io.MultiReader(strings.NewReader(fits+" "))).Code; got != 413 {
		t.Errorf("a long body without a length got %d", got)
	}
	s.wantTaken(1, 1)

	s = newService(t).start()
	s.post(413, "limit of 500000 tuples", strings.Repeat("\x80", 500_001), "Content-Type", msgpack)
	s.post(413, "send fewer tuples", "\x81\xa4note\xdb\x00\x98\x96\x70"+strings.Repeat("x", 0x989670), "Content-Type", msgpack)
	s.wantTaken()
}

func TestTokenAndMethod(t *testing.T) {
	s := newService(t, httpsource.BearerToken("s3cret")).start()
	for _, wrong := range []string{"", "Bearer", "Bearer s3cre", "Bearer s3crets", "Basic s3cret", "s3cret"} {
		if s.post(401, "token", `{"n":1}`, "Authorization", wrong).Get("WWW-Authenticate") != "Bearer" {
			t.Error("a 401 does not name the scheme")
		}
	}
	s.post(200, "", `{"n":2}`, "Authorization", "bearer s3cret")
	if got := s.send(http.MethodPut, strings.NewReader(`{"n":3}`), "Authorization", "Bearer s3cret"); got.Code != 405 || got.Header().Get("Allow") != "POST" {
		t.Errorf("PUT got %d with %v", got.Code, got.Header())
	}
	s.wantTaken(2)
	newService(t, httpsource.BearerToken("")).post(401, "token", `{"n":1}`, "Authorization", "Bearer ")
}

func TestConcurrentRetriesCountOnce(t *testing.T) {
	s := newService(t).start()
	var firsts atomic.Int64
	var clients sync.WaitGroup
	for range 32 {
		clients.Go(func() {
			switch got := s.send(http.MethodPost, strings.NewReader(`[{"n":1},{"n":2}]`), "Idempotency-Key", "k").Body.String(); got {
			case "{\"accepted\":2}\n":
				firsts.Add(1)
			case "{\"accepted\":0,\"repeated\":true}\n":
			default:
				t.Errorf("got %s", got)
			}
		})
	}
	if clients.Wait(); firsts.Load() != 1 {
		t.Errorf("%d requests were the first", firsts.Load())
	}
	s.wantTaken(1, 2)
}

func TestClientsAreToldToComeBack(t *testing.T) { synctest.Test(t, tellClientsToComeBack) }

func tellClientsToComeBack(t *testing.T) {
	s := newService(t, httpsource.MaxWait(200*time.Millisecond))
	later := func(status int, words string) {
		t.Helper()
		if s.post(status, words, `{"n":-1}`).Get("Retry-After") == "" {
			t.Errorf("%d has no Retry-After", status)
		}
	}
	later(503, "has not started")
	s.gate = make(chan struct{})
	s.start()
	var accepted []int
	large := "\x82\xa4note\xdb\x00\x40\x00\x00" + strings.Repeat("x", 4<<20) + "\xa1n"
	for n := 0; n < 20 && s.send(http.MethodPost, strings.NewReader(large+string(rune(n))), "Content-Type", msgpack).Code == 200; n++ {
		accepted = append(accepted, n)
	}
	later(429, "behind")
	close(s.gate)
	s.wantTaken(accepted...)
	later(503, "stopped taking input")
}

func TestBodiesInProgressAreBounded(t *testing.T) {
	s := newService(t).start()
	var uploads []*io.PipeWriter
	var clients sync.WaitGroup
	for range 4 {
		body, upload := io.Pipe()
		clients.Go(func() { s.send(http.MethodPost, body) })
		// The second write returns once the first has been charged.
		_, _ = upload.Write(bytes.Repeat([]byte(" "), 8_300_000))
		_, _ = upload.Write([]byte(" "))
		uploads = append(uploads, upload)
	}
	padded := `{"n":1}` + strings.Repeat(" ", 1_000_000)
	s.post(429, "in progress", padded)
	for _, upload := range uploads {
		upload.CloseWithError(io.ErrUnexpectedEOF)
	}
	clients.Wait()
	s.post(200, "", padded)
	s.wantTaken(1)
}
