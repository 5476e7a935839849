package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/upgrade"
)

// Upgrade says what [WithUpgrade] cannot work out. A name in it is an operator's, or "operator/state"
// for one piece of state. It also covers the operators whose names continue it after a slash.
type Upgrade struct {
	// Renamed gives, for each new name, the old one.
	Renamed map[string]string
	// Dropped names state that may be lost. An operator that is still in the pipeline
	// starts empty, once: it does so again only when Version changes.
	Dropped []string
	Version string
	// Conversions carry state over to other types.
	Conversions []Conversion
}

// WithUpgrade resumes although the pipeline has changed since the checkpoint. What was added
// starts empty, removed aggregates and fields are dropped, and [CheckpointReport] lists it all.
// The checkpoint from before is kept for [supervisor.RollBack]. The option may stay in
// the program: it does nothing to a checkpoint of the same pipeline.
func WithUpgrade(u Upgrade) Option {
	return func(s *settings) {
		plan := &upgrade.Plan{Renamed: maps.Clone(u.Renamed), Dropped: slices.Clone(u.Dropped), Version: u.Version, Conversions: map[string][]upgrade.Conversion{}}
		for _, c := range u.Conversions {
			if c.err != nil || c.rule.Apply == nil {
				s.refuseOption("a conversion for operator %q: %w", c.operator, cmp.Or(c.err, errors.New("it needs Convert and a function")))
			}
			plan.Conversions[c.operator] = append(plan.Conversions[c.operator], c.rule)
		}
		s.declared.Upgrade = plan
	}
}

// Conversion is made by [Convert].
type Conversion struct {
	operator string
	rule     upgrade.Conversion
	err      error
}

// Convert has an upgrade call convert wherever the operator's state holds a New that was saved as
// an Old. Old needs the fields that the type had, under any type name. Keys are never converted.
func Convert[Old, New any](operator string, convert func(Old) (New, error)) Conversion {
	if convert == nil {
		return Conversion{operator: operator}
	}
	rule, err := codec.NewConversion(convert)
	return Conversion{operator, rule, err}
}

// Change says what an upgrade does with some state. Operator is the operator's name, and State says which of its
// state is meant, or is empty for all.
type Change = upgrade.Change

// Fate is what became of the state in a [Change], in words that can be printed.
type Fate = upgrade.Fate

// The fates.
const (
	StateKept    = upgrade.Kept
	StateChanged = upgrade.Changed
	StateStarted = upgrade.Started
	StateDropped = upgrade.Dropped
)

// DryRun returns what [Pipeline.Start] would do with the stored state, or its refusal. The list is empty if the pipeline
// has not changed. It changes no checkpoint or output, and the old job may still be running. It uses the pipeline up, as a run does.
func (p *Pipeline) DryRun(ctx context.Context) ([]Change, error) {
	if p.started.Swap(true) {
		return nil, errRunsOnce
	}
	defer p.abandon()
	g, err := p.build()
	if err != nil {
		return nil, err
	}
	changes, err := actors.DryRun(ctx, g.Config, g.Connect())
	for i := 0; i < len(p.dryRuns) && err == nil; i++ {
		err = fault.Guard(p.dryRuns[i])
	}
	if err != nil {
		return nil, err
	}
	return changes, nil
}

// AllowChange is for the Restore of a [Persistent] that has found a difference which it can bridge. In an
// upgrade it lists what as changed and returns nil. Otherwise it returns an error that Restore should return.
func (op *Operator) AllowChange(what string) error {
	rules := upgrade.Of(op)
	if !rules.Asked() {
		return fmt.Errorf("changed: %s", what)
	}
	rules.Note(upgrade.Changed, what)
	rules.Reshape()
	return nil
}

type rulesHolder = upgrade.Holder //nolint:unused // package upgrade calls its promoted method
