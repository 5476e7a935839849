package aggregate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

// job is one run of the command.
type job struct {
	*flags
	query   *query
	reading cli.Reading
	store   supervisor.Store
	// source reads the inputs. It is tuples or, with --lookup, the rows of that.
	source          inputs
	tuples          *file.Source[tuple]
	lookup          *lookup
	tooLateToLookUp weir.Stream[leftOut]

	progress       *cli.Progress
	stdout, stderr io.Writer

	sizes                inputSizes
	lateRows, unreadable cli.Tally
}

// inputs is a [file.Source] of any type.
type inputs interface {
	Columns(context.Context) ([]string, error)
	Splits() []string
	Progress() (done, total int64)
	Close() error
}

// newJob checks the flags, and touches no file.
func newJob(f *flags, stdout, stderr io.Writer) (_ *job, err error) {
	if len(f.inputs) == 0 {
		f.inputs = []string{standard}
	}
	if len(f.aggregates) == 0 {
		f.aggregates = []string{"count=count()"}
	}
	f.out = cmp.Or(f.out, standard)
	if f.format, err = output.ChooseFormat(f.format, f.out, cli.IsTerminal(stdout)); err != nil {
		return nil, err
	}
	options, err := f.readOptions()
	if err != nil {
		return nil, err
	}
	spec, err := f.windowSpec(options.Zone)
	if err != nil {
		return nil, err
	}
	if err := f.check(spec); err != nil {
		return nil, err
	}
	j := &job{flags: f, sizes: inputSizes{paths: f.inputs}, progress: cli.NewProgress(stderr)}
	j.stdout, j.stderr = j.progress.Around(stdout), j.progress.Around(stderr)
	if j.store, err = cli.Store(f.state, 0); err != nil {
		return nil, err
	}
	if j.query, err = compileQuery(f, spec, options); err != nil {
		return nil, err
	}
	options.Markers = spec.Eviction().Kind() == window.PolicyPunct
	if j.reading = options; f.lookupFile != "" {
		j.lookup = new(lookup)
		j.lookup.own, j.lookup.theirs, err = parseOn(f.on)
		return j, err
	}
	keys := j.keyTable()
	j.tuples = file.Project(j.query.inputFields(), func() file.Decoder[tuple] {
		return j.query.newDecoder(j.source.Splits(), j.keepsRows(), keys).decode
	}, f.inputs...).With(options.ForSource()...)
	j.source = j.tuples
	return j, nil
}

// keepsRows reports whether tuples carry their rows, in case they are late.
func (j *job) keepsRows() bool { return j.late != "" && j.given("lag") }

// run does the job. When interrupt ends, it winds up.
func (j *job) run(interrupt context.Context) error {
	if slices.Contains(j.inputs, standard) && cli.IsTerminal(os.Stdin) {
		j.say("reading standard input; name a file, or end the input with Ctrl-D")
	}
	// Before any output is opened, so that a misspelt name overwrites nothing.
	var columns []string
	var err error
	if j.lookup != nil {
		err = j.openLookup(interrupt)
		defer j.lookup.table.Close()
	}
	if err == nil {
		columns, err = j.source.Columns(interrupt)
	}
	if err != nil {
		if _ = j.source.Close(); interrupt.Err() != nil {
			return cli.Exit(cli.ExitInterrupted)
		}
		return j.explain(err)
	}
	if j.lookup != nil {
		j.lookup.preferOwn(j.query.scope.Fields(), columns)
	}
	for i, name := range j.query.scope.Fields() {
		if j.follow && (j.lookup == nil || j.lookup.inTable[i] == "") && len(columns) > 0 && typesys.FindName(columns, name) < 0 {
			j.say("warning: the first rows have no field %q; it is missing until one has it", name)
		}
	}
	if j.upgrade.DryRun {
		defer j.source.Close()
	}
	p, plot := j.build()
	return cli.Job{
		Pipeline: p, Stderr: j.stderr, DryRun: j.upgrade.DryRun, Stdout: j.stdout, State: j.state, UI: j.ui, Plots: []func(*ui.Server){plot},
		Progress: j.progress, Measure: j.measure, Started: j.refuseGrownInput, Explain: j.explain, Summarize: j.summarize,
	}.Run(interrupt)
}

func (j *job) measure(run *weir.Run) (done, total int64, label string) {
	done, total = j.source.Progress()
	return done, total, cli.Counted(run.Report().Operator(opRead).Out("out"), "row")
}

func (j *job) refuseGrownInput(run *weir.Run) error {
	if !run.Report().Checkpoints.AlreadyFinished || j.sizes.grown == nil {
		return nil
	}
	_, err := run.Wait()
	return errors.Join(err, j.refusal(fmt.Errorf("the job had finished, but %s has grown since", strings.Join(j.sizes.grown, ", "))))
}
