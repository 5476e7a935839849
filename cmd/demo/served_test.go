package main

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// servedRun is a run that goes on until it is signalled.
type servedRun struct {
	*process
	t *testing.T
	// messages is the file that gets its standard error.
	messages string
	exited   chan struct{}
}

func startServing(t *testing.T, dir string, args ...string) *servedRun {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no interrupt signal")
	}
	messages, err := os.CreateTemp(t.TempDir(), "stderr")
	must(t, err)
	defer messages.Close()
	r := &servedRun{process: newProcess(t, dir, append([]string{"run"}, args...)...), t: t, messages: messages.Name(), exited: make(chan struct{})}
	r.Stderr, r.Env = messages, append(os.Environ(), "TOKEN=s3cret")
	must(t, r.Start())
	go func() {
		defer close(r.exited)
		_ = r.Wait() // stop looks at the exit code
	}()
	t.Cleanup(func() { <-r.exited })
	return r
}

func (r *servedRun) said() string { return readFile(r.t, r.messages) }

func (r *servedRun) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.After(2 * time.Minute); !holds(); {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-r.exited:
			r.t.Fatalf("it ended before %s:\n%s", what, r.said())
		case <-deadline:
			r.t.Fatalf("there was no %s:\n%s", what, r.said())
		}
	}
}

// await returns the pattern's last group once the run has said it.
func (r *servedRun) await(pattern string) string {
	r.t.Helper()
	var found []string
	r.until(pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(r.said())
		return found != nil
	})
	return found[len(found)-1]
}

// awaitOutput waits until a file of the run holds the words.
func (r *servedRun) awaitOutput(name, words string) {
	r.t.Helper()
	r.until(words, func() bool {
		data, _ := os.ReadFile(filepath.Join(r.Dir, name)) // it may not be there yet
		return strings.Contains(string(data), words)
	})
}

func (r *servedRun) stop(signal os.Signal) {
	r.t.Helper()
	must(r.t, r.Process.Signal(signal))
	if <-r.exited; signal != os.Kill && r.ProcessState.ExitCode() != 130 {
		r.t.Fatalf("%v:\n%s", r.ProcessState, r.said())
	}
}

// writeLoopbackCertificate writes httptest's certificate for loopback to cert.pem and key.pem.
func writeLoopbackCertificate(t *testing.T, dir string) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), dir, "cert.pem")
	writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), dir, "key.pem")
}
