package s3_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"go.uber.org/goleak"

	"github.com/weir/weir/connect/s3"
	"github.com/weir/weir/supervisor"
)

const shortLease = 100 * time.Millisecond

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == jobArgument {
		fmt.Fprintln(os.Stderr, serveAsJob(os.Args[2], os.Args[3], os.Args[4], os.Args[5]))
		os.Exit(1)
	}
	code := m.Run()
	if minioServer.stop != nil {
		minioServer.stop()
	}
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is one prefix on one server.
type place struct {
	*testing.T
	ctx         context.Context
	url, prefix string
	server      http.RoundTripper
	plain       *minio.Client
}

func onMinIO(t *testing.T) *place {
	t.Parallel()
	url, client := needMinIO(t)
	return &place{T: t, ctx: t.Context(), url: url, prefix: "a b+é/" + rand.Text(), server: direct(), plain: client}
}

func (p *place) location() string { return "s3://" + bucket + "/" + p.prefix }

func (p *place) store(options ...s3.Option) (supervisor.SegmentStore, *link) {
	p.Helper()
	l := &link{server: p.server}
	store, err := s3.NewStore(p.url, p.location(), append([]s3.Option{s3.Credentials(keys()), s3.Transport(l)}, options...)...)
	ok(p.T, err)
	p.Cleanup(func() {
		l.set(nil)
		ok(p.T, store.Close())
	})
	return store, l
}

func (p *place) open(options ...s3.Option) (supervisor.SegmentStore, *link) {
	p.Helper()
	store, l := p.store(options...)
	ok(p.T, store.Open(p.ctx))
	return store, l
}

func (p *place) save(store supervisor.Store, text string, ids ...uint64) {
	p.Helper()
	for _, id := range ids {
		ok(p.T, store.Save(p.ctx, id, []byte(text)))
	}
}

// holds checks what a reader without a lease finds.
func (p *place) holds(want ...string) {
	p.Helper()
	reader, _ := p.store()
	ids, err := reader.List(p.ctx)
	ok(p.T, err)
	var got []string
	for _, id := range ids {
		data, err := reader.Load(p.ctx, id)
		ok(p.T, err)
		got = append(got, fmt.Sprintf("%d %s", id, data))
	}
	if !slices.Equal(got, want) {
		p.Errorf("the store holds %q, want %q", got, want)
	}
}

