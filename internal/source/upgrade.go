package source

import (
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
)

// newest returns the latest event time that the stamper has accepted.
func (s *stamper) newest() int64 {
	newest := punctuation.BeginningOfTime
	for i := range s.Splits {
		newest = max(newest, s.Splits[i].Generator.Newest())
	}
	return newest
}

// meetSource takes the splits from the source if an upgrade started either of the two empty, as a source announces each change once.
func (s *stamper) meetSource() {
	if s.source == nil || !upgrade.Of(s.op.Node).Empty && !upgrade.Of(s.source.out.Op.Node).Empty {
		return
	}
	s.stamperProgress = stamperProgress{Current: s.source.Current}
	for _, split := range s.source.Splits {
		s.Splits = append(s.Splits, stampedSplit{punctuation.NewGenerator(s.Rule), split.Ended})
	}
}
