package actors

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/supervisor"
)

// Parts that the runtime adds have names that no operator's part may have.
const (
	// ReservedPrefix starts the name of each.
	ReservedPrefix = "@"
	runtimePart    = ReservedPrefix + "runtime"
	heldPrefix     = ReservedPrefix + "held "
	// furthestInput is a counter that is saved only while an input's watermark is ahead of the node's.
	furthestInput = ReservedPrefix + "furthest"
)

// savedNode is the stored form of what the runtime keeps for a node.
type savedNode struct {
	Stateful, Ended                    bool
	Watermark, Submitted, Time, Failed int64
	Inputs                             map[string]savedInput
	Outputs                            map[string]savedOutput
	Alarms                             []int64
	Counters                           map[string]int64
}

type savedInput struct {
	Closed          bool
	Pause           Pause
	Tuples, Markers int64
}

type savedOutput struct {
	Closed                                   bool
	Watermark, Tuples, AfterFinal, Forwarded int64
}

// snapshot saves the node, but for the entries of the parts that it returns.
func (n *Node) snapshot(state *supervisor.OperatorState) (cuts []cutPart, err error) {
	defer fault.Into(&err)
	*state = supervisor.OperatorState{Name: n.Name, Kind: n.Kind, Watermark: n.Stats.Watermark.Load()}
	parts := slices.Clone(n.Parts)
	for _, l := range n.links {
		if l.lane.Len() > 0 {
			parts = append(parts, l.heldPart())
		}
	}
	for i, part := range append(parts, Part{Name: runtimePart, Snapshot: n.saveRuntime}) {
		var data []byte
		if part.logged() == nil {
			data, err = part.Snapshot()
		} else {
			cuts = append(cuts, cutPart{})
			cuts[len(cuts)-1], err = n.cut(i)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", part.Name, err)
		}
		state.Parts = append(state.Parts, supervisor.Part{Name: part.Name, Data: data})
	}
	return cuts, nil
}

func (n *Node) cannotSave(err error) error {
	return n.tree.describe(&Failure{Operator: n.Name, Err: fmt.Errorf("saving its state: %w", err)})
}

func (l *link) heldPart() Part {
	return Part{
		Name:     heldPrefix + l.String(),
		Snapshot: func() ([]byte, error) { return l.outlet.typed.saveHeld(l) },
		Restore:  func(data []byte) error { return l.outlet.typed.restoreHeld(l, data) },
	}
}

func (n *Node) saveRuntime() ([]byte, error) {
	saved := savedNode{Stateful: n.Stateful, Ended: n.ended, Watermark: n.notified, Submitted: n.submitted, Time: n.time, Failed: n.Stats.Failed.Load(),
		Inputs: map[string]savedInput{}, Outputs: map[string]savedOutput{}, Counters: map[string]int64{}}
	for _, in := range n.inlets {
		saved.Inputs[in.Name] = savedInput{in.closed, in.pause, in.tuples, in.markers}
	}
	for _, o := range n.outlets {
		saved.Outputs[o.Name] = savedOutput{o.closed, o.watermark, o.Tuples.Load(), o.AfterFinal.Load(), o.forwarded}
	}
	for _, alarm := range n.alarms {
		saved.Alarms = append(saved.Alarms, alarm.at)
	}
	for name, counter := range n.Stats.Counters {
		saved.Counters[name] = counter.Load()
	}
	n.saveTraces(saved.Counters)
	if n.furthest > n.notified {
		saved.Counters[furthestInput] = n.furthest
	}
	return codec.Marshal(saved)
}

func (n *Node) restoreRuntime(saved savedNode) {
	n.setBack(&saved)
	n.ended, n.notified, n.submitted, n.time = saved.Ended, saved.Watermark, saved.Submitted, saved.Time
	n.Stats.Failed.Store(saved.Failed)
	n.restoreTraces(saved.Counters)
	if furthest, found := saved.Counters[furthestInput]; found {
		n.furthest = min(furthest, n.WatermarkLimit())
	}
	for _, in := range n.inlets {
		if s, found := saved.Inputs[in.Name]; found {
			in.inletState = inletState{closed: s.Closed || in.closed, pause: s.Pause, tuples: s.Tuples, markers: s.Markers}
		}
	}
	n.mergeInputs(saved.Watermark)
	for _, o := range n.outlets {
		s, found := saved.Outputs[o.Name]
		if !found {
			continue
		}
		o.forwarded = s.Forwarded
		o.Tuples.Store(s.Tuples)
		o.AfterFinal.Store(s.AfterFinal)
		// Connections keep no state: each output says again where it stands.
		if s.Watermark != punctuation.BeginningOfTime {
			o.mark(punctuation.Mark{Kind: punctuation.Watermark, Value: s.Watermark})
		}
		if s.Closed {
			o.mark(punctuation.Mark{Kind: punctuation.Final})
		}
	}
	for i, at := range saved.Alarms[:min(len(saved.Alarms), len(n.alarms))] {
		n.alarms[i].at = at
	}
	for name, counter := range n.Stats.Counters {
		counter.Store(saved.Counters[name])
	}
}