func (p *place) objects(folder string) (keys []string) {
	p.Helper()
	for object := range p.plain.ListObjectsIter(p.ctx, bucket, minio.ListObjectsOptions{Prefix: p.prefix + "/" + folder, Recursive: true}) {
		ok(p.T, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

func (p *place) fails(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Errorf("got %v, want %v", err, want)
	}
}

// writesHead reports whether a request stores a head that contains text.
func writesHead(r *http.Request, text string) bool {
	if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, "/head") {
		return false
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte(text))
}

func TestCheckpointsAreKeptAndDropped(t *testing.T) {
	p := onMinIO(t)
	p.holds()
	store, _ := p.open(s3.Keep(2))
	p.fails(store.Open(p.ctx), supervisor.ErrLocked)
	p.save(store, "first", 1, 2, 3)
	p.save(store, "again", 3)
	if err := store.Save(p.ctx, 2, nil); err == nil {
		t.Error("an older checkpoint was taken")
	}
	_, err := store.Load(p.ctx, 1)
	p.fails(err, fs.ErrNotExist)
	ok(t, store.Close())
	if err := store.Save(p.ctx, 4, nil); err == nil {
		t.Error("a closed store saved")
	}
	p.holds("2 first", "3 again")

	ok(t, store.Open(p.ctx))
	p.save(store, "", 4)
	p.holds("3 again", "4 ")
	if left := p.objects("manifests/"); len(left) != 2 {
		t.Errorf("the manifests are %q", left)
	}
}

func TestSegmentsComeBackAndGo(t *testing.T) {
	p := onMinIO(t)
	store, _ := p.open()
	inner := *p
	inner.prefix += "/segments/inner"
	inner.open()
	for name, size := range map[string]int{"a": 0, "a-1": 1, "b": 9 << 20} {
		data := bytes.Repeat([]byte(name), size)
		ok(t, store.SaveSegment(p.ctx, name, data))
		if got, err := store.LoadSegment(p.ctx, name); err != nil || !bytes.Equal(got, data) {
			t.Errorf("segment %s has %d bytes, %v", name, len(got), err)
		}
	}
	ok(t, errors.Join(store.DeleteSegment(p.ctx, "a"), store.DeleteSegment(p.ctx, "a")))
	_, err := store.LoadSegment(p.ctx, "a")
	p.fails(err, fs.ErrNotExist)
	if names, err := store.ListSegments(p.ctx); err != nil || !slices.Equal(names, []string{"a-1", "b"}) {
		t.Errorf("it lists %q, %v", names, err)
	}
	if store.DeleteSegment(p.ctx, "../head") == nil || store.SaveSegment(p.ctx, "", nil) == nil {
		t.Error("a bad name was taken")
	}
	ended, cancel := context.WithCancel(p.ctx)
	cancel()
	_, err = store.ListSegments(ended)
	p.fails(err, context.Canceled)
}

func TestOneOfManyRivalsGetsTheStore(t *testing.T) {
	p := onMinIO(t)
	// All have read the free head before any writes it, so only the server can choose.
	const rivals = 6
	for range 2 { // with no head yet, and with one
		arrived, start, opened := make(chan struct{}), make(chan struct{}), make(chan error)
		var stores []supervisor.Store
		for range rivals {
			store, l := p.store(s3.Lease(time.Hour))
			l.set(func(r *http.Request) (*http.Response, error) {
				if writesHead(r, "claim") {
					l.set(nil)
					arrived <- struct{}{}
					<-start
				}
				return p.server.RoundTrip(r)
			})
			stores = append(stores, store)
			go func() { opened <- store.Open(p.ctx) }()
			<-arrived
		}
		close(start)
		winners := 0
		for range rivals {
			if err := <-opened; err == nil {
				winners++
			} else {
				p.fails(err, supervisor.ErrLocked)
			}
		}
		if winners != 1 {
			t.Errorf("%d rivals got the store", winners)
		}
		for _, store := range stores {
			ok(t, store.Close())
		}
	}
}

// Its commit is already on the way, and arrives when every checkpoint that it knew is gone.
func TestAPausedWriterCommitsAndDestroysNothing(t *testing.T) {
	p := onMinIO(t)
	paused, l := p.open(s3.Lease(shortLease), s3.Keep(1))
	p.save(paused, "old", 1)
	held, wake, saved := make(chan struct{}), make(chan struct{}), make(chan error)
	l.set(func(r *http.Request) (*http.Response, error) {
		if writesHead(r, `"id":2`) {
			l.set(nil)
			close(held)
			<-wake
		}
		return p.server.RoundTrip(r)
	})
	go func() { saved <- paused.Save(p.ctx, 2, []byte("stale")) }()
	<-held
	successor, _ := p.open(s3.Keep(2))
	p.save(successor, "new", 2, 3, 4)
	close(wake)
	p.fails(<-saved, s3.ErrFenced)
	for _, id := range []uint64{2, 4, 5} {
		p.fails(paused.Save(p.ctx, id, []byte("stale")), s3.ErrFenced)
	}
	ok(t, paused.Close())
	p.save(successor, "new", 5)
	p.holds("4 new", "5 new")

	ok(t, errors.Join(successor.Close(), successor.Open(p.ctx)))
	p.save(successor, "new", 6)
	if left := p.objects("manifests/"); len(left) != 2 {
		t.Errorf("the next run left the manifests %q", left)
	}
}

func TestAWriterWhoseStoreWasEmptiedIsFenced(t *testing.T) {
	p := onMinIO(t)
	store, _ := p.open(s3.Lease(time.Hour))
	p.save(store, "old", 1)
	for _, key := range p.objects("") {
		ok(t, p.plain.RemoveObject(p.ctx, bucket, key, minio.RemoveObjectOptions{}))
	}
	p.open()
	p.fails(store.Save(p.ctx, 2, nil), s3.ErrFenced)
	p.holds()
}

func TestTheAnswerToAnyWriteMayBeLost(t *testing.T) {
	p := onMinIO(t)
	store, l := p.store(s3.Lease(time.Hour), s3.Keep(2))
	seen := map[string]int{}
	l.set(func(r *http.Request) (*http.Response, error) {
		request := r.Method + r.URL.String() + r.Header.Get("If-None-Match")
		if seen[request]++; seen[request]%2 == 1 && r.Method != http.MethodGet {
			return l.loseAnswer(r)
		}
		return p.server.RoundTrip(r)
	})
	ok(t, store.Open(p.ctx))
	p.save(store, "once", 1, 2, 3)
	ok(t, store.Close())
	p.holds("2 once", "3 once")
	p.open() // the lease is free, or this would take an hour
}

func TestACommitWhoseAnswerWasLostOutlivesItsWriter(t *testing.T) {
	p := onMinIO(t)
	first, l := p.open(s3.Lease(shortLease))
	lost, saved := make(chan struct{}), make(chan error)
	l.set(func(r *http.Request) (*http.Response, error) {
		if !writesHead(r, `"id":1`) {
			return p.server.RoundTrip(r)
		}
		defer close(lost)
		l.set(cut)
		return l.loseAnswer(r)
	})
	go func() { saved <- first.Save(p.ctx, 1, []byte("first")) }()
	<-lost
	second, _ := p.open()
	p.save(second, "second", 2)
	l.set(nil)
	p.fails(<-saved, s3.ErrFenced)
	p.holds("1 first", "2 second")
}

func TestDamageIsNeverAnEmptyStore(t *testing.T) {
	p := onMinIO(t)
	store, _ := p.open()
	for id := range uint64(2) {
		data, err := (&supervisor.Checkpoint{ID: id + 1}).Encode()
		ok(t, errors.Join(err, store.Save(p.ctx, id+1, data)))
	}
	ok(t, store.Close())
	ok(t, p.plain.RemoveObject(p.ctx, bucket, p.objects("manifests/")[1], minio.RemoveObjectOptions{}))
	if recovery, err := supervisor.Latest(p.ctx, store); err != nil || recovery.Checkpoint.ID != 1 || len(recovery.Damaged) != 1 {
		t.Errorf("without its newest manifest: %+v, %v", recovery, err)
	}
	ok(t, p.plain.RemoveObject(p.ctx, bucket, p.prefix+"/head", minio.RemoveObjectOptions{}))
	p.fails(store.Open(p.ctx), supervisor.ErrDamaged)
	if left := p.objects("manifests/"); len(left) != 1 {
		t.Errorf("the refusal left the manifests %q", left)
	}
}

func TestAServerThatIgnoresAConditionIsRefused(t *testing.T) {
	for _, header := range []string{"If-Match", "If-None-Match"} {
		imitated(t, func(p *place, server *imitation) {
			store, l := p.store()
			l.set(func(r *http.Request) (*http.Response, error) {
				r.Header.Del(header)
				return server.RoundTrip(r)
			})
			if err := store.Open(p.ctx); err == nil || !strings.Contains(err.Error(), "conditional writes") || server.objects["job/head"] != nil {
				p.Errorf("without %s: %v", header, err)
			}
		})
	}
}

func TestARefusalIsNamedAtOnce(t *testing.T) {
	p := onMinIO(t)
	for want, try := range map[string]struct{ url, location, password string }{
		"bucket does not exist": {p.url, "s3://missing/job", password},
		"signature":             {p.url, p.location(), "wrong-password"},
		"HTTPS client":          {strings.Replace(p.url, "http", "https", 1), p.location(), password},
	} {
		store, err := s3.NewStore(try.url, try.location, s3.Credentials(credentials.NewStaticV4(user, try.password, "")), s3.Patience(time.Hour))
		ok(t, err)
		text := fmt.Sprint(store.Open(p.ctx))
		if !strings.Contains(text, want) || !strings.Contains(text, try.location) || strings.Contains(text, try.password) {
			t.Errorf("got %s, want %s", text, want)
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	const url, location = "http://127.0.0.1:1", "s3://state/job"
	refused := func(url, location string, options ...s3.Option) {
		t.Helper()
		if _, err := s3.NewStore(url, location, options...); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%q, %q: %v", url, location, err)
		}
	}
	for _, bad := range []string{"", "127.0.0.1:1", "http://", "ftp://127.0.0.1:1", url + "/state", "http://me:" + password + "@127.0.0.1:1"} {
		refused(bad, location)
	}
	for _, bad := range []string{"", "state/job", "s3://", "s3:///job", "s3://a b/job", "s3://state//job", "s3://state/../job", "s3://state/\xff"} {
		refused(url, bad)
	}
	for _, bad := range []s3.Option{s3.Keep(0), s3.Lease(time.Millisecond), s3.Patience(-1)} {
		refused(url, location, bad)
	}
}
