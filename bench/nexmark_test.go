package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Runs of seed 0 also check their digest, so this confirms the answers on record.
func TestNexmarkTablesEqualDuckDBs(t *testing.T) {
	if _, err := exec.LookPath("duckdb"); err != nil || underRaceDetector() {
		t.Skip("it needs duckdb on PATH, and no race detector")
	}
	jobs := []Job{{Events: 100_000}, {Events: 130_000, Seed: 7, Shards: 3}}
	if os.Getenv("WEIR_LONG_TESTS") == "1" {
		jobs = append(jobs, Job{Events: million})
	}
	answers, err := os.ReadFile("testdata/nexmark.sql")
	if err != nil {
		t.Fatal(err)
	}
	for _, job := range jobs {
		dir := t.TempDir()
		if err := WriteNexmarkInput(t.Context(), job, dir); err != nil {
			t.Fatal(err)
		}
		// As tables, each file is read once and each answer is worked out once.
		script := strings.ReplaceAll(string(answers), "create view", "create table")
		for _, w := range nexmarkWorkloads() {
			writeTableOf(t, w, job, filepath.Join(dir, w.Name+".csv"))
			script += fmt.Sprintf(`create table got as from %[1]s limit 0; copy got from '%[1]s.csv' (header);
				select '%[1]s' where (select string_agg(column_name) from (describe %[1]s)) = (select * from read_csv('%[1]s.csv', header = false, delim = '|') limit 1)
				and exists (from got) and not exists ((from %[1]s except all from got) union all (from got except all from %[1]s)); drop table got; drop table %[1]s;`, w.Name)
		}
		duckDB := exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-bail")
		duckDB.Dir, duckDB.Stdin = dir, strings.NewReader(script)
		agreeing, err := duckDB.CombinedOutput()
		if names := strings.Fields(string(agreeing)); err != nil || len(names) != 23 {
			t.Errorf("%+v: only these tables agree: %v, %v", job, names, err)
		}
	}
}

func writeTableOf(t *testing.T, w Workload, job Job, path string) {
	table, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	job.Engine, job.Table = Weir, table
	_, err = w.Run(t.Context(), job)
	if err = errors.Join(err, table.Close()); err != nil {
		t.Fatal(err)
	}
}
