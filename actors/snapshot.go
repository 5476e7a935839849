package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/supervisor"
)

// ErrIncompatible says that a checkpoint does not fit the pipeline that tried to resume from it.
var ErrIncompatible = errors.New("the checkpoint does not fit this pipeline")

// Parts that the runtime adds have names that no operator's part may have.
const (
	// ReservedPrefix starts the name of each.
	ReservedPrefix = "@"
	runtimePart    = ReservedPrefix + "runtime"
	heldPrefix     = ReservedPrefix + "held "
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
		if part.Logged == nil {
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
	return codec.Marshal(saved)
}

func (n *Node) restoreRuntime(saved savedNode) {
	n.setBack(&saved)
	n.ended, n.notified, n.submitted, n.time = saved.Ended, saved.Watermark, saved.Submitted, saved.Time
	n.Stats.Failed.Store(saved.Failed)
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
			o.Mark(punctuation.Mark{Kind: punctuation.Watermark, Value: s.Watermark})
		}
		if s.Closed {
			o.Mark(punctuation.Mark{Kind: punctuation.Final})
		}
	}
	for i, at := range saved.Alarms[:min(len(saved.Alarms), len(n.alarms))] {
		n.alarms[i].at = at
	}
	for name, counter := range n.Stats.Counters {
		counter.Store(saved.Counters[name])
	}
}

// restore loads the newest checkpoint, if the store has one.
func (t *Tree) restore(ctx context.Context) (restored bool, err error) {
	if t.config.Store == nil {
		return false, nil
	}
	recovery, err := supervisor.LatestManifest(ctx, t.config.Store)
	if err != nil {
		return false, err
	}
	checkpoint := recovery.Checkpoint
	if t.nextID = recovery.NextID; checkpoint == nil {
		return false, nil
	}
	damage := errors.Join(recovery.Damaged...)
	if damage != nil && t.config.NoFallback != nil {
		return false, fmt.Errorf("%w; cannot fall back to checkpoint %d: %w", damage, checkpoint.ID, t.config.NoFallback)
	}
	if err := t.restoreNodes(checkpoint.Operators, t.extentReader(ctx, recovery.Extents)); errors.As(err, new(unreadable)) || !fault.Retriable(err) {
		return false, fmt.Errorf("loading checkpoint %d: %w", checkpoint.ID, err)
	} else if err != nil {
		return false, fmt.Errorf("%w (checkpoint %d): %w", ErrIncompatible, checkpoint.ID, err)
	}
	if damage != nil {
		t.config.Logger.Warn("falling back to an older checkpoint", zap.Uint64("id", checkpoint.ID), zap.Error(damage))
	}
	if checkpoint.Initial {
		t.config.Logger.Warn("starting over: the last run ended before its first checkpoint")
	} else {
		t.config.Logger.Info("resuming", zap.Uint64("checkpoint", checkpoint.ID), zap.Bool("finished", checkpoint.Finished))
	}
	t.resumedFinished, checkpoint.Operators = checkpoint.Finished, nil
	t.update(func(h *History) {
		if h.Damaged = append(h.Damaged, recovery.Damaged...); h.resets == 0 {
			h.Resumed = checkpoint
		}
	})
	return true, nil
}

func (t *Tree) restoreNodes(states []supervisor.OperatorState, extents extentReader) error {
	// A generated name identifies an operator only while the graph is the same.
	sameGraph := slices.EqualFunc(states, t.nodes, func(s supervisor.OperatorState, n *Node) bool {
		return s.Name == n.Name && s.Kind == n.Kind
	})
	unclaimed := map[string]*Node{}
	for _, n := range t.nodes {
		if n.Named || sameGraph {
			unclaimed[n.Name] = n
		}
	}
	var faults []error
	for i, state := range states {
		n := unclaimed[state.Name]
		delete(unclaimed, state.Name)
		if err := fault.Guard(func() error { return restoreNode(n, state, i, extents) }); err != nil {
			faults = append(faults, fmt.Errorf("operator %q: %w", state.Name, err))
		}
	}
	for _, n := range t.nodes {
		if n.Stateful && unclaimed[n.Name] != nil {
			faults = append(faults, fmt.Errorf("operator %q keeps state, but is not in the checkpoint", n.Name))
		}
	}
	return errors.Join(faults...)
}

// restoreNode loads state into n, which is nil if the pipeline has no such operator.
func restoreNode(n *Node, state supervisor.OperatorState, index int, extents extentReader) error {
	var saved savedNode
	last := len(state.Parts) - 1
	if last < 0 || state.Parts[last].Name != runtimePart {
		return errors.New("its saved state is incomplete")
	}
	if err := codec.Unmarshal(state.Parts[last].Data, &saved); err != nil {
		return err
	}
	switch matched := n != nil && n.Kind == state.Kind; {
	case matched:
	case !saved.Stateful && last == 0 && (n == nil || !n.Stateful):
		return nil
	case n != nil:
		return fmt.Errorf("it was a %s and is now a %s", state.Kind, n.Kind)
	case saved.Stateful:
		return errors.New("it has saved state, but is not in the pipeline")
	default:
		return errors.New("tuples were waiting for it, and without a name of its own it cannot be found in a changed pipeline")
	}
	n.restoreRuntime(saved)
	parts := slices.Clone(n.Parts)
	for _, l := range n.links {
		parts = append(parts, l.heldPart())
	}
	for place, stored := range state.Parts[:last] {
		i := slices.IndexFunc(parts, func(p Part) bool { return p.Name == stored.Name })
		if i < 0 {
			if connection, held := strings.CutPrefix(stored.Name, heldPrefix); held {
				return fmt.Errorf("tuples were waiting on the connection %s, which is gone", connection)
			}
			return fmt.Errorf("its saved state %q is no longer declared", stored.Name)
		}
		if err := parts[i].load(stored.Data, extents(index, place)); err != nil {
			return fmt.Errorf("%s: %w", stored.Name, err)
		}
		parts = slices.Delete(parts, i, i+1)
	}
	return nil
}
