//go:build unix

package jetstream_test

import (
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestWorkerPausedPastItsLease(t *testing.T) {
	long(t)
	d := newDrill(t, time.Second)
	for range 2 {
		paused := d.remove()
		d.ok(syscall.Kill(paused.ID(), syscall.SIGSTOP))
		d.awaitSpreadAndOutput()
		losses := strings.Count(d.log.String(), "lost a partition")
		d.ok(syscall.Kill(paused.ID(), syscall.SIGCONT))
		d.ok(d.Await(d.ctx, "the worker to find itself fenced", func() bool { return strings.Count(d.log.String(), "lost a partition") > losses }))
		d.workers = append(d.workers, paused)
		d.awaitSpreadAndOutput()
	}
	d.verify()
}
