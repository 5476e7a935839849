package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/supervisor"
)

// checkRecovery chooses each operator's policy, and checks that whatever must be saved can be.
func (g *Graph) checkRecovery() {
	g.Config.NoReset, g.Config.NoFallback = nil, nil
	if g.Config.Store == nil {
		g.Config.NoReset = actors.ErrNoStore
	}
	for _, op := range g.Operators {
		if op.CannotReplay && g.Config.NoReset == nil {
			g.Config.NoReset = fmt.Errorf("source %q cannot replay", op.Node.Name)
		}
		if op.isSink() && !op.Rewindable {
			g.Config.NoFallback = errors.Join(g.Config.NoFallback, fmt.Errorf("sink %q cannot take its output back", op.Node.Name))
		}
	}
	for _, op := range g.Operators {
		g.checkPolicy(op)
		op.Node.Stateful = op.isStateful()
		g.checkState(op)
	}
	for _, group := range slices.Sorted(maps.Keys(g.GroupPolicies)) {
		if !slices.ContainsFunc(g.Operators, func(op *Operator) bool { return op.Node.Group == group }) {
			g.problems = append(g.problems, &BuildError{Code: "invalid-policy", Err: fmt.Errorf("group %q has a policy but no operators", group)})
		}
	}
	if g.Config.Store != nil {
		g.checkHeldTuples()
	}
}

func (g *Graph) checkPolicy(op *Operator) {
	policy, found := g.GroupPolicies[op.Node.Group]
	if op.Policy != nil {
		policy = *op.Policy
	} else if !found {
		policy = g.Policy
	}
	if err := policy.Validate(); err != nil {
		g.fault(op, "", "invalid-policy", "%w", err)
	}
	if policy.WhenSpent == supervisor.Reset && g.Config.NoReset != nil {
		g.fault(op, "", "invalid-policy", "its policy asks for a reset, but %w", g.Config.NoReset)
	}
	op.Node.Policy = policy
}

func (op *Operator) isStateful() bool {
	// Whether a last handler has run is state too, if it can submit.
	lastWords := op.Node.Hooks.End != nil || slices.ContainsFunc(op.Inputs, func(in *Input) bool { return in.Inlet.OnFinal != nil })
	return op.KeepsState || len(op.persistent) > 0 || len(op.Inputs) == 0 || lastWords && !op.isSink()
}

func (g *Graph) checkState(op *Operator) {
	if g.Config.Store != nil && op.Node.Stateful && !op.Node.Named && op.Main == nil {
		g.fault(op, "", "unnamed-state", "checkpoints find an operator's state by its name; give it one with the method Named of its stream or operator")
	}
	for _, part := range op.Node.Parts {
		saved := g.Config.Store != nil || g.Config.StateMemory > 0 && *state.Held(&part) != nil
		if checker, ok := op.persistent[part.Name].(interface{ CheckPersistent() error }); ok && saved {
			if err := checker.CheckPersistent(); err != nil {
				g.fault(op, "", "unsavable-state", "its state %q cannot be saved: %w", part.Name, err)
			}
		}
	}
}

// checkHeldTuples checks the connections on which tuples may wait during a
// checkpoint: those that feed data back, and all that lead to a pausable input.
func (g *Graph) checkHeldTuples() {
	backsUp := map[*Operator]bool{}
	holds := func(c *Connection) bool { return c.To.Inlet.Pausable || backsUp[c.To.Op] && !c.To.Inlet.Control }
	for changed := true; changed; {
		changed = false
		for _, c := range g.Connections {
			if holds(c) && !c.ClosesCycle && !backsUp[c.From.Op] {
				backsUp[c.From.Op], changed = true, true
			}
		}
	}
	for _, c := range g.Connections {
		if holds(c) || c.ClosesCycle && !c.To.Inlet.Control {
			if err := c.From.canSave(); err != nil {
				g.fault(c.To.Op, c.To.Name, "unsavable-state", "tuples from %s may be waiting here during a checkpoint, and cannot be saved: %w", address(&c.From.Port), err)
			}
		}
	}
}
