package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/internal/wait"
)

// orders is what a worker process is told, as the first line of its input.
type orders struct {
	URL, Drill, Worker     string
	Lease, CheckpointEvery time.Duration
}

// Serve is the life of a worker process that a [Drill] has started. It writes
// the partitions that it holds to out, and leaves the group when in ends, so it
// cannot outlive its parent.
func Serve(ctx context.Context, in io.Reader, out, log io.Writer) error {
	var o orders
	if err := json.NewDecoder(in).Decode(&o); err != nil {
		return fmt.Errorf("a worker reads its orders from standard input: %w", err)
	}
	client, err := jetstream.Connect(o.URL)
	if err != nil {
		return err
	}
	defer client.Close()
	logger := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(zapcore.AddSync(log)), zap.InfoLevel))
	worker, err := client.Join(ctx, o.Drill, inputOf(o.Drill), func(p *weir.Pipeline) error {
		buildTraffic(p, client, inputOf(o.Drill), outputOf(o.Drill))
		return nil
	}, jetstream.WorkerName(o.Worker), jetstream.Lease(o.Lease), jetstream.CheckpointEvery(o.CheckpointEvery), jetstream.Logger(logger))
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, in)
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_ = worker.Leave(limited) // Wait returns the same error
	}()
	for told := []int(nil); ; {
		select {
		case <-worker.Done():
			return worker.Wait()
		case <-time.After(pollEvery):
		}
		if held := slices.Sorted(maps.Keys(worker.Reports())); !slices.Equal(held, told) {
			told = held
			_ = json.NewEncoder(out).Encode(held) // only a parent that is gone cannot read it
		}
	}
}

// Process is a worker process.
type Process struct {
	// Name is the worker's name in the group.
	Name string

	command *exec.Cmd
	input   io.Closer
	held    atomic.Pointer[[]int]
	// killed says that its exit is no failure.
	killed atomic.Bool
	exited chan struct{}
	err    error
}

func startProcess(command []string, o orders, log io.Writer) (*Process, error) {
	p := &Process{Name: o.Worker, command: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.command.Stderr = log
	input, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	p.input = input
	go func() {
		defer close(p.exited)
		for lines := json.NewDecoder(output); ; {
			var held []int
			if lines.Decode(&held) != nil {
				break
			}
			p.held.Store(&held)
		}
		_, _ = io.Copy(io.Discard, output)
		p.err = p.command.Wait()
	}()
	if err := json.NewEncoder(input).Encode(o); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// ID returns the process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Held returns the partitions that the worker last said it holds.
func (p *Process) Held() []int {
	if held := p.held.Load(); held != nil {
		return *held
	}
	return nil
}

// Kill ends the process without warning, and waits for that.
func (p *Process) Kill() {
	p.killed.Store(true)
	_ = p.command.Process.Kill() // it may have ended already
	<-p.exited
}

// Leave asks the worker to hand over its partitions, and returns at once.
func (p *Process) Leave() error { return p.input.Close() }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool { return !wait.Closed(p.exited) }

func (p *Process) failure() error {
	if p.Running() || p.killed.Load() || p.err == nil {
		return nil
	}
	return fmt.Errorf("worker %s failed: %w", p.Name, p.err)
}
