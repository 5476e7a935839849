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
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/supervisor"
)

// ErrIncompatible says that a checkpoint does not fit the pipeline that tried to resume from it.
var ErrIncompatible = errors.New("the checkpoint does not fit this pipeline")

// restore loads the newest checkpoint, if the store has one. It says why the launch must begin with a checkpoint, or returns running.
func (t *Tree) restore(ctx context.Context) (first purpose, err error) {
	if t.config.Store == nil {
		return running, nil
	}
	recovery, changes, err := t.load(ctx)
	checkpoint := recovery.Checkpoint
	t.nextID = recovery.NextID
	if err != nil || checkpoint == nil {
		return initial, err
	}
	if damage := errors.Join(recovery.Damaged...); damage != nil {
		t.config.Logger.Warn("falling back to an older checkpoint", zap.Uint64("id", checkpoint.ID), zap.Error(damage))
	}
	if checkpoint.Initial {
		t.config.Logger.Warn("starting over: the last run ended before its first checkpoint, so the sources read their files, logs or topics again")
	} else {
		t.config.Logger.Info("resuming", zap.Uint64("checkpoint", checkpoint.ID), zap.Bool("finished", checkpoint.Finished))
	}
	t.resumedFinished, checkpoint.Operators = checkpoint.Finished, nil
	t.update(func(h *History) {
		h.Damaged = append(h.Damaged, recovery.Damaged...)
		if h.resets == 0 {
			h.Resumed = checkpoint
		}
	})
	if len(changes) > 0 {
		return upgraded, t.keep(ctx, checkpoint.ID, changes)
	}
	if t.setsBack() && !checkpoint.Finished {
		return upgraded, nil // or a crash would bring the old watermarks back
	}
	return running, nil
}

// load gives the nodes their state, and changes nothing outside the process. It lists what an upgrade did.
func (t *Tree) load(ctx context.Context) (recovery supervisor.Recovery, changes []upgrade.Change, err error) {
	recovery, err = supervisor.LatestManifest(ctx, t.config.Store)
	checkpoint := recovery.Checkpoint
	if err != nil || checkpoint == nil {
		return recovery, nil, err
	}
	damage := errors.Join(recovery.Damaged...)
	cannotFallBack := func(why error) error {
		return fmt.Errorf("%w; cannot fall back to checkpoint %d: %w", damage, checkpoint.ID, why)
	}
	if damage != nil && t.config.NoFallback != nil {
		return recovery, nil, cannotFallBack(t.config.NoFallback)
	}
	r := restorer{nodes: t.nodes, states: checkpoint.Operators, extents: t.extentReader(ctx, recovery.Extents), plan: t.nodes[0].rules().Plan}
	err = r.restoreNodes()
	if err == nil {
		changes, err = r.finishUpgrade(checkpoint.Finished)
	}
	switch {
	case err == nil:
		return recovery, changes, nil
	case errors.As(err, new(unreadable)) || !fault.Retriable(err):
		return recovery, nil, fmt.Errorf("loading checkpoint %d: %w", checkpoint.ID, err)
	case r.plan == nil:
		err = fmt.Errorf("%w%s, build it with weir.WithUpgrade", err, upgrade.Advice)
	default:
		err = fmt.Errorf("%w%s, say in its weir.Upgrade what is Renamed, converted or Dropped (to drop an operator a second time, change Version)", err, upgrade.Advice)
	}
	err = fmt.Errorf("%w (checkpoint %d): %w", ErrIncompatible, checkpoint.ID, err)
	if damage != nil {
		err = cannotFallBack(err) // the user may have changed nothing since the damaged one
	}
	return recovery, nil, err
}

// restorer matches the operators of a checkpoint to the nodes.
type restorer struct {
	nodes   []*Node
	states  []supervisor.OperatorState
	extents extentReader
	// plan is nil unless this is an upgrade. Gone lists the operators whose state that drops.
	plan *upgrade.Plan
	gone []upgrade.Change
	// restored has the nodes that got their state, and held the connections that got tuples.
	restored []*Node
	held     []*link
}

