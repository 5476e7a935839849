package ops

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

// IntervalJoined holds the outputs of an [IntervalJoin]. Reading a side's
// unmatched tuples makes the join an outer one on that side.
type IntervalJoined[L, R, U any] struct {
	// Matches is the port "out". A match has the later of its two event times.
	Matches weir.Stream[U]
	// UnmatchedLeft and UnmatchedRight, the ports "unmatchedLeft" and
	// "unmatchedRight", get a tuple once the watermark shows that it has no partner.
	UnmatchedLeft  weir.Stream[L]
	UnmatchedRight weir.Stream[R]
	// LateLeft and LateRight, the ports "lateLeft" and "lateRight", get the tuples
	// that came behind the watermark. They take no part in the join.
	LateLeft  weir.Stream[L]
	LateRight weir.Stream[R]
}

// IntervalJoin combines each tuple of "left" with each of "right" that has the
// same key, and an event time from "from" to "to" after its own. Both bounds are
// included, and either may be negative.
//
// Tuples are joined as the watermark passes them, in the order of their event
// times, so the results do not depend on how the inputs interleave unless some
// tuple is late. If combine keeps failing, the later tuple goes to the error output.
func IntervalJoin[K comparable, L, R, U any](left Keyed[K, L], right Keyed[K, R], from, to time.Duration, combine func(L, R) U) IntervalJoined[L, R, U] {
	op := weir.NewOperator(left.stream.Pipeline(), "intervalJoin")
	op.Require(combine != nil, "the function is nil")
	op.Require(from <= to && from > math.MinInt64, "the interval from %v to %v is empty or out of range", from, to)
	j := &intervalJoin[K, L, R, U]{op: op, out: weir.NewOutput[U](op, "out", weir.Free)}
	j.keys = state.NewTable[K, intervalKey]()
	j.calls = newAttempts[K](op, func(both oneOfTwo[L, R]) (U, error) { return combine(both.First, both.Second), nil })
	interval := fmt.Sprintf("an interval from %v to %v", from, to)
	j.left = &intervalSide[K, L]{op: op, join: j, keys: j.keys, side: 0, minAge: from, maxAge: to}
	j.right = &intervalSide[K, R]{op: op, join: j, keys: j.keys, side: 1, minAge: -to, maxAge: -from}
	j.left.other, j.right.other = j.right, j.left
	j.left.attach(left, "left", "Left", interval)
	j.right.attach(right, "right", "Right", interval)
	op.HoldWatermarks()
	op.OnOpen(func() error {
		j.left.storeLoaded()
		j.right.storeLoaded()
		return j.tidyAndReport()
	})
	op.OnWatermarkFrom(func() int64 { return punctuation.EndOfTime }, func(watermark int64) error {
		return cmp.Or(j.advance(watermark), j.tidyAndReport()) // the sides deal with those in their batches
	})
	op.OnExplain(func(load weir.Load) []weir.Note {
		notes := []weir.Note{{Kind: weir.NoteUnbounded, Text: "it holds every tuple until the watermark has passed its interval, so also all that one input is ahead of a live or silent one"}}
		if span := load.Lag.Seconds() + max(to, -from, 0).Seconds(); load.TuplesPerSecond > 0 && load.TupleBytes > 0 {
			notes = append(notes, weir.Note{Kind: weir.NoteMemory, Text: fmt.Sprintf("about %.1f MB, for %g s of lag and interval",
				span*load.TuplesPerSecond*float64(load.TupleBytes)/1e6, span)})
		}
		return notes
	})
	return IntervalJoined[L, R, U]{j.out.Stream(), j.left.unmatched.Stream(), j.right.unmatched.Stream(), j.left.late.Stream(), j.right.late.Stream()}
}

type intervalJoin[K comparable, L, R, U any] struct {
	op    *weir.Operator
	keys  *state.Table[K, intervalKey]
	left  *intervalSide[K, L]
	right *intervalSide[K, R]
	out   *weir.Output[U]
	calls attempts[K, oneOfTwo[L, R], U]
	// quota is nil without a limit on memory.
	quota *state.Quota
	steps int
	// reached is the time up to which tuples have been joined in this launch.
	reached int64
}

// advance joins the tuples before the watermark. One at the watermark may still have equals to come.
func (j *intervalJoin[K, L, R, U]) advance(watermark int64) error {
	outer := j.left.unmatched.Connected() || j.right.unmatched.Connected()
	for ; ; j.stepped() {
		leftTime, rightTime := j.left.nextTime(watermark), j.right.nextTime(watermark)
		now := min(leftTime, rightTime, watermark)
		j.reached = now
		if outer || j.left.disk != nil { // otherwise nothing shows when a tuple expires, so that waits for tidy
			j.left.expire(now)
			j.right.expire(now)
		}
		var err error
		switch now {
		case watermark:
			j.op.SubmitWatermark(min(watermark, j.left.holdsBack(), j.right.holdsBack()))
			return nil
		case leftTime:
			err = joinNext(j.left, j.right, func(key state.Slot, l L, r R) error { return j.match(key, l, r, now) })
		default:
			err = joinNext(j.right, j.left, func(key state.Slot, r R, l L) error { return j.match(key, l, r, now) })
		}
		if err != nil {
			return err
		}
	}
}

func (j *intervalJoin[K, L, R, U]) match(key state.Slot, l L, r R, now int64) error {
	result, err := j.calls.run(j.keys.Key(key), oneOfTwo[L, R]{l, r})
	if err == nil {
		j.out.SubmitAt(result, now)
	}
	return err
}

func (j *intervalJoin[K, L, R, U]) tidyAndReport() error {
	const small = 1024 // below which giving memory back is not worth growing again
	j.tidy()
	if j.keys.Len() == 0 && j.left.tuples.Made()+j.right.tuples.Made() > small {
		j.left.clear()
		j.right.clear()
		j.keys.Clear()
	}
	return j.op.SetStateSize(j.left.storedKeys+j.right.storedKeys, 0, j.bytes())
}

// tidy frees the tuples that nothing can match any more. Many together cost less, as their cache misses overlap.
func (j *intervalJoin[K, L, R, U]) tidy() {
	j.left.expire(j.reached)
	j.right.expire(j.reached)
	j.left.freeExpired()
	j.right.freeExpired()
}

func (j *intervalJoin[K, L, R, U]) bytes() int64 {
	if j.keys.Len() == 0 {
		return 0
	}
	return j.keys.Bytes() + j.left.bytes() + j.right.bytes()
}

// joinNext matches a side's earliest pending tuple with the other side's, oldest first, and stores it.
func joinNext[K comparable, T, O any](side *intervalSide[K, T], other *intervalSide[K, O], match func(state.Slot, T, O) error) error {
	if other.disk != nil {
		other.expectPartners(side.pending.Len())
	}
	slot := side.storeNext()
	next := side.tuples.At(slot)
	return other.match(next.key, next.time, func(partner O) error {
		if failure := match(next.key, side.matched(slot), partner); failure != nil {
			return side.in.Reject(next.tuple, failure)
		}
		return nil
	})
}
