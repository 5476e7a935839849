package punctuation

import "time"

// Merger combines the watermarks of several inputs: the least of those that
// are not silent. Its zero value is not ready; use [NewMerger].
type Merger struct {
	inputs []mergedInput
	// active has the watermarks of the inputs that are not silent.
	active leastTree
	// Of each unfinished input that is silent, silences has for how long, and
	// silentFlipped the complement of its watermark, whose least is the greatest.
	silences, silentFlipped leastTree
	silentInputs            int
	// merged <= watermark. They differ by what silence has added.
	merged, watermark int64

	allSilent bool
	// While allSilent, watermark is base plus silence.
	base    int64
	silence time.Duration
	// excused is silence that passed while some other input was still active.
	excused time.Duration
}

type mergedInput struct {
	watermark int64
	// silent is never set on an input that has finished.
	silent bool
}

// NewMerger returns a merger with no inputs whose watermark never falls below floor.
func NewMerger(floor int64) *Merger {
	return &Merger{merged: BeginningOfTime, watermark: floor, active: newLeastTree(), silences: newLeastTree(), silentFlipped: newLeastTree()}
}

// Add adds an input, which holds the watermark back until it is heard from, and returns its index.
func (m *Merger) Add() int {
	m.inputs = append(m.inputs, mergedInput{watermark: BeginningOfTime})
	count := len(m.inputs)
	m.active, m.silences, m.silentFlipped = m.active.withRoom(count), m.silences.withRoom(count), m.silentFlipped.withRoom(count)
	m.active.set(count-1, BeginningOfTime)
	m.allSilent = false
	return count - 1
}

// Advance records an input's watermark, which also ends its silence. A lower
// watermark than the input's last is ignored.
func (m *Merger) Advance(input int, watermark int64) {
	in := &m.inputs[input]
	in.watermark = max(in.watermark, watermark)
	if m.silentInputs > 0 {
		m.advanceAmidSilence(input)
		return
	}
	m.active.set(input, in.watermark)
	m.merged = max(m.merged, m.active.least())
	m.watermark = max(m.watermark, m.merged)
}

func (m *Merger) advanceAmidSilence(input int) {
	wasSilent := m.allSilent
	m.activate(input)
	m.merge()
	if m.allSilent && !wasSilent {
		m.excused, m.silence = m.silence, 0
	}
	m.raiseWatermark()
}

// Wake ends an input's silence.
func (m *Merger) Wake(input int) {
	if m.inputs[input].silent {
		m.activate(input)
		m.allSilent = false
	}
}

func (m *Merger) activate(input int) {
	in := &m.inputs[input]
	m.active.set(input, in.watermark)
	if in.silent {
		in.silent = false
		m.silentInputs--
		m.silences.set(input, EndOfTime)
		m.silentFlipped.set(input, EndOfTime)
	}
}

// Silence records that an input has had nothing to send for a while.
func (m *Merger) Silence(input int, length time.Duration) {
	if in := &m.inputs[input]; in.watermark != EndOfTime {
		if !in.silent {
			in.silent = true
			m.silentInputs++
			m.active.set(input, EndOfTime)
			m.silentFlipped.set(input, ^in.watermark)
		}
		m.silences.set(input, int64(length))
	}
	m.merge()
	m.raiseWatermark()
}

func (m *Merger) merge() {
	if least := m.active.least(); least != EndOfTime || m.silentInputs == 0 {
		m.merged, m.allSilent = max(m.merged, least), false
		return
	}
	// The greatest, so that the order in which inputs fell silent does not matter.
	m.merged = max(m.merged, ^m.silentFlipped.least())
	if !m.allSilent {
		m.allSilent, m.base, m.excused = true, max(m.watermark, m.merged), 0
	}
	m.silence = max(time.Duration(m.silences.least())-m.excused, 0)
}

func (m *Merger) raiseWatermark() {
	m.watermark = max(m.watermark, m.merged)
	if m.allSilent && m.base != BeginningOfTime {
		m.watermark = max(m.watermark, min(m.base, EndOfTime-1-int64(m.silence))+int64(m.silence))
	}
}

// Watermark returns the combined watermark. With every input silent it
// advances from its last value by the length of the silence.
func (m *Merger) Watermark() int64 { return m.watermark }

// Merged returns the watermark without what silence has added. It is the one
// to pass on, with [Merger.Silent], because an operator further down may have
// other inputs that are still active.
func (m *Merger) Merged() int64 { return m.merged }

// Ceiling returns how far one input can take the watermark alone: to the least
// watermark of the other inputs that are not silent.
func (m *Merger) Ceiling(input int) int64 { return m.active.leastWithout(input) }

// Silent reports whether every unfinished input is silent, and for how long.
func (m *Merger) Silent() (time.Duration, bool) { return m.silence, m.allSilent }

// Laggard returns the input that holds the watermark back, or -1 if none does.
func (m *Merger) Laggard() int {
	if m.active.least() == EndOfTime {
		return -1
	}
	return m.active.placeOfLeast()
}
