package weir_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/supervisor"
)

type payment struct {
	Number int
	At     time.Time
	Note   string
}

func timeOfPayment(p payment) time.Time { return p.At }

// paymentService is a durable feed into an exactly-once sink, which can be started again and again.
type paymentService struct {
	log, state string
	sink       memorySink[payment]
	feed       *weir.DurableFeed[payment]
	run        *weir.Run
	cancel     context.CancelFunc
	check      func(payment) error
}

func newPaymentService(t *testing.T, options ...weir.Option) *paymentService {
	s := &paymentService{log: t.TempDir(), state: t.TempDir(), check: func(payment) error { return nil }}
	noError(t, s.start(t, options...))
	t.Cleanup(s.crash)
	return s
}

func (s *paymentService) start(t *testing.T, options ...weir.Option) error {
	p := newPipeline(append(options, weir.WithCheckpoints(supervisor.Dir(s.state), 0))...)
	s.feed = weir.NewDurableFeed(p, s.log, timeOfPayment)
	weir.To(checked(s.feed.Stream().Named("payments"), "check", func(p payment) error { return s.check(p) }), &s.sink).Named("sink")
	ctx, cancel := context.WithCancel(t.Context())
	run, err := p.Start(ctx)
	if err != nil {
		cancel()
		return err
	}
	s.run, s.cancel = run, cancel
	return nil
}

func (s *paymentService) crash() {
	s.cancel()
	<-s.run.Done()
}

// send sends the numbers from one up to another as a unit.
func (s *paymentService) send(t *testing.T, from, to int, note string) (repeated bool) {
	t.Helper()
	var unit []payment
	for n := from; n < to; n++ {
		unit = append(unit, payment{n, time.Now(), note})
	}
	repeated, err := s.feed.SendOnce(t.Context(), fmt.Sprint(from), unit...)
	noError(t, err)
	return repeated
}

func (s *paymentService) drained(t *testing.T) (numbers []int) {
	t.Helper()
	drainRun(t, s.run)
	for _, p := range s.sink.tuples {
		numbers = append(numbers, p.Number)
	}
	return numbers
}

func TestDurableFeedCountsOnceThroughCrashesAndResets(t *testing.T) {
	s := newPaymentService(t, weir.WithBatchSize(3), weir.WithCredits(1))
	reset := false
	s.check = func(p payment) error {
		if p.Number == 35 && !reset {
			reset = true
			return weir.ErrReset
		}
		return nil
	}
	for n := 0; n < 100; n += 10 {
		same(t, s.send(t, n, n+10, ""), false)
		if n%30 == 0 {
			noError(t, s.run.Checkpoint(t.Context()))
		}
		if n%20 == 0 {
			s.crash()
			wantError(t, s.feed.Send(t.Context(), payment{At: time.Now()}), weir.ErrClosed)
			noError(t, s.start(t, weir.WithBatchSize(3), weir.WithCredits(1)))
		}
		same(t, s.send(t, n, n+10, ""), true)
	}
	same(t, s.drained(t), upTo(100))
	same(t, reset, true)

	noError(t, s.start(t))
	wantError(t, s.feed.Send(t.Context(), payment{At: time.Now()}), weir.ErrClosed)
}

func TestDurableFeedResumesInsideASend(t *testing.T) {
	log, store := t.TempDir(), supervisor.Memory()
	var got []int
	for _, paused := range []bool{true, false} {
		p := newPipeline(weir.WithCheckpoints(store, 0), weir.WithBatchSize(2), weir.WithCredits(1))
		feed := weir.NewDurableFeed[int](p, log, nil)
		op := weir.NewOperator(p, "sink").Named("sink")
		in := weir.NewInput(op, "in", feed.Stream().Named("numbers")).Pausable()
		op.OnOpen(func() error { in.Resume(); return nil })
		in.OnTuple(func(n int) error {
			if got = append(got, n); paused {
				in.Pause()
			}
			return nil
		})
		run := startRun(t, p)
		if paused {
			noError(t, feed.Send(t.Context(), upTo(50)...))
			noError(t, run.Flush(t.Context()))
			_, err := run.Suspend(t.Context())
			noError(t, err)
			continue
		}
		feed.Close()
		_, err := run.Wait()
		noError(t, err)
	}
	same(t, got, upTo(50))
}

func TestDurableFeedLosesNoSendToADrain(t *testing.T) {
	s := newPaymentService(t)
	var senders sync.WaitGroup
	taken := make(chan int, 1<<16)
	for range 8 {
		senders.Go(func() {
			for s.feed.Send(t.Context(), payment{At: time.Now()}) == nil {
				taken <- 0
			}
		})
	}
	for range 50 {
		<-taken
	}
	noError(t, s.run.Checkpoint(t.Context()))
	counted := len(s.drained(t))
	senders.Wait()
	same(t, counted, 50+len(taken))
}

