// Package duckdb has DuckDB answer the benchmarks that go from a file to a file.
package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// ErrAbsent is peers.ErrAbsent.
var ErrAbsent = errors.New("not installed")

// Question asks for each key's count and sum of values in tumbling windows, from a file to a file.
type Question struct {
	// Input ends in .csv for CSV with a header, and is otherwise JSON Lines. It starts with the columns ts, key and value.
	Input, Output string
	// Wide says that W5's columns id, region and ok follow those.
	Wide bool
	// Window is a whole number of seconds.
	Window time.Duration
	// Max asks for the greatest value too.
	Max bool
}

// Command answers q with a thread for each core. It writes the columns that "demo aggregate"
// does, but the rows in any order. The format of the output is "csv" or "json".
func (q Question) Command(ctx context.Context, format string) (*exec.Cmd, error) {
	program, err := exec.LookPath("duckdb")
	if err != nil {
		return nil, fmt.Errorf("duckdb is %w: it is not on PATH", ErrAbsent)
	}
	return exec.CommandContext(ctx, program, "-c", q.query(format)), nil
}

func (q Question) query(format string) string {
	aggregates := "count(*) AS count, sum(value)::BIGINT AS sum"
	if q.Max {
		aggregates += ", max(value) AS max"
	}
	return fmt.Sprintf(`SET threads=%d; SET preserve_insertion_order=false; COPY (
		SELECT strftime(epoch_ms(pane * %[2]d), %[3]s) AS window_start, strftime(epoch_ms((pane + 1) * %[2]d), %[3]s) AS window_end, * EXCLUDE (pane)
		FROM (SELECT key, epoch_ms(ts) // %[2]d AS pane, %[4]s FROM %s GROUP BY ALL)
		) TO %s (FORMAT %s)`,
		runtime.GOMAXPROCS(0), q.Window.Milliseconds(), sqlText("%Y-%m-%dT%H:%M:%SZ"), aggregates, q.reader(), sqlText(q.Output), format)
}

// reader gives the types, so that DuckDB does not have to sample the file.
func (q Question) reader() string {
	columns := "ts: 'TIMESTAMP', key: 'VARCHAR', value: 'BIGINT'"
	if filepath.Ext(q.Input) != ".csv" {
		return fmt.Sprintf("read_json(%s, format='newline_delimited', columns={%s})", sqlText(q.Input), columns)
	}
	if q.Wide {
		columns += ", id: 'BIGINT', region: 'VARCHAR', ok: 'BOOLEAN'"
	}
	return fmt.Sprintf("read_csv(%s, header=true, auto_detect=false, columns={%s})", sqlText(q.Input), columns)
}

func sqlText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
