package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// growingJob is a directory whose in.csv grows between the runs of a job that changes.
type growingJob struct {
	t        *testing.T
	dir      string
	text     string
	suspends int
	// outLines is how many lines out.csv must have before a run is interrupted.
	outLines int
}

func newGrowingJob(t *testing.T) *growingJob {
	return &growingJob{t: t, dir: t.TempDir(), text: "ts,city,price,tip\n"}
}

// add appends a row at each of the seconds, with a price of 1 and a tip of 100.
func (j *growingJob) add(seconds ...int) {
	for _, second := range seconds {
		j.text += fmt.Sprintf("%d,Oslo,1,100\n", second)
	}
	writeFile(j.t, []byte(j.text), j.dir, "in.csv")
}

// follow adds rows and runs a job that follows the file, until an unreadable row shows that it has read them.
func (j *growingJob) follow(args []string, seconds ...int) *process {
	j.t.Helper()
	j.add(seconds...)
	j.text, j.suspends = j.text+"one,cell,too,many,here\n", j.suspends+1
	j.add()
	p := newProcess(j.t, j.dir, args...)
	must(j.t, p.Start())
	exited := make(chan int, 1)
	go func() { exited <- exitCode(p.Wait()) }()
	if code := signalWhen(p, exited, os.Interrupt, func() bool {
		return j.lines("rejects.jsonl") >= j.suspends && j.lines("out.csv") >= j.outLines
	}); code != 130 {
		j.t.Fatalf("exit code %d\n%s", code, &p.stderr)
	}
	return p
}

func (j *growingJob) lines(name string) int {
	text, _ := os.ReadFile(filepath.Join(j.dir, name)) // it may not be there yet
	return strings.Count(string(text), "\n")
}

func (j *growingJob) wrote(name, want string) {
	j.t.Helper()
	if got := strings.NewReplacer("1970-01-01T00:00:", "", "1970-01-01T00:", "", "Z", "", "window_", "").Replace(readFile(j.t, j.dir, name)); got != want {
		j.t.Errorf("%s is\n%swant\n%s", name, got, want)
	}
}

// foretell checks what a dry run lists, and that it changes no file. It returns the list.
func (j *growingJob) foretell(args []string, lines ...string) string {
	j.t.Helper()
	before := j.files()
	list := runDemo(j.t, j.dir, 0, append(slices.Clip(args), "--dry-run")...).stdout.String()
	changes := slices.DeleteFunc(strings.Split(strings.TrimSpace(list), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "kept") && !strings.Contains(line, ":")
	})
	if !slices.Equal(changes, lines) {
		j.t.Errorf("the dry run lists\n%s", list)
	}
	if after := j.files(); after != before {
		j.t.Errorf("the dry run changed\n%s\nto\n%s", before, after)
	}
	return list
}

func (j *growingJob) files() (all string) {
	for _, pattern := range []string{"*.*", "state/*"} {
		paths, _ := filepath.Glob(filepath.Join(j.dir, pattern))
		for _, path := range paths {
			all += fmt.Sprintf("%s %q\n", path, readFile(j.t, path))
		}
	}
	return all
}

func changingQuery(flags string) []string {
	return strings.Fields("aggregate in.csv --time ts --time-format s --lag 0 --by city --state state --rejects rejects.jsonl " + flags)
}

func TestNoColumnIsComputedFromAnAggregateThatWasAddedTooLate(t *testing.T) {
	t.Parallel()
	j := newGrowingJob(t)
	j.follow(changingQuery("--window 10s --agg p=sum(price) --out one.csv --follow"), 1)
	j.add(2, 11)
	runDemo(t, j.dir, 0, changingQuery("--window 10s --agg p=sum(price) --agg m=max(tip) --agg high=m>15 --agg n=count()??0 --agg c=count(price)??0 "+
		"--agg a=coalesce(avg(tip),0) --agg s=coalesce(sum(tip),0) --agg least=min(price)??0 --agg kept=p>1 --out two.csv --upgrade")...)
	j.wrote("two.csv", "start,end,city,p,m,high,n,c,a,s,least,kept\n00,10,Oslo,2,,,,,,,,true\n10,20,Oslo,1,100,true,1,1,100,100,1,false\n")
}

