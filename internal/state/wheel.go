package state

import (
	"math"
	"math/bits"

	"github.com/weir/weir/internal/footprint"
)

// Wheel holds timers, unsorted, that are all later than its present. The zero value is empty. A timer sits at
// the level of the highest base-64 digit in which it differs from the present,
// so it moves only a few times before it is due, however time advances.
type Wheel struct {
	len      int
	present  uint64
	occupied [wheelLevels]uint64
	buckets  [wheelLevels][1 << wheelDigit]timerBucket
	spare    *timerBlock
	blocks   int // in use or spare
	// The timers that the last step took out.
	times []int64
	due   []Slot
}

const (
	wheelDigit  = 6
	wheelLevels = 64/wheelDigit + 1
	blockTimers = 168 // a block takes 2 KiB
	// stepTimers is about how many timers a step gives: their state stays in the cache.
	stepTimers = 1024
)

// timerBucket is a list of blocks, all full but the first.
type timerBucket struct {
	first *timerBlock
	// room is the free places at the start of the first block.
	room   []wheelTimer
	blocks int32
}

type timerBlock struct {
	next   *timerBlock
	timers [blockTimers]wheelTimer
}

// wheelTimer splits its time so as to need no padding.
type wheelTimer struct {
	high, id int32
	low      uint32
}

func (t wheelTimer) time() int64 { return int64(t.high)<<32 | int64(t.low) }

// wheelTime maps times to unsigned numbers of the same order.
func wheelTime(t int64) uint64 { return uint64(t) ^ 1<<63 }

// Len returns the number of timers. A nil wheel has none.
func (w *Wheel) Len() int {
	if w == nil {
		return 0
	}
	return w.len
}

// Bytes estimates the memory, once there has been a timer.
func (w *Wheel) Bytes() int64 {
	if w.blocks == 0 {
		return 0
	}
	return footprint.Each[Wheel](1) + footprint.Each[timerBlock](w.blocks) + footprint.Slice(w.times) + footprint.Slice(w.due)
}

// Add adds a timer, which must be later than the present.
func (w *Wheel) Add(time int64, slot Slot) {
	w.len++
	w.place(time, slot)
}

func (w *Wheel) place(t int64, id Slot) {
	at := wheelTime(t)
	level := uint32(bits.Len64(at^w.present|1)-1) / wheelDigit
	digit := at >> (level * wheelDigit % 64) % (1 << wheelDigit)
	bucket := &w.buckets[level][digit]
	if len(bucket.room) == 0 {
		fresh := w.spare
		if fresh == nil {
			fresh, w.blocks = &timerBlock{}, w.blocks+1
		}
		w.spare, fresh.next = fresh.next, bucket.first
		*bucket = timerBucket{first: fresh, room: fresh.timers[:], blocks: bucket.blocks + 1}
		w.occupied[level] |= 1 << digit
	}
	last := len(bucket.room) - 1
	bucket.room[last] = wheelTimer{high: int32(t >> 32), low: uint32(t), id: id}
	bucket.room = bucket.room[:last]
}

// recycle makes a bucket's first block a spare.
func (w *Wheel) recycle(bucket *timerBucket) {
	block := bucket.first
	*bucket = timerBucket{first: block.next, blocks: bucket.blocks - 1}
	block.next, w.spare = w.spare, block
}

// now returns the present.
func (w *Wheel) now() int64 { return int64(w.present ^ 1<<63) }

// firstBucket returns the first instant of the earliest bucket, and where to stop for
// it: at its last instant, or at the first if it is crowded, which spreads its timers over the level below.
func (w *Wheel) firstBucket() (start, stop int64) {
	for level, occupied := range &w.occupied {
		if occupied == 0 {
			continue
		}
		shift, digit := level*wheelDigit, bits.TrailingZeros64(occupied)
		start = int64((w.present>>shift&^(1<<wheelDigit-1)|uint64(digit))<<shift ^ 1<<63)
		if (w.buckets[level][digit].blocks-1)*blockTimers >= stepTimers {
			return start, start
		}
		return start, start | (1<<shift - 1)
	}
	return math.MaxInt64, math.MaxInt64
}

// PopSome removes the timers up to a time that it chooses so that they are few, and that is the
// limit once no more are due. Timers must then be added after that time. The slots are valid until the next call.
func (w *Wheel) PopSome(limit int64) (due []Slot, reached int64) {
	if w.len == 0 {
		return nil, limit
	}
	for w.beginStep(); len(w.due) < stepTimers && w.now() < limit; {
		_, stop := w.firstBucket()
		w.advance(min(limit, stop))
	}
	return w.due, w.now()
}

func (w *Wheel) beginStep() { w.times, w.due = w.times[:0], w.due[:0] }

// advance moves the present forward to now, and adds the timers that are due to those of the step.
func (w *Wheel) advance(now int64) {
	times, due := w.times, w.due
	top := (bits.Len64(wheelTime(now)^w.present) - 1) / wheelDigit
	w.present = wheelTime(now)
	// Lower levels come first, as timers that are not due move down into them.
	for level := 0; level <= top; level++ {
		passed := w.occupied[level]
		if level == top {
			passed &= 2<<(w.present>>(level*wheelDigit)%(1<<wheelDigit)) - 1
		}
		for w.occupied[level] &^= passed; passed != 0; passed &= passed - 1 {
			bucket := &w.buckets[level][bits.TrailingZeros64(passed)]
			for bucket.first != nil {
				for _, timer := range bucket.first.timers[len(bucket.room):] {
					if t := timer.time(); t <= now {
						times, due = append(times, t), append(due, timer.id)
					} else {
						w.place(t, timer.id)
					}
				}
				w.recycle(bucket)
			}
		}
	}
	w.len, w.times, w.due = w.len-len(due)+len(w.due), times, due
}

func (w *Wheel) all(yield func(Timer) bool) {
	for level := range w.buckets {
		for _, bucket := range &w.buckets[level] {
			for block, room := bucket.first, len(bucket.room); block != nil; block, room = block.next, 0 {
				for _, timer := range block.timers[room:] {
					if !yield(Timer{timer.time(), timer.id}) {
						return
					}
				}
			}
		}
	}
}

// Empty removes every timer but keeps the memory, and takes the present back to the beginning of time.
func (w *Wheel) Empty() {
	for level := range w.buckets {
		for digit := range w.buckets[level] {
			for bucket := &w.buckets[level][digit]; bucket.first != nil; {
				w.recycle(bucket)
			}
		}
	}
	w.len, w.present, w.occupied = 0, 0, [wheelLevels]uint64{}
}
