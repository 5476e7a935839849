package s3_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const user, password, bucket = "tester", "not-a-secret", "state"

func keys() *credentials.Credentials { return credentials.NewStaticV4(user, password, "") }

// minioServer is a real server that the tests share, each under its own prefix.
var minioServer struct {
	sync.Once
	url    string
	client *minio.Client
	err    error
	stop   func()
}

func needMinIO(t *testing.T) (url string, client *minio.Client) {
	t.Helper()
	program, err := exec.LookPath("minio")
	if err != nil {
		t.Skip("minio is not on PATH; conda-forge has it as minio-server")
	}
	minioServer.Do(func() { minioServer.err = startMinIO(program) })
	ok(t, minioServer.err)
	return minioServer.url, minioServer.client
}

func startMinIO(program string) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := free.Addr().String()
	dir, err := os.MkdirTemp("", "minio")
	if err = errors.Join(err, free.Close()); err != nil {
		return err
	}
	var log strings.Builder
	cmd := exec.Command(program, "server", "--quiet", "--address", address, "--certs-dir", dir+"/certs", dir+"/data")
	cmd.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=" + user, "MINIO_ROOT_PASSWORD=" + password, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off"}
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait()
		exited()
	}()
	minioServer.url, minioServer.stop = "http://"+address, func() {
		_ = cmd.Process.Kill()
		<-running.Done()
		_ = os.RemoveAll(dir)
	}
	minioServer.client, err = minio.New(address, &minio.Options{Creds: keys(), Transport: direct(), MaxRetries: 1})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(running, 3*time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if err = minioServer.client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}); err == nil {
			return nil
		}
	}
	minioServer.stop()
	return fmt.Errorf("minio did not start: %w\n%s", err, &log)
}

func direct() http.RoundTripper { return &http.Transport{DisableKeepAlives: true} }

// imitation is as much of S3 as a store uses, in memory. As a transport it needs no socket, so it works on a fake clock.
type imitation struct {
	mu      sync.Mutex
	objects map[string][]byte
}

func newImitation() *imitation { return &imitation{objects: map[string][]byte{}} }

func (m *imitation) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	w := httptest.NewRecorder()
	m.ServeHTTP(w, r)
	return w.Result(), nil
}

func (m *imitation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	key, query := strings.TrimPrefix(r.URL.Path, "/"+bucket+"/"), r.URL.Query()
	data, exists := m.objects[key]
	etag, match := fmt.Sprintf(`"%x"`, sha256.Sum256(data)), r.Header.Get("If-Match")
	switch {
	case query.Has("location"):
		fmt.Fprint(w, "<LocationConstraint/>")
	case query.Has("prefix"):
		fmt.Fprint(w, "<ListBucketResult>")
		for _, key := range slices.Sorted(maps.Keys(m.objects)) {
			if strings.HasPrefix(key, query.Get("prefix")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case exists && r.Header.Get("If-None-Match") == "*", match != "" && match != etag:
		w.WriteHeader(http.StatusPreconditionFailed)
	case r.Method == http.MethodPut:
		m.objects[key] = body
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("ETag", etag)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(data)
	}
}

// link is the network between one store and the server. A test can put a fault in it.
type link struct {
	server http.RoundTripper
	mu     sync.Mutex
	fault  fault
}

type fault func(*http.Request) (*http.Response, error)

var errCut = errors.New("the link is cut")

func cut(*http.Request) (*http.Response, error) { return nil, errCut }

func (l *link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = f
}

func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	l.mu.Lock()
	f := l.fault
	l.mu.Unlock()
	if f != nil {
		return f(r)
	}
	return l.server.RoundTrip(r)
}

// loseAnswer lets a request take effect, and fails it.
func (l *link) loseAnswer(r *http.Request) (*http.Response, error) {
	if answer, err := l.server.RoundTrip(r); err == nil {
		answer.Body.Close()
	}
	return nil, errCut
}
