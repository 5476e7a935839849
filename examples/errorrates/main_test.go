package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func mustStart(ctx context.Context, t *testing.T, folder string) *service {
	t.Helper()
	s, err := start(ctx, folder, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func post(t *testing.T, s *service, body string, want int, key ...string) {
	t.Helper()
	reply := httptest.NewRecorder()
	request := httptest.NewRequest("POST", "/requests", strings.NewReader(body))
	request.Header["Idempotency-Key"] = key
	s.routes().ServeHTTP(reply, request)
	if reply.Code != want {
		t.Fatalf("posting %s: got %d %s, want %d", body, reply.Code, reply.Body, want)
	}
}

func expect(t *testing.T, s *service, customer, want string) {
	t.Helper()
	reply := httptest.NewRecorder()
	s.routes().ServeHTTP(reply, httptest.NewRequest("GET", "/customers/"+customer, nil))
	if got := strings.TrimSpace(reply.Body.String()); got != want {
		t.Errorf("%s: got %s, want %s", customer, got, want)
	}
}

func TestRatesRollAndSurviveACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		ctx, crash := context.WithCancel(t.Context())
		defer crash()
		s := mustStart(ctx, t, folder)
		post(t, s, `{"customer":"acme","status":503}`, http.StatusNoContent)
		time.Sleep(3 * time.Minute)
		post(t, s, `{"customer":"acme","status":200}`, http.StatusNoContent)
		post(t, s, `{"customer":"zeta","status":200}`, http.StatusNoContent, "key")
		post(t, s, `{"customer":"acme","status":200,"time":"2001-01-01T00:00:00Z"}`, http.StatusBadRequest)
		post(t, s, `{"customer":"acme","status":200,"time":"0001-01-01T00:00:00Z"}`, http.StatusBadRequest)
		post(t, s, `{"customer":"acme"}`, http.StatusBadRequest)
		crash()
		<-s.run.Done()
		post(t, s, `{"customer":"acme","status":200}`, http.StatusServiceUnavailable)

		s = mustStart(t.Context(), t, folder)
		post(t, s, `{"customer":"zeta","status":200}`, http.StatusNoContent, "key")
		expect(t, s, "acme", `{"requests":2,"errors":1,"rate":0.5}`)
		expect(t, s, "zeta", `{"requests":1,"errors":0,"rate":0}`)
		time.Sleep(3 * time.Minute)
		expect(t, s, "acme", `{"requests":1,"errors":0,"rate":0}`)
		time.Sleep(3 * time.Minute)
		expect(t, s, "acme", `{"requests":0,"errors":0,"rate":0}`)
		post(t, s, `{"customer":"acme","status":500}`, http.StatusNoContent)
		expect(t, s, "acme", `{"requests":1,"errors":1,"rate":1}`)
		if _, err := s.run.Suspend(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
}

func TestServeCarriesOnAfterASignal(t *testing.T) {
	folder := t.TempDir()
	for _, want := range []string{`"requests":1,`, `"requests":2,`} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		ctx, signal := context.WithCancel(t.Context())
		served := make(chan error, 1)
		go func() { served <- serve(ctx, listener, folder, zap.NewNop()) }()
		text := func(reply *http.Response, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			return string(body)
		}
		url := "http://" + listener.Addr().String()
		text(http.Post(url+"/requests", "application/json", strings.NewReader(`{"customer":"acme","status":200}`)))
		if got := text(http.Get(url + "/customers/acme")); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		signal()
		if err := <-served; err != nil {
			t.Fatal(err)
		}
	}
}