func TestAQueryGainsAndLosesAggregates(t *testing.T) {
	t.Parallel()
	j := newGrowingJob(t)
	j.follow(changingQuery("--window 10s --agg p=sum(price) --agg t=sum(tip) --agg last(city) --out one.csv --follow"), 1, 11)
	j.follow(changingQuery("--window 10s --agg last(city) --agg t=sum(tip) --agg p=sum(price) --out one.csv --follow"), 12, 21)
	j.wrote("one.csv", "start,end,city,p,t,last(city)\n00,10,Oslo,1,100,Oslo\n10,20,Oslo,2,200,Oslo\n")

	second := "--window 10s --agg n=count() --agg t=sum(tip) --agg m=max(tip) --agg a=avg(price) --agg c=count(tip) --agg r=sum(tip)/count()"
	expectSaid(t, runDemo(t, j.dir, 1, changingQuery(second+" --out two.csv")...), "--agg was", "add --upgrade")
	expectSaid(t, runDemo(t, j.dir, 1, changingQuery(second+" --out one.csv --upgrade")...), "the columns of one.csv", "new file")
	upgrade := changingQuery(second + " --out two.csv --upgrade --follow")
	list := j.foretell(upgrade,
		`changed        read: --agg was "last(city)" "t=sum(tip)" "p=sum(price)" and is now "n=count()" "t=sum(tip)" "m=max(tip)" "a=avg(price)" "c=count(tip)" "r=sum(tip)/count()"`,
		"changed        read: --out was one.csv and is now two.csv",
		"kept           window: aggregate sum(tip)",
		"started empty  window: aggregate max(tip)",
		"started empty  window: aggregate count(tip)",
		"started empty  window: aggregate count()",
		"started empty  window: aggregate avg(price)",
		"dropped        window: aggregate sum(price)",
		"dropped        window: aggregate last(city)",
		"started empty  results: file two.csv")
	expectSaid(t, j.follow(upgrade, 22), list, "checkpoint 3 is kept")
	j.follow(changingQuery(second+" --out two.csv --follow"), 23, 31, 41)
	j.wrote("two.csv", "start,end,city,n,t,m,a,c,r\n20,30,Oslo,,300,,,,\n30,40,Oslo,1,100,100,1,1,100\n")

	if shown := runDemo(t, j.dir, 0, "checkpoint", "state", "--roll-back", "3", "--json").stdout.String(); !strings.Contains(shown, `"kept":[3]`) {
		t.Errorf("the state is shown as %s", shown)
	}
	runDemo(t, j.dir, 0, changingQuery("--window 10s --agg p=sum(price) --agg t=sum(tip) --agg last(city) --out one.csv")...)
	j.wrote("one.csv", "start,end,city,p,t,last(city)\n00,10,Oslo,1,100,Oslo\n10,20,Oslo,2,200,Oslo\n20,30,Oslo,3,300,Oslo\n30,40,Oslo,1,100,Oslo\n40,50,Oslo,1,100,Oslo\n")
	runDemo(t, j.dir, 0, "checkpoint", "state", "--remove", "3")
	expectSaid(t, runDemo(t, j.dir, 1, "checkpoint", "state", "--roll-back", "3"), "keeps []")
}

func TestAQueryChangesItsWindowOnlyByDroppingIt(t *testing.T) {
	t.Parallel()
	j := newGrowingJob(t)
	j.follow(changingQuery("--window 10s --top 1 --rank count --out one.jsonl --follow"), 1, 11)
	expectSaid(t, runDemo(t, j.dir, 1, changingQuery("--window 10s --out one.jsonl --upgrade")...), "the columns of one.jsonl")
	expectSaid(t, runDemo(t, j.dir, 1, changingQuery("--window 20s --out two.csv --upgrade")...), "--window was", "--drop window")
	expectSaid(t, runDemo(t, j.dir, 2, changingQuery("--window 20s --out two.csv --drop window")...), "needs --upgrade")
	dropping := changingQuery("--window 20s --out two.csv --upgrade --drop window --follow")
	j.follow(dropping, 12, 21)
	j.follow(dropping, 22, 41)
	j.wrote("two.csv", "start,end,city,count\n00,20,Oslo,\n20,40,Oslo,2\n")

	j.add(42, 61)
	runDemo(t, j.dir, 0, changingQuery("--window 30s --mark-partial --out three.csv --upgrade --drop window")...)
	j.wrote("three.csv", "start,end,city,count,partial\n30,01:00,Oslo,1,true\n01:00,01:30,Oslo,1,false\n")
}

func TestRowsThatWaitForTheirStepKeepTheirArguments(t *testing.T) {
	t.Parallel()
	const job = `
operators:
  rows: {kind: file-source, path: in.csv, follow: true}
  bad: {kind: file-sink, path: rejects.jsonl}
  time: {kind: event-time, column: ts, time-format: s, lag: 15s}
  latest: {kind: latest, by: ts, every: 10s}
  early: {kind: aggregate, window: {size: 1m}, emit-every: 10s, compute: {%s}}
  running: {kind: running, every: 10s, compute: {%s}}
  changing: {kind: running, every: 10s, compute: {%s}}
  out1: {kind: file-sink, path: early.csv, columns: [p, t]}
  out2: {kind: file-sink, path: running.csv, columns: [op, p, t]}
  out3: {kind: file-sink, path: changing.csv, columns: [op, p, t]}
connections: [rows -> time, rows.errors -> bad, time -> early -> out1, time -> running -> out2, time -> latest -> changing -> out3]`
	const first, swapped, more = "p: sum(price), t: sum(tip)", "t: sum(tip), p: sum(price)", "p: sum(price), t: sum(tip), a: sum(price*tip)"
	j, run := newGrowingJob(t), []string{"run", "job.yaml", "--state", "state"}
	writePipeline(t, j.dir, "job.yaml", job, first, first, first)
	j.follow(run, 1, 21, 31)
	for name, computed := range map[string][]any{"early": {more, first, first}, "running": {first, more, first}, "changing": {first, first, more}} {
		writePipeline(t, j.dir, "job.yaml", job, computed...)
		expectSaid(t, runDemo(t, j.dir, 1, append(slices.Clip(run), "--upgrade")...), name, "only the former")
	}
	writePipeline(t, j.dir, "job.yaml", job, swapped, swapped, swapped)
	j.follow(run, 56)
	j.wrote("early.csv", "p,t\n1,100\n2,200\n3,300\n")
	for _, name := range []string{"running.csv", "changing.csv"} {
		j.wrote(name, "op,p,t\ninsert,1,100\nreplace,2,200\nreplace,3,300\n")
	}
}

