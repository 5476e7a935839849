// Package tour is the "tour" command: a short demonstration from real runs.
package tour

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/ui"
)

// anyPort is what a bare --ui stands for.
const anyPort = "0"

// Command returns the command.
func Command() *cobra.Command {
	var address string
	var fast bool
	cmd := &cobra.Command{
		Use:   "tour [--ui [ADDR]]",
		Short: "See windows, watermarks and a recovery in ten seconds",
		Long: `The tour sends a few orders through a real pipeline, out of order, and shows the
watermark closing its windows. One order makes an operator panic. At the end, the
results are compared with those of a run that had no fault.

With --ui it runs a busier pipeline instead, and serves its live page until interrupted.`,
		Example: "  demo tour\n  demo tour --fast\n  demo tour --ui\n  demo tour --ui 8080",
		Args: func(cmd *cobra.Command, args []string) error {
			// A flag whose value is optional leaves "--ui 8080" with an argument.
			if len(args) == 1 && address == anyPort {
				address, args = args[0], nil
			}
			return errors.Join(cobra.NoArgs(cmd, args), ui.Check(address, false))
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			var err error
			if address != "" {
				err = showPage(ctx, address, cmd.ErrOrStderr())
			} else {
				n := &narrator{out: out, beat: 450 * time.Millisecond, colour: cli.IsTerminal(out) && os.Getenv("NO_COLOR") == ""}
				if fast {
					n.beat = 0
				}
				err = n.tell(ctx)
			}
			if ctx.Err() != nil {
				return cli.Exit(cli.ExitInterrupted)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&address, "ui", "", ui.Usage+", and none picks a free port")
	cmd.Flags().Lookup("ui").NoOptDefVal = anyPort
	cmd.Flags().BoolVar(&fast, "fast", false, "do not pause for reading")
	return cmd
}
