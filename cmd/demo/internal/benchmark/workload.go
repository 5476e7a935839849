package benchmark

import (
	"slices"
	"time"

	"github.com/weir/weir/bench"
	"github.com/weir/weir/internal/duckdb"
)

// workload is one of package bench's, or one that goes through "demo aggregate".
type workload struct {
	bench.Workload
	// reseeded says that its events are not those of the known answers.
	reseeded bool
	engines  []bench.Engine
	// files is nil for those of package bench.
	files *fileJob
}

func workloads() (all []workload) {
	for _, w := range bench.Workloads() {
		engines := w.Engines()
		if slices.Contains(engines, bench.Loop) {
			engines = append(engines, flink)
		}
		all = append(all, workload{Workload: w, engines: engines})
	}
	return append(all, fileWorkloads()...)
}

func fileWorkloads() []workload {
	const (
		million         = 1_000_000
		csvIn, jsonIn   = inputName + ".csv", inputName + ".jsonl"
		csvOut, jsonOut = outputName + ".csv", outputName + ".jsonl"
	)
	define := func(name, description string, job fileJob, more ...bench.Engine) workload {
		return workload{Workload: bench.Workload{Name: name, Description: description, Events: 5 * million}, engines: append([]bench.Engine{bench.Weir, duckDB}, more...), files: &job}
	}
	known := func(rows1, rows5 int64, checksum1, checksum5 uint64) map[int64]bench.Digest {
		return map[int64]bench.Digest{million: {Rows: rows1, Checksum: checksum1}, 5 * million: {Rows: rows5, Checksum: checksum5}}
	}
	w5 := fileJob{
		Question: duckdb.Question{Input: jsonIn, Output: jsonOut, Wide: true, Window: 10 * time.Second, Max: true},
		keys:     1000, event: bench.Generate, lag: "500ms", known: known(2000, 2000, 0xf2d9acfcd4df3cd7, 0x300a0078fccdaa7f),
	}
	w5csv, w5ms, w5file := w5, w5, w5
	w5file.asFile = true
	w5csv.Input = csvIn
	w5ms.event, w5ms.lag, w5ms.known = ordinaryEvent, "20ms", known(100_006, 499_988, 0x5e86d7487561b6a9, 0x9ec31f9bc7d001de)
	w7 := fileJob{Question: duckdb.Question{Input: csvIn, Output: csvOut, Window: 30 * 24 * time.Hour}, keys: 10 * million, event: eventInTurn}
	w7.known = map[int64]bench.Digest{million: {Rows: million, Checksum: 0xfdb40f03d359f351}, 10 * million: {Rows: 10 * million, Checksum: 0x60729c1d9634a75e}}
	w7disk := w7
	w7disk.more = []string{"--state-memory", "256MB"}
	large := func(w workload) workload {
		w.Events = 10 * million
		return w
	}
	return []workload{
		define("W5", "W2a over a JSON Lines file, through demo aggregate", w5, flink),
		define("W5csv", "the same rows as CSV", w5csv),
		define("W5file", "W5 as a pipeline file, through demo run", w5file),
		define("W5ms", "W5 with one row a millisecond", w5ms),
		define("W5keys", "count and sum of a million 36-byte keys in one window, from CSV to CSV", fileJob{
			Question: duckdb.Question{Input: csvIn, Output: csvOut, Window: 24 * time.Hour},
			keys:     million, event: ordinaryEvent, known: known(632_225, 993_001, 0xc038bc1b08de0502, 0x83fa1945095026ec),
		}),
		define("W5keyslag", "the same rows in 1 h windows with --lag, to JSON Lines", fileJob{
			Question: duckdb.Question{Input: csvIn, Output: jsonOut, Window: time.Hour},
			keys:     million, event: ordinaryEvent, lag: "20ms", known: known(632_225, 1_828_005, 0xc8703466a2d1cf8c, 0x738ee3665fa84d20),
		}),
		large(define("W7", "count and sum of ten million 36-byte keys in one window", w7)),
		large(define("W7disk", "W7 with --state-memory 256MB", w7disk)),
	}
}

func (w workload) known(events int64) (bench.Digest, bool) {
	if w.files == nil {
		digest, ok := w.Known(events)
		return digest, ok && !w.reseeded
	}
	digest, ok := w.files.known[events]
	return digest, ok
}
