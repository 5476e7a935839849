package pipefile

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/ui"
)

func completeFile(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return []cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}

// declare adds the flags that both run and check take, as they change which faults a file has.
func (o *overrides) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.state, "state", "", "keep checkpoints in `DIR` or s3://bucket/prefix, and resume from there")
	cmd.Flags().StringVar(&o.group, "group", "", "be a worker of the group `NAME`, which keeps its state on JetStream")
	cmd.MarkFlagsMutuallyExclusive("state", "group")
}

// loadChecked reads the file that a command names, and checks it.
func loadChecked(cmd *cobra.Command, path string, flags overrides) (*plan, error) {
	if _, err := cli.Store(flags.state, 0); err != nil {
		return nil, cli.Usage(err)
	}
	d, err := load(path)
	if err != nil {
		return nil, err
	}
	return check(cmd.Context(), d, host{overrides: flags, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), terminal: cli.IsTerminal(cmd.OutOrStdout())})
}

// RunCommand returns the command that runs a pipeline file.
func RunCommand() *cobra.Command {
	var flags overrides
	var address string
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a pipeline file",
		Long: `Run a YAML pipeline file, and end with a summary of where the rows went.

Paths in the file are relative to the file. "demo schema" describes the format.`,
		Example: `  demo run examples/alert.yaml
  demo run job.yaml --state job.state --checkpoint-every 2s --ui 8080
  demo run changed.yaml --state job.state --upgrade --dry-run
  demo run job.yaml --group billing    # on each machine`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed
			switch {
			case given("shards") && (flags.shards < 1 || flags.shards > mostShards):
				return cli.Usagef("--shards must be from 1 to %d", mostShards)
			case given("checkpoint-every") && flags.checkpointEvery == 0:
				return cli.Usagef("--checkpoint-every must be above zero")
			case flags.group != "" && flags.upgrade.DryRun:
				return cli.Usagef("--dry-run reads one store, and a worker group has one for each partition")
			case flags.group != "" && address != "":
				return cli.Usagef("--ui shows one pipeline, and a worker of a group runs several")
			}
			if err := ui.Check(address, flags.uiKeys); err != nil {
				return cli.Usage(err)
			}
			checked, err := loadChecked(cmd, args[0], flags)
			if err != nil {
				return err
			}
			if given("checkpoint-every") && checked.storeName() == "" {
				return cli.Usagef("--checkpoint-every needs --state DIR, --group NAME, or checkpoints in the file")
			}
			if given(cli.SetBackFlag) && (flags.group != "" || checked.storeName() == "") {
				return cli.Usagef("--set-watermark-back needs --state DIR or checkpoints in the file, and is not for a group")
			}
			if flags.upgrade.Asked() && checked.storeName() == "" {
				return cli.Usagef("--upgrade and --dry-run need --state DIR, --group NAME, or checkpoints in the file")
			}
			for _, warning := range checked.endlessWaits() {
				cli.Say(checked.stderr, "%s", warning)
			}
			return run(cmd.Context(), checked, address)
		},
	}
	flags.declare(cmd)
	cmd.Flags().Var((*cli.Duration)(&flags.checkpointEvery), "checkpoint-every", "`TIME` between checkpoints (default 5s, in a group 1s)")
	cmd.Flags().Var(&flags.stateMemory, "state-memory", cli.StateMemoryUsage)
	cli.DeclareSetBack(cmd, &flags.setBackTo)
	cmd.Flags().IntVar(&flags.shards, "shards", 0, "spread each operator's keys over `N` cores (default: by core count)")
	flags.upgrade.Declare(cmd)
	cmd.Flags().StringVar(&address, "ui", "", ui.Usage)
	cmd.Flags().BoolVar(&flags.uiKeys, "ui-keys", false, ui.KeysUsage)
	return cmd
}

// CheckCommand returns the command that reports a pipeline file's faults.
func CheckCommand() *cobra.Command {
	var flags overrides
	var load weir.Load
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Report all faults of a pipeline file without running it",
		Long: `Report all faults of a pipeline file, each with its line and column.

For a sound file, print what to know before relying on it: what is not repeatable,
what is unbounded and, with --rate, how much memory its windows need. Input files are
read for their columns; nothing is written, and no server is contacted.`,
		Example: `  demo check examples/alert.yaml
  demo check job.yaml --rate 50000 --tuple-bytes 300 --state job.state`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(load.TuplesPerSecond >= 0) || math.IsInf(load.TuplesPerSecond, 0) || load.TupleBytes < 1 {
				return cli.Usagef("--rate and --tuple-bytes must be above zero")
			}
			checked, err := loadChecked(cmd, args[0], flags)
			if err != nil {
				return err
			}
			if err := checked.refuseLeaks(); err != nil {
				return err
			}
			return checked.printNotes(load)
		},
	}
	flags.declare(cmd)
	cmd.Flags().Float64Var(&load.TuplesPerSecond, "rate", 0, "estimate memory for `N` tuples a second")
	cmd.Flags().IntVar(&load.TupleBytes, "tuple-bytes", 200, "`BYTES` in a tuple, for that estimate")
	return cmd
}

