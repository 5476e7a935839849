package source

import (
	"math"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/punctuation"
)

const (
	// silenceRepeat is the longest that a silent source goes without saying so
	// again, which is how often the watermark moves while all inputs are silent.
	silenceRepeat = time.Second
	// longestTurn is how long a turn may last before it drags.
	longestTurn = 250 * time.Millisecond
)

// silenceWatch measures how long a source's splits have had nothing to give.
// Only time spent listening counts: not backpressure, an outage or downtime.
type silenceWatch struct {
	out     *graph.Output
	timeout time.Duration // zero: no silence is announced
	// alarm only interrupts Read; afterRead does the rest.
	alarm *actors.Alarm
	listening
}

// listening is the part of a silenceWatch that each launch starts afresh.
type listening struct {
	// countedTo is the time up to which listening has been counted or excused.
	countedTo time.Time
	// listened is the time spent listening. It is the clock on which the other moments are given.
	listened, turnBegan time.Duration
	// nextDue is no later than the next announcement.
	nextDue time.Duration
	// behind says that the last Read was excused, as the next may be.
	behind bool
	splits []splitSilence
}

type splitSilence struct {
	length, announced time.Duration
	// lookedAt is when the split was last read or passed over.
	lookedAt time.Duration
}

// reading is how one call of Read went.
type reading struct {
	offered       []int
	split         int
	heard, behind bool
}

func (w *silenceWatch) attach(out *graph.Output) {
	node := out.Op.Node
	w.out, w.alarm = out, node.NewAlarm(func(time.Time) error { return nil })
	out.Op.OnOpen(func() error {
		w.listening = listening{countedTo: node.Now(), nextDue: w.timeout}
		return nil
	})
}

func (w *silenceWatch) shortenTimeout(timeout time.Duration) {
	if w.timeout == 0 || timeout < w.timeout {
		w.timeout = timeout
	}
}

// patience is how long a split may go without being looked at.
func (w *silenceWatch) patience() time.Duration {
	if w.timeout == 0 {
		return longestTurn
	}
	return min(longestTurn, w.timeout/4+1)
}

func (w *silenceWatch) beginTurn()      { w.turnBegan = w.listened }
func (w *silenceWatch) turnDrags() bool { return w.listened-w.turnBegan >= w.patience() }

// excuse says that the time since the last Read was not spent listening.
func (w *silenceWatch) excuse() { w.countedTo = w.out.Op.Node.Now() }

func (w *silenceWatch) beforeRead() {
	if w.out.Op.Node.Mailbox().FeltBackpressure() {
		w.excuse()
	}
	if w.timeout == 0 {
		return
	}
	wait := max(w.nextDue-w.listened, time.Millisecond)
	if w.behind {
		wait = max(wait, w.patience())
	}
	w.alarm.Set(w.countedTo.Add(wait))
}

// due returns the length at which a silence is next announced.
func (w *silenceWatch) due(s splitSilence) time.Duration {
	if s.announced == 0 {
		return w.timeout
	}
	return s.announced + min(w.timeout, silenceRepeat)
}

// uncounted returns the silence to add if the split turns out to have nothing.
// Earlier turns are left out: in those it may have been kept waiting with tuples.
func (w *silenceWatch) uncounted(s splitSilence) time.Duration {
	return w.listened - max(s.lookedAt, w.turnBegan)
}

func (w *silenceWatch) afterRead(read reading, splits int) {
	node := w.out.Op.Node
	now := node.Now()
	elapsed := max(min(now.Sub(w.countedTo), now.Sub(node.ReachableSince())), 0)
	if read.behind {
		elapsed = 0
	}
	w.countedTo, w.listened, w.behind = now, w.listened+elapsed, read.behind
	if w.timeout == 0 {
		return
	}
	for len(w.splits) < splits {
		w.splits = append(w.splits, splitSilence{lookedAt: w.listened - elapsed})
	}
	if read.heard {
		w.splits[read.split] = splitSilence{lookedAt: w.listened}
	}
	if elapsed > 0 {
		w.countSilence(read)
	}
	if w.listened >= w.nextDue {
		w.nextDue = w.listened + w.untilDue(read.offered)
	}
}

// countSilence counts for the splits that Read was offered and passed over.
func (w *silenceWatch) countSilence(read reading) {
	shortest, news := time.Duration(math.MaxInt64), false
	for _, index := range read.offered {
		if read.heard && index == read.split {
			break
		}
		s := &w.splits[index]
		s.length, s.lookedAt = s.length+w.uncounted(*s), w.listened
		if s.length >= w.due(*s) {
			s.announced, news = s.length, true
			w.nextDue = min(w.nextDue, w.listened+w.due(*s)-s.length)
			w.out.Outlet.Mark(punctuation.Mark{Kind: punctuation.SplitIdle, Split: int32(index), Value: int64(s.length)})
		}
		shortest = min(shortest, s.announced)
	}
	if news && !read.heard && shortest > 0 {
		w.out.Outlet.Mark(punctuation.Mark{Kind: punctuation.Idle, Value: int64(shortest)})
	}
}

func (w *silenceWatch) untilDue(offered []int) time.Duration {
	wait := w.timeout
	for _, index := range offered {
		s := w.splits[index]
		left := w.due(s) - s.length - w.uncounted(s)
		if left <= 0 {
			// It is only waiting to be passed over.
			left = w.patience()
		}
		wait = min(wait, left)
	}
	return wait
}