func TestDurableFeedKeepsItsLogForEveryStoredCheckpoint(t *testing.T) {
	s := newPaymentService(t)
	note := strings.Repeat("x", 4<<20) // fills a segment
	for n := range 5 {
		s.send(t, n, n+1, note)
		noError(t, s.run.Checkpoint(t.Context()))
	}
	s.crash()
	segments, _ := filepath.Glob(filepath.Join(s.log, "tuples-*"))
	same(t, len(segments), 2)

	checkpoints, _ := filepath.Glob(filepath.Join(s.state, "checkpoint-*.weir"))
	same(t, len(checkpoints), 3)
	for _, path := range checkpoints[1:] {
		noError(t, os.Truncate(path, 10))
	}
	noError(t, s.start(t))
	same(t, len(s.run.Report().Checkpoints.Damaged), 2)
	same(t, s.send(t, 0, 1, ""), true)
	same(t, s.drained(t), upTo(5))

	state, log := s.state, s.log
	s.state = t.TempDir()
	wantError(t, s.start(t), weir.ErrIncompatible, "trimmed", log)
	s.state, s.log = state, t.TempDir()
	wantError(t, s.start(t), weir.ErrIncompatible, "is gone")
}

// runTill runs one version of a service with a durable feed. It returns what reached the end.
func runTill[T any](t *testing.T, log string, store supervisor.Store, name string, u weir.Upgrade, sent ...T) (got []T, err error) {
	p := newPipeline(weir.WithCheckpoints(store, 0), weir.WithUpgrade(u))
	feed := weir.NewDurableFeed[T](p, log, nil)
	weir.ToFunc(feed.Stream().Named(name), func(_ context.Context, tuple T) error {
		got = append(got, tuple)
		return nil
	})
	run, err := p.Start(t.Context())
	if err != nil {
		return nil, err
	}
	for _, tuple := range sent {
		noError(t, feed.Send(t.Context(), tuple))
		noError(t, run.Checkpoint(t.Context()))
	}
	_, err = run.Suspend(t.Context())
	return got, err
}

func TestDurableFeedKeepsItsLogForARollBack(t *testing.T) {
	type numbered struct{ Number int }
	log, store := t.TempDir(), supervisor.Dir(t.TempDir(), supervisor.Keep(1))
	_, err := runTill(t, log, store, "old", weir.Upgrade{}, numbered{0})
	noError(t, err)
	_, err = runTill[payment](t, log, store, "new", weir.Upgrade{Dropped: []string{"old"}})
	wantError(t, err, weir.ErrIncompatible, log, "again")

	renamed, note := weir.Upgrade{Renamed: map[string]string{"new": "old"}}, strings.Repeat("x", 4<<20) // fills a segment
	for n := 1; n < 5; n += 2 {
		_, err = runTill(t, log, store, "new", renamed, payment{Number: n, Note: note}, payment{Number: n + 1, Note: note})
		noError(t, err)
	}
	kept, err := supervisor.Kept(t.Context(), store)
	noError(t, err)
	noError(t, supervisor.RollBack(t.Context(), store, kept[0]))
	got, err := runTill[numbered](t, log, store, "old", weir.Upgrade{})
	noError(t, err)
	same(t, got, []numbered{{1}, {2}, {3}, {4}})

	noError(t, supervisor.RemoveKept(t.Context(), store, kept[0]))
	_, err = runTill(t, log, store, "old", weir.Upgrade{}, numbered{5})
	noError(t, err)
	segments, _ := filepath.Glob(filepath.Join(log, "tuples-*"))
	same(t, len(segments), 1)
}

func TestDurableFeedRefusesASecondRunAndADamagedLog(t *testing.T) {
	s := newPaymentService(t)
	s.send(t, 0, 1, "")
	second := &paymentService{log: s.log, state: t.TempDir()}
	wantError(t, second.start(t), nil, "in use by another run", s.log)
	s.crash()

	p := newPipeline(withStore())
	weir.NewDurableFeed[string](p, s.log, nil).Stream().Named("payments")
	_, err := p.Start(t.Context())
	wantError(t, err, weir.ErrIncompatible, "another type")

	segments, _ := filepath.Glob(filepath.Join(s.log, "tuples-*"))
	noError(t, os.Truncate(segments[0], 20))
	wantError(t, s.start(t), nil, "damaged", filepath.Base(segments[0]))
}

func dryRunFeed[T any](t *testing.T, log, state string) error {
	p := newPipeline(weir.WithCheckpoints(supervisor.Dir(state), 0))
	weir.NewDurableFeed[T](p, log, nil).Stream().Named("payments")
	_, err := p.DryRun(t.Context())
	return err
}

