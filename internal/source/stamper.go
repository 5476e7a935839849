package source

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// TimeSettings say how an EventTime operator makes watermarks.
type TimeSettings struct {
	Rule        punctuation.Rule
	IdleTimeout time.Duration
	// MaxAhead is optional.
	MaxAhead time.Duration
}

// stamper keeps the watermarks of an EventTime operator: one for each split of
// its source, merged into the one that it sends.
type stamper struct {
	op *graph.Operator
	TimeSettings
	// source is the source whose splits it follows, if it follows any.
	source *splitTracker
	merger *punctuation.Merger

	strays, smallestLag *atomic.Int64
	tally               splitTally
	stamperProgress

	// Scratch.
	rises []punctuation.Rise
	marks []mailbox.Mark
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

func newStamper(op *graph.Operator, settings TimeSettings) *stamper {
	s := graph.Attach(op, func() *stamper {
		return &stamper{op: op, TimeSettings: settings, strays: op.Figure(graph.StraysCounter), smallestLag: op.Figure(graph.SmallestLagCounter)}
	})
	op.Require(min(s.Rule.Lag, s.Rule.MinimumGap, s.Rule.MaxJump, s.IdleTimeout) >= 0, "a lag, minimum gap, jump or idle timeout is negative")
	op.Require(s.MaxAhead >= 0, "the limit of MaxAhead is negative")
	op.Require(!s.untilEnd() || s.IdleTimeout == 0, "an idle timeout needs a lag; with UntilEnd no window closes before the end")
	op.StartEventTime()
	op.Lag, op.Node.Hooks.Signal = s.Rule.Lag, s.signal
	op.Connected = func(g *graph.Graph) {
		s.followSplits(g)
		s.watchForSilence(g)
	}
	op.Persist("watermarks", s)
	upgrade.Of(op.Node).Newest = s.newest
	op.OnOpen(func() error {
		s.meetSource()
		s.grow(1)
		return nil
	})
	op.OnEnd(func() error {
		for i := range s.Splits {
			s.confirm(i)
		}
		s.publish()
		if s.source != nil && s.source.guide == s {
			s.source.loseGuide()
		}
		return nil
	})
	op.OnExplain(s.explain)
	if s.MaxAhead > 0 {
		op.OnExplain(func(graph.Load) []graph.Note {
			return []graph.Note{{Kind: graph.NoteNotRepeatable, Text: "it refuses times that are ahead of the wall clock, so a later run may accept more"}}
		})
	}
	return s
}

func (s *stamper) untilEnd() bool { return s.Rule.Lag == math.MaxInt64 }

func (s *stamper) explain(graph.Load) []graph.Note {
	switch {
	case s.untilEnd():
		return []graph.Note{{Kind: graph.NoteUnbounded, Text: "it makes no watermark before the end of input, so every window stays in memory until then; give it a lag"}}
	case s.IdleTimeout > 0:
		return []graph.Note{{Kind: graph.NoteNotRepeatable, Text: "its idle timeout moves the watermark by the wall clock, so which tuples are late can differ between runs"}}
	default:
		return nil
	}
}

// grow makes sure of so many splits, and merges them afresh.
func (s *stamper) grow(count int) {
	for len(s.Splits) < count {
		s.Splits = append(s.Splits, stampedSplit{Generator: punctuation.NewGenerator(s.Rule)})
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

// confirm accepts the tuples of a split that wait to be told from strays.
func (s *stamper) confirm(split int) (advanced bool) {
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
		s.op.Node.SubmitWatermark(merged)
	}
	if length, silent := s.merger.Silent(); silent {
		s.op.Node.SubmitSilence(length)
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
		s.confirm(split)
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
	if s.IdleTimeout == 0 || length < s.IdleTimeout {
		return
	}
	if s.confirm(split) {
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
		s.op.Node.Stats.Split.Store(&(*names)[laggard])
	}
}

// Snapshot implements [graph.Persistent].
func (s *stamper) Snapshot() ([]byte, error) { return codec.Marshal(s.stamperProgress) }

// Restore implements [graph.Persistent].
func (s *stamper) Restore(snapshot []byte) error {
	if err := codec.Unmarshal(snapshot, &s.stamperProgress); err != nil {
		return err
	}
	for i := range s.Splits {
		s.Splits[i].Generator.SetRule(s.Rule)
		s.Splits[i].Generator.SetBack(s.op.Node.WatermarkLimit())
	}
	return nil
}
