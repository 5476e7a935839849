package source

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/punctuation"
)

const (
	// leastStride is how many tuples a source reads before it looks whether it is ahead.
	leastStride = 4096
	// A source stops waiting for one that has done nothing for its patience, or has
	// worked for mostRounds times as long without raising its watermark. The times
	// are real, as they guard against waiting for ever and change no result.
	patience, senderPatience = 250 * time.Millisecond, 25 * time.Millisecond
	mostRounds               = 120
	// A source is catching up while its watermark runs so many times faster than the clock, over a sample.
	catchUpSpeed, speedSample = 10, 10 * time.Millisecond
)

// convoy is a set of sources whose watermarks meet. What one of them reads ahead of
// the others can only pile up where they meet, so it waits while they have more to give.
//
// It is the source that waits, not a lane. So no tuple is in flight because of
// it, and a flush, a checkpoint or a drain finds the source as it would in Read.
type convoy struct {
	members []*pacer
	// meetings are the inputs of the operators that wait for the watermarks of several members.
	meetings []*actors.Inlet
	mu       sync.Mutex
}

// pacer is one source's place in a convoy.
type pacer struct {
	out *actors.Outlet
	// node is the source, and stampers are the EventTime operators after it.
	node     *actors.Node
	stampers []*actors.Node
	// fed says that the application hands it tuples, and may be kept waiting with it.
	fed    bool
	convoy *convoy
	placed bool

	// more says that the source is not waiting for input, as far as anyone knows.
	more atomic.Bool
	wake chan struct{}
	// awaited is the watermark that it is waiting for, or the beginning of time. The convoy's lock guards it.
	awaited int64
	pace
}

// pace is the part of a pacer that each launch starts afresh.
type pace struct {
	// mark is the watermark of a stride ago. Waiting only for that lets even sources read side by side.
	mark           int64
	stride, strode int

	laggard *pacer
	seen    headway
	waited  time.Duration
	// rounds counts the times that its patience has run out since the laggard's watermark rose.
	rounds, mostRounds int

	sampledAt  time.Time
	sampled    int64
	catchingUp bool
}

// headway is how far a source has come, and how many tuples have reached the convoy's meetings.
type headway struct{ watermark, read, met int64 }

func (p *pacer) open() error {
	p.pace = pace{mark: punctuation.BeginningOfTime, stride: leastStride, mostRounds: mostRounds, sampled: punctuation.BeginningOfTime}
	p.more.Store(!p.fed)
	return nil
}

// watermark is one number for each source, so no two can wait for each other.
func (p *pacer) watermark() int64 {
	least := punctuation.EndOfTime
	for _, stamper := range p.stampers {
		least = min(least, stamper.Stats.Watermark.Load())
	}
	return least
}

// afterRead notes how many tuples a Read brought, and whether it showed that more are ready.
func (p *pacer) afterRead(count int, ready, ended bool) {
	p.strode += count
	watermark, elapsed := p.watermark(), time.Since(p.sampledAt)
	fast := p.sampled != punctuation.BeginningOfTime && (watermark-p.sampled)/catchUpSpeed > int64(max(elapsed, speedSample))
	if fast || elapsed >= speedSample || p.sampled == punctuation.BeginningOfTime {
		p.catchingUp, p.sampled, p.sampledAt = fast, watermark, time.Now()
	}
	// Only tuples renew the trust of a source that has stopped waiting for this one.
	if more := !ended && (ready || p.catchingUp); count > 0 || !more {
		p.more.Store(more)
	}
	p.convoy.wakeDue()
}

// due reports whether the source must call [pacer.await] before it reads.
func (p *pacer) due() bool { return p.strode >= p.stride }

// await waits while the source is ahead, and reports false if ctx ended first.
func (p *pacer) await(ctx context.Context) bool {
	defer p.convoy.enlist(p, punctuation.BeginningOfTime)
	limit := patience
	if p.fed {
		limit = senderPatience
	}
	for {
		laggard := p.convoy.enlist(p, p.mark)
		if laggard == nil || state.Held(p.node).MustFinish() {
			break
		}
		if p.laggard == nil {
			p.seen = laggard.headway()
		}
		p.laggard = laggard
		began := time.Now()
		select {
		case <-p.wake:
		case <-time.After(limit - p.waited):
		case <-ctx.Done():
		}
		p.waited += time.Since(began)
		if p.waited >= limit && !p.worthWaiting() {
			p.giveUp()
			break
		}
		if ctx.Err() != nil {
			return false
		}
	}
	if p.laggard != nil && p.laggard.watermark() >= p.mark {
		p.stride = max(p.stride/4, leastStride)
	}
	p.mark, p.strode, p.laggard, p.waited, p.rounds = p.watermark(), 0, nil, 0, 0
	return true
}

func (p *pacer) headway() headway {
	h := headway{watermark: p.watermark(), read: p.out.Tuples.Load()}
	for _, in := range p.convoy.meetings {
		h.met += in.Tuples.Load()
	}
	return h
}

// worthWaiting ends a round of waiting, and reports whether to begin another.
func (p *pacer) worthWaiting() bool {
	before, now := p.seen, p.laggard.headway()
	p.seen, p.waited = now, 0
	if now.watermark > before.watermark {
		p.rounds = 0
		return true
	}
	p.rounds++
	// A slow operator or sink holds the laggard up, but would take no more from this source either.
	queued := slices.ContainsFunc(p.convoy.meetings, func(in *actors.Inlet) bool {
		batches, _ := in.Queued()
		return batches > 0
	})
	slowed := p.laggard.node.Mailbox().OutOfCredit() && (queued || now.met != before.met)
	switch {
	case p.rounds < p.mostRounds && (slowed || now.read != before.read):
		return true
	case slowed:
		// The sink may be waiting for this source. If it is only that slow, the next wait outlasts it.
		p.mostRounds *= 2
	default:
		// The laggard may be waiting for this source, as when one goroutine feeds both. Few such waits are in vain.
		p.stride = 4 * min(p.stride, 1<<28)
	}
	return false
}

// giveUp stops waiting for the others until they read again.
func (p *pacer) giveUp() {
	for _, other := range p.convoy.members {
		if other.watermark() < p.mark {
			other.more.Store(false)
		}
	}
	p.laggard = nil
	p.convoy.wakeDue()
}

// last returns the member that is furthest behind of those with more to give, and its watermark.
func (c *convoy) last() (last *pacer, least int64) {
	least = punctuation.EndOfTime
	for _, p := range c.members {
		if watermark := p.watermark(); watermark < least && p.more.Load() && !p.node.Stats.Finished.Load() {
			last, least = p, watermark
		}
	}
	return last, least
}

// enlist has a member woken once the others have reached a watermark. It returns the last of them, or nil if they have.
func (c *convoy) enlist(p *pacer, watermark int64) *pacer {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.awaited = watermark
	if last, least := c.last(); least < watermark {
		return last
	}
	return nil
}

func (c *convoy) wakeDue() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, least := c.last()
	for _, p := range c.members {
		if p.awaited != punctuation.BeginningOfTime && p.awaited <= least {
			wait.Notify(p.wake)
		}
	}
}
