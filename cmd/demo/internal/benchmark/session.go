package benchmark

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/bench"
	"github.com/weir/weir/bench/peers"
	"github.com/weir/weir/cmd/demo/internal/cli"
)

// The files in a session's folder.
const (
	inputName  = "events"
	outputName = "results"
	stateName  = "state"
)

// flinkHoppingEvents caps W3 on Flink, which would take minutes at the full size.
const flinkHoppingEvents = 3_000_000

// session runs measurements in child processes.
type session struct {
	*settings
	log   io.Writer
	dir   string
	flink *peers.Flink
}

// run is one process's outcome.
type run struct {
	bench.Measurement
	workload   string
	engine     bench.Engine
	events     int64
	peakMemory int64 // bytes; zero where the system does not say
	// For Flink: how many tasks it ran, and whether it got less than the full size.
	parallelism int
	capped      bool
}

func (s *session) cleanUp() {
	if s.dir != "" {
		_ = os.RemoveAll(s.dir) // a temporary folder, which the system also clears
	}
}

func (s *session) measure(ctx context.Context, w workload, report func(run) error) error {
	events := cmp.Or(s.events, w.Events)
	engines := slices.DeleteFunc(slices.Clone(w.engines), func(engine bench.Engine) bool {
		if s.engine != "" {
			return string(engine) != s.engine
		}
		return !s.peers && (engine == flink || engine == duckDB)
	})
	if i := slices.Index(engines, flink); i >= 0 && !peers.FlinkHas(w.Name) {
		fmt.Fprintf(s.log, "%s: skipping: the Flink job does not have this workload\n", w.Name)
		engines = slices.Delete(engines, i, i+1)
	}
	if err := s.prepare(w, events); err != nil {
		return err
	}
	absent, answers := map[bench.Engine]bool{}, answers{}
	for range s.repeats {
		for _, engine := range engines {
			if absent[engine] {
				continue
			}
			r, err := s.runOnce(ctx, w, engine, events)
			if absent[engine] = errors.Is(err, peers.ErrAbsent) && s.engine == ""; absent[engine] {
				fmt.Fprintf(s.log, "%s: skipping: %v\n", w.Name, err)
				continue
			}
			if err == nil {
				err = answers.check(w, r)
			}
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.Name, engine, err)
			}
			if err := report(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// answers holds one workload's first run at each size.
type answers map[int64]run

// check holds a run to the known answer or, where there is none, to the first run's.
func (a answers) check(w workload, r run) error {
	if want, known := w.known(r.events); known && r.Digest != want {
		return fmt.Errorf("%w: got %v, want %v", bench.ErrWrongAnswer, r.Digest, want)
	}
	if first, ok := a[r.events]; !ok {
		a[r.events] = r
	} else if r.Digest != first.Digest {
		return fmt.Errorf("%w: got %v, but %s got %v", bench.ErrWrongAnswer, r.Digest, first.engine, first.Digest)
	}
	return nil
}

func (s *session) prepare(w workload, events int64) (err error) {
	if s.dir == "" {
		if s.dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
			return err
		}
		// Children run in that folder.
		for _, path := range []*string{&s.cpuProfile, &s.heapProfile, &s.table} {
			if *path != "" {
				if *path, err = filepath.Abs(*path); err != nil {
					return err
				}
			}
		}
	}
	if w.files == nil {
		return nil
	}
	file, err := os.Create(filepath.Join(s.dir, w.files.Input))
	if err != nil {
		return err
	}
	// Synced, so that writing it back does not run beside a measurement.
	return errors.Join(w.files.writeInput(file, events), file.Sync(), file.Close())
}

func (s *session) runOnce(ctx context.Context, w workload, engine bench.Engine, events int64) (r run, err error) {
	if cli.IsTerminal(s.log) {
		fmt.Fprintf(s.log, "%s on %s...", w.Name, engine)
		defer fmt.Fprint(s.log, "\r\x1b[K")
	}
	r = run{workload: w.Name, engine: engine, events: events}
	if engine == flink {
		return s.runFlink(ctx, r)
	}
	cmd, err := s.command(ctx, w, engine, events)
	if err != nil {
		return r, err
	}
	output, err := s.execute(cmd, &r)
	if wall, cpu := r.Wall, r.CPU; err == nil && engine != duckDB {
		if err = json.Unmarshal(output, &r.Measurement); w.files != nil {
			r.Wall, r.CPU = wall, cpu
		}
	}
	if err == nil && w.files != nil {
		r.Digest, err = w.files.digestOutput(s.dir)
		err = errors.Join(err, os.Remove(filepath.Join(s.dir, w.files.Output)), os.RemoveAll(filepath.Join(s.dir, stateName)))
	}
	return r, err
}

func (s *session) command(ctx context.Context, w workload, engine bench.Engine, events int64) (*exec.Cmd, error) {
	if engine == duckDB {
		return w.files.duckDB(ctx)
	}
	self, err := os.Executable()
	return exec.CommandContext(ctx, self, s.childArguments(w, engine, events)...), err
}

// runFlink returns the better of one task and one for each core.
func (s *session) runFlink(ctx context.Context, r run) (best run, err error) {
	if s.flink == nil {
		compiled, err := peers.CompileFlink(ctx, s.dir)
		if err != nil {
			return r, err
		}
		s.flink = &compiled
	}
	if r.capped = r.workload == "W3" && s.events == 0; r.capped {
		r.events = flinkHoppingEvents
	}
	for _, parallelism := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
		output, err := s.execute(s.flink.Command(ctx, r.workload, r.events, parallelism, filepath.Join(s.dir, inputName+".jsonl")), &r)
		if err == nil {
			r.Measurement, err = peers.ParseFlink(output)
		}
		if err != nil {
			return r, err
		}
		if r.parallelism = parallelism; best.Wall == 0 || r.Wall < best.Wall {
			best = r
		}
	}
	return best, nil
}

// execute runs a process, and notes its wall time, CPU time and peak memory.
func (s *session) execute(cmd *exec.Cmd, r *run) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stderr = s.dir, &complaints
	began := time.Now()
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %.2000s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	state := cmd.ProcessState
	r.Wall, r.CPU, r.peakMemory = time.Since(began), state.UserTime()+state.SystemTime(), peakMemory(state)
	return output, nil
}
