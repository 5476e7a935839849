package main

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/supervisor"
)

var crashSeed = flag.Uint64("crash.seed", 1, "seed of the input and of the moments at which the command is killed")

const crashRows = 30_000

// writeEvents writes a CSV file and a gzipped JSON Lines file, both with late and unreadable rows.
func writeEvents(t *testing.T, dir string, random *rand.Rand) {
	t.Helper()
	plain, packed := bytes.NewBufferString("ts,key,value\n"), new(bytes.Buffer)
	packer, err := gzip.NewWriterLevel(packed, gzip.BestSpeed)
	must(t, err)
	for i := range 2 * crashRows {
		ts, value := 1_700_000_000_000+10*i-random.IntN(500), fmt.Sprint(float64(random.IntN(5000))/100)
		switch random.IntN(300) {
		case 0:
			ts -= 60_000
		case 1:
			value = "broken"
		}
		if key := random.IntN(200); i%2 == 0 {
			fmt.Fprintf(plain, "%d,k%d,%s\n", ts, key, value)
		} else {
			_, err := fmt.Fprintf(packer, `{"ts":%d,"key":"k%d","value":%q}`+"\n", ts, key, value)
			must(t, err)
		}
	}
	must(t, packer.Close())
	writeFile(t, plain.Bytes(), dir, "a.csv")
	writeFile(t, packed.Bytes(), dir, "b.jsonl.gz")
}

// crashJob is one question, with the outputs of a run that nothing disturbed.
type crashJob struct {
	dir, clean string
	args       []string
	summary    string
	took       time.Duration
	random     *rand.Rand
}

func newCrashJob(t *testing.T, flags ...string) *crashJob {
	t.Helper()
	t.Logf("-crash.seed %d", *crashSeed)
	inputs := t.TempDir()
	j := &crashJob{dir: t.TempDir(), clean: t.TempDir(), random: rand.New(rand.NewPCG(*crashSeed, 0))}
	writeEvents(t, inputs, j.random)
	j.args = slices.Concat(question("--by key --agg n=count() --agg total=sum(value) --agg newest=last(value)",
		"--out out.csv --late late.jsonl --rejects rejects.jsonl"), flags, []string{filepath.Join(inputs, "a.csv"), filepath.Join(inputs, "b.jsonl.gz")})
	started := time.Now()
	j.summary = runDemo(t, j.clean, 0, j.args...).stderr.String()
	j.took = time.Since(started)
	return j
}

func (j *crashJob) start(t *testing.T) (p *process, exited <-chan int) {
	t.Helper()
	p = newProcess(t, j.dir, append(slices.Clip(j.args), "--state", "state", "--checkpoint-every", "1ms", "--shards", strconv.Itoa(1+j.random.IntN(7)))...)
	must(t, p.Start())
	code := make(chan int, 1)
	go func() { code <- exitCode(p.Wait()) }()
	return p, code
}

// newest returns the id of the latest checkpoint, and whether another is being written.
func (j *crashJob) newest(t *testing.T) (id uint64, saving bool) {
	dir := filepath.Join(j.dir, "state")
	ids, _ := supervisor.Dir(dir).List(t.Context()) // the directory may not be there yet
	partial, _ := filepath.Glob(filepath.Join(dir, "*.tmp"))
	return slices.Max(append(ids, 0)), len(partial) > 0
}

// signalWhen signals the process as soon as due says so, and returns its exit code.
func signalWhen(p *process, exited <-chan int, signal os.Signal, due func() bool) int {
	for !due() {
		select {
		case code := <-exited:
			return code
		case <-time.After(time.Millisecond):
		}
	}
	_ = p.Process.Signal(signal) // it may just have ended
	return <-exited
}

func (j *crashJob) checkOutputs(t *testing.T, last *process) {
	t.Helper()
	for _, name := range []string{"out.csv", "late.jsonl", "rejects.jsonl"} {
		if got, want := readFile(t, j.dir, name), readFile(t, j.clean, name); got != want {
			t.Errorf("%s differs from the unbroken run's: %d bytes, want %d", name, len(got), len(want))
		}
	}
	if got := last.stderr.String(); !strings.HasSuffix(got, j.summary) {
		t.Errorf("the summary is\n%swant\n%s", got, j.summary)
	}
}

