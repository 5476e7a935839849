package cli

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/internal/pagelink"
)

// Job is a pipeline that a command runs, with what the command has to say about it.
type Job struct {
	Pipeline *weir.Pipeline
	Stderr   io.Writer
	// DryRun lists on Stdout what an upgrade would do, in place of the run.
	DryRun bool
	Stdout io.Writer
	// State says where checkpoints go, and UI where the live page is served. Either may be empty.
	State, UI string
	Plots     []func(*ui.Server)
	// UIKeys lets the page look up keys, and Dialect gives it the command's terms.
	UIKeys  bool
	Dialect pagelink.Dialect
	// Progress shows what Measure reports.
	Progress *Progress
	Measure  func(*weir.Run) (done, total int64, label string)
	// Preflight looks at the inputs before any output is opened. It may wait long for their first lines.
	Preflight func(context.Context) error
	// Started, if set, may refuse a run that has just started.
	Started func(*weir.Run) error
	// Stuck, if set, may find in a report that the run can never end.
	Stuck func(weir.Report) error
	// Explain puts the run's error in the command's terms.
	Explain func(error) error
	// Summarize accounts for the rows, and reports whether some were left out.
	Summarize func(weir.Report) (leftOut bool)
}

// Run runs the job, and returns the command's error. When interrupt ends, it winds up.
func (j Job) Run(interrupt context.Context) (err error) {
	if j.DryRun {
		if err := j.preflight(interrupt); err != nil {
			return err
		}
		return j.dryRun(interrupt)
	}
	ctx, abort := context.WithCancelCause(context.WithoutCancel(interrupt))
	defer abort(nil)
	page, err := ui.Serve(ctx, j.UI, j.Pipeline, j.Stderr)
	if err != nil {
		return err
	}
	defer func() { page.End(j.ending(err)) }()
	page.Speak(j.Dialect)
	if j.UIKeys {
		page.AllowKeyLookups()
	}
	for _, plot := range j.Plots {
		plot(page)
	}
	if err := j.preflight(interrupt); err != nil {
		return err
	}
	run, err := j.Pipeline.Start(ctx)
	if err != nil {
		return j.Explain(err)
	}
	page.Watch(run)
	if j.Started != nil {
		if err := j.Started(run); err != nil {
			return err
		}
	}
	announce(j.Stderr, j.State, run.Report().Checkpoints)

	stop := j.Progress.Start(func() (int64, int64, string) { return j.Measure(run) })
	var watching sync.WaitGroup
	watching.Go(func() { j.watchForStall(run, abort) })
	report, interrupted, err := await(interrupt, run, j.State != "")
	watching.Wait()
	stop()
	if err != nil {
		return cmp.Or(context.Cause(ctx), j.Explain(err))
	}
	switch leftOut := j.Summarize(report); {
	case interrupted && j.State != "":
		Say(j.Stderr, "interrupted; checkpoint %d is in %s, and the same command carries on from it", report.Checkpoints.ID, j.State)
		return Exit(ExitInterrupted)
	case interrupted:
		Say(j.Stderr, "interrupted; the open windows were flushed, so their results may be partial")
		return Exit(ExitInterrupted)
	case leftOut:
		return Exit(ExitLeftOut)
	}
	return nil
}

func (j Job) preflight(interrupt context.Context) error {
	switch err := j.Preflight(interrupt); {
	case err == nil:
		return nil
	case interrupt.Err() != nil:
		return Exit(ExitInterrupted)
	default:
		return j.Explain(err)
	}
}

// ending tells the live page what the command's error stands for.
func (j Job) ending(err error) pagelink.Ending {
	switch code := Code(err); {
	case code == ExitInterrupted && j.State != "":
		return pagelink.Ending{Status: pagelink.Interrupted, Message: "Its progress is saved in " + j.State + ", and the same command carries on from there."}
	case code == ExitInterrupted:
		return pagelink.Ending{Status: pagelink.Interrupted, Message: "Any open windows were flushed, so their results may be partial."}
	case code == ExitLeftOut:
		return pagelink.Ending{Status: pagelink.Finished, Message: "Some rows were left out, and nothing kept them."}
	case code != ExitOK:
		return pagelink.Ending{Status: pagelink.Failed, Message: err.Error()}
	case err != nil:
		return pagelink.Ending{Status: pagelink.Finished, Message: "It stopped early, as the program that read its output had closed the pipe."}
	}
	return pagelink.Ending{Status: pagelink.Finished}
}

// announce says where a run with checkpoints in state starts from.
func announce(w io.Writer, state string, checkpoints weir.CheckpointReport) {
	for _, damage := range checkpoints.Damaged {
		Say(w, "warning: %v; falling back to checkpoint %d", damage, checkpoints.ResumedFrom)
	}
	switch {
	case checkpoints.AlreadyFinished:
		Say(w, "the job in %s had already finished; nothing was changed", state)
	case checkpoints.StartedOver:
		Say(w, "started over: the last run ended before its first checkpoint, so what it had read is read again")
	case checkpoints.ResumedFrom > 0:
		Say(w, "resumed from checkpoint %d in %s", checkpoints.ResumedFrom, state)
	}
	announceUpgrade(w, state, checkpoints)
}

// await waits for the run. If interrupt ends first, it suspends a run that has checkpoints and drains any other.
func await(interrupt context.Context, run *weir.Run, checkpoints bool) (report weir.Report, interrupted bool, err error) {
	select {
	case <-run.Done():
		report, err = run.Wait()
		return report, false, err
	case <-interrupt.Done():
	}
	// There is no deadline, as a flush may be long: a second signal ends the process.
	windUp := run.Drain
	if checkpoints {
		windUp = run.Suspend
	}
	report, err = windUp(context.WithoutCancel(interrupt))
	// A run that was taking its last checkpoint has finished instead.
	return report, !checkpoints || report.Checkpoints.Suspended, err
}
