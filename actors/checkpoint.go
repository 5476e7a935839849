package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/supervisor"
)

// ErrNoStore says that a checkpoint was asked of a pipeline that has nowhere to keep it.
var ErrNoStore = errors.New("the pipeline has no checkpoint store")

// purpose is why the coordinator acts. Of several requests, the greatest serves them all.
type purpose uint8

const (
	flush purpose = iota
	running
	// wanted is running, but a node has held the sources already.
	wanted
	suspending
	// These two come before the launch has read anything.
	upgraded
	initial
	final
)

func (why purpose) isFirst() bool { return why == initial || why == upgraded }

type request struct {
	purpose
	// ctx is the caller's.
	ctx  context.Context
	done chan<- error
}

// Flush returns once all that the sources have accepted has been processed as far as it can be.
func (t *Tree) Flush(ctx context.Context) error {
	defer t.hurry()()
	return t.ask(ctx, flush)
}

// Checkpoint returns once all that the sources have accepted is in a durable checkpoint.
func (t *Tree) Checkpoint(ctx context.Context) error { return t.ask(ctx, running) }

// Suspend takes a checkpoint and stops. If ctx ends first it cancels the run.
func (t *Tree) Suspend(ctx context.Context) error {
	if err := t.ask(ctx, suspending); errors.Is(err, ErrNoStore) {
		return err
	}
	return t.waitOrCancel(ctx)
}

