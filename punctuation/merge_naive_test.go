package punctuation

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func TestMergerAgreesWithItsNaiveTwin(t *testing.T) {
	for seed := range uint64(400) {
		dice := rand.New(rand.NewPCG(seed, 2))
		fast, naive := NewMerger(5), newNaiveMerger(5)
		most := 1 + dice.IntN(1+int(seed%20))
		for step := range int64(200) {
			count := len(naive.inputs)
			input, watermark, length := dice.IntN(max(count, 1)), step+dice.Int64N(20), time.Duration(dice.IntN(50))
			switch action := dice.IntN(40); {
			case count == 0, count < most && action < 10:
				fast.Add()
				naive.Add()
			case action == 10:
				watermark = EndOfTime
				fallthrough
			case action < 18:
				fast.Advance(input, watermark)
				naive.Advance(input, watermark)
			case naive.inputs[input].watermark == EndOfTime:
			case action < 21:
				fast.Wake(input)
				naive.Wake(input)
			default:
				fast.Silence(input, length)
				naive.Silence(input, length)
			}
			silence, silent := fast.Silent()
			got := [...]any{fast.Watermark(), fast.Merged(), fast.Laggard(), fast.Ceiling(input), silence, silent}
			want := [...]any{naive.watermark, naive.merged, naive.Laggard(), naive.Ceiling(input), naive.silence, naive.allSilent}
			if got != want {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, got, want)
			}
		}
	}
}

func BenchmarkMergerAdvance(b *testing.B) {
	for _, inputs := range []int{1, 2, 1024} {
		b.Run(fmt.Sprint(inputs), func(b *testing.B) {
			m := NewMerger(BeginningOfTime)
			for range inputs {
				m.Add()
			}
			for i := 0; b.Loop(); i++ {
				m.Advance(i&(inputs-1), int64(i))
			}
		})
	}
}

// naiveMerger looks at every input each time.
type naiveMerger struct {
	inputs            []naiveInput
	merged, watermark int64

	allSilent bool
	base      int64
	silence   time.Duration
	excused   time.Duration
}

type naiveInput struct {
	watermark int64
	silent    bool
	silence   time.Duration
}

func newNaiveMerger(floor int64) *naiveMerger {
	return &naiveMerger{merged: BeginningOfTime, watermark: floor}
}
func (m *naiveMerger) Add() int {
	m.inputs = append(m.inputs, naiveInput{watermark: BeginningOfTime})
	m.allSilent = false
	return len(m.inputs) - 1
}
func (m *naiveMerger) Advance(input int, watermark int64) {
	in := &m.inputs[input]
	in.watermark, in.silent = max(in.watermark, watermark), false
	wasSilent := m.allSilent
	m.merge()
	if m.allSilent && !wasSilent {
		m.excused, m.silence = m.silence, 0
	}
	m.raiseWatermark()
}
func (m *naiveMerger) Wake(input int) {
	if in := &m.inputs[input]; in.silent {
		in.silent, m.allSilent = false, false
	}
}
func (m *naiveMerger) Silence(input int, length time.Duration) {
	in := &m.inputs[input]
	in.silent, in.silence = true, length
	m.merge()
	m.raiseWatermark()
}

func (m *naiveMerger) merge() {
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
	m.merged = max(m.merged, greatestSilent)
	if !m.allSilent {
		m.allSilent, m.base, m.excused = true, max(m.watermark, m.merged), 0
	}
	m.silence = max(shortest-m.excused, 0)
}

func (m *naiveMerger) raiseWatermark() {
	m.watermark = max(m.watermark, m.merged)
	if m.allSilent && m.base != BeginningOfTime {
		m.watermark = max(m.watermark, min(m.base, EndOfTime-1-int64(m.silence))+int64(m.silence))
	}
}
func (m *naiveMerger) Ceiling(input int) int64 {
	least := EndOfTime
	for i, in := range m.inputs {
		if i != input && !in.silent {
			least = min(least, in.watermark)
		}
	}
	return least
}
func (m *naiveMerger) Laggard() int {
	laggard, least := -1, EndOfTime
	for i, in := range m.inputs {
		if !in.silent && in.watermark < least {
			laggard, least = i, in.watermark
		}
	}
	return laggard
}
