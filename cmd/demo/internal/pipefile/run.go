package pipefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
)

// run builds a checked file again, this time connected, and runs it. When interrupt ends, it winds up.
func run(interrupt context.Context, checked *plan, address string) error {
	if err := checked.trouble(); err != nil {
		return err
	}
	progress := cli.NewProgress(checked.stderr)
	h := *checked.host
	h.live, h.clients, h.stdout, h.stderr = true, map[string]any{}, progress.Around(h.stdout), progress.Around(h.stderr)
	defer h.close()
	p := newPlan(interrupt, checked.document, &h)
	if h.group != "" {
		return p.work(interrupt, checked.shared.value)
	}
	if p.build(p.newPipeline()); interrupt.Err() != nil {
		return cli.Exit(cli.ExitInterrupted)
	}
	if err := p.trouble(); err != nil {
		return err
	}
	defer p.limitMemory()()
	job := cli.Job{
		Pipeline: p.pipeline, Stderr: p.stderr, DryRun: p.upgrade.DryRun, Stdout: p.stdout, State: p.storeName(), UI: address, Plots: p.plots, Progress: progress, Measure: p.measure,
		UIKeys: p.uiKeys, Dialect: dialect{plan: p}, Preflight: p.preflight,
		Started: p.started, Stuck: p.stuck, Explain: p.explain, Summarize: func(report weir.Report) bool { return p.summarize(report) },
	}
	if p.front != nil {
		p.front.Adapt(Built{p}, &job)
	}
	summarize := job.Summarize
	job.Summarize = func(report weir.Report) bool {
		defer p.warn()
		return summarize(report)
	}
	return job.Run(interrupt)
}

func (p *plan) preflight(ctx context.Context) error {
	for _, look := range p.preflights {
		if err := look.check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) started(*weir.Run) error {
	for _, say := range p.whenStarted {
		say()
	}
	return nil
}

// measure adds up the bytes of the input files. The total is 0 if one of them has none.
func (p *plan) measure(*weir.Run) (done, total int64, label string) {
	known := true
	for _, progress := range p.progress {
		read, size := progress()
		done, total, known = done+read, total+size, known && size > 0
	}
	if !known {
		total = 0
	}
	return done, total, cli.Escape(p.pipelineName())
}

// work runs the file as one worker of a group, which shares the partitions of a source.
func (p *plan) work(interrupt context.Context, source value) error {
	client := p.natsClient(source.get("nats"))
	if err := p.trouble(); err != nil {
		return err
	}
	ctx := context.WithoutCancel(interrupt)
	// Every instance has the same steps, so any plan can name them in the summary.
	latest := p
	worker, err := client.Join(ctx, p.group, source.string("stream"), func(pipeline *weir.Pipeline) error {
		latest = newPlan(ctx, p.document, p.host)
		latest.build(pipeline)
		return latest.trouble()
	}, p.groupOptions()...)
	if err != nil {
		return p.explain(err)
	}
	cli.Say(p.stderr, "joined group %s", p.group)
	interrupted := false
	select {
	case <-worker.Done():
		err = worker.Wait()
	case <-interrupt.Done():
		interrupted, err = true, worker.Leave(ctx)
	}
	if err != nil {
		return latest.explain(err)
	}
	for _, s := range latest.steps {
		s.unreadable = cli.Tally{} // it covers one partition only
	}
	leftOut := latest.summarize(slices.Collect(maps.Values(worker.Reports()))...)
	switch {
	case interrupted:
		cli.Say(p.stderr, "interrupted; the partitions were handed over to the rest of group %s", p.group)
		return cli.Exit(cli.ExitInterrupted)
	case leftOut:
		return cli.Exit(cli.ExitLeftOut)
	}
	return nil
}

// explain puts a run's error in the file's terms.
func (p *plan) explain(err error) error {
	if table, changed := errors.AsType[*changedTable](err); changed {
		return fmt.Errorf("cannot resume from %s: %w\nNothing was touched. %s", p.storeName(), table, table.advice)
	}
	if _, changed := errors.AsType[*cli.ChangedError](err); changed || errors.Is(err, weir.ErrIncompatible) {
		return p.upgrade.Refusal(p.storeName(), err, "Give a renamed operator its renamed-from, and list under dropped those whose state may go")
	}
	failed, ok := errors.AsType[*weir.OperatorError](err)
	if errors.Is(err, weir.ErrInvalid) || !ok && errors.As(err, new(*file.ColumnError)) {
		return cli.Usage(p.remedy(err))
	}
	if !ok || p.owners[failed.Operator] == nil {
		return p.remedy(err)
	}
	s, cause, place := p.owners[failed.Operator], p.remedy(failed.Err), failed.Place
	if bad, ok := errors.AsType[*rowError](err); ok {
		cause, place = bad, cmp.Or(bad.origin, place, failed.Tuple)
		switch {
		case bad.ambiguous || p.front != nil:
		case s.connected(errorsPort):
			cause = fmt.Errorf("%w\nEach failed attempt is a restart, and the budget under supervision is spent", bad)
		default:
			cause = fmt.Errorf("%w\nConnect %s.%s to set such rows aside and carry on", bad, s.name, errorsPort)
		}
	} else if twice, ok := errors.AsType[*ops.RepeatedKeyError[key, row]](err); ok {
		cause, place = cli.RepeatedKey(twice.Key, twice.First, twice.Second, "put an event-time operator before the table"), ""
	} else if failed.Stack != "" {
		return err
	}
	if place != "" {
		cause = fmt.Errorf("%s: %w", place, cause)
	}
	if p.front == nil {
		cause = fmt.Errorf("%s:%d:%d: %s: %w", p.path, s.keyAt.Line, s.keyAt.Column, s.name, cause)
	}
	if errors.As(err, new(*file.ColumnError)) {
		return cli.Usage(cause)
	}
	return cause
}

// remedy names the setting that would read a file.
func (p *plan) remedy(err error) error {
	return cmp.Or(cli.Remedy(err, p.word), err)
}
