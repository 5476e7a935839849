package weir

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
)

// Pipeline is a graph of operators. It is built from one goroutine, and runs once.
type Pipeline struct {
	pipelineHolder //nolint:unused // package state calls its promoted method
	settings
	allErrors *Output[Failure[any]]
	// dryRuns check what sources keep outside the checkpoint, once that has been loaded.
	dryRuns []func() error

	started atomic.Bool
	run     atomic.Pointer[Run]
}

type pipelineHolder = state.Holder[*graph.Pipeline] //nolint:unused // as in Pipeline

// New returns an empty pipeline. The name appears in logs, reports and checkpoints.
// It logs nothing unless given [WithSlog] or [WithLogger].
func New(name string, options ...Option) *Pipeline {
	declared := &graph.Pipeline{
		Config: actors.Config{
			Name: name, Logger: zap.NewNop(), Clock: systemClock{}, Describe: newOperatorError,
			BatchSize: 4096, Credits: 8, ResidentCap: 16384, StopTimeout: 5 * time.Second,
		},
		GroupPolicies: map[string]supervisor.Policy{}, SystemClock: true,
	}
	p := &Pipeline{settings: option.Apply(settings{declared: declared}, options)}
	*state.Held(p) = declared
	return p
}

// Wire connects an output to an input by name, as in Wire("parse.out",
// "count.in", typesys.NoConversion). The ports' Go types may differ where their
// port types allow it. An input that is to be wired this way is built on a [Pending] stream.
func (p *Pipeline) Wire(from, to string, conversion typesys.Conversion) {
	p.declared.Wires = append(p.declared.Wires, graph.Wire{From: from, To: to, Conversion: conversion})
}

// Check returns every fault of the pipeline, each a [*BuildError], joined into one error.
func (p *Pipeline) Check() error {
	_, err := p.build()
	return err
}

// Start checks the pipeline, opens its sources and sinks, and runs it in the
// background. If Start fails, nothing is left open or running.
//
// Ending ctx cancels the run and saves nothing. To stop in good order on a signal,
// pass a context that outlasts it, and call [Run.Suspend] or [Run.Drain].
func (p *Pipeline) Start(ctx context.Context) (*Run, error) {
	if p.started.Swap(true) {
		return nil, errRunsOnce
	}
	g, err := p.build()
	// Proto.Actor's registry indexes by int(hash), which is negative half the time in 32 bits.
	if strconv.IntSize < 64 {
		err = fmt.Errorf("%w: Weir needs a 64-bit platform, and this is %s", errors.ErrUnsupported, runtime.GOARCH)
	}
	config := g.Config
	if err == nil {
		err = beginLog(&config, g.Warnings)
	}
	if err != nil {
		p.abandon()
		return nil, err
	}
	tree, err := actors.Start(ctx, config, g.Connect())
	if err != nil {
		return nil, err
	}
	run := &Run{graph: g, tree: tree}
	*state.Held(run) = graph.Running{Graph: g, Tree: tree}
	p.run.Store(run)
	return run, nil
}

var errRunsOnce = errors.New("weir: a pipeline runs once; build it again to run it again")

// abandon tells the operators that there will be no run.
func (p *Pipeline) abandon() {
	for _, op := range p.declared.Operators {
		if finish := op.Node.Hooks.Finish; finish != nil {
			finish()
		}
	}
}

// build returns the run's graph once that has begun.
func (p *Pipeline) build() (*graph.Graph, error) {
	if run := p.run.Load(); run != nil {
		return run.graph, nil
	}
	return p.declared.Build()
}

func beginLog(config *actors.Config, warnings []Note) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("the pipeline's logger failed: %w", panics.Capture(recovered))
		}
	}()
	config.Logger = config.Logger.With(zap.String("pipeline", config.Name))
	for _, note := range warnings {
		config.Logger.Warn(note.Text, zap.String("operator", note.Operator))
	}
	return nil
}

// Run is [Pipeline.Start] and [Run.Wait] together.
func (p *Pipeline) Run(ctx context.Context) (Report, error) {
	run, err := p.Start(ctx)
	if err != nil {
		return Report{Pipeline: p.declared.Config.Name}, err
	}
	return run.Wait()
}