func TestASlidingQueryGainsAnAggregate(t *testing.T) {
	t.Parallel()
	j := newGrowingJob(t)
	j.follow(changingQuery("--spl sliding,count(3) --agg p=sum(price) --out one.csv --follow"), 1, 2, 3)
	j.add(4, 5, 6)
	runDemo(t, j.dir, 0, changingQuery("--spl sliding,count(3) --agg t=sum(tip) --agg p=sum(price) --out two.csv --upgrade")...)
	j.wrote("two.csv", "city,t,p\nOslo,,3\nOslo,,3\nOslo,300,3\n")
}

func TestAVersion1QueryLearnsItsNamesBeforeItsAggregatesChange(t *testing.T) {
	dir := copyGoldenState(t, goldenSuspendedQuery, goldenHalf, nil)
	args := goldenQuery("--upgrade", "--out", "new.csv")
	args[slices.Index(args, "sum(price)")] = "sum(ts)"
	expectSaid(t, runDemo(t, dir, 1, args...), "resume once with them as they were")
	expectSaid(t, runDemo(t, dir, 0, goldenQuery("--dry-run")...), "nothing to upgrade")
}

func TestAPipelineFileIsUpgraded(t *testing.T) {
	t.Parallel()
	const job = `
operators:
  rows: {kind: file-source, path: in.csv, follow: true}
  bad: {kind: file-sink, path: rejects.jsonl}
  time: {kind: event-time, column: ts, time-format: s, lag: 0s}
%s
connections: [rows -> time, rows.errors -> bad, %s]
%s`
	j, run := newGrowingJob(t), []string{"run", "job.yaml", "--state", "state"}
	upgrade := append(slices.Clip(run), "--upgrade")
	writePipeline(t, j.dir, "job.yaml", job, `
  totals: {kind: aggregate, window: {size: 10s}, compute: {p: sum(price), t: sum(tip)}}
  unique: {kind: deduplicate, by: city, within-rows: 5}
  out: {kind: file-sink, path: one.csv}
  none: {kind: discard}`, "time -> totals -> out, rows -> unique -> none", "")
	j.follow(run, 1, 11)

	second := func(renamed, dropped string) {
		writePipeline(t, j.dir, "job.yaml", job, `
  sums: {kind: aggregate, window: {size: 10s}, compute: {n: count(), t: sum(tip)}`+renamed+`}
  counts: {kind: aggregate, window: {size: 10s}, mark-partial: true}
  out: {kind: file-sink, path: two.csv}
  more: {kind: file-sink, path: more.csv}`, "time -> sums -> out, time -> counts -> more", dropped)
	}
	second("", "")
	expectSaid(t, runDemo(t, j.dir, 1, run...), "add --upgrade")
	expectSaid(t, runDemo(t, j.dir, 1, upgrade...), `"totals": it has saved state`, `"unique": it has saved state`, "renamed-from", "dropped")
	second(", renamed-from: totals", "dropped: [unique]")
	list := j.foretell(upgrade,
		"changed        sums: name, from totals",
		"kept           sums: aggregate sum(tip)",
		"started empty  sums: aggregate count()",
		"dropped        sums: aggregate sum(price)",
		"changed        sums: compute was [p: sum(price), t: sum(tip)] and is now [n: count(), t: sum(tip)]",
		"changed        sums/unreadable: name, from totals/unreadable",
		"started empty  counts",
		"started empty  counts/unreadable",
		"started empty  out: file two.csv",
		"started empty  more",
		"dropped        unique")
	expectSaid(t, j.follow(upgrade, 12), list)
	j.follow(upgrade, 13, 21, 31)
	j.wrote("one.csv", "start,end,p,t\n00,10,1,100\n")
	j.wrote("two.csv", "start,end,n,t\n10,20,,300\n20,30,1,100\n")
	j.wrote("more.csv", "start,end,count,partial\n10,20,2,true\n20,30,1,false\n")
}
