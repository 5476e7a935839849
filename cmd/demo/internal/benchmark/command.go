// Package benchmark is "demo bench". It runs each measurement in a process of
// its own, so that peak memory and the garbage collector's state are that run's alone.
package benchmark

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/bench"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/nearest"
)

// The engines besides [bench.Weir] and [bench.Loop].
const (
	flink  bench.Engine = "flink"
	duckDB bench.Engine = "duckdb"
)

// quickEvents is the size of the quick set. Every workload's checksum is known for it.
const quickEvents = 1_000_000

// nexmarkInput stands in the place of a workload, and writes what the Nexmark queries read.
const nexmarkInput = "nexmark-input"

type settings struct {
	events                  int64
	shards, repeats         int
	engine                  string
	peers, json, child      bool
	checkpointEvery         cli.Duration
	cpuProfile, heapProfile string
	seed                    uint64
	table, out              string
}

// Command returns the command.
func Command() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "bench [WORKLOAD|PROBE]...",
		Short: "Measure Weir against a hand-written loop, Flink and DuckDB",
		Long: `Runs workloads and checks their answers. With no argument it runs a quick set at a
million events each; a workload that is named runs at its full size.

` + catalogue(),
		Example: `  demo bench
  demo bench W2a --events 1000000 --json
  demo bench W2b W3 --repeats 5 --shards 2
  demo bench O1 O2 O3 O4 O5 O6
  demo bench W5 W5ms W5keys --peers
  demo bench q5 q8
  demo bench q4 --events 400000 --seed 7 --table q4.csv
  demo bench nexmark-input --events 400000 --seed 7 --out input
  demo bench W4 --engine weir --cpu-profile cpu.prof
  demo bench latency`,
		ValidArgsFunction: cobra.FixedCompletions(names(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := s.run(cmd, args)
			if cmd.Context().Err() != nil {
				return cli.Exit(cli.ExitInterrupted)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.Int64Var(&s.events, "events", 0, "how many events (default: the workload's full size)")
	flags.IntVar(&s.shards, "shards", 0, "shards of a windowed pipeline (default: by core count)")
	flags.IntVar(&s.repeats, "repeats", 1, "runs of each engine, alternating; the table shows the median")
	flags.StringVar(&s.engine, "engine", "", "run only weir, loop, flink or duckdb")
	flags.BoolVar(&s.peers, "peers", false, "also run Flink ($FLINK_HOME) and DuckDB (on PATH) where they are present")
	flags.BoolVar(&s.json, "json", false, "print one JSON object for each run")
	flags.Var(&s.checkpointEvery, "checkpoint-every", "have Weir save checkpoints this often")
	flags.StringVar(&s.cpuProfile, "cpu-profile", "", "write a CPU profile of the run to `FILE`")
	flags.StringVar(&s.heapProfile, "heap-profile", "", "write a profile of the run's allocations to `FILE`")
	flags.Uint64Var(&s.seed, "seed", 0, "choose the events of the Nexmark queries")
	flags.StringVar(&s.table, "table", "", "write a Nexmark query's final table to `FILE`, as CSV")
	flags.StringVar(&s.out, "out", "", "the `DIR` that "+nexmarkInput+" writes the events to")
	flags.BoolVar(&s.child, "child", false, "run in this process")
	flags.Lookup("child").Hidden = true
	return cmd
}

func catalogue() string {
	var text strings.Builder
	text.WriteString("Workloads:\n")
	for _, w := range workloads() {
		fmt.Fprintf(&text, "  %-11s %s\n", w.Name, w.Description)
	}
	text.WriteString("\nProbes:")
	for _, probe := range bench.Probes() {
		fmt.Fprintf(&text, "\n  %-11s %s", probe.Name, probe.Description)
	}
	return text.String()
}

func names() (all []string) {
	for _, w := range workloads() {
		all = append(all, w.Name)
	}
	for _, probe := range bench.Probes() {
		all = append(all, probe.Name)
	}
	return all
}

// choose returns what the arguments name, or the quick set.
func (s *settings) choose(args []string) (chosen []workload, probes []bench.Probe, err error) {
	if len(args) == 0 {
		args = []string{"W1", "W2a", "W2b", "W3", "W4", "W6s", "O1", "O2", "O3", "O4", "O5", "O6"}
		if s.engine == "" && !s.json {
			args = append(args, "latency")
		}
		if s.events == 0 {
			s.events = quickEvents
		}
	}
	for _, name := range args {
		if i := slices.IndexFunc(workloads(), func(w workload) bool { return strings.EqualFold(w.Name, name) }); i >= 0 {
			chosen = append(chosen, workloads()[i])
		} else if i := slices.IndexFunc(bench.Probes(), func(p bench.Probe) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
			probes = append(probes, bench.Probes()[i])
		} else {
			return nil, nil, cli.Usagef("there is no workload or probe %q%s (they are %s)", name, nearest.Hint(name, names()), strings.Join(names(), ", "))
		}
	}
	return chosen, probes, s.check(chosen)
}

func (s *settings) check(chosen []workload) error {
	if s.events < 0 || s.shards < 0 || s.shards > 256 || s.repeats < 1 {
		return cli.Usagef("--events and --repeats must be above zero, and --shards from 1 to 256")
	}
	if s.table != "" && len(chosen) != 1 {
		return cli.Usagef("--table needs one Nexmark query")
	}
	for _, w := range chosen {
		if (s.seed != 0 || s.table != "") && !strings.HasPrefix(w.Name, "q") {
			return cli.Usagef("--seed and --table are for the Nexmark queries, and %s is not one", w.Name)
		}
		if s.engine != "" && !slices.Contains(w.engines, bench.Engine(s.engine)) {
			return cli.Usagef("--engine: %s runs on %v, not on %q", w.Name, w.engines, s.engine)
		}
	}
	if (s.cpuProfile != "" || s.heapProfile != "") && (len(chosen) != 1 || !slices.Contains([]bench.Engine{bench.Weir, bench.Loop}, bench.Engine(s.engine))) {
		return cli.Usagef("a profile needs one workload, and --engine weir or --engine loop")
	}
	return nil
}

func (s *settings) run(cmd *cobra.Command, args []string) error {
	if writes := slices.Contains(args, nexmarkInput); writes != (s.out != "") || writes && (len(args) > 1 || s.events < 1) {
		return cli.Usagef("write the input with: demo bench %s --events N --out DIR", nexmarkInput)
	} else if writes {
		return bench.WriteNexmarkInput(cmd.Context(), bench.Job{Events: s.events, Seed: s.seed}, s.out)
	}
	chosen, probes, err := s.choose(args)
	if err != nil {
		return err
	}
	if s.seed != 0 {
		for i := range chosen {
			chosen[i].reseeded = true
		}
	}
	if s.child && len(chosen) == 1 {
		return s.runHere(cmd, chosen[0])
	}
	out := &printer{out: cmd.OutOrStdout(), json: s.json}
	session := &session{settings: s, log: cmd.ErrOrStderr()}
	defer session.cleanUp()
	for _, w := range chosen {
		if err := session.measure(cmd.Context(), w, out.add); err != nil {
			// What was measured before may have taken minutes.
			return errors.Join(err, out.table())
		}
	}
	if err := out.table(); err != nil {
		return err
	}
	for _, probe := range probes {
		figures, err := probe.Run(cmd.Context())
		if err == nil {
			err = out.probe(probe, figures)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", probe.Name, err)
		}
	}
	return nil
}
