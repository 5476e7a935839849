package s3_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/connect/s3"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// jobArgument turns the test binary into a process that runs the job.
const jobArgument = "serve-as-job"

const accounts, payments = 40_000, 100_000

// numbers counts up to payments, but gets no further than limit.
type numbers struct{ next, limit int }

func (n *numbers) Open(context.Context) error { return nil }
func (n *numbers) Close() error               { return nil }

func (n *numbers) Read(ctx context.Context, fetch *weir.Fetch[int]) error {
	switch n.next {
	case payments:
		return io.EOF
	case n.limit:
		<-ctx.Done()
		return ctx.Err()
	}
	for end := min(n.next+cap(fetch.Values), n.limit); n.next < end; n.next++ {
		fetch.Values = append(fetch.Values, n.next)
	}
	weir.RequestCheckpoint(ctx)
	return nil
}

func (n *numbers) Snapshot() ([]byte, error) { return []byte(strconv.Itoa(n.next)), nil }

func (n *numbers) Restore(snapshot []byte) (err error) {
	n.next, err = strconv.Atoi(string(snapshot))
	return err
}

// job sums payments by account, in two windows.
func job(out string, limit int, options ...weir.Option) *weir.Pipeline {
	p := weir.New("sums", options...)
	in := weir.From(p, &numbers{limit: limit}).Named("in")
	timed := weir.EventTimeUnix(in, func(n int) int64 { return int64(n) }, time.Millisecond).Named("time")
	keyed := ops.KeyBy(timed, func(n int) string { return fmt.Sprintf("%036d", n%accounts) })
	sums, _ := ops.Aggregate(keyed, window.Interval(50*time.Second), agg.Sum(func(n int) int { return n }))
	weir.To(sums.Named("sums"), file.JSONLinesSink[ops.Result[string, int]](out)).Named("out")
	return p
}

// serveAsJob runs until it is killed, or the test has ended.
func serveAsJob(url, location, out, limit string) error {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	store, err := s3.NewStore(url, location, s3.Lease(shortLease))
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(limit)
	_, err = job(out, n, weir.WithCheckpoints(store, 10*time.Millisecond)).Run(ctx)
	return err
}

// readUpTo tells from the watermark how many payments a checkpoint covers.
func readUpTo(c *supervisor.Checkpoint) (n int) {
	for _, operator := range c.Operators {
		n = max(n, int(time.Duration(operator.Watermark).Milliseconds()))
	}
	return n
}

// killJob starts a process and kills it once it has saved a checkpoint near its limit.
func (p *place) killJob(out string, limit int) supervisor.Recovery {
	var complaints strings.Builder
	cmd := exec.Command(os.Args[0], jobArgument, p.url, p.location(), out, strconv.Itoa(limit))
	cmd.Env, cmd.Stderr = []string{"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + password}, &complaints
	_, err := cmd.StdinPipe()
	ok(p.T, err)
	ok(p.T, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	defer func() {
		_ = cmd.Process.Kill()
		<-exited
	}()
	reader, _ := p.store()
	for ; !wait.Closed(exited); wait.For(p.ctx, exited, 10*time.Millisecond) {
		recovery, err := supervisor.LatestManifest(p.ctx, reader)
		if ok(p.T, err); len(recovery.Damaged) > 0 {
			p.Fatal(recovery.Damaged)
		}
		if recovery.Checkpoint != nil && readUpTo(recovery.Checkpoint) >= limit-10_000 {
			return recovery
		}
	}
	p.Fatalf("the job ended: %s", &complaints)
	return supervisor.Recovery{}
}

func TestAKilledJobResumesWithTheSameOutput(t *testing.T) {
	p := onMinIO(t)
	out, calm := filepath.Join(t.TempDir(), "out.jsonl"), filepath.Join(t.TempDir(), "calm.jsonl")
	for _, limit := range []int{45_000, 70_000, 95_000} {
		if saved := p.killJob(out, limit); len(saved.Extents) == 0 {
			t.Errorf("checkpoint %d names no segment", saved.Checkpoint.ID)
		}
	}
	store, _ := p.store()
	report, err := job(out, payments, weir.WithCheckpoints(store, time.Hour)).Run(p.ctx)
	ok(t, err)
	_, err = job(calm, payments).Run(p.ctx)
	ok(t, err)
	got, _ := os.ReadFile(out)
	want, _ := os.ReadFile(calm)
	if !bytes.Equal(got, want) || bytes.Count(want, []byte("\n")) != 2*accounts || report.Checkpoints.ResumedFrom == 0 {
		t.Errorf("it wrote %d bytes, want %d; %+v", len(got), len(want), report.Checkpoints)
	}

	// What the killed runs left behind is gone.
	named := map[string]bool{}
	ids, err := store.List(p.ctx)
	ok(t, err)
	for _, id := range ids {
		data, err := store.LoadManifest(p.ctx, id)
		ok(t, err)
		manifest, err := supervisor.DecodeManifest(data)
		ok(t, err)
		for _, extent := range manifest.Extents {
			named[extent.Segment] = true
		}
	}
	if manifests, segments := p.objects("manifests/"), p.objects("segments/"); len(manifests) != 3 || len(segments) != len(named) {
		t.Errorf("%d manifests name %d of %d segments", len(manifests), len(named), len(segments))
	}
}
