package windowop

import (
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/window"
)

func missedBy(op *graph.Operator) *upgrade.Missed { return &upgrade.Of(op.Node).Missed }

// beganEarlier reports whether an event-time window may lack tuples that went by before an upgrade added the operator.
func beganEarlier(op *graph.Operator, spec *window.Spec, start, end int64) bool {
	missed := missedBy(op)
	if missed.Some && spec.Kind() == window.KindSession {
		// A tuple less than a gap earlier would have been in the session.
		start = min(start, start-int64(spec.Lifetime())+1)
	}
	return missed.Reaches(start, end)
}

// missedTuples is beganEarlier for any window. One that goes by count, delta or the clock begins with the operator, and misses nothing.
func (s *summarizer[K, T, R]) missedTuples(firing *Firing[K]) bool {
	in, spec := s.port.in, &s.port.spec
	switch {
	case !missedBy(in.Op).Some:
		return false
	case firing.Start != firing.End:
		return beganEarlier(in.Op, spec, firing.Start, firing.End)
	}
	return spec.Eviction().Kind() == window.PolicyPunct && state.Held(in.Inlet).Markers() <= 1
}