func (r *restorer) restoreNodes() error {
	// A generated name identifies an operator only while the graph is the same.
	sameGraph := slices.EqualFunc(r.states, r.nodes, func(s supervisor.OperatorState, n *Node) bool {
		return s.Name == r.savedName(n) && s.Kind == n.Kind
	})
	claimants := map[string]*Node{}
	for _, n := range r.nodes {
		// A renamed operator comes before a new one that has taken its old name.
		if name := r.savedName(n); (n.Named || sameGraph) && (claimants[name] == nil || name != n.Name) {
			claimants[name] = n
		}
	}
	var faults []error
	for i, state := range r.states {
		if err := fault.Guard(func() error { return r.restoreNode(claimants[state.Name], i) }); err != nil {
			faults = append(faults, fmt.Errorf("operator %q: %w", state.Name, err))
			r.restored = append(r.restored, claimants[state.Name])
		}
	}
	for _, n := range r.nodes {
		switch {
		case !n.Stateful || slices.Contains(r.restored, n):
		case r.plan == nil:
			faults = append(faults, fmt.Errorf("operator %q keeps state, but is not in the checkpoint", n.Name))
		default:
			faults = append(faults, n.rules().StartEmpty())
		}
	}
	return errors.Join(faults...)
}

// restoreNode loads an operator of the checkpoint into n, which is nil if the pipeline has no such operator.
func (r *restorer) restoreNode(n *Node, index int) error {
	var saved savedNode
	state := r.states[index]
	last := len(state.Parts) - 1
	if last < 0 || state.Parts[last].Name != runtimePart {
		return errors.New("its saved state is incomplete")
	}
	if err := codec.Unmarshal(state.Parts[last].Data, &saved); err != nil {
		return err
	}
	parts := slices.DeleteFunc(slices.Clone(state.Parts[:last]), holdsOnlyProgress)
	switch hasState, dropped := saved.Stateful || len(parts) > 0, r.drops(n, state.Name, saved); {
	case dropped && n != nil && slices.ContainsFunc(parts, func(p supervisor.Part) bool { return strings.HasPrefix(p.Name, heldPrefix) }):
		return errors.New("tuples were waiting for it, and would be lost with its state; run the old pipeline until they have gone")
	case dropped: // even without state, it must forget that an input had ended
		if hasState {
			r.gone = append(r.gone, upgrade.Change{Operator: state.Name, Fate: upgrade.Dropped})
		}
		return nil
	case n != nil && n.Kind == state.Kind:
	case !hasState && (n == nil || !n.Stateful || r.plan != nil):
		return nil
	case n != nil:
		return fmt.Errorf("it was a %s and is now a %s", state.Kind, n.Kind)
	case saved.Stateful:
		return errors.New("it has saved state, but is not in the pipeline")
	default:
		return errors.New("tuples were waiting for it, and without a name of its own it cannot be found in a changed pipeline")
	}
	r.restored = append(r.restored, n)
	n.restoreRuntime(saved)
	if state.Name != n.Name && n.Stateful {
		n.rules().Note(upgrade.Changed, "name, from "+state.Name)
	}
	return r.restoreParts(n, index)
}

func (r *restorer) restoreParts(n *Node, index int) (refusal error) {
	state, unsaved, lost := r.states[index], slices.Clone(n.Parts), false
	for place, stored := range state.Parts[:len(state.Parts)-1] {
		var err error
		connection, held := strings.CutPrefix(stored.Name, heldPrefix)
		link := slices.IndexFunc(n.links, func(l *link) bool { return held && r.savedConnection(l) == connection })
		i := slices.IndexFunc(unsaved, func(p Part) bool { return r.savedPartName(n, p.Name, state) == stored.Name })
		switch {
		case r.plan != nil && holdsOnlyProgress(stored):
		case link >= 0:
			r.held, err = append(r.held, n.links[link]), n.links[link].heldPart().Restore(stored.Data)
		case i >= 0:
			if unsaved[i].Name != stored.Name {
				n.rules().Note(upgrade.Changed, "name of state "+unsaved[i].Name+", from "+stored.Name)
			}
			err = unsaved[i].load(stored.Data, r.extents(index, place))
			unsaved = slices.Delete(unsaved, i, i+1)
		case r.plan.Drops(n.Name + "/" + stored.Name):
			lost = true
			n.rules().Note(upgrade.Dropped, "state "+stored.Name)
		case held:
			return fmt.Errorf("tuples were waiting on the connection %s, which is gone", connection)
		default:
			return fmt.Errorf("its saved state %q is no longer declared", stored.Name)
		}
		if err != nil {
			refusal = fmt.Errorf("%s: %w", stored.Name, err)
		}
		// A later part may hold the settings that the aggregates came from, and can name the change in those terms.
		if err != nil && !errors.Is(err, upgrade.ErrAggregates) {
			return refusal
		}
	}
	for _, part := range unsaved {
		n.rules().Note(upgrade.Started, "state "+part.Name)
	}
	// One window may have taken the place of another.
	n.rules().Replaced = lost && len(unsaved) > 0
	return refusal
}
