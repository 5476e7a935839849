package aggregate

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/durations"
)

// QueryPart names the part of a checkpoint that holds the job's flags, as a JSON object of strings.
const QueryPart = "query"

// settings holds, by flag, all that decides what a job writes. The inputs check themselves.
func (j *job) settings(source *weir.Operator) cli.Settings {
	s := map[string]string{
		"time": j.time, "time-format": j.timeFormat, "tz": j.zone, "missing": quoted(j.missing),
		"window": j.built.Window(opWindow).String(), "where": j.where, "having": j.having, "rank": j.rank, "format": j.format,
		"by": quoted(j.by), "agg": quoted(j.aggregates), "on": quoted(j.on), "lookup-time": j.lookupTime,
	}
	for name, text := range j.reading {
		s[name] = *text
	}
	// A job may be moved with its files, whose contents the sinks check.
	for name, path := range map[string]string{"out": j.out, "late": j.late, "rejects": j.rejects, "lookup": j.lookupFile} {
		if path != "" {
			s[name] = filepath.Base(path)
		}
	}
	for name, value := range map[string]string{
		"lag": durations.Format(j.lag), "max-jump": durations.Format(j.maxJump), "top": strconv.Itoa(j.top), "emit-every": durations.Format(j.emitEvery),
		"raw-csv": strconv.FormatBool(j.rawCSV), "incomplete": strconv.FormatBool(j.incomplete), "mark-partial": strconv.FormatBool(j.markPartial),
		"fill": strconv.FormatBool(j.fill), "ties": strconv.FormatBool(j.ties),
	} {
		if j.given(name) {
			s[name] = value
		}
	}
	maps.DeleteFunc(s, func(_, value string) bool { return value == "" })
	return cli.Settings{Prefix: "--", Values: s, Upgradable: j.upgradable(), Operator: source}.WithAggregates("agg", j.aggregates)
}

func quoted(texts []string) string {
	all := make([]string, len(texts))
	for i, text := range texts {
		all[i] = strconv.Quote(text)
	}
	return strings.Join(all, " ")
}

// inputSizes notices inputs that grew after the checkpoint. A job in progress
// reads on, but one that has finished has closed its windows for good.
type inputSizes struct {
	paths, grown []string
}

func (s *inputSizes) measure() []int64 {
	sizes := make([]int64, len(s.paths))
	for i, path := range s.paths {
		if info, err := os.Stat(path); err == nil { // a followed file may be between rotations
			sizes[i] = info.Size()
		}
	}
	return sizes
}

// Snapshot implements weir.Persistent.
func (s *inputSizes) Snapshot() ([]byte, error) { return json.Marshal(s.measure()) }

// Restore implements weir.Persistent.
func (s *inputSizes) Restore(snapshot []byte) error {
	var saved []int64
	if err := json.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	for i, size := range s.measure() {
		if i < len(saved) && size > saved[i] {
			s.grown = append(s.grown, s.paths[i])
		}
	}
	return nil
}
