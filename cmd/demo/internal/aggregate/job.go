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
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/pipefile"
	"github.com/weir/weir/cmd/demo/internal/yamldoc"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

// job is one run of the command.
type job struct {
	*translation
	front *pipefile.Front
	built pipefile.Built
	// spec is the window as the flags give it. Its delta policies are unbound.
	spec     window.Spec
	location *time.Location
	stderr   io.Writer

	sizes                inputSizes
	lateRows, unreadable cli.Tally
}

// newJob checks how the flags go together, and writes their pipeline file.
func newJob(ctx context.Context, f *flags, stdout, stderr io.Writer) (_ *job, err error) {
	if len(f.inputs) == 0 {
		f.inputs = []string{standard}
	}
	if len(f.aggregates) == 0 {
		f.aggregates = []string{"count=count()"}
	}
	f.out = cmp.Or(f.out, standard)
	if f.given("format") || !f.printPipeline {
		if f.format, err = output.ChooseFormat(f.format, f.out, cli.IsTerminal(stdout)); err != nil {
			return nil, err
		}
	}
	zone, err := cli.ParseZone(f.zone)
	if err != nil {
		return nil, fmt.Errorf("--tz: %w", err)
	}
	j := &job{stderr: stderr, location: zone, sizes: inputSizes{paths: f.inputs}}
	if j.spec, err = f.windowSpec(zone); err != nil {
		return nil, err
	}
	if err := f.check(j.spec); err != nil {
		return nil, err
	}
	j.front = &pipefile.Front{
		Stdout: stdout, Stderr: stderr, UI: f.ui, UIKeys: f.uiKeys, Helpers: []string{opTrim}, SetBackTo: f.setBackTo, Upgrade: f.upgrade, Adapt: j.adapt,
		Names: map[string]string{opWindow + "/where": opWhere, opWindow + "/top": opTop, opWindow + "/time": opTime},
	}
	j.translation = f.translate(j.spec, f.columnsForKeys(ctx, j.front))
	j.front.Word, j.front.Place, j.front.UpgradeOption = j.word, j.place, j.upgradeOption()
	j.front.Taps = slices.Concat(j.lateOutputs, j.errorOutputs)
	return j, nil
}

// columnsForKeys returns the inputs' columns if a key could be either a column's name or NAME=EXPR.
func (f *flags) columnsForKeys(ctx context.Context, front *pipefile.Front) []string {
	if !slices.ContainsFunc(f.by, func(key string) bool { return strings.Contains(key, "=") }) {
		return nil
	}
	t := f.newTranslation()
	t.source()
	return front.Columns(ctx, t.root.node, opRead)
}

// run does the job. When interrupt ends, it winds up.
func (j *job) run(interrupt context.Context) error {
	j.warnOfUnusedFlags()
	if j.printPipeline {
		return j.print(interrupt)
	}
	if slices.Contains(j.inputs, standard) && cli.IsTerminal(os.Stdin) {
		j.say("reading standard input; name a file, or end the input with Ctrl-D")
	}
	return j.front.Run(interrupt, j.root.node)
}

func (j *job) print(ctx context.Context) error {
	if err := j.front.Check(ctx, j.root.node); err != nil {
		return err
	}
	_, err := io.WriteString(j.front.Stdout, "# Run this with \"demo run FILE\". Its paths are relative to that file.\n"+yamldoc.Format(j.root.node))
	return err
}

// warnOfUnusedFlags names those that were always accepted, but have nothing to act on.
func (j *job) warnOfUnusedFlags() {
	watermark := j.time != "" && (j.spec.EventTime() || j.lookupTime != "")
	for _, name := range []string{"lag", "max-jump", "idle"} {
		switch {
		case j.given(name) && !watermark:
			j.say("warning: --%s has no effect, as this window does not go by event time", name)
		case j.given(name) && !j.given("lag"):
			j.say("warning: --%s has no effect without --lag", name)
		}
	}
}

// adapt adds what the summary and the refusals to resume need.
func (j *job) adapt(built pipefile.Built, run *cli.Job) {
	j.built, j.stderr = built, run.Stderr
	source := built.Operator(opRead)
	source.Persist(QueryPart, j.settings(source))
	source.Persist("sizes", &j.sizes)
	weir.To(built.Tap(j.errorOutputs...), tallySink{&j.unreadable, func(r typesys.Row) cli.Place {
		line, _ := r.Get("line").Int() // it is always a number
		return cli.Place{Input: r.Get("file").String(), Line: line, Reason: r.Get("reason").String()}
	}}).Named("count unreadable")
	weir.To(built.Tap(j.lateOutputs...), tallySink{&j.lateRows, func(r typesys.Row) cli.Place {
		return cli.Place{Input: r.Input(), Line: r.Line()}
	}}).Named("count late")

	measure, explain := run.Measure, run.Explain
	run.Measure = func(r *weir.Run) (done, total int64, label string) {
		done, total, _ = measure(r)
		return done, total, cli.Counted(r.Report().Operator(opRead).Out("out"), "row")
	}
	run.Explain = func(err error) error { return j.explain(err, explain) }
	run.Started, run.Summarize = j.refuseGrownInput, j.summarize
}

func (j *job) refuseGrownInput(run *weir.Run) error {
	if !run.Report().Checkpoints.AlreadyFinished || j.sizes.grown == nil {
		return nil
	}
	_, err := run.Wait()
	return errors.Join(err, j.refusal(fmt.Errorf("the job had finished, but %s has grown since", strings.Join(j.sizes.grown, ", "))))
}

// tallySink is saved with its tally, so the runtime knows that it can go back to an older checkpoint.
type tallySink struct {
	*cli.Tally
	placeOf func(typesys.Row) cli.Place
}

func (tallySink) Open(context.Context) error { return nil }
func (tallySink) Close() error               { return nil }

func (s tallySink) Write(_ context.Context, r typesys.Row) error {
	s.Add(s.placeOf(r))
	return nil
}
