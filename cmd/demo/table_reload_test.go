package main

import (
	"strings"
	"testing"
)

// lookUp is follow for a job with a table, and rows that give one result.
// A table is read apart from the rows, so only a result shows that it has been read to its end.
func (j *growingJob) lookUp(args []string, seconds ...int) *process {
	j.t.Helper()
	const header = 1
	j.outLines = max(j.outLines, header) + 1
	return j.follow(args, seconds...)
}

func TestATableIsLoadedAnewOnRequest(t *testing.T) {
	t.Parallel()
	j := newGrowingJob(t)
	const job = `
checkpoints: {dir: state}
operators:
  in: {kind: file-source, path: in.csv, follow: true}
  cities: {kind: file-source, path: cities.csv}
  known: {kind: filter, where: name != ""}
  regions: {kind: lookup, on: {city: name}}
  out: {kind: file-sink, path: out.csv, columns: [ts, region]}
  rejects: {kind: file-sink, path: rejects.jsonl}
connections: [in -> regions -> out, cities -> known -> regions.table, in.errors -> rejects]
%s`
	const dropped = "dropped: [cities, known, regions]"
	table := func(rows string) { writeFile(t, []byte("name,region\n"+rows), j.dir, "cities.csv") }
	run, upgrade := []string{"run", "p.yaml"}, []string{"run", "p.yaml", "--upgrade"}
	writePipeline(t, j.dir, "p.yaml", job, "")
	table("Lima,south\n")
	j.lookUp(run, 1)

	table("Lima,south\nOslo,north\n")
	expectSaid(t, j.lookUp(run, 2), "warning: cities.csv has grown", dropped, "--upgrade")
	writePipeline(t, j.dir, "p.yaml", job, dropped)
	j.lookUp(upgrade, 3)

	table("Oslo,east\n")
	expectSaid(t, runDemo(t, j.dir, 1, run...), "cities.csv changed", dropped, "--upgrade")
	j.lookUp(upgrade, 4)
	if said := j.lookUp(upgrade, 5).stderr.String(); strings.Contains(said, "upgraded") || strings.Contains(said, "warning") {
		t.Errorf("with the same table, it said:\n%s", said)
	}
	j.wrote("out.csv", "ts,region\n1,\n2,\n3,north\n4,east\n5,east\n")
}

func TestAQuerySaysThatItKeepsItsTable(t *testing.T) {
	t.Parallel()
	j := newGrowingJob(t)
	query := changingQuery("--window 10s --lookup cities.csv --on city=name --out out.csv --follow")
	writeFile(t, []byte("name\nLima\n"), j.dir, "cities.csv")
	j.lookUp(query, 1, 11)
	writeFile(t, []byte("name\nLima\nOslo\n"), j.dir, "cities.csv")
	expectSaid(t, j.lookUp(query, 21), "warning: cities.csv has grown", "keeps the table")
	writeFile(t, []byte("name\nOslo\n"), j.dir, "cities.csv")
	expectSaid(t, runDemo(t, j.dir, 1, query...), "cities.csv changed", "keeps the table")
}
