// Package workers is the command that shows a worker group surviving a death.
package workers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/drill"
	"github.com/weir/weir/internal/durations"
	"github.com/weir/weir/internal/natsd"
)

const mostWorkers = 16

// Command returns "demo workers".
func Command() *cobra.Command {
	var count int
	var verbose bool
	lease := time.Second
	cmd := &cobra.Command{
		Use:   "workers",
		Short: "Run a worker group on an embedded NATS server, kill a worker, and check the result",
		Long: `Starts nats-server on loopback and several worker processes that share a two-stage
keyed pipeline. While input flows, one worker is killed. At the end the same pipeline
runs in a single process, and the two outputs are compared. Nothing need be installed.`,
		Example: "  demo workers\n  demo workers --workers 5 --lease 3s --verbose",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if count < 2 || count > mostWorkers {
				return cli.Usagef("--workers must be from 2 to %d, not %d", mostWorkers, count)
			}
			if lease < 100*time.Millisecond {
				return cli.Usagef("--lease must be at least 100ms, not %v", lease)
			}
			return withServer(cmd, func(settings drill.Settings) error {
				settings.Partitions, settings.Lease, settings.CheckpointEvery = 2*count, lease, 250*time.Millisecond
				if verbose {
					settings.Log = cmd.ErrOrStderr()
				}
				return show(cmd.Context(), cmd.OutOrStdout(), settings, count)
			})
		},
	}
	cmd.Flags().IntVar(&count, "workers", 3, "how many worker processes to start")
	cmd.Flags().Var((*cli.Duration)(&lease), "lease", "how long a dead worker's partitions wait for another")
	cmd.Flags().BoolVar(&verbose, "verbose", false, "show the workers' logs")
	cmd.AddCommand(&cobra.Command{
		Use: "serve", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return drill.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	})
	return cmd
}

// withServer runs use beside a server whose files are removed afterwards.
func withServer(cmd *cobra.Command, use func(drill.Settings) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "weir-workers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := natsd.Start(dir)
	if err != nil {
		return err
	}
	defer server.Stop()
	err = use(drill.Settings{URL: server.URL(), Name: "demo", Command: []string{self, "workers", "serve"}})
	if cmd.Context().Err() != nil {
		return cli.Exit(cli.ExitInterrupted)
	}
	return err
}

func show(ctx context.Context, out io.Writer, settings drill.Settings, count int) error {
	group, err := drill.Start(ctx, settings)
	if err != nil {
		return err
	}
	defer group.Close()
	fmt.Fprintf(out, "nats-server is at %s. Clicks flow into %d partitions, by user.\n", settings.URL, settings.Partitions)
	fmt.Fprintln(out, "The pipeline sums them by user and second, then re-keys and sums by page.")
	workers, err := group.AddWorkers(count)
	if err != nil {
		return err
	}
	if err := showSpread(ctx, out, group, workers); err != nil {
		return err
	}
	if err := group.AwaitOutput(ctx); err != nil {
		return err
	}

	victim, died := workers[0], time.Now()
	victim.Kill()
	fmt.Fprintf(out, "\nResults are coming out. Killed %s without warning; its leases last %s.\n", victim.Name, durations.Format(settings.Lease))
	if err := group.AwaitOutput(ctx, victim.Held()...); err != nil {
		return err
	}
	fmt.Fprintf(out, "Its partitions gave new results %.1f s later.\n", time.Since(died).Seconds())
	if err := showSpread(ctx, out, group, workers[1:]); err != nil {
		return err
	}

	verdict, err := group.Finish(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nOver the same %d clicks, one process gives %d results and the group gave %d.\n", verdict.Clicks, verdict.Expected, verdict.Results)
	fmt.Fprintf(out, "%d missing, %d repeated or wrong.\n", verdict.Missing, verdict.Surplus)
	if !verdict.Exact() {
		return errors.New("the group's output differs from the single process's")
	}
	return nil
}

func showSpread(ctx context.Context, out io.Writer, group *drill.Drill, workers []*drill.Process) error {
	if err := group.AwaitSpread(ctx, workers...); err != nil {
		return err
	}
	fmt.Fprintln(out)
	for _, p := range workers {
		fmt.Fprintf(out, "  %s (process %d) holds partitions %v\n", p.Name, p.ID(), p.Held())
	}
	return nil
}
