package benchmark

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/bench"
)

// childArguments makes this program run one measurement by [settings.runHere].
func (s *settings) childArguments(w workload, engine bench.Engine, events int64) []string {
	return []string{"bench", w.Name, "--child", "--engine", string(engine), "--events", strconv.FormatInt(events, 10), "--shards", strconv.Itoa(s.shards),
		"--checkpoint-every", time.Duration(s.checkpointEvery).String(), "--cpu-profile", s.cpuProfile, "--heap-profile", s.heapProfile,
		"--seed", strconv.FormatUint(s.seed, 10), "--table", s.table}
}

// runHere prints a [bench.Measurement]. For a job on files it holds only the allocations;
// the parent times the whole process, as it does DuckDB's.
func (s *settings) runHere(cmd *cobra.Command, w workload) error {
	var m bench.Measurement
	err := s.profile(func() (err error) {
		if w.files == nil {
			m, err = s.runGenerated(cmd.Context(), w)
			return err
		}
		// The parent starts this process in the folder of the job's files.
		var args []string
		if s.shards > 0 {
			args = append(args, "--shards", strconv.Itoa(s.shards))
		}
		if s.checkpointEvery > 0 {
			args = append(args, "--state", stateName, "--checkpoint-every", time.Duration(s.checkpointEvery).String())
		}
		question, err := w.files.command(args...)
		if err != nil {
			return err
		}
		err = question.ExecuteContext(cmd.Context())
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		m.Allocations, m.AllocatedBytes = memory.Mallocs, memory.TotalAlloc
		return err
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(cmd.OutOrStdout()).Encode(m)
}

func (s *settings) runGenerated(ctx context.Context, w workload) (bench.Measurement, error) {
	job := bench.Job{Engine: bench.Engine(s.engine), Events: cmp.Or(s.events, w.Events), Shards: s.shards, CheckpointEvery: time.Duration(s.checkpointEvery), Seed: s.seed}
	if s.table == "" {
		return w.Run(ctx, job)
	}
	table, err := os.Create(s.table)
	if err != nil {
		return bench.Measurement{}, err
	}
	job.Table = table
	m, err := w.Run(ctx, job)
	return m, errors.Join(err, table.Close())
}

func (s *settings) profile(run func() error) error {
	if s.cpuProfile != "" {
		file, err := os.Create(s.cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := run(); err != nil || s.heapProfile == "" {
		return err
	}
	file, err := os.Create(s.heapProfile)
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.Lookup("allocs").WriteTo(file, 0), file.Close())
}
