package weir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/panics"
)

// From adds a source to the pipeline. Its port is named "out", and is Generating.
func From[T any](p *Pipeline, source Source[T]) Stream[T] {
	op := NewOperator(p, "source")
	d := &sourceDriver[T]{op: op, source: source, out: NewOutput[T](op, "out", Generating)}
	op.splits = newSplitTracker(&d.out.outputPort, source)
	if !op.Require(source != nil, "the source is nil") {
		return d.out.Stream()
	}
	op.OnOpen(func() error { return source.Open(op.Context()) })
	op.OnClose(source.Close)
	op.node.Hooks.Produce, op.node.Hooks.Interrupt = d.produce, d.interrupt
	if position, ok := source.(Persistent); ok {
		op.replayable = true
		op.Persist("position", position)
		op.Persist("splits", op.splits)
	} else {
		op.OnExplain(func(Load) []Note {
			if op.pipeline.config.Store == nil {
				return nil
			}
			return []Note{{Kind: NoteWarning, Text: "it cannot replay, so a crash loses what it took in since the last checkpoint"}}
		})
	}
	if committer, ok := source.(Committer); ok {
		op.OnCommit(func() error { return committer.Commit(op.Context()) })
	}
	if own, ok := source.(driven[T]); ok {
		own.drivenBy(d)
	}
	queue, _ := source.(queued)
	if backlogged, ok := source.(Backlogged); ok {
		queue = backlogQueue{backlogged}
	}
	if queue != nil {
		op.node.Hooks.CatchUp = func() error { return d.catchUp(queue, op.node.Mailbox().OutOfCredit()) }
		// The end comes once, so it may take the backlog however full the pipeline is.
		op.OnEnd(func() error { return d.catchUp(queue, false) })
	}
	return d.out.Stream()
}

// queued is a source that tuples are sent to. A flush, a checkpoint and a drain cover what it holds.
type queued interface {
	// backlog returns how many tuples to read without waiting. It is told
	// whether they will be sent for all that the connections are full.
	backlog(outOfCredit bool) int
}

type backlogQueue struct{ Backlogged }

func (q backlogQueue) backlog(bool) int { return q.Backlog() }

// sourceDriver runs a [Source] in an actor.
type sourceDriver[T any] struct {
	op     *Operator
	source Source[T]
	out    *Output[T]
	fetch  Fetch[T]
	ended  bool

	mu sync.Mutex
	// reading is the context of Read. It is cancelled when the actor has mail.
	reading context.Context
	cancel  context.CancelFunc
}

func (d *sourceDriver[T]) interrupt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cancel != nil {
		d.cancel()
	}
}

// readContext returns nil after renewing a cancelled context: mail that came
// before the renewal must be seen to before Read may wait.
func (d *sourceDriver[T]) readContext() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reading != nil && d.reading.Err() == nil {
		return d.reading
	}
	d.reading, d.cancel = context.WithCancel(d.op.Context())
	return nil
}

func (d *sourceDriver[T]) produce() error {
	if d.op.splits.Awaiting {
		return nil
	}
	d.ended = false
	if ctx := d.readContext(); ctx != nil {
		if _, err := d.read(ctx); err != nil {
			return err
		}
	} else {
		// A restart cancels the context too, and must not pass for a Read that succeeded.
		d.op.node.Postpone()
	}
	if !d.ended && d.op.Context().Err() == nil {
		d.op.node.Mailbox().RequestTurn()
	}
	return nil
}

func (d *sourceDriver[T]) catchUp(queue queued, outOfCredit bool) error {
	noWaiting, cancel := context.WithCancel(d.op.Context())
	cancel()
	backlog := queue.backlog(outOfCredit)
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

func batchSize[T any](p *Pipeline) int { return min(p.config.BatchSize, footprint.BatchLen[T]()) }

// read calls Read once and submits what it brought, even if it then failed.
func (d *sourceDriver[T]) read(ctx context.Context) (count int, err error) {
	splits, node := d.op.splits, d.op.node
	order, room := splits.prepare(batchSize[T](d.op.pipeline))
	reserved, _ := d.out.Reserve(room)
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

func (d *sourceDriver[T]) submit(reserved []T) error {
	f, splits := &d.fetch, d.op.splits
	if err := splits.enter(f.Split); err != nil {
		return Fatal(err)
	}
	if len(f.Values) == 0 || &f.Values[0] == &reserved[0] {
		d.out.Fill(len(f.Values))
	} else {
		for _, value := range f.Values {
			d.op.node.Commit()
			d.out.Submit(value)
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
		if err := d.op.node.Reject(failure); err != nil {
			return err
		}
	}
	return nil
}
