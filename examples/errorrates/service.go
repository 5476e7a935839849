package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// A rate covers the last span, and moves on by one step at a time.
const span, step = 5 * time.Minute, 10 * time.Second

type request struct {
	Customer string    `json:"customer"`
	Status   int       `json:"status"`
	Time     time.Time `json:"time"`
}

func timeOf(r request) time.Time { return r.Time }

type tally struct {
	Requests int64   `json:"requests"`
	Errors   int64   `json:"errors"`
	Rate     float64 `json:"rate"`
}

type service struct {
	requests *weir.DurableFeed[request]
	tallies  ops.Live[string, tally]
	run      *weir.Run
}

// start resumes from the checkpoints and the log in the folder, if it has any.
func start(ctx context.Context, folder string, log *zap.Logger, options ...weir.Option) (*service, error) {
	p := weir.New("errorrates", append(options,
		weir.WithCheckpoints(supervisor.Dir(folder), time.Minute), weir.WithPolicy(supervisor.Service()), weir.WithLogger(log))...)
	// A request may be ahead of the clock by no more than the lag, so it cannot make others late.
	s := &service{requests: weir.NewDurableFeed(p, filepath.Join(folder, "log"), timeOf, weir.AcceptAhead(step))}

	// Saved state is matched to operators by name. The idle timeout frees old windows when no request comes.
	requests := weir.EventTime(s.requests.Stream().Named("requests"), timeOf, weir.Lag(step), weir.IdleTimeout(step)).Named("times")
	customers := ops.KeyBy(requests, func(r request) string { return r.Customer })
	count := agg.Into(
		agg.Field(func(t *tally) *int64 { return &t.Requests }, agg.Count[request]()),
		agg.Field(func(t *tally) *int64 { return &t.Errors }, agg.Where(func(r request) bool { return r.Status >= 500 }, agg.Count[request]())),
	)
	closed, _ := ops.Aggregate(customers, window.Interval(span).Every(step), count, ops.Queryable(&s.tallies))
	closed.Named("tallies")

	// Without this, a request that an operator keeps failing on would end the service.
	weir.ToFunc(weir.AllErrors(p), func(_ context.Context, f weir.Failure[any]) error {
		log.Error("a request was not counted", zap.String("operator", f.Operator), zap.Any("request", f.Tuple), zap.String("reason", f.Reason))
		return nil
	}).ToleratesReplay()

	var err error
	s.run, err = p.Start(ctx)
	return s, err
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /requests", s.record)
	mux.HandleFunc("GET /customers/{name}", s.answer)
	return mux
}

// record replies only once the request is in the log. A client that gets no reply sends it again with the same key.
func (s *service) record(w http.ResponseWriter, r *http.Request) {
	seen := request{Time: time.Now()}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&seen)
	if err != nil || seen.Customer == "" || seen.Status < 100 || seen.Status > 599 {
		http.Error(w, `the body must be like {"customer":"acme","status":503}`, http.StatusBadRequest)
		return
	}
	_, err = s.requests.SendOnce(r.Context(), r.Header.Get("Idempotency-Key"), seen)
	switch {
	case errors.Is(err, weir.ErrBadTuple):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (s *service) answer(w http.ResponseWriter, r *http.Request) {
	// A request that has been acknowledged may still be on its way to the windows.
	flushErr := s.run.Flush(r.Context())
	open, err := s.tallies.Windows(r.Context(), r.PathValue("name"))
	if err = errors.Join(flushErr, err); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	// The first window that has not ended reaches furthest back. One that has ended stays open until the watermark passes it.
	var current tally
	now := time.Now()
	for _, result := range open {
		if result.End.After(now) {
			current = result.Value
			current.Rate = float64(current.Errors) / float64(current.Requests)
			break
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(current) // it fails only if the client has gone
}
