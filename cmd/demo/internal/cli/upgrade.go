package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/internal/upgrade"
)

// Upgrade holds the flags that let a changed job resume.
type Upgrade struct{ upgrade, DryRun bool }

// Declare adds the flags.
func (u *Upgrade) Declare(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&u.upgrade, "upgrade", false, "resume although the job has changed since its checkpoint")
	cmd.Flags().BoolVar(&u.DryRun, "dry-run", false, "list what --upgrade would keep, start empty and drop, and change nothing")
}

// Asked reports whether either flag was given.
func (u Upgrade) Asked() bool { return u.upgrade || u.DryRun }

// Refusal says why a job cannot resume. Drop says how to give up state in an upgrade.
func (u Upgrade) Refusal(store string, cause error, drop string) error {
	text, remedy := WithoutGoAdvice(cause), ""
	switch _, changed := errors.AsType[*ChangedError](cause); {
	case !changed && text == cause.Error(): // the library advises no upgrade
	case u.Asked():
		remedy = drop + ". "
	default:
		remedy = "To go on with the changed job, add --upgrade. "
	}
	return fmt.Errorf("cannot resume from %s: %s\nNothing was touched. %sTo start again, keep the state in a new place", store, text, remedy)
}

// WithoutGoAdvice gives the text of a refusal to resume, up to where the library names its own option.
func WithoutGoAdvice(refusal error) string {
	text, _, _ := strings.Cut(refusal.Error(), upgrade.Advice)
	return text
}

func (j Job) dryRun(ctx context.Context) error {
	changes, err := j.Pipeline.DryRun(ctx)
	if err != nil {
		return j.Explain(err)
	}
	if changes = listed(changes); len(changes) == 0 {
		Say(j.Stderr, "there is nothing to upgrade in %s", j.State)
	}
	return writeChanges(j.Stdout, changes)
}

// listed leaves out the state that no one asked for by name. If nothing else has changed, it returns nil.
func listed(changes []weir.Change) []weir.Change {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c weir.Change) bool { return strings.HasSuffix(c.State, expr.Unlisted) })
	if !slices.ContainsFunc(changes, func(c weir.Change) bool { return c.Fate != weir.StateKept }) {
		return nil
	}
	return changes
}

func writeChanges(out io.Writer, changes []weir.Change) error {
	w := tabwriter.NewWriter(out, len(weir.StateStarted)+2, 0, 2, ' ', 0)
	for _, c := range changes {
		_, _ = fmt.Fprintf(w, "%s\t%s\n", c.Fate, Escape(strings.TrimSuffix(c.Operator+": "+c.State, ": "))) // an error comes back from Flush
	}
	return w.Flush()
}

func announceUpgrade(w io.Writer, state string, checkpoints weir.CheckpointReport) {
	if len(checkpoints.Changes) == 0 {
		return
	}
	_ = writeChanges(w, listed(checkpoints.Changes)) // as Say does
	if checkpoints.Kept > 0 {
		Say(w, "upgraded; checkpoint %d is kept in %s until you remove it", checkpoints.Kept, state)
	}
}
