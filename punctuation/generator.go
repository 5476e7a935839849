package punctuation

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"
)

// Rule says how watermarks follow event times. A negative duration counts as zero.
type Rule struct {
	// Lag is how far the watermark trails the newest accepted time.
	Lag time.Duration
	// MinimumGap is the least distance, in event time, between two watermarks.
	MinimumGap time.Duration
	// MaxJump, unless zero, keeps a time further than this ahead of the newest
	// accepted one from moving the watermark. Three such times in a row are a
	// real jump, to the least of them, and none of the three is a stray.
	// A stream's first three times are confirmed in the same way.
	MaxJump time.Duration
}

// confirmations is how many far-ahead times in a row make a real jump.
const confirmations = 3

// Generator derives the watermarks of one split from its event times. Make one
// with [NewGenerator]. It holds no pointer, so a copy is a snapshot.
type Generator struct {
	rule         Rule
	watermark    int64
	newest       int64 // greatest accepted time
	furthestBack int64 // greatest distance of any time behind newest
	strays       int64
	suspects     int64 // length of the current run of far-ahead times
	leastSuspect int64
	// suspectSpan is how much later a second suspect is, or zero.
	suspectSpan int64
}

// NewGenerator returns a generator that has seen no time yet.
func NewGenerator(rule Rule) Generator {
	g := Generator{watermark: BeginningOfTime, newest: BeginningOfTime}
	g.SetRule(rule)
	return g
}

// SetRule changes the rule for the times to come. The watermark stays.
func (g *Generator) SetRule(rule Rule) {
	g.rule = Rule{Lag: max(rule.Lag, 0), MinimumGap: max(rule.MinimumGap, 0), MaxJump: max(rule.MaxJump, 0)}
	if g.rule.MaxJump == 0 {
		g.resolveSuspects()
	}
}

// SetBack lowers the watermark to a limit if it is later, and forgets the times that would raise it past that again.
func (g *Generator) SetBack(limit int64) {
	newest := timeAfter(limit, g.rule.Lag)
	if g.watermark > limit || g.Newest() > newest {
		g.watermark, g.newest, g.furthestBack = min(g.watermark, limit), min(g.Newest(), newest), 0
		g.suspects, g.suspectSpan = 0, 0
	}
}

// Scan observes times in order and stops just after the first that advances
// the watermark. It returns how many it observed, and whether that happened.
func (g *Generator) Scan(times []int64) (n int, advanced bool) {
	for due := g.due(); n < len(times); {
		g.observe(times[n])
		n++
		if g.newest >= due && g.release() {
			return n, true
		}
	}
	return n, false
}

// Rise is a watermark that comes just after the first Count times of a run.
type Rise struct {
	Count     int
	Watermark int64
}

// ScanAll observes all the times, and appends each watermark that they bring.
// It is much faster than [Generator.Scan].
func (g *Generator) ScanAll(times []int64, rises []Rise) []Rise {
	for n := 0; n < len(times); {
		if g.suspects == 0 && g.newest != BeginningOfTime && g.newest < g.due() {
			rises, n = g.acceptOrdinary(times, n, rises)
		}
		if n < len(times) {
			_, advanced := g.Scan(times[n : n+1])
			n++
			if advanced {
				rises = append(rises, Rise{n, g.watermark})
			}
		}
	}
	return rises
}

// acceptOrdinary accepts times from a place on, up to one that is near the end of
// time or may be a stray. It is the hot loop. Whether a time brings a watermark
// cannot be predicted, so it always writes one, and then keeps it or not.
func (g *Generator) acceptOrdinary(times []int64, n int, rises []Rise) ([]Rise, int) {
	gap, first := int64(max(g.rule.MinimumGap, 1)), len(rises)
	newest, back, due, limit := g.newest, uint64(g.furthestBack), g.due(), min(g.jumpLimit(), EndOfTime-gap)
	rises = slices.Grow(rises, len(times)-n)[:first+len(times)-n]
	end := first
	for ; n < len(times) && times[n] < limit; n++ {
		t := times[n]
		newest = max(newest, t)
		back = max(back, uint64(newest-t)) // exact even where int64 wraps
		rises[end] = Rise{n + 1, t}
		next, kept := t+gap, end+1
		if t >= due {
			due, end = next, kept
		}
	}
	for i := first; i < end; i++ {
		rises[i].Watermark -= int64(g.rule.Lag)
		g.watermark = rises[i].Watermark
	}
	g.newest, g.furthestBack = newest, int64(min(back, math.MaxInt64))
	return rises[:end], n
}

// observe applies the stray guard to one time.
func (g *Generator) observe(t int64) {
	if g.rule.MaxJump == 0 || g.newest != BeginningOfTime && t <= g.jumpLimit() {
		g.resolveSuspects()
		g.newest = max(g.newest, t)
		g.furthestBack = max(g.furthestBack, int64(min(uint64(g.newest-t), math.MaxInt64)))
		return
	}
	if g.suspects == 0 {
		g.leastSuspect = t
	}
	g.leastSuspect, g.suspectSpan = min(g.leastSuspect, t), max(g.leastSuspect, t)-min(g.leastSuspect, t)
	g.suspects++
	if g.suspects == confirmations {
		g.newest, g.suspects, g.suspectSpan = g.leastSuspect, 0, 0
	}
}

