// Package peers runs the benchmark workloads on Apache Flink and DuckDB, where those are installed.
package peers

import (
	"bytes"
	"context"
	_ "embed" // The Flink job is compiled from source where it runs.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weir/weir/bench"
	"github.com/weir/weir/internal/duckdb"
)

// ErrAbsent says that a peer is not installed.
var ErrAbsent = duckdb.ErrAbsent

// DuckDB returns the command that answers W5 over a .jsonl or .csv file, with a
// thread for each core, and writes the rows to output as JSON Lines.
func DuckDB(ctx context.Context, input, output string) (*exec.Cmd, error) {
	return duckdb.Question{Input: input, Output: output, Wide: true, Window: 10 * time.Second, Max: true}.Command(ctx, "json")
}

//go:embed Workloads.java
var flinkJob []byte

// FlinkHas reports whether the Flink job has the workload of that name, such as "W1".
func FlinkHas(workload string) bool {
	return bytes.Contains(flinkJob, []byte(`case "`+workload+`" ->`))
}

// Flink is the DataStream job, compiled against one Flink distribution.
type Flink struct{ dir, jars string }

// CompileFlink compiles the job into dir, an absolute path. It needs a JDK, and Flink's jars in $FLINK_HOME/lib.
func CompileFlink(ctx context.Context, dir string) (Flink, error) {
	home := os.Getenv("FLINK_HOME")
	if home == "" {
		return Flink{}, fmt.Errorf("flink is %w: FLINK_HOME is not set", ErrAbsent)
	}
	if _, err := exec.LookPath("javac"); err != nil {
		return Flink{}, fmt.Errorf("a JDK, which the Flink job needs, is %w: javac is not on PATH", ErrAbsent)
	}
	// The job may be started in another folder.
	home, err := filepath.Abs(home)
	if err != nil {
		return Flink{}, err
	}
	if _, err := os.Stat(filepath.Join(home, "lib")); err != nil {
		return Flink{}, fmt.Errorf("FLINK_HOME must be the folder that holds Flink's lib: %w", err)
	}
	jars, source := filepath.Join(home, "lib", "*"), filepath.Join(dir, "Workloads.java")
	if err := os.WriteFile(source, flinkJob, 0o600); err != nil {
		return Flink{}, err
	}
	if output, err := exec.CommandContext(ctx, "javac", "-proc:none", "-cp", jars, "-d", dir, source).CombinedOutput(); err != nil {
		return Flink{}, fmt.Errorf("compiling the Flink job against %s: %w\n%s", jars, err, output)
	}
	return Flink{dir, jars}, nil
}

// Command returns the command that runs a workload in a local Flink. Input is
// the JSON Lines file for W5. Give what it prints to [ParseFlink].
func (f Flink) Command(ctx context.Context, workload string, events int64, parallelism int, input string) *exec.Cmd {
	return exec.CommandContext(ctx, "java", "-XX:+UseParallelGC", "--add-opens=java.base/java.util=ALL-UNNAMED", "-Djava.io.tmpdir="+f.dir,
		"-cp", f.dir+string(os.PathListSeparator)+f.jars, "Workloads", workload, strconv.FormatInt(events, 10), strconv.Itoa(parallelism), input)
}

// ParseFlink reads the job's answer and its times. They run from the first event
// to the last result, and so leave out the start of the JVM, the cluster and the job.
func ParseFlink(output []byte) (m bench.Measurement, err error) {
	_, result, _ := bytes.Cut(output, []byte("RESULT "))
	if _, err := fmt.Sscanf(string(result), "%d %x %d %d", &m.Rows, &m.Checksum, &m.Wall, &m.CPU); err != nil {
		return m, fmt.Errorf("the Flink job printed no result: %.200q", output)
	}
	return m, nil
}