func (t *Tree) ask(ctx context.Context, why purpose) error {
	if why != flush && t.config.Store == nil {
		return ErrNoStore
	}
	done := make(chan error, 1)
	for requests := t.requests; ; {
		select {
		case requests <- request{why, ctx, done}:
			requests = nil
		case err := <-done:
			if !errors.As(err, new(resetCause)) {
				return err
			}
			requests = t.requests
		case <-t.done:
			// A run that ends well has processed everything and saved it.
			return t.err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// HasStore reports whether the node's pipeline takes checkpoints.
func (n *Node) HasStore() bool { return n.tree.config.Store != nil }

// RequestCheckpoint asks for a checkpoint without waiting for it. It holds the
// sources itself, since the coordinator may still be writing the last one.
func (n *Node) RequestCheckpoint() {
	if !n.HasStore() {
		return
	}
	for _, source := range n.tree.nodes {
		if source.Hooks.Produce != nil {
			source.box.Hold(true)
		}
	}
	wait.Notify(n.tree.current().checkpointWanted)
}

// serve answers requests until the launch is over.
func (l *launch) serve() error {
	l.scheduleCheckpoint()
	for {
		var err error
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-l.finished:
			if l.tree.config.Store == nil || l.tree.resumedFinished {
				return nil
			}
			return l.finish()
		case <-l.checkpointDue:
			err = l.checkpoint(running)
			l.scheduleCheckpoint()
		case <-l.checkpointWanted:
			err = l.checkpoint(wanted)
		case first := <-l.tree.requests:
			var stop bool
			stop, err = l.answer(first)
			if stop {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

// finish takes the last checkpoint. Output that it holds is published after it, so one more records
// that this was done: a sink's outside system may have forgotten by the time the job is run again.
func (l *launch) finish() error {
	publishes := func(n *Node) bool { return n.Hooks.Commit != nil && len(n.links) > 0 }
	if err := l.checkpoint(final); err != nil || !slices.ContainsFunc(l.tree.nodes, publishes) {
		return err
	}
	return l.checkpoint(final)
}

func (l *launch) scheduleCheckpoint() {
	if config := l.tree.config; config.Store != nil && config.CheckpointEvery > 0 {
		l.timers.after(config.CheckpointEvery, func() { l.checkpointDue <- struct{}{} })
	}
}

// answer serves a request, and with it all others that are waiting.
func (l *launch) answer(first request) (stop bool, err error) {
	requests := []request{first}
	for waiting := true; waiting; {
		select {
		case next := <-l.tree.requests:
			requests = append(requests, next)
		default:
			waiting = false
		}
	}
	asked := func(why purpose) bool {
		return slices.ContainsFunc(requests, func(r request) bool { return r.purpose == why })
	}
	if asked(flush) {
		err = l.flush(requests)
	}
	stop = asked(suspending)
	if err == nil && stop {
		l.tree.seal()
		err = l.checkpoint(suspending)
		l.tree.update(func(h *History) { h.Suspended = err == nil })
	} else if err == nil && asked(running) {
		err = l.checkpoint(running)
	}
	for _, r := range requests {
		r.done <- cmp.Or(err, context.Cause(r.ctx))
	}
	return stop, err
}

// flush also takes a periodic checkpoint that has fallen due, so that a test on a fake clock can count on it.
func (l *launch) flush(requests []request) error {
	// Alarms and loops may keep the graph busy for ever, so a flush lasts only while someone waits for it.
	ctx, abandon := context.WithCancel(l.ctx)
	defer abandon()
	flushes := slices.DeleteFunc(slices.Clone(requests), func(r request) bool { return r.purpose != flush })
	var gone atomic.Int64
	for _, r := range flushes {
		defer context.AfterFunc(r.ctx, func() {
			if gone.Add(1) == int64(len(flushes)) {
				abandon()
			}
		})()
	}
	err := l.quiesce(ctx, flush)
	l.release()
	if err != nil || len(l.checkpointDue) == 0 {
		return context.Cause(l.ctx)
	}
	<-l.checkpointDue
	defer l.scheduleCheckpoint()
	return l.checkpoint(running)
}

// quiesce holds the sources and waits until nothing is left that can be done.
//
// That gives a consistent cut, as aligned barriers do, but cannot deadlock on a
// paused input or a loop: what waits there stays on its lane and is saved.
func (l *launch) quiesce(ctx context.Context, why purpose) error {
	for _, n := range l.tree.nodes {
		// A flush lets alarms and loops run their course; a checkpoint must freeze them.
		if why != flush || n.Hooks.Produce != nil && !n.NeverWaits {
			n.box.Hold(true)
		}
	}
	// Sources catch up only now, so that one is out of credit only behind a paused input, not a slow one.
	if err := l.awaitQuiet(ctx, why); err != nil || why.isFirst() {
		return err
	}
	for _, n := range l.tree.nodes {
		if n.Hooks.CatchUp != nil {
			n.box.PostUserMessage(posted{n.catchUp})
		}
	}
	return l.awaitQuiet(ctx, why)
}

func (l *launch) awaitQuiet(ctx context.Context, why purpose) error {
	for {
		if err := l.tree.activity.Wait(ctx); err != nil {
			return err
		}
		granted := false
		for _, n := range l.tree.nodes {
			granted = why != flush && n.box.GrantOverdraft() || granted
		}
		if !granted {
			return nil
		}
	}
}

func (n *Node) catchUp() error {
	if n.ended {
		return nil
	}
	return n.essentialStep(n.Hooks.CatchUp)
}

func (l *launch) release() {
	for _, n := range l.tree.nodes {
		n.box.Hold(false)
	}
}

func (l *launch) checkpoint(why purpose) error {
	t, began := l.tree, time.Now()
	if why == running {
		l.thinOut()
	}
	held := time.Now()
	if err := l.quiesce(l.ctx, why); err != nil {
		return err
	}
	manifest := &supervisor.Manifest{Checkpoint: supervisor.Checkpoint{ID: t.nextID, Pipeline: t.config.Name, Taken: t.config.Clock.Now(),
		Initial: why == initial, Finished: l.unfinished.Load() == 0, Operators: make([]supervisor.OperatorState, len(t.nodes))}}
	cuts, err := l.snapshot(manifest.Operators)
	if err != nil {
		return err
	}
	// The stream runs on while the checkpoint is written, except before the first:
	// a reset would have nowhere to go back to.
	if why != suspending && !why.isFirst() {
		l.release()
	}
	pause := time.Since(held)

	data, err := l.save(manifest, cuts)
	if err != nil {
		l.end(fmt.Errorf("saving checkpoint %d: %w", manifest.ID, err))
		return context.Cause(l.ctx)
	}
	if why.isFirst() {
		l.release()
	}
	t.nextID++
	t.resetsInARow = 0
	size, written := len(data), len(data)+l.segments.written
	for _, extent := range manifest.Extents {
		size += extent.Size - extent.From
	}
	t.update(func(h *History) {
		h.Checkpoints++
		h.LastID, h.LastBytes, h.LastWritten, h.LastAt, h.LastTook, h.Pause = manifest.ID, size, written, t.config.Clock.Now(), time.Since(began), pause
	})
	t.config.Logger.Debug("checkpoint saved", zap.Uint64("id", manifest.ID), zap.Int("bytes", size), zap.Int("written", written), zap.Duration("pause", pause))
	if err := l.commit(); err != nil {
		return err
	}
	if err := l.segments.sweep(l.ctx, manifest.ID, data); err != nil && l.ctx.Err() == nil {
		t.config.Logger.Warn("cannot delete old segments; the next checkpoint tries again", zap.Error(err))
	}
	return nil
}

// snapshot has all actors save their nodes at once. It returns, by node, the parts whose entries are still to be saved.
func (l *launch) snapshot(states []supervisor.OperatorState) ([][]cutPart, error) {
	done, cuts := make(chan error, len(states)), make([][]cutPart, len(states))
	for i, n := range l.tree.nodes {
		n.box.PostRead(read{done: done, run: func() (err error) {
			if l.ctx.Err() != nil {
				return nil // left over from before a reset
			}
			if cuts[i], err = n.snapshot(&states[i]); err != nil {
				return n.cannotSave(err)
			}
			return nil
		}})
	}
	return cuts, l.collect(done, len(states))
}

// save writes the segments and then the manifest, which it returns.
func (l *launch) save(manifest *supervisor.Manifest, cuts [][]cutPart) ([]byte, error) {
	if err := l.segments.list(l.ctx); err != nil {
		return nil, err
	}
	l.segments.written = 0
	for operator, parts := range cuts {
		for _, part := range parts {
			if err := l.saveEntries(manifest, operator, part); err != nil {
				return nil, err
			}
		}
	}
	data, err := manifest.Encode()
	if err != nil {
		return nil, err
	}
	return data, l.tree.config.Store.Save(l.ctx, manifest.ID, data)
}

func (l *launch) commit() error {
	done, count := make(chan error, len(l.tree.nodes)), 0
	for _, n := range l.tree.nodes {
		if n.Hooks.Commit == nil {
			continue
		}
		count++
		n.box.PostUserMessage(posted{func() error {
			err := n.essentialStep(n.Hooks.Commit)
			if err == nil {
				done <- nil
			}
			return err
		}})
	}
	return l.collect(done, count)
}

func (l *launch) collect(done <-chan error, count int) error {
	for range count {
		select {
		case err := <-done:
			if err != nil {
				l.end(err)
			}
		case <-l.ctx.Done():
		}
	}
	return context.Cause(l.ctx)
}