// resolveSuspects ends a run of far-ahead times that was not confirmed.
func (g *Generator) resolveSuspects() {
	if g.newest == BeginningOfTime {
		g.newest = g.Newest()
	} else {
		g.strays += g.suspects
	}
	g.suspects, g.suspectSpan = 0, 0
}

// jumpLimit is the greatest time that needs no confirmation.
func (g *Generator) jumpLimit() int64 {
	if g.rule.MaxJump == 0 {
		return EndOfTime
	}
	return timeAfter(g.newest, g.rule.MaxJump)
}

// due is the least accepted time that brings a new watermark.
func (g *Generator) due() int64 {
	gap := max(g.rule.MinimumGap, 1)
	if g.watermark == BeginningOfTime {
		gap = 1
	}
	return timeAfter(timeAfter(g.watermark, gap), g.rule.Lag)
}

// release moves the watermark as far as the lag allows, and reports whether it moved.
func (g *Generator) release() bool {
	if g.newest <= timeAfter(g.watermark, g.rule.Lag) {
		return false
	}
	g.watermark = g.newest - int64(g.rule.Lag)
	return true
}

// timeAfter adds a duration that is not negative, stopping at EndOfTime.
func timeAfter(t int64, d time.Duration) int64 {
	if sum := t + int64(d); sum >= t {
		return sum
	}
	return EndOfTime
}

// Settle is for a split that has gone silent or ended. Unconfirmed first times
// are accepted at the least of them, other unconfirmed jumps become strays, and
// a watermark held back only by the minimum gap is released. It reports
// whether the watermark advanced. Scanning may go on afterwards.
func (g *Generator) Settle() (advanced bool) {
	g.resolveSuspects()
	return g.release()
}

// Watermark returns the latest watermark, or BeginningOfTime before the first.
func (g *Generator) Watermark() int64 { return g.watermark }

// Newest returns the greatest accepted time. While the first times await
// confirmation it returns the least of them, and before any, BeginningOfTime.
func (g *Generator) Newest() int64 {
	if g.newest == BeginningOfTime && g.suspects > 0 {
		return g.leastSuspect
	}
	return g.newest
}

// Unconfirmed returns the times that wait to be told from strays, at most two.
func (g *Generator) Unconfirmed() []int64 {
	return []int64{g.leastSuspect, g.leastSuspect + g.suspectSpan}[:g.suspects]
}

// SmallestLag returns the least lag at which no time so far would have been
// behind the watermark, with the same MaxJump and no minimum gap.
func (g *Generator) SmallestLag() time.Duration { return time.Duration(g.furthestBack) }

// Strays counts the far-ahead times that were not confirmed. One is counted
// when an ordinary time follows it, or at [Generator.Settle].
func (g *Generator) Strays() int64 { return g.strays }

const generatorFormat = 1

// savedFields has the span only if asked to, as it is mostly zero and was not always saved.
func (g *Generator) savedFields(withSpan bool) []*int64 {
	fields := []*int64{
		(*int64)(&g.rule.Lag), (*int64)(&g.rule.MinimumGap), (*int64)(&g.rule.MaxJump),
		&g.watermark, &g.newest, &g.furthestBack, &g.strays, &g.suspects, &g.leastSuspect,
	}
	if withSpan {
		return append(fields, &g.suspectSpan)
	}
	return fields
}

// MarshalBinary saves the rule and all progress.
func (g Generator) MarshalBinary() ([]byte, error) {
	data := []byte{generatorFormat}
	for _, field := range g.savedFields(g.suspectSpan != 0) {
		data = binary.BigEndian.AppendUint64(data, uint64(*field))
	}
	return data, nil
}

// UnmarshalBinary restores what MarshalBinary saved. On error g is unchanged.
func (g *Generator) UnmarshalBinary(data []byte) error {
	var saved Generator
	fields := saved.savedFields(len(data) > 1+8*len(saved.savedFields(false)))
	if len(data) != 1+8*len(fields) || data[0] != generatorFormat {
		return fmt.Errorf("saved watermark generator of %d bytes is damaged or in an unknown format", len(data))
	}
	for i, field := range fields {
		*field = int64(binary.BigEndian.Uint64(data[1+8*i:]))
	}
	if min(saved.rule.Lag, saved.rule.MinimumGap, saved.rule.MaxJump) < 0 ||
		min(saved.furthestBack, saved.strays, saved.suspects) < 0 || saved.suspects >= confirmations {
		return fmt.Errorf("saved watermark generator is damaged: %+v", saved)
	}
	*g = saved
	return nil
}
