package source

import (
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
)

// newest returns the latest event time that the stamper has accepted, and those that may yet turn out to be strays.
func (s *stamper) newest() (newest int64, unconfirmed []int64) {
	newest = punctuation.BeginningOfTime
	for i := range s.Splits {
		generator := &s.Splits[i].Generator
		newest, unconfirmed = max(newest, generator.Newest()), append(unconfirmed, generator.Unconfirmed()...)
	}
	return newest, unconfirmed
}

// meetSource mends the splits where a change to the pipeline has come between the two, as a source announces each change once.
func (s *stamper) meetSource() {
	if s.source == nil {
		s.joinSplits()
		return
	}
	rules := upgrade.Of(s.op.Node)
	newlyFollowed := rules.Asked() && len(s.Splits) == 1 && len(s.source.Splits) > 1
	if !rules.Empty && !upgrade.Of(s.source.out.Op.Node).Empty && !newlyFollowed {
		return
	}
	s.stamperProgress = stamperProgress{Current: s.source.Current}
	for _, split := range s.source.Splits {
		s.Splits = append(s.Splits, stampedSplit{punctuation.NewGenerator(s.Rule), split.Ended})
	}
}

// joinSplits goes on with the split that is furthest behind. The others would never move again.
func (s *stamper) joinSplits() {
	last := 0
	for i := range s.Splits {
		if s.watermark(i) < s.watermark(last) {
			last = i
		}
	}
	if len(s.Splits) > 0 {
		s.stamperProgress = stamperProgress{Splits: []stampedSplit{{Generator: s.Splits[last].Generator}}}
	}
}