func TestKillsChangeNoByte(t *testing.T) {
	for name, flags := range map[string][]string{
		"hopping":  strings.Fields("--time ts --lag 1s --window 20s --every 10s --where value>1 --top 50 --rank total"),
		"sessions": strings.Fields("--time ts --lag 1s --max-jump 1h --session 5s --having n>2"),
		"sliding":  {"--spl", "sliding, count(20), count(10)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newCrashJob(t, flags...)
			// On a busy machine the command can end before the first kill.
			for range 20 {
				if j.killUntilDone(t) > 0 {
					return
				}
				j.dir = t.TempDir()
			}
			t.Error("the command was never killed")
		})
	}
}

func (j *crashJob) killUntilDone(t *testing.T) (kills int) {
	const mostKills = 15
	for ; ; kills++ {
		p, exited := j.start(t)
		due := j.moment(t, kills)
		code := signalWhen(p, exited, os.Kill, func() bool { return kills < mostKills && due() })
		if code == 0 {
			t.Logf("killed %d times", kills)
			j.checkOutputs(t, p)
			return kills
		}
		if code != -1 && (runtime.GOOS != "windows" || kills >= mostKills) {
			t.Fatalf("exit code %d after %d kills:\n%s", code, kills, &p.stderr)
		}
	}
}

// moment returns when to kill: in turn while a checkpoint is written, during
// start-up and recovery, and a little after a new checkpoint.
func (j *crashJob) moment(t *testing.T, kills int) (due func() bool) {
	before, _ := j.newest(t)
	from, wait := time.Now(), time.Duration(j.random.Int64N(int64(j.took/4)))
	return func() bool {
		id, saving := j.newest(t)
		switch {
		case kills%3 == 0:
			return id > before && saving || id > before+1
		case kills%3 == 2 && id == before:
			from = time.Now()
		}
		return time.Since(from) > wait
	}
}

func TestSignalsSuspendAJob(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such signals")
	}
	t.Parallel()
	j := newCrashJob(t, strings.Fields("--time ts --lag 1s --window 10s")...)
	// A followed file never ends, so the signal always comes in time.
	j.args = slices.Concat(j.args[:len(j.args)-1], []string{"--follow"})
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		before, _ := j.newest(t)
		p, exited := j.start(t)
		code := signalWhen(p, exited, signal, func() bool { id, _ := j.newest(t); return id > before })
		if code != 130 || !strings.Contains(p.stderr.String(), "the same command carries on") {
			t.Fatalf("%v: exit code %d\n%s", signal, code, &p.stderr)
		}
	}
	j.args = j.args[:len(j.args)-1]
	j.summary = runDemo(t, j.clean, 0, j.args...).stderr.String()
	p, exited := j.start(t)
	if code := <-exited; code != 0 || !strings.HasPrefix(p.stderr.String(), "resumed from checkpoint") {
		t.Fatalf("exit code %d\n%s", code, &p.stderr)
	}
	j.checkOutputs(t, p)
}

func TestDamagedCheckpoints(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, []byte("ts\n1\n11\n"), dir, "in.csv")
	args := question("in.csv --time ts --window 10s --out out.csv --state state")
	runDemo(t, dir, 0, args...)
	want := readFile(t, dir, "out.csv")
	stored := func() []string {
		paths, err := filepath.Glob(filepath.Join(dir, "state", "*[0-9]*"))
		must(t, err)
		return paths
	}

	// Before the newest lies only the checkpoint from before the first row.
	writeFile(t, []byte("damaged"), slices.Max(stored()))
	said := runDemo(t, dir, 0, args...).stderr.String()
	if !strings.Contains(said, "falling back to checkpoint 1") || !strings.Contains(said, "started over") || readFile(t, dir, "out.csv") != want {
		t.Errorf("it said:\n%sand wrote:\n%s", said, readFile(t, dir, "out.csv"))
	}

	for _, path := range stored() {
		writeFile(t, []byte("damaged"), path)
	}
	said = runDemo(t, dir, 1, args...).stderr.String()
	if !strings.Contains(said, "Nothing was touched") || readFile(t, dir, "out.csv") != want {
		t.Errorf("it said:\n%sand wrote:\n%s", said, readFile(t, dir, "out.csv"))
	}
}
