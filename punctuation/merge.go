package punctuation

import "time"

// Merger combines the watermarks of several inputs: the least of those that
// are not silent. Its zero value is not ready; use [NewMerger].
type Merger struct {
	inputs []mergedInput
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
	silent    bool
	silence   time.Duration
}

// NewMerger returns a merger with no inputs whose watermark never falls below floor.
func NewMerger(floor int64) *Merger {
	return &Merger{merged: BeginningOfTime, watermark: floor}
}

// Add adds an input, which holds the watermark back until it is heard from, and returns its index.
func (m *Merger) Add() int {
	m.inputs = append(m.inputs, mergedInput{watermark: BeginningOfTime})
	m.allSilent = false
	return len(m.inputs) - 1
}

// Advance records an input's watermark, which also ends its silence. A lower
// watermark than the input's last is ignored.
func (m *Merger) Advance(input int, watermark int64) {
	in := &m.inputs[input]
	in.watermark, in.silent = max(in.watermark, watermark), false
	wasSilent := m.allSilent
	m.merge()
	if m.allSilent && !wasSilent {
		m.excused, m.silence = m.silence, 0
	}
	m.settle()
}

// Wake ends an input's silence.
func (m *Merger) Wake(input int) {
	if in := &m.inputs[input]; in.silent {
		in.silent, m.allSilent = false, false
	}
}

// Silence records that an input has had nothing to send for a while.
func (m *Merger) Silence(input int, length time.Duration) {
	in := &m.inputs[input]
	in.silent, in.silence = true, length
	m.merge()
	m.settle()
}

func (m *Merger) merge() {
	least, greatestSilent := EndOfTime, BeginningOfTime
	shortest, anySilent := time.Duration(EndOfTime), false
	for _, in := range m.inputs {
		if in.silent && in.watermark != EndOfTime {
			anySilent = true
			greatestSilent, shortest = max(greatestSilent, in.watermark), min(shortest, in.silence)
		} else {
			least = min(least, in.watermark)
		}
	}
	if least != EndOfTime || !anySilent {
		m.merged, m.allSilent = max(m.merged, least), false
		return
	}
	// The greatest, so that the order in which inputs fell silent does not matter.
	m.merged = max(m.merged, greatestSilent)
	if !m.allSilent {
		m.allSilent, m.base, m.excused = true, max(m.watermark, m.merged), 0
	}
	m.silence = max(shortest-m.excused, 0)
}

func (m *Merger) settle() {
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
func (m *Merger) Ceiling(input int) int64 {
	least := EndOfTime
	for i, in := range m.inputs {
		if i != input && !in.silent {
			least = min(least, in.watermark)
		}
	}
	return least
}

// Silent reports whether every unfinished input is silent, and for how long.
func (m *Merger) Silent() (time.Duration, bool) { return m.silence, m.allSilent }

// Laggard returns the input that holds the watermark back, or -1 if none does.
func (m *Merger) Laggard() int {
	laggard, least := -1, EndOfTime
	for i, in := range m.inputs {
		if !in.silent && in.watermark < least {
			laggard, least = i, in.watermark
		}
	}
	return laggard
}
