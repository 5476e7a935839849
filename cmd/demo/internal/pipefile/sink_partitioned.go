package pipefile

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/connect/file"
)

// timeFolders has the folders for a time, from the coarsest on.
var timeFolders = []struct{ unit, layout string }{{"day", time.DateOnly}, {"hour", "15"}, {"minute", "04"}}

// buildPartitionedSink writes a file for each value of some columns, and each unit of event time.
func buildPartitionedSink(s *step, target output.Target) {
	s.require(target.Path != cli.Standard, s.get("path"), "a partitioned sink needs a path, which is its folder")
	s.require(target.Format != output.Table && target.Format != output.Parquet, s.get("format"), "a partitioned sink writes csv, tsv or jsonl")
	s.plan.folders = append(s.plan.folders, s.get("path").at)
	in, unit, zone := s.from("in"), s.string("partition-time"), s.zone()
	by, expected := s.names(s.get("partition-by"), in), new(header)
	s.plan.whenWired = append(s.plan.whenWired, func() {
		if target.Format != output.JSONLines && !s.has("columns") {
			expected.names = knownColumns(in)
			target.Options.Columns = expected.names
		}
	})
	var at time.Time
	sink := file.Partitioned(target.Path, func(path string) *file.Sink[row] { return target.File(path) }, func(r row) (folders []string) {
		for _, name := range by {
			folders = append(folders, name+"="+r.Get(name).String())
		}
		for i := 0; unit != "" && (i == 0 || timeFolders[i-1].unit != unit); i++ {
			folders = append(folders, timeFolders[i].unit+"="+at.Format(timeFolders[i].layout))
		}
		return folders
	})
	// A plain sink is not told each row's event time.
	op := s.main(weir.NewOperator(s.plan.pipeline, "sink").ToleratesReplay())
	op.OnOpen(func() error { return sink.Open(op.Context()) })
	op.OnIdle(func() error { return sink.Flush(op.Context()) })
	op.OnClose(sink.Close)
	op.Persist("output", sink)
	op.Persist("partitions", cli.Settings{Values: map[string]string{"partition-by": s.get("partition-by").String(), "partition-time": unit, "zone": zone.String()}, Operator: op})
	rows := weir.NewInput(op, "in", s.rows())
	if unit != "" {
		rows.NeedsEventTime()
	}
	rows.OnTuple(func(r row) error {
		if err := expected.fit(r); err != nil {
			return err
		}
		at = time.Unix(0, op.EventTime()).In(zone)
		return sink.Write(op.Context(), r)
	})
}
