package actors

import (
	"context"
	"time"
)

const (
	// thinBatch is how many tuples a batch has while a checkpoint is near.
	thinBatch = 64
	// These times are real, as they change no result.
	thinPoll, thinPatience = time.Millisecond, 100 * time.Millisecond
)

// thinOut comes before a checkpoint, for which the sources are held until the lanes are empty. While lanes
// have full batches queued, it has those replaced by thin ones, so that the sources can run for the time being.
// It gives up where the full batches get no fewer.
func (l *launch) thinOut() {
	t := l.tree
	fewest, since := t.thickBatches(), time.Now()
	if fewest <= 1 {
		return
	}
	defer t.thinning.Store(nil)
	for time.Since(since) < thinPatience && l.ctx.Err() == nil {
		poll, stop := context.WithTimeout(l.ctx, thinPoll)
		t.thinning.Store(&stop)
		thick := t.thickBatches()
		done := thick == 0 || t.activity.Wait(poll) == nil
		stop()
		if done {
			return
		}
		if thick < fewest {
			fewest, since = thick, time.Now()
		}
	}
}

// noteHandled follows a batch that has left its lane. After a full one, thinOut counts again.
func (t *Tree) noteHandled(tuples int) {
	if count := t.thinning.Load(); count != nil && tuples > thinBatch {
		(*count)()
	}
}

// thickBatches counts the queued batches that are not thin, or are before such a one. It leaves out those that may wait for long.
func (t *Tree) thickBatches() (count int) {
	for _, n := range t.nodes {
		for _, l := range n.links {
			if !l.inlet.Pausable {
				count += max(l.lane.Len()-int(l.outlet.thinSent.Load()), 0)
			}
		}
	}
	return count
}

// noteSize comes before the outgoing batch is sent.
func (o *sender) noteSize() {
	if o.count <= thinBatch {
		o.thinSent.Add(1)
	} else {
		o.thinSent.Store(0)
	}
}

// Thinned returns how many tuples a source should read at once, if that is otherwise so many.
func (n innerNode) Thinned(tuples int) int {
	if n.node.tree.thinning.Load() != nil {
		return min(tuples, thinBatch)
	}
	return tuples
}
