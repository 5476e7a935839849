// Package aggregate is the command that answers one windowed question over files or standard input.
package aggregate

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/ui"
)

// flags is the command line as it was typed.
type flags struct {
	inputs                 []string
	time, timeFormat, zone string
	// reading has the flags that are keys of a file-source, by name.
	reading                    map[string]*string
	missing                    []string
	window, every, spl         string
	offset, align              string
	fill, ties, printPipeline  bool
	session, emitEvery         time.Duration
	lookupFile, lookupTime     string
	on                         []string
	incomplete                 bool
	by, aggregates             []string
	where, having, rank        string
	top                        int
	lag, maxJump, idle         time.Duration
	follow                     bool
	format, out, late, rejects string
	rawCSV                     bool
	state                      string
	checkpointEvery            time.Duration
	stateMemory                cli.Size
	setBackTo                  time.Time
	upgrade                    cli.Upgrade
	drop                       string
	markPartial                bool
	shards                     int
	ui                         string
	uiKeys                     bool

	// given reports whether a flag was typed at all.
	given func(name string) bool
}

// Command returns the aggregate command.
func Command() *cobra.Command {
	f := &flags{checkpointEvery: 5 * time.Second, reading: map[string]*string{}}
	cmd := &cobra.Command{
		Use:   "aggregate [FILE...]",
		Short: "Answer one windowed question over files or standard input",
		Long: `Answer one windowed question over files or standard input.

Inputs are CSV, TSV or JSON Lines, plain, gzip or zstd, or Parquet, told apart by content. No file,
or -, means standard input. Durations take ns, us, ms, s, m, h, d and w.

Aggregates: count(), count(x), sum, avg, min, max, first, last, stddev, median,
quantile(x, q), distinct, argmin(x, y), argmax(x, y), collect.

In expressions a nested field is a.b, text goes in quotes, and a name with symbols
goes in backticks. Missing values are skipped, as in SQL.`,
		Example: `  # Trips and takings for each New York day and payment type
  demo aggregate trips.csv --time pickup --tz America/New_York --window 1d \
      --by payment_type --agg 'trips=count()' --agg 'total=sum(total_amount)'

  # The five busiest symbols of the last 10 minutes, every 5 minutes
  demo aggregate bars.jsonl --time ts --window 10m --every 5m --by symbol \
      --agg 'volume=sum(volume)' --top 5 --rank volume

  # Visits of at least three clicks
  demo aggregate clicks.csv.gz --time ts --session 30m --by user --having 'count >= 3'

  # Follow a log, and carry on after a crash
  demo aggregate app.log --follow --time ts --lag 10s --window 1m --where 'status >= 500' \
      --out errors.csv --late late.jsonl --state errors.state

  # The day's total so far for each site, every ten minutes
  demo aggregate readings.csv --time ts --window 1d --emit-every 10m \
      --lookup devices.csv --on device=id --by site --agg 'total=sum(kwh)'

  # A moving average over the last 100 rows, on every tenth
  demo aggregate ticks.csv --spl 'sliding, count(100), count(10)' --agg 'mean=avg(price)'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.inputs, f.given = args, cmd.Flags().Changed
			j, err := newJob(cmd.Context(), f, cmd.OutOrStdout(), cmd.ErrOrStderr())
			if err != nil {
				return cli.Usage(err)
			}
			return j.run(cmd.Context())
		},
	}
	f.declare(cmd)
	return cmd
}

func (f *flags) declare(cmd *cobra.Command) {
	set := cmd.Flags()
	set.SortFlags = false
	duration := func(d *time.Duration, name, usage string) { set.Var((*cli.Duration)(d), name, usage) }
	choice := func(text *string, name, usage string, choices ...string) {
		set.StringVar(text, name, "", usage)
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	reading := func(name, usage string, choices ...string) {
		f.reading[name] = new(string)
		choice(f.reading[name], name, usage, choices...)
	}

	set.StringVar(&f.time, "time", "", "`FIELD` that holds the event time, or several that do together, as in date,time")
	set.StringVar(&f.zone, "tz", "UTC", "`ZONE` of times without an offset, of calendar windows and of printed times")
	set.StringVar(&f.window, "window", "", "windows of this `SIZE`; d, w, month and y follow the calendar of --tz, and all is the whole stream")
	set.StringVar(&f.every, "every", "", "start a window every `STEP`")
	set.StringVar(&f.offset, "offset", "", "move the windows by this `TIME`: --window 1w --offset 6d starts on Sundays")
	choice(&f.align, "align", "count windows shorter than a day from this `START`: epoch, the default, or zone for midnight in --tz", "epoch", "zone")
	set.BoolVar(&f.fill, "fill", false, "also give empty windows, from each key's first to the input's last")
	duration(&f.emitEvery, "emit-every", "also give the results so far after each `STEP` of event time, with the column as_of")
	duration(&f.session, "session", "sessions that end after this `GAP`")
	set.StringVar(&f.spl, "spl", "", "an SPL window `CLAUSE`, such as 'tumbling, delta(ts, 60)'")
	set.BoolVar(&f.incomplete, "incomplete", false, "let a sliding --spl window fire before it has been full")
	set.StringArrayVar(&f.by, "by", nil, "key `FIELD`, or NAME=EXPR for a computed key; repeatable")
	set.StringVar(&f.lookupFile, "lookup", "", "add the columns of the table in `FILE` to each row; needs --on")
	set.StringArrayVar(&f.on, "on", nil, "`FIELD=COLUMN`: the row's field and the table's column that must be equal; repeatable")
	set.StringVar(&f.lookupTime, "lookup-time", "", "the table's `COLUMN` of times; a row gets the version as of its own time")
	set.StringVar(&f.where, "where", "", "keep the rows that match `EXPR`")
	set.StringArrayVar(&f.aggregates, "agg", nil, "output column `NAME=EXPR`; repeatable (default count=count())")
	set.StringVar(&f.having, "having", "", "keep the results whose output columns match `EXPR`")
	set.IntVar(&f.top, "top", 0, "keep the `N` results of each window with the greatest --rank")
	set.StringVar(&f.rank, "rank", "", "output `COLUMN` that --top goes by")
	set.BoolVar(&f.ties, "ties", false, "with --top, also keep all that tie at the cut; equal values share a rank")
	duration(&f.lag, "lag", "close windows once rows this much `TIME` newer have come (default: at the end of input)")
	duration(&f.maxJump, "max-jump", "a lone row more than this `TIME` ahead closes no window")
	duration(&f.idle, "idle", "stop waiting for an input that has been silent for this `TIME`")
	set.BoolVar(&f.follow, "follow", false, "keep reading files as they grow or are rotated; needs --lag")
	choice(&f.format, "format", "`FORMAT` of the results: csv, tsv, jsonl, parquet or table (default: by --out, else a table on a terminal, else csv)",
		output.CSV, output.TSV, output.JSONLines, output.Parquet, output.Table)
	set.StringVar(&f.out, "out", "", "write the results to `FILE`")
	set.StringVar(&f.late, "late", "", "write late rows to `FILE`, as JSON Lines")
	set.StringVar(&f.rejects, "rejects", "", "write unreadable rows to `FILE`, as JSON Lines")
	set.BoolVar(&f.rawCSV, "raw-csv", false, "do not put ' before text that a spreadsheet would run as a formula")
	set.StringVar(&f.state, "state", "", "keep checkpoints in `DIR` or s3://bucket/prefix, and resume from there; needs --out")
	duration(&f.checkpointEvery, "checkpoint-every", "`TIME` between checkpoints")
	set.Var(&f.stateMemory, "state-memory", cli.StateMemoryUsage)
	cli.DeclareSetBack(cmd, &f.setBackTo)
	f.upgrade.Declare(cmd)
	choice(&f.drop, "drop", "with --upgrade, give up the state of this `NAME`: window, after a change of the window, --by or --where", opWindow)
	set.BoolVar(&f.markPartial, "mark-partial", false, "add the column partial, which is true where a window lacks some of its rows")
	choice(&f.timeFormat, "time-format", "`FORMAT` of times: s, ms, us, ns, excel, dmy, mdy, range, a strftime pattern or a Go layout",
		"s", "ms", "us", "ns", "excel", "dmy", "mdy", "range")
	reading("year", "`YEAR` of the first row, for times that have none")
	reading("decimal", "decimal `MARK` of numbers such as 1,234: point or comma", "point", "comma")
	set.StringArrayVar(&f.missing, "missing", nil, "`TEXT` that counts as missing besides an empty cell, in place of null, NA, N/A and NaN; repeatable")
	reading("delimiter", "`CHARACTER` between the input's cells, or tab")
	reading("quote", "`CHARACTER` around quoted cells, or none if quotes are ordinary characters", "none")
	reading("encoding", "`NAME` of the input's encoding, such as shift_jis or iso-8859-2")
	reading("columns", "`NAMES` of the columns of a file without a header, as in ts,city,price")
	reading("records", "`PATH` of the array of records inside a JSON document, as in data.items")
	reading("pattern", "read plain lines with this `REGEX`, whose named groups are the columns; combined and syslog are built in", "combined", "syslog")
	set.IntVar(&f.shards, "shards", 0, "spread the keys over `N` cores (default: by core count)")
	set.StringVar(&f.ui, "ui", "", ui.Usage)
	set.BoolVar(&f.uiKeys, "ui-keys", false, ui.KeysUsage)
	set.BoolVar(&f.printPipeline, "print-pipeline", false, "print the pipeline file that asks the same question, and run nothing")
}
