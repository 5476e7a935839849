package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/durations"
)

// summarize accounts for every row of the job, and reports whether some late or unreadable one went to no file.
func (j *job) summarize(report weir.Report) (leftOut bool) {
	read := report.Operator(opRead).Out("out") + report.Operator(opRead).Failed
	line := fmt.Sprintf("%s read, %s, %d late, %d unreadable",
		cli.Counted(read, "row"), cli.Counted(report.Operator(opResults).In(), "result"), j.lateRows.Count, j.unreadable.Count)
	if j.where != "" {
		line += fmt.Sprintf(", %d filtered out", report.Operator(opWhere).Dropped["filtered"])
	}
	j.say("%s", line)
	if j.lookupFile != "" {
		if unmatched := j.built.Unmatched(opLookup); unmatched.Count > 0 {
			j.say("%s unmatched in %s, and counted without its columns: %s", cli.Counted(unmatched.Count, "row"), j.lookupFile, unmatched.Lines(len(j.inputs) > 1))
		}
	}

	times, windows := report.Operator(opTime), report.Operator(opWindow)
	if j.lateRows.Count > 0 {
		j.say("late: %s; %s", j.lateRows.Lines(len(j.inputs) > 1), destination(j.late, "--late"))
		j.say("  with --lag %s no row is behind the watermark", durations.Format(times.SmallestLag))
	}
	if j.unreadable.Count > 0 {
		j.say("unreadable: %s; %s", j.unreadable.Lines(len(j.inputs) > 1), destination(j.rejects, "--rejects"))
		for _, p := range j.unreadable.First {
			j.say("  %s:%d: %s", p.Input, p.Line, p.Reason)
		}
	}
	if times.Strays > 0 {
		j.say("%s beyond --max-jump: counted, but the watermark did not follow", cli.Counted(times.Strays, "stray row"))
	}
	j.noteAlignment()
	for _, reason := range slices.Sorted(maps.Keys(windows.Dropped)) {
		if n := windows.Dropped[reason]; n > 0 {
			j.say("%s dropped by the window: %s", cli.Counted(n, "row"), reason)
		}
	}
	return j.lateRows.Count > 0 && j.late == "" || j.unreadable.Count > 0 && j.rejects == ""
}

// noteAlignment says so where the windows could start at the zone's midnight, but do not.
func (j *job) noteAlignment() {
	aligned := j.spec.AlignedTo(j.location)
	if !j.given("window") || j.align != "" || j.offset != "" || aligned.Validate() != nil {
		return
	}
	// Winter and summer of a year whose rules are known, so that the note does not depend on the day of the run.
	for _, month := range []time.Month{time.January, time.July} {
		at := time.Date(2025, month, 1, 0, 0, 0, 0, time.UTC).UnixNano()
		asItIs, _ := j.spec.After(at)
		if fromMidnight, _ := aligned.After(at); asItIs != fromMidnight {
			j.say("note: the windows are counted from midnight in UTC; --align zone would count them from midnight in %s", j.zone)
			return
		}
	}
}

func destination(path, flag string) string {
	if path == "" {
		return "left out (" + flag + " FILE would keep them)"
	}
	return "written to " + path
}

func (j *job) say(format string, args ...any) { cli.Say(j.stderr, format, args...) }
