// Package checkpoint is the command that shows what a checkpoint holds.
package checkpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/demo/internal/aggregate"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/supervisor"
)

// description is what the command shows.
type description struct {
	ID       uint64    `json:"id"`
	Pipeline string    `json:"pipeline"`
	Taken    time.Time `json:"taken"`
	Status   string    `json:"status"`
	// Stored lists every checkpoint in the directory, and Damaged the newer ones that were passed over.
	Stored  []uint64 `json:"stored"`
	Damaged []string `json:"damaged,omitempty"`
	// Kept lists those from before upgrades.
	Kept []uint64 `json:"kept,omitempty"`
	// Query holds the flags of an aggregate job.
	Query     map[string]string `json:"query,omitempty"`
	Operators []operator        `json:"operators"`
}

type operator struct {
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Watermark string `json:"watermark,omitempty"`
	Parts     []part `json:"parts"`
}

type part struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
}

// Command returns the checkpoint command.
func Command() *cobra.Command {
	var asJSON bool
	var rollBack, remove uint64
	cmd := &cobra.Command{
		Use:   "checkpoint DIR",
		Short: "Show what the newest checkpoint in a directory holds",
		Long: `Show the checkpoint that a job would resume from: its query, and each operator's
watermark and state. That changes nothing, and works while the job runs.

An upgrade keeps the checkpoint that it started from. Stop the job to go back to that, or to remove it.`,
		Example:           "  demo checkpoint errors.state\n  demo checkpoint errors.state --json\n  demo checkpoint errors.state --roll-back 41",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.SetContext(outage.NewTracker(cli.OutageLog(cmd.ErrOrStderr()), args[0]).Context(cmd.Context()))
			store, err := existingStore(args[0])
			switch {
			case err != nil:
			case cmd.Flags().Changed("roll-back"):
				err = supervisor.RollBack(cmd.Context(), store, rollBack)
			case cmd.Flags().Changed("remove"):
				err = supervisor.RemoveKept(cmd.Context(), store, remove)
			}
			if err != nil {
				return err
			}
			d, err := describe(cmd.Context(), store, args[0])
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(d)
			}
			return d.write(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().Uint64Var(&rollBack, "roll-back", 0, "make the kept checkpoint `ID` the one to resume from")
	cmd.Flags().Uint64Var(&remove, "remove", 0, "remove the kept checkpoint `ID`")
	cmd.MarkFlagsMutuallyExclusive("roll-back", "remove")
	return cmd
}

func existingStore(dir string) (supervisor.Store, error) {
	if _, err := os.Stat(dir); err != nil && !cli.InS3(dir) {
		return nil, err
	}
	store, err := cli.Store(dir, 0)
	return store, cli.Usage(err)
}

func describe(ctx context.Context, store supervisor.Store, dir string) (*description, error) {
	recovery, err := supervisor.Latest(ctx, store)
	if err != nil {
		return nil, err
	}
	c := recovery.Checkpoint
	if c == nil {
		return nil, fmt.Errorf("%s holds no checkpoint", dir)
	}
	d := &description{ID: c.ID, Pipeline: c.Pipeline, Taken: c.Taken, Status: "in progress"}
	switch {
	case c.Finished:
		d.Status = "finished"
	case c.Initial:
		d.Status = "not started"
	}
	for _, damage := range recovery.Damaged {
		d.Damaged = append(d.Damaged, damage.Error())
	}
	for _, state := range c.Operators {
		op := operator{Name: state.Name, Kind: state.Kind, Watermark: watermarkText(state.Watermark)}
		for _, p := range state.Parts {
			op.Parts = append(op.Parts, part{p.Name, len(p.Data)})
			if p.Name == aggregate.QueryPart && json.Unmarshal(p.Data, &d.Query) != nil {
				d.Query = nil // another pipeline's part of that name
			}
		}
		d.Operators = append(d.Operators, op)
	}
	delete(d.Query, cli.Unordered)
	if d.Kept, err = supervisor.Kept(ctx, store); err != nil {
		return nil, err
	}
	d.Stored, err = store.List(ctx)
	return d, err
}

func watermarkText(watermark int64) string {
	switch watermark {
	case punctuation.BeginningOfTime:
		return ""
	case punctuation.EndOfTime:
		return "end of input"
	}
	return time.Unix(0, watermark).UTC().Format(time.RFC3339Nano)
}

func (d *description) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		for i := range cells {
			cells[i] = cli.Escape(cells[i])
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // an error comes back from Flush
	}
	line("checkpoint", fmt.Sprintf("%d, of %v", d.ID, d.Stored))
	if len(d.Kept) > 0 {
		line("kept", fmt.Sprint(d.Kept))
	}
	line("pipeline", d.Pipeline)
	line("taken", d.Taken.Format(time.RFC3339))
	line("status", d.Status)
	for _, damage := range d.Damaged {
		line("passed over", damage)
	}
	for _, flag := range slices.Sorted(maps.Keys(d.Query)) {
		line("--"+flag, d.Query[flag])
	}
	line()
	line("OPERATOR", "KIND", "WATERMARK", "STATE IN BYTES")
	for _, op := range d.Operators {
		var parts []string
		for _, p := range op.Parts {
			parts = append(parts, fmt.Sprintf("%s %d", p.Name, p.Bytes))
		}
		line(op.Name, op.Kind, op.Watermark, strings.Join(parts, ", "))
	}
	return w.Flush()
}
