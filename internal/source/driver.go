package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
)

// Backlog returns how many tuples a source has accepted and can hand over without waiting. It is
// told whether they will be sent for all that the connections are full. A flush, a checkpoint and a drain cover them.
type Backlog func(outOfCredit bool) int

// Run makes the output's operator a source. Backlog may be nil.
func Run[T any](out *graph.TypedOutput[T], source Source[T], backlog Backlog) {
	op, node := out.Op, out.Op.Node
	d := &driver[T]{op: op, source: source, out: out}
	d.splits = graph.Attach(op, func() *splitTracker { return newSplitTracker(&out.Output, source) })
	// It hosts only EventTime, whose answers it waits for, and not if it measures
	// silence, which must not include the work of other operators.
	op.Hosts = func(next *graph.Operator) bool {
		return graph.Attached[stamper](next) != nil && d.splits.silence.timeout == 0
	}
	if !op.Require(source != nil, "the source is nil") {
		return
	}
	op.OnOpen(func() error { return source.Open(node.Context()) })
	node.Hooks.Close, node.Hooks.Produce, node.Hooks.Interrupt = source.Close, d.produce, d.interrupt
	d.persist()
	if parallel, ok := source.(driven[T]); ok {
		parallel.drivenBy(d)
	}
	if queue, ok := source.(backlogged); ok {
		backlog = func(bool) int { return queue.Backlog() }
	}
	d.pacer = newPacer(&out.Output, backlog != nil)
	if backlog != nil {
		node.Hooks.CatchUp = func() error { return d.catchUp(backlog, node.Mailbox().OutOfCredit()) }
		// The end comes once, so it may take the backlog however full the pipeline is.
		// No later read could make up for a failure here.
		op.OnEnd(func() error {
			err := d.catchUp(backlog, false)
			if err != nil && fault.Retriable(err) {
				return actors.Fatal(err)
			}
			return err
		})
	}
}

func (d *driver[T]) persist() {
	op := d.op
	if committing, ok := d.source.(committer); ok {
		op.Node.Hooks.Commit = func() error { return committing.Commit(op.Node.Context()) }
	}
	if position, ok := d.source.(graph.Persistent); ok {
		op.Persist("position", position)
		op.Persist("splits", d.splits)
		return
	}
	op.CannotReplay = true
	op.OnExplain(func(graph.Load) []graph.Note {
		if op.Pipeline.Config.Store == nil {
			return nil
		}
		return []graph.Note{{Kind: graph.NoteWarning, Text: "it cannot replay, so a crash loses what it took in since the last checkpoint"}}
	})
}

// driver runs a [Source] in an actor.
type driver[T any] struct {
	op     *graph.Operator
	source Source[T]
	out    *graph.TypedOutput[T]
	splits *splitTracker
	pacer  *pacer
	fetch  Fetch[T]
	ended  bool

	mu sync.Mutex
	// reading is the context of Read. It is cancelled when the actor has mail.
	reading context.Context
	cancel  context.CancelFunc
}

func (d *driver[T]) interrupt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cancel != nil {
		d.cancel()
	}
}

// readContext returns nil after renewing a cancelled context: mail that came
// before the renewal must be seen to before Read may wait.
func (d *driver[T]) readContext() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reading != nil && d.reading.Err() == nil {
		return d.reading
	}
	d.reading, d.cancel = context.WithCancel(d.op.Node.Context())
	return nil
}

func (d *driver[T]) produce() error {
	if d.splits.Awaiting {
		return nil
	}
	d.ended = false
	if ctx := d.readContext(); ctx != nil && d.keepPace(ctx) {
		if _, err := d.read(ctx); err != nil {
			return err
		}
	} else {
		// A restart cancels the context too, and must not pass for a Read that succeeded.
		d.op.Node.Postpone()
	}
	if !d.ended && d.op.Node.Context().Err() == nil {
		d.op.Node.Mailbox().RequestTurn()
	}
	return nil
}

// keepPace reports whether the source may read. Waiting for another source is not silence.
func (d *driver[T]) keepPace(ctx context.Context) bool {
	if d.pacer.convoy == nil || !d.pacer.due() {
		return true
	}
	defer d.splits.silence.excuse()
	return d.pacer.await(ctx)
}

func (d *driver[T]) catchUp(waiting Backlog, outOfCredit bool) error {
	noWaiting, cancel := context.WithCancel(d.op.Node.Context())
	cancel()
	backlog := waiting(outOfCredit)
	// Reading nothing is how a source learns that it is silent.
	for again := backlog > 0 || !outOfCredit; again; {
		count, err := d.read(noWaiting)
		if err != nil {
			return err
		}
		backlog -= count
		again = backlog > 0 && count > 0
	}
	return nil
}

// BatchSize returns the most tuples that one Read may bring.
func BatchSize[T any](op *graph.Operator) int {
	return min(op.Pipeline.Config.BatchSize, footprint.BatchLen[T]())
}

// read calls Read once and submits what it brought, even if it then failed.
func (d *driver[T]) read(ctx context.Context) (count int, err error) {
	splits, node := d.splits, d.op.Node
	order, room := splits.prepare(state.Held(node).Thinned(BatchSize[T](d.op)))
	reserved, _ := d.out.Typed.Reserve(room)
	f := &d.fetch
	*f = Fetch[T]{Values: reserved[:0], Unreadable: f.Unreadable[:0], Order: order}
	if len(order) > 0 {
		f.Split = order[0]
	}

	err = callRead(ctx, d.source, f)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil
	}
	d.ended = errors.Is(err, io.EOF)
	heard := f.heard()
	if heard {
		if failure := d.submit(reserved); failure != nil {
			return 0, failure
		}
		node.Progressed()
	}
	if d.pacer.convoy != nil {
		d.pacer.afterRead(len(f.Values), f.Behind || len(f.Values) >= room, d.ended)
	}
	if d.ended {
		node.End()
		return len(f.Values), nil
	}
	if err == nil {
		splits.listened(reading{offered: order, split: f.Split, heard: heard, behind: f.Behind})
	} else if f.Behind {
		splits.silence.excuse()
	}
	return len(f.Values), err
}

func callRead[T any](ctx context.Context, source Source[T], fetch *Fetch[T]) (err error) {
	defer panics.Into(&err)
	return source.Read(ctx, fetch)
}

func (d *driver[T]) submit(reserved []T) error {
	f, splits := &d.fetch, d.splits
	if err := splits.enter(f.Split); err != nil {
		return actors.Fatal(err)
	}
	if len(f.Values) == 0 || &f.Values[0] == &reserved[0] {
		d.out.Typed.Fill(len(f.Values))
	} else {
		for _, value := range f.Values {
			d.op.Node.Commit()
			d.out.Typed.Submit(value, d.op.Node.Time())
		}
	}
	if f.Marker {
		if err := d.out.Punctuate(); err != nil {
			return err
		}
	}
	splits.leave(len(f.Values), f.SplitEnded)
	for _, record := range f.Unreadable {
		failure := &actors.Failure{Place: fmt.Sprintf("%s:%d", record.Input, record.Position), Detail: record, Err: record.Err}
		if record.Err == nil {
			failure.Err = errors.New("unreadable")
		}
		if err := d.op.Node.Reject(failure); err != nil {
			return err
		}
	}
	return nil
}
