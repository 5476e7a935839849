package source

import (
	"slices"

	"github.com/weir/weir/internal/graph"
)

// followSplits lets an EventTime operator keep a watermark for each split of
// its source, if a single chain leads from there and keeps the tuples in order.
func (s *stamper) followSplits(g *graph.Graph) {
	var chain []*graph.Output
	for in := s.op.Inputs[0]; ; {
		feeds := g.Into(in)
		if len(feeds) != 1 || feeds[0].ClosesCycle || feeds[0].From.Outlet.Errors {
			return
		}
		from := feeds[0].From
		chain = append(chain, from)
		if tracker := graph.Attached[splitTracker](from.Op); tracker != nil {
			for _, out := range chain {
				out.Outlet.CarriesSplits = true
			}
			tracker.addFollower(s)
			return
		}
		data := from.DataInputs()
		if len(data) != 1 || from.Op.Node.ManualWatermark || from.Op.Node.Timed {
			return
		}
		in = data[0]
	}
}

// watchForSilence gives an EventTime operator's idle timeout to the sources
// before it: only a source can tell silence from backpressure or an outage.
func (s *stamper) watchForSilence(g *graph.Graph) {
	timeout := s.IdleTimeout
	upstream := []*graph.Operator{s.op}
	for i := 0; i < len(upstream) && timeout > 0; i++ {
		if tracker := graph.Attached[splitTracker](upstream[i]); tracker != nil {
			tracker.silence.shortenTimeout(timeout)
		}
		for _, c := range g.Connections {
			if c.To.Op == upstream[i] && !c.To.Inlet.Control && !slices.Contains(upstream, c.From.Op) {
				upstream = append(upstream, c.From.Op)
			}
		}
	}
}
