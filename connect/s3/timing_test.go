package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/connect/s3"
	"github.com/weir/weir/supervisor"
)

// imitated runs a test on a fake clock. Nothing is dialled.
func imitated(t *testing.T, test func(p *place, server *imitation)) {
	synctest.Test(t, func(t *testing.T) {
		server := newImitation()
		test(&place{T: t, ctx: t.Context(), url: "http://127.0.0.1:1", prefix: "job", server: server}, server)
	})
}

// takes checks how long a call lasts, and returns its error.
func (p *place) takes(least, most time.Duration, call func(context.Context) error) error {
	p.Helper()
	began := time.Now()
	err := call(p.ctx)
	if took := time.Since(began); took < least || took > most {
		p.Errorf("it took %v, want %v to %v; %v", took, least, most, err)
	}
	return err
}

func TestOpenWaitsOnlyForADeadRun(t *testing.T) {
	imitated(t, func(p *place, _ *imitation) {
		first, l := p.open()
		second, _ := p.store(s3.Lease(shortLease))
		p.fails(p.takes(0, 4*time.Second, second.Open), supervisor.ErrLocked)
		p.save(first, "undisturbed", 1)

		l.set(cut)
		ok(p.T, p.takes(10*time.Second, 11*time.Second, second.Open))
		ok(p.T, p.takes(0, 5*time.Second, func(context.Context) error { return first.Close() }))
		ok(p.T, second.Close())
		l.set(nil)
		ok(p.T, p.takes(0, 0, first.Open))
	})
}

func TestAShortOutageIsRiddenOutAndALongOneIsNamed(t *testing.T) {
	for cause, outage := range map[string]fault{
		"cut": cut,
		"503": func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Status: "503", Body: http.NoBody}, nil
		},
		"did not answer": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		imitated(t, func(p *place, _ *imitation) {
			store, l := p.open()
			save := func(ctx context.Context) error { return store.Save(ctx, 1, []byte("saved")) }
			l.set(outage)
			time.AfterFunc(90*time.Second, func() { l.set(nil) })
			ok(p.T, p.takes(90*time.Second, 2*time.Minute, save))
			p.holds("1 saved")

			l.set(outage)
			if err := p.takes(2*time.Minute, 3*time.Minute, save); err == nil || !strings.Contains(err.Error(), cause) {
				p.Errorf("got %v, want %s", err, cause)
			}
			ctx, cancel := context.WithTimeout(p.ctx, time.Second)
			defer cancel()
			p.fails(p.takes(time.Second, time.Second, func(context.Context) error { return save(ctx) }), context.DeadlineExceeded)
		})
	}
}

// trickle gives a byte a second, for as long as its request lasts.
type trickle struct {
	io.ReadCloser
	ctx context.Context
}

func (t trickle) Read(into []byte) (int, error) {
	time.Sleep(time.Second)
	if err := t.ctx.Err(); err != nil {
		return 0, err
	}
	return t.ReadCloser.Read(into[:1])
}

func TestASlowTransferIsNoStall(t *testing.T) {
	imitated(t, func(p *place, server *imitation) {
		store, l := p.open(s3.Lease(24 * time.Hour))
		l.set(func(r *http.Request) (*http.Response, error) {
			if r.Body != nil {
				r.Body = trickle{r.Body, r.Context()}
			}
			answer, err := server.RoundTrip(r)
			if err == nil {
				answer.Body = trickle{answer.Body, r.Context()}
			}
			return answer, err
		})
		data := bytes.Repeat([]byte("x"), 600)
		ok(p.T, store.SaveSegment(p.ctx, "slow", data))
		if got, err := store.LoadSegment(p.ctx, "slow"); err != nil || !bytes.Equal(got, data) {
			p.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestAChangedHeadIsRefused(t *testing.T) {
	imitated(t, func(p *place, server *imitation) {
		store, _ := p.open()
		p.save(store, "saved", 1)
		ok(p.T, store.Close())
		intact := server.objects["job/head"]
		for i := range intact {
			flipped := bytes.Clone(intact)
			flipped[i] ^= 1
			for _, damaged := range [][]byte{flipped, intact[:i]} {
				server.objects["job/head"] = damaged
				p.fails(store.Open(p.ctx), supervisor.ErrDamaged)
			}
		}
		newer := []byte(`{"format":2,"checkpoints":"elsewhere"}`)
		server.objects["job/head"] = fmt.Appendf(nil, "%s\n%08x\n", newer, crc32.ChecksumIEEE(newer))
		p.fails(store.Open(p.ctx), supervisor.ErrNewerFormat)
	})
}

func TestWithoutKeysOnlyTheEndpointIsAsked(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"} {
		t.Setenv(name, "")
	}
	imitated(t, func(p *place, server *imitation) {
		store, l := p.store(s3.Credentials(nil))
		l.set(func(r *http.Request) (*http.Response, error) {
			if !strings.HasPrefix(r.URL.String(), p.url+"/"+bucket) || r.Header.Get("Authorization") != "" {
				p.Errorf("it asked %s, with the headers %v", r.URL, r.Header)
			}
			return server.RoundTrip(r)
		})
		ok(p.T, errors.Join(store.Open(p.ctx), store.Save(p.ctx, 1, nil)))
	})
}
