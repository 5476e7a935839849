package jetstream_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/drill"
	"github.com/weir/weir/internal/natsd"
)

const duplicateWindow = 500 * time.Millisecond

// exercise is three worker processes on a two-stage pipeline, with output flowing.
type exercise struct {
	*drill.Drill
	t       *testing.T
	url     string
	ctx     context.Context
	workers []*drill.Process
	log     workerLog
}

type workerLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *workerLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *workerLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func long(t *testing.T) {
	if os.Getenv("WEIR_LONG_TESTS") != "1" {
		t.Skip("set WEIR_LONG_TESTS=1 to run it")
	}
}

func newDrill(t *testing.T, lease time.Duration) *exercise {
	server, err := natsd.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return startDrill(t, server.URL(), 1, lease)
}

func startDrill(t *testing.T, url string, replicas int, lease time.Duration) *exercise {
	d := &exercise{t: t, url: url, ctx: patient(t)}
	self, err := os.Executable()
	d.ok(err)
	d.Drill, err = drill.Start(d.ctx, drill.Settings{
		URL: url, Name: "drill", Command: []string{self, workerArgument}, Lease: lease, CheckpointEvery: 200 * time.Millisecond, Log: &d.log,
		Partitions: 4, Replicas: replicas,
	})
	d.ok(err)
	t.Cleanup(d.Close)
	d.add(3)
	d.awaitSpreadAndOutput()
	return d
}

func (d *exercise) ok(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("%v\n%s", err, &d.log)
	}
}

func (d *exercise) add(count int) {
	added, err := d.AddWorkers(count)
	d.ok(err)
	d.workers = append(d.workers, added...)
}

// remove takes a worker off the list of those that should hold partitions.
func (d *exercise) remove() (first *drill.Process) {
	first, d.workers = d.workers[0], d.workers[1:]
	return first
}

func (d *exercise) awaitSpreadAndOutput() {
	d.t.Helper()
	d.ok(d.AwaitSpread(d.ctx, d.workers...))
	d.ok(d.AwaitOutput(d.ctx))
}

func (d *exercise) verify() {
	d.t.Helper()
	d.awaitSpreadAndOutput()
	verdict, err := d.Finish(d.ctx)
	if d.ok(err); !verdict.Exact() {
		d.t.Fatalf("%+v\n%s", verdict, &d.log)
	}
	d.t.Logf("%+v", verdict)
}

func TestWorkerKilled(t *testing.T) {
	d := newDrill(t, time.Second)
	d.remove().Kill()
	d.verify()
}

func TestWorkerJoins(t *testing.T) {
	long(t)
	d := newDrill(t, 4*time.Second)
	d.add(1)
	d.verify()
}

func TestWorkerLeaves(t *testing.T) {
	long(t)
	// The lease outlasts the test, so only a handover can move the partitions.
	d := newDrill(t, 2*patience)
	leaver := d.remove()
	d.ok(leaver.Leave())
	d.ok(d.Await(d.ctx, "the worker to exit", func() bool { return !leaver.Running() }))
	d.verify()
}

// shortenDuplicateWindow makes the output stream forget message ids soon.
func (d *exercise) shortenDuplicateWindow() {
	client, js, err := drill.Connect(d.url)
	d.ok(err)
	defer client.Close()
	defer js.Conn().Close()
	output, err := js.Stream(d.ctx, d.Output())
	d.ok(err)
	config := output.CachedInfo().Config
	config.Duplicates = duplicateWindow
	_, err = js.UpdateStream(d.ctx, config)
	d.ok(err)
}

func TestAllWorkersDownForLongerThanTheDuplicateWindow(t *testing.T) {
	long(t)
	d := newDrill(t, time.Second)
	d.shortenDuplicateWindow()
	for range 3 {
		for len(d.workers) > 0 {
			d.remove().Kill()
		}
		time.Sleep(2 * duplicateWindow)
		d.add(3)
		d.awaitSpreadAndOutput()
	}
	d.verify()
}

func TestStreamLeaderStops(t *testing.T) {
	long(t)
	cluster, err := startCluster(patient(t), t.TempDir(), 3)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	d := startDrill(t, cluster.URL(), 3, 3*time.Second)
	stopLeader := func(stream string) *natsd.Server {
		leader := -1
		d.ok(d.Await(d.ctx, "a leader of "+stream, func() bool {
			leader = slices.IndexFunc(cluster, func(s *natsd.Server) bool { return leads(s, stream) })
			return leader >= 0
		}))
		cluster[leader].Stop()
		d.awaitSpreadAndOutput()
		return cluster[leader]
	}
	d.ok(stopLeader(d.Output()).Restart())
	d.awaitSpreadAndOutput()
	stopLeader(d.Input())
	d.verify()
}
