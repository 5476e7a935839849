package weir

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/punctuation"
)

// stamper keeps the watermarks of an EventTime operator: one for each split of
// its source, merged into the one that it sends.
type stamper struct {
	op *Operator
	timeSettings
	// source is the source whose splits it follows, if it follows any.
	source *splitTracker
	merger *punctuation.Merger

	strays, smallestLag *atomic.Int64
	tally               splitTally
	stamperProgress
}

// splitTally sums up a stamper's splits as they change, so that nothing has to visit them all.
type splitTally struct {
	strays      int64
	smallestLag time.Duration
	splits      []talliedSplit
	// unanswered lists the splits that the source has not heard of since they changed.
	unanswered []int
}

type talliedSplit struct {
	strays     int64
	unanswered bool
}

func (t *splitTally) note(split int, generator *punctuation.Generator) {
	tallied := &t.splits[split]
	t.strays += generator.Strays() - tallied.strays
	t.smallestLag = max(t.smallestLag, generator.SmallestLag())
	if !tallied.unanswered {
		t.unanswered = append(t.unanswered, split)
	}
	*tallied = talliedSplit{strays: generator.Strays(), unanswered: true}
}

// stamperProgress is the stored part of a stamper.
type stamperProgress struct {
	Splits  []stampedSplit
	Current int
}

type stampedSplit struct {
	Generator punctuation.Generator
	Ended     bool
}

func newStamper(op *Operator, options []TimeOption) *stamper {
	s := &stamper{op: op, strays: op.counter(straysCounter), smallestLag: op.counter(smallestLagCounter)}
	s.rule.MinimumGap = time.Millisecond
	s.timeSettings = option.Apply(s.timeSettings, options)
	op.Require(min(s.rule.Lag, s.rule.MinimumGap, s.rule.MaxJump, s.idleTimeout) >= 0, "a lag, minimum gap, jump or idle timeout is negative")
	op.Require(!s.untilEnd() || s.idleTimeout == 0, "an idle timeout needs a lag; with UntilEnd no window closes before the end")
	op.StartEventTime()
	op.stamper, op.lag, op.node.Hooks.Signal = s, s.rule.Lag, s.signal
	op.Persist("watermarks", s)
	op.OnOpen(func() error {
		s.grow(1)
		return nil
	})
	op.OnEnd(func() error {
		for i := range s.Splits {
			s.settle(i)
		}
		s.publish()
		if s.source != nil && s.source.guide == s {
			s.source.loseGuide()
		}
		return nil
	})
	op.OnExplain(s.explain)
	return s
}

func (s *stamper) untilEnd() bool { return s.rule.Lag == math.MaxInt64 }

func (s *stamper) explain(Load) []Note {
	switch {
	case s.untilEnd():
		return []Note{{Kind: NoteUnbounded, Text: "it makes no watermark before the end of input, so every window stays in memory until then; give it a lag"}}
	case s.idleTimeout > 0:
		return []Note{{Kind: NoteNotRepeatable, Text: "its idle timeout moves the watermark by the wall clock, so which tuples are late can differ between runs"}}
	default:
		return nil
	}
}

// grow makes sure of so many splits, and merges them afresh.
func (s *stamper) grow(count int) {
	for len(s.Splits) < count {
		s.Splits = append(s.Splits, stampedSplit{Generator: punctuation.NewGenerator(s.rule)})
	}
	s.merger = punctuation.NewMerger(punctuation.BeginningOfTime)
	for range s.Splits {
		s.merger.Add()
	}
	s.tally = splitTally{splits: make([]talliedSplit, len(s.Splits))}
	for i := range s.Splits {
		s.merger.Advance(i, s.watermark(i))
		s.tally.note(i, &s.Splits[i].Generator)
	}
	s.publish()
}

func (s *stamper) settle(split int) (advanced bool) {
	generator := &s.Splits[split].Generator
	advanced = generator.Settle()
	s.tally.note(split, generator)
	return advanced
}

func (s *stamper) watermark(split int) int64 {
	if s.Splits[split].Ended {
		return punctuation.EndOfTime
	}
	return s.Splits[split].Generator.Watermark()
}

func (s *stamper) advance(split int) {
	s.merger.Advance(split, s.watermark(split))
	s.submit()
}

func (s *stamper) submit() {
	// More splits may come, so the end of time is left to the final.
	if merged := s.merger.Merged(); merged != punctuation.EndOfTime && !s.untilEnd() {
		s.op.SubmitWatermark(merged)
	}
	if length, silent := s.merger.Silent(); silent {
		s.op.SubmitSilence(length)
	}
}

func (s *stamper) signal(mark punctuation.Mark) {
	// Split marks meant for another operator pass by on a shared stream.
	if followed := s.source != nil; followed == (mark.Kind == punctuation.Idle) {
		return
	}
	split := int(mark.Split)
	if split >= len(s.Splits) {
		s.grow(split + 1)
	}
	switch mark.Kind {
	case punctuation.SplitCount:
		s.grow(int(mark.Value))
	case punctuation.SplitStart:
		s.Current = split
	case punctuation.SplitEnd:
		s.settle(split)
		s.Splits[split].Ended = true
		s.advance(split)
	case punctuation.SplitTurn:
		s.answerTurn()
	case punctuation.SplitIdle, punctuation.Idle:
		s.silence(split, time.Duration(mark.Value))
	default:
	}
	s.publish()
}

func (s *stamper) silence(split int, length time.Duration) {
	if s.idleTimeout == 0 || length < s.idleTimeout {
		return
	}
	if s.settle(split) {
		s.merger.Advance(split, s.watermark(split))
	}
	s.merger.Silence(split, length)
	s.submit()
}

func (s *stamper) answerTurn() {
	if s.source.guide != s {
		return
	}
	reached := make([]splitReach, len(s.tally.unanswered))
	for i, split := range s.tally.unanswered {
		reached[i] = splitReach{split, s.Splits[split].Generator.Newest()}
		s.tally.splits[split].unanswered = false
	}
	s.tally.unanswered = s.tally.unanswered[:0]
	s.source.endTurn(reached)
}

// publish updates the figures that reports read. It must follow every scan of the current split.
func (s *stamper) publish() {
	s.tally.note(s.Current, &s.Splits[s.Current].Generator)
	s.strays.Store(s.tally.strays)
	s.smallestLag.Store(int64(s.tally.smallestLag))
	if s.source == nil || len(s.Splits) == 1 {
		return
	}
	if names, laggard := s.source.names.Load(), s.merger.Laggard(); names != nil && laggard >= 0 && laggard < len(*names) {
		s.op.node.Stats.Split.Store(&(*names)[laggard])
	}
}

// Snapshot implements [Persistent].
func (s *stamper) Snapshot() ([]byte, error) { return codec.Marshal(s.stamperProgress) }

// Restore implements [Persistent].
func (s *stamper) Restore(snapshot []byte) error {
	if err := codec.Unmarshal(snapshot, &s.stamperProgress); err != nil {
		return err
	}
	for i := range s.Splits {
		s.Splits[i].Generator.SetRule(s.rule)
	}
	return nil
}