func (p *plan) printNotes(load weir.Load) error {
	explanation, err := p.pipeline.Explain(load)
	if err != nil {
		return err
	}
	lines := []string{cli.Escape(fmt.Sprintf("%s: no faults in %s and %s", p.path,
		cli.Counted(int64(len(p.steps)), "operator"), cli.Counted(int64(len(p.links)), "connection")))}
	for _, t := range p.troubles.list {
		lines = append(lines, located(p.path, t.Position, "warning: "+t.Message))
	}
	lines = append(lines, p.endlessWaits()...)
	for _, s := range p.steps {
		if s.isLookupByJoin() {
			lines = append(lines, located(p.path, s.keyAt, "warning: "+s.name+": a side that keeps no rows meets only what the other has read so far, "+
				"so the stream may overtake the table and find nothing; to look rows up, use the kind lookup"))
		}
		if s.is("changes") && slices.ContainsFunc(s.clocks, func(clock value) bool { return !clock.has("lag") || clock.duration("lag") > 0 }) {
			lines = append(lines, located(p.path, s.keyAt, "warning: "+s.name+": changes apply in the order of their event times; "+
				"unless those say when each change was made, give the event-time lag: 0s, which keeps the input's order"))
		}
	}
	for _, note := range explanation.Notes {
		s, text := p.owners[note.Operator], p.wordNote(note.Operator, note.Text)
		if text != "" {
			lines = append(lines, located(p.path, s.keyAt, fmt.Sprintf("%s: %s: %s", note.Kind, s.name, text)))
		}
	}
	_, err = fmt.Fprintln(p.stdout, strings.Join(lines, "\n"))
	return err
}

// wordNote puts a note of the library in the user's terms. It leaves out those that come only from how a step is built:
// that its errors merge, that keys are unlimited where all rows are given the same one, and that a window of all rows has no lag.
func (p *plan) wordNote(operator, text string) string {
	s := p.owners[operator]
	if s == nil {
		return ""
	}
	keyed := s.has("by") || s.has("key") || s.get("left").has("by") || s.get("right").has("by")
	if operator == s.name+stageMark+errorsPort || !keyed && strings.HasPrefix(text, "nothing limits the ") ||
		!s.is("event-time") && strings.HasSuffix(text, "give it a lag") {
		return ""
	}
	budget := "state-budget"
	if p.front != nil {
		budget = "--state-memory"
	}
	return strings.NewReplacer("WithStateBudget", budget, "RemoveKeys", "the input remove", "TimeToLive", "ttl", "BufferSize", "buffer", "WithinCount", "within-rows",
		"WithinDelta", "within-delta", "PartitionCount", "partitionCount", "TupleCount", "tupleCount", "PartitionAge", "partitionAge").Replace(text)
}

// GraphCommand returns the command that draws a pipeline file.
func GraphCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "graph FILE",
		Short: "Draw a pipeline file as Mermaid or DOT",
		Example: `  demo graph examples/gate.yaml
  demo graph examples/join.yaml --format dot | dot -Tsvg > join.svg`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			style, known := map[string]notation{"mermaid": mermaid(), "dot": dot()}[format]
			if !known {
				return cli.Usagef("--format must be mermaid or dot, not %q", format)
			}
			checked, err := loadChecked(cmd, args[0], overrides{})
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), checked.draw(style))
			return err
		},
	}
	cmd.Flags().StringVar(&format, "format", "mermaid", "`FORMAT` of the drawing: mermaid or dot")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"mermaid", "dot"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// SchemaCommand returns the command that prints the JSON Schema of pipeline files.
func SchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of pipeline files, for editors",
		Example: `  demo schema > pipeline.schema.json
  # Then start a pipeline file with this line:
  # yaml-language-server: $schema=pipeline.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return writeSchema(cmd.OutOrStdout()) },
	}
}