func TestDryRunChecksTheLogOfAFeedThatHasStopped(t *testing.T) {
	log, state := filepath.Join(t.TempDir(), "log"), t.TempDir()
	noError(t, dryRunFeed[payment](t, log, state))
	_, err := os.Stat(log)
	wantError(t, err, os.ErrNotExist)

	p := newPipeline(weir.WithCheckpoints(supervisor.Dir(state), 0))
	feed := weir.NewDurableFeed[payment](p, log, nil)
	feed.Stream().Named("payments")
	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	run, err := p.Start(ctx)
	noError(t, err)
	noError(t, run.Checkpoint(ctx))
	noError(t, feed.Send(ctx, payment{Number: 1}))
	noError(t, dryRunFeed[string](t, log, state))
	crash()
	<-run.Done()

	wantError(t, dryRunFeed[string](t, log, state), weir.ErrIncompatible, "another type", log)
	wantError(t, dryRunFeed[payment](t, log+"-moved", state), weir.ErrIncompatible, "is gone")
	noError(t, dryRunFeed[payment](t, log, state))
}

func TestFeedsTellTheSenderOfABadTuple(t *testing.T) {
	s := newPaymentService(t)
	p := newPipeline()
	plain := weir.NewFeed[payment](p).CheckTimes(timeOfPayment, time.Hour)
	var got []payment
	weir.ToSlice(plain.Stream(), &got)
	good := payment{At: time.Now().Add(59 * time.Minute)}
	for text, at := range map[string]time.Time{"no time": {}, "1h0m0s ahead": time.Now().Add(61 * time.Minute), "1678": time.Unix(-1e11, 0)} {
		_, err := s.feed.SendOnce(t.Context(), "0", good, payment{At: at})
		wantError(t, err, weir.ErrBadTuple, "tuple 2 of 2", text)
		wantError(t, plain.Send(t.Context(), payment{At: at}), weir.ErrBadTuple, text)
	}
	wantError(t, s.feed.Send(t.Context(), payment{At: good.At, Note: strings.Repeat("x", 1e7)}), weir.ErrBadTuple, "limit is 10000000")
	same(t, s.send(t, 0, 1, ""), false)
	same(t, s.drained(t), upTo(1))
	noError(t, plain.Send(t.Context(), good))
	plain.Close()
	runToEnd(t, p)
	same(t, got, []payment{good})
}

func TestDurableFeedFaultsOfTheBuild(t *testing.T) {
	p := newPipeline()
	feed := weir.NewDurableFeed[int](p, "", nil, weir.RememberIDs(0))
	wantError(t, feed.Send(t.Context(), 1), weir.ErrNotRunning)
	_, err := p.Start(t.Context())
	wantError(t, err, weir.ErrInvalid, "is empty", "needs WithCheckpoints", "RememberIDs")

	p = newPipeline(withStore())
	weir.NewDurableFeed[any](p, t.TempDir(), nil).Stream().Named("feed")
	wantError(t, p.Check(), weir.ErrInvalid, "cannot be saved")
}

func TestDurableFeedOptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weir.New("test", withStore())
		feed := weir.NewDurableFeed(p, t.TempDir(), timeOfPayment, weir.RememberIDs(time.Minute), weir.AcceptAhead(time.Second))
		feed.Stream().Named("feed")
		run := startRun(t, p)
		wantError(t, feed.Send(t.Context(), payment{At: time.Now().Add(2 * time.Second)}), weir.ErrBadTuple)
		for _, want := range []bool{false, true, false, true} {
			repeated, err := feed.SendOnce(t.Context(), "id", payment{At: time.Now()})
			noError(t, err)
			same(t, repeated, want)
			time.Sleep(40 * time.Second)
		}
		same(t, drainRun(t, run).Operator("feed").Out("out"), 2)
	})
}

const killedServiceFolder = "WEIR_TEST_KILLED_SERVICE"

// serveUntilKilled sends each number of its input, with its negative, and prints it once it is acknowledged.
func serveUntilKilled(t *testing.T, folder string) {
	p := newPipeline(weir.WithCheckpoints(supervisor.Dir(filepath.Join(folder, "state")), 10*time.Millisecond))
	feed := weir.NewDurableFeed[payment](p, filepath.Join(folder, "log"), nil)
	_, in, out := oneToOne[payment, int](feed.Stream().Named("payments"), "numbers")
	in.OnTuple(func(p payment) error {
		out.Submit(p.Number)
		return nil
	})
	weir.To(out.Stream(), file.JSONLinesSink[int](filepath.Join(folder, "out.jsonl"))).Named("out")
	run, note := startRun(t, p), strings.Repeat("x", 8000) // so that segments fill and are trimmed
	var senders sync.WaitGroup
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		id, n := lines.Text(), 0
		_, _ = fmt.Sscan(id, &n)
		senders.Go(func() {
			if _, err := feed.SendOnce(t.Context(), id, payment{Number: n, Note: note}, payment{Number: -n}); err == nil {
				fmt.Println(id)
			}
		})
	}
	senders.Wait()
	drainRun(t, run)
}

