package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
)

// system is shared, since making one costs as much as a whole seed.
var system = sync.OnceValue(func() *actor.ActorSystem {
	return actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
})

// A trial takes a plan through the product, over as many runs as it has kills and suspensions.
type trial struct {
	plan              *plan
	dice, storageDice dice
	// calm leaves out all trouble but poison.
	calm bool

	tape     *tape
	store    supervisor.Store // nil in some trials, which then only restart in place
	clock    *weirtest.Clock  // nil for the real one
	mischief *mischief
	outputs  map[string]*[]event
	drafts   map[string]*[][]event
	history  []string
	heard    sync.Map // by tap, its digest

	run    *weir.Run
	kill   func()
	faults *weirtest.Faults // nil in a run without injection
	// resetsLeft keeps a run below the number of resets in a row that would fail it.
	resetsLeft int
	// savesLeft counts down, with each change of the store, to a kill.
	savesLeft atomic.Int64
}

func newTrial(p *plan, calm bool) *trial {
	r := &trial{
		plan: p, dice: newDice(p.seed, 2), storageDice: newDice(p.seed, 3), calm: calm, tape: &tape{script: p.script, splits: p.splits},
		mischief: &mischief{flukes: map[uint64]bool{}, seen: map[string]int{}},
		outputs:  map[string]*[]event{}, drafts: map[string]*[][]event{},
	}
	if calm || p.wallClock || len(p.script) > 100 || !r.dice.oneIn(20) {
		r.clock = weirtest.NewClock(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	}
	if calm {
		return r
	}
	r.mischief.flukeEvery, r.mischief.mergesLeft = pick[uint64](r.dice, 0, 40, 200, 200), r.dice.IntN(20)
	if !r.dice.oneIn(10) {
		r.store, r.mischief.requestEvery = supervisor.Memory(), pick[uint64](r.dice, 0, 0, 0, 0, 0, 10+uint64(len(p.script)/2))
	}
	return r
}

func (r *trial) log(format string, args ...any) {
	r.history = append(r.history, fmt.Sprintf(format, args...))
}

// settings draws what may differ from one run to the next.
func (r *trial) settings(kill func()) []weir.Option {
	d := r.dice
	// One step may meet an injected crash and a fluke each in a merge and in another function.
	policy, interval := supervisor.Policy{Attempts: 4, Backoff: supervisor.NoBackoff}, pick(d, 0, 0, time.Second)
	options := []weir.Option{weir.WithActorSystem(system()), weir.WithStopTimeout(patience)}
	if r.clock != nil {
		options = append(options, weir.WithClock(r.clock))
	} else {
		policy.Backoff, interval = time.Microsecond, 3*time.Millisecond
	}
	if r.calm {
		return append(options, weir.WithPolicy(policy), weir.WithBatchSize(64))
	}
	policy.AllForOne = d.oneIn(20)
	batch, credits, shards, residents := pick(d, 1, 2, 3, 7, 16, 64), pick(d, 1, 1, 2, 16), pick(d, 1, 1, 2, 3, 5), pick(d, 0, 1, 4, 1000)
	if r.plan.needsRuns && d.oneIn(2) {
		batch = 64
	}
	if d.oneIn(25) {
		batch = 1024 // seldom, as allocating such batches costs more than the rest
	}
	options = append(options, weir.WithPolicy(policy),
		weir.WithBatchSize(batch), weir.WithCredits(credits), weir.WithShards(shards), weir.WithResidentCap(residents))
	// Injection makes each tuple a step of its own, so runs without it are needed too.
	if r.faults = nil; d.oneIn(2) {
		r.faults = &weirtest.Faults{}
		r.faults.CrashRandomly(d.Uint64(), pick(d, 0.002, 0.002, 0.015))
		r.faults.CrashAt(weir.FaultSite{Actor: pick(d, "operator", "shard", "partition", "timer")}, 1+d.IntN(4))
		options = append(options, weir.WithFaults(r.mischief.watch(r.faults.Inject)))
	}
	if r.store != nil {
		store, sizes := drawStore(r.storageDice, r.store, func(change string) {
			if r.savesLeft.Add(-1) == 0 {
				r.mischief.note("kill around " + change)
				kill()
			}
		})
		r.log("store: %s", sizes)
		options = append(options, weir.WithCheckpoints(store, interval))
	}
	limit, described := drawMemory(r.storageDice, r.store != nil, func() { r.mischief.note("use of the disk") })
	r.log("memory: %s", described)
	options = append(options, limit)
	r.log("start: batch %d, credits %d, shards %d, residents %d, injection %t, all for one %t, store %t, real clock %t",
		batch, credits, shards, residents, r.faults != nil, policy.AllForOne, r.store != nil, r.clock == nil)
	return options
}

func (r *trial) start(parent context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(parent)
	r.kill, r.resetsLeft = func() { cancel(errKilled) }, 4
	r.mischief.light(0, nil)
	r.savesLeft.Store(0)
	p := weir.New("simulation", r.settings(r.kill)...)
	r.build(p, r.plan.source, weir.Stream[event]{})
	r.run, err = p.Start(ctx)
	if errors.Is(err, errDiskFull) {
		r.kill()
		return r.start(parent)
	}
	return err
}

// wait returns when the run is over.
func (r *trial) wait(ctx context.Context) error {
	select {
	case <-r.run.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	report, err := r.run.Wait()
	for _, restart := range report.Restarts {
		if restart.Reset {
			r.mischief.note("reset")
		}
	}
	return err
}

// restart follows a run that has been killed or suspended.
func (r *trial) restart(ctx context.Context) error {
	if err := r.wait(ctx); errors.Is(err, errKilled) && !errors.Is(err, weir.ErrStuck) {
		r.mischief.note("kill")
	} else if errors.Is(err, errDiskFull) {
		r.mischief.note("full disk")
	} else if err != nil {
		return err
	}
	r.kill()
	return r.start(ctx)
}

// persist makes a call until no kill comes in its way.
func (r *trial) persist(ctx context.Context, call func(*weir.Run, context.Context) error) error {
	for {
		if err := call(r.run, ctx); err == nil || ctx.Err() != nil {
			return err
		}
		r.log("the run has ended")
		if err := r.restart(ctx); err != nil {
			return err
		}
	}
}

// play releases the script piece by piece, with trouble in between, and returns the last report.
func (r *trial) play(ctx context.Context) (weir.Report, error) {
	err := r.start(ctx)
	script := r.plan.script
	for at := 0; at <= len(script) && err == nil; {
		if at < len(script) && script[at].kind == secondEntry {
			if err = r.settle(ctx); err != nil {
				break
			}
			r.log("the clock moves")
			r.clock.Advance(time.Second)
		}
		for stop := at + 1 + r.dice.IntN(len(script)+2); ; {
			if at++; at >= stop || at > len(script) || at < len(script) && script[at].kind == secondEntry {
				break
			}
		}
		r.log("release up to %d", at)
		err = r.disturb(ctx, func() { r.tape.release(at) })
	}
	if err == nil {
		err = r.persist(ctx, func(_ *weir.Run, ctx context.Context) error { return r.wait(ctx) })
	}
	if r.kill(); err != nil {
		return weir.Report{}, err
	}
	return r.run.Report(), nil
}

// settle comes before the clock moves. A replay would not know what the clock
// said, so everything up to here must be handled and saved with no setback in between.
func (r *trial) settle(ctx context.Context) error {
	for opens, before := 0, -1; ; {
		r.tape.update(func() { opens = r.tape.opens })
		if opens == before {
			return nil
		}
		before = opens
		err := r.persist(ctx, r.flushAll)
		if err == nil && r.store != nil {
			err = r.persist(ctx, (*weir.Run).Checkpoint)
		}
		if err != nil {
			return err
		}
	}
}

// flushAll flushes once the source has read all that is released.
func (r *trial) flushAll(run *weir.Run, ctx context.Context) error {
	if err := r.await(ctx, run, nil); err != nil {
		return err
	}
	return run.Flush(ctx)
}

// disturb releases input and makes one kind of trouble while that is on its way.
func (r *trial) disturb(ctx context.Context, release func()) error {
	if r.store == nil {
		release()
		return nil
	}
	d, kill := r.dice, r.kill
	trouble := pick(d, "none", "checkpoint", "checkpoint", "checkpoint", "kill", "kill at a save", "suspend", "reset")
	calls := 1 + d.IntN(pick(d, 5, 30, len(r.plan.script)+1))
	r.log("%s after %d calls", trouble, calls)
	reached := make(chan struct{})
	blow := func() error { close(reached); return nil }
	switch {
	case trouble == "kill":
		blow = func() error { kill(); close(reached); return nil }
	case trouble == "reset" && r.resetsLeft > 0:
		if r.resetsLeft--; r.faults != nil && d.oneIn(2) {
			r.faults.ResetAt(weir.FaultSite{}, calls)
		} else {
			blow = func() error { close(reached); return weir.ErrReset }
		}
	}
	r.mischief.light(calls, blow)
	release()
	if err := r.persist(ctx, func(run *weir.Run, ctx context.Context) error { return r.await(ctx, run, reached) }); err != nil {
		return err
	}
	switch trouble {
	case "kill at a save":
		r.savesLeft.Store(d.between(1, 2) * pick[int64](r.storageDice, 1, 1, 2, 3))
		fallthrough
	case "checkpoint":
		r.mischief.note("checkpoint")
		return r.persist(ctx, (*weir.Run).Checkpoint)
	case "suspend":
		r.mischief.note("suspension")
		_, _ = r.run.Suspend(ctx) // restart gets the run's error too
		return r.restart(ctx)
	}
	return nil
}

// await returns once the fuse has blown, or the source has read all that is released.
func (r *trial) await(ctx context.Context, run *weir.Run, reached <-chan struct{}) error {
	select {
	case <-reached:
		return nil
	case <-r.tape.exhausted():
		return nil
	case <-run.Done():
		_, err := run.Wait()
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