func TestDurableFeedSurvivesSIGKILL(t *testing.T) {
	if folder := os.Getenv(killedServiceFolder); folder != "" {
		serveUntilKilled(t, folder)
		return
	}
	const kills, inFlight = 8, 32
	folder, sent := t.TempDir(), 0
	unacknowledged := map[int]bool{}
	for life := range kills + 1 {
		service := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		service.Env, service.Stderr = append(os.Environ(), killedServiceFolder+"="+folder), os.Stderr
		requests, inErr := service.StdinPipe()
		replies, outErr := service.StdoutPipe()
		noError(t, errors.Join(inErr, outErr, service.Start()))
		// Only what was not acknowledged is sent again, and one that was.
		for n := range unacknowledged {
			fmt.Fprintln(requests, n)
		}
		fmt.Fprintln(requests, 1)
		sent = max(sent, 1)
		for lines, left := bufio.NewScanner(replies), 150+23*life; left > 0; left-- {
			for ; len(unacknowledged) < inFlight; unacknowledged[sent] = true {
				sent++
				fmt.Fprintln(requests, sent)
			}
			var n int
			lines.Scan()
			if _, err := fmt.Sscan(lines.Text(), &n); err != nil {
				rest, _ := io.ReadAll(replies)
				t.Fatalf("the service said %s\n%s", lines.Text(), rest)
			}
			delete(unacknowledged, n)
		}
		if life < kills {
			noError(t, service.Process.Kill())
		}
		_ = requests.Close()
		_, _ = io.Copy(io.Discard, replies)
		if err := service.Wait(); (err == nil) != (life == kills) {
			t.Fatalf("life %d ended with %v", life, err)
		}
	}
	output, err := os.ReadFile(filepath.Join(folder, "out.jsonl"))
	noError(t, err)
	counts, want := map[string]int{}, map[string]int{}
	for _, line := range strings.Fields(string(output)) {
		counts[line]++
	}
	for n := 1; n <= sent; n++ {
		want[fmt.Sprint(n)], want[fmt.Sprint(-n)] = 1, 1
	}
	same(t, counts, want)
}

func TestDurableFeedWithoutCheckpointsKeepsOnlyWhatIsUnread(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("TMP", temporary)
	p := newPipeline()
	feed := weir.NewDurableFeed[string](p, "", nil, weir.AllowNoCheckpoints())
	taken := 0
	weir.ToFunc(feed.Stream(), func(context.Context, string) error { taken++; return nil })
	explanation, err := p.Explain(weir.Load{})
	noError(t, err)
	same(t, strings.Contains(explanation.String(), "a crash loses what it has acknowledged"), true)
	run, err := p.Start(t.Context())
	noError(t, err)
	for i := range 24 {
		repeated, err := feed.SendOnce(t.Context(), fmt.Sprint(i%20), strings.Repeat("x", 1<<20))
		noError(t, err)
		same(t, repeated, i >= 20)
	}
	noError(t, run.Flush(t.Context()))
	files, err := filepath.Glob(filepath.Join(temporary, "*", "*"))
	noError(t, err)
	var bytes int64
	for _, path := range files {
		info, err := os.Stat(path)
		noError(t, err)
		bytes += info.Size()
	}
	same(t, bytes > 0 && bytes < 10<<20, true)
	drainRun(t, run)
	left, err := os.ReadDir(temporary)
	noError(t, err)
	same(t, []int{taken, len(left)}, []int{20, 0})
}

func TestDurableFeedNamesTheCheckpointThatKeepsItsLog(t *testing.T) {
	log, store := t.TempDir(), supervisor.Memory()
	_, err := runTill[int](t, log, store, "old", weir.Upgrade{})
	noError(t, err)
	core, logs := observer.New(zap.WarnLevel)
	p := newPipeline(weir.WithCheckpoints(store, 0), weir.WithLogger(zap.New(core)), weir.WithUpgrade(weir.Upgrade{Renamed: map[string]string{"new": "old"}}))
	weir.ToFunc(weir.NewDurableFeed[int](p, log, nil).Stream().Named("new"), discard)
	kept := drainRun(t, startRun(t, p)).Checkpoints.Kept
	if said := fmt.Sprint(logs.All()[0].ContextMap()["error"]); !strings.Contains(said, fmt.Sprintf("checkpoint %d, from before an upgrade", kept)) {
		t.Errorf("it said %s", said)
	}
}
