package benchmark

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/bench"
	"github.com/weir/weir/cmd/demo/internal/aggregate"
	"github.com/weir/weir/cmd/demo/internal/pipefile"
	"github.com/weir/weir/internal/duckdb"
)

// fileJob is a question with the rows to ask it of. Wide rows have W5's short keys, and the others UUIDs.
type fileJob struct {
	duckdb.Question
	keys  int64
	event func(i, keys int64) bench.Event
	// lag is the value of --lag, or empty for none.
	lag string
	// more has further flags for "demo aggregate".
	more []string
	// asFile says that the question is a pipeline file, as a user would write it.
	asFile bool
	known  map[int64]bench.Digest // by number of events
}

const pipelineName = "question.yaml"

// command returns the command that asks the question in the current folder, with more flags.
func (j *fileJob) command(flags ...string) (*cobra.Command, error) {
	if !j.asFile {
		cmd := aggregate.Command()
		cmd.SetArgs(append(j.arguments(), flags...))
		return cmd, nil
	}
	cmd := pipefile.RunCommand()
	cmd.SetArgs(append([]string{pipelineName}, flags...))
	return cmd, os.WriteFile(pipelineName, fmt.Appendf(nil, `version: 1
operators:
  rows: {kind: file-source, path: %s}
  time: {kind: event-time, column: ts, lag: %s}
  totals: {kind: aggregate, window: {size: %v}, by: key, compute: {count: count(), sum: sum(value), max: max(value)}}
  results: {kind: file-sink, path: %s}
connections:
  - rows -> time -> totals -> results
`, j.Input, j.lag, j.Window, j.Output), 0o600)
}

// arguments asks "demo aggregate" the question.
func (j *fileJob) arguments() []string {
	args := []string{j.Input, "--out", j.Output, "--time", "ts", "--window", fmt.Sprintf("%.0fs", j.Window.Seconds()),
		"--by", "key", "--agg", "count=count()", "--agg", "sum=sum(value)"}
	if j.Max {
		args = append(args, "--agg", "max=max(value)")
	}
	if j.lag != "" {
		args = append(args, "--lag", j.lag)
	}
	return append(args, j.more...)
}

// mix is SplitMix64, from which package bench draws its events.
func mix(z uint64) uint64 {
	z += 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// ordinaryEvent is that of O1 to O6: one a millisecond, each up to 20 ms out of order.
func ordinaryEvent(i, keys int64) bench.Event {
	e := bench.Generate(i, keys)
	e.Time = 1_700_000_000_000 + i - int64(mix(uint64(i))>>16&0xFFFF%21)
	return e
}

// eventInTurn gives each key an event before any has a second.
func eventInTurn(i, keys int64) bench.Event {
	e := ordinaryEvent(i, keys)
	e.Key = i % keys
	return e
}

func uuid(id, keys int64) string {
	high, low := mix(uint64(id)), mix(uint64(id+keys))
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", high>>32, high>>16&0xFFFF, high&0xFFFF, low>>48, low&(1<<48-1))
}

func isCSV(path string) bool { return filepath.Ext(path) == ".csv" }

func (j *fileJob) writeInput(to io.Writer, events int64) error {
	header, line := "ts,key,value\n", "%s,%s,%d\n"
	switch {
	case !isCSV(j.Input):
		header, line = "", `{"ts":"%s","key":"k%d","value":%d,"id":%d,"region":"region-%d","ok":%t}`+"\n"
	case j.Wide:
		header, line = "ts,key,value,id,region,ok\n", "%s,k%d,%d,%d,region-%d,%t\n"
	}
	out := bufio.NewWriterSize(to, 1<<20)
	_, err := out.WriteString(header)
	for i := int64(0); i < events && err == nil; i++ {
		e := j.event(i, j.keys)
		ts := time.UnixMilli(e.Time).UTC().Format("2006-01-02T15:04:05.000Z")
		if j.Wide {
			_, err = fmt.Fprintf(out, line, ts, e.Key, e.Value, i, i%8, i%10 != 0)
		} else {
			_, err = fmt.Fprintf(out, line, ts, uuid(e.Key, j.keys), e.Value)
		}
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// resultRow is one row of an engine's output.
type resultRow struct {
	Start           time.Time `json:"window_start"`
	End             time.Time `json:"window_end"`
	Key             string
	Count, Sum, Max int64
}

// digestOutput takes the checksum of the results from their file in dir.
func (j *fileJob) digestOutput(dir string) (digest bench.Digest, err error) {
	file, err := os.Open(filepath.Join(dir, j.Output))
	if err != nil {
		return digest, err
	}
	defer file.Close()
	read := jsonResults(file)
	if isCSV(j.Output) {
		read = csvResults(file)
	}
	for err == nil {
		var row resultRow
		if err = read(&row); err == nil {
			err = j.add(&digest, row)
		}
	}
	if errors.Is(err, io.EOF) {
		return digest, nil
	}
	return digest, fmt.Errorf("%s: %w", file.Name(), err)
}

// add counts a row by its key, start and aggregates. A short key counts as its number, and a UUID as all its text.
func (j *fileJob) add(digest *bench.Digest, row resultRow) error {
	if size := row.End.Sub(row.Start); size != j.Window {
		return fmt.Errorf("%w: a window of key %q lasts %v", bench.ErrWrongAnswer, row.Key, size)
	}
	if j.Wide {
		key, err := strconv.ParseInt(strings.TrimPrefix(row.Key, "k"), 10, 64)
		digest.Add(key, row.Start.UnixMilli(), row.Count, row.Sum, row.Max)
		return err
	}
	var fields []int64
	for rest := row.Key; rest != ""; {
		var word [8]byte
		rest = rest[copy(word[:], rest):]
		fields = append(fields, int64(binary.LittleEndian.Uint64(word[:])))
	}
	digest.Add(append(fields, row.Start.UnixMilli(), row.Count, row.Sum)...)
	return nil
}

func jsonResults(from io.Reader) func(*resultRow) error {
	rows := json.NewDecoder(from)
	return func(row *resultRow) error { return rows.Decode(row) }
}

// csvResults reads the columns window_start, window_end, key, count and sum.
func csvResults(from io.Reader) func(*resultRow) error {
	rows := csv.NewReader(from)
	rows.FieldsPerRecord = 5
	_, headerErr := rows.Read()
	return func(row *resultRow) error {
		cells, err := rows.Read()
		if err = cmp.Or(headerErr, err); err != nil {
			return err
		}
		var errs [4]error
		row.Start, errs[0] = time.Parse(time.RFC3339, cells[0])
		row.End, errs[1] = time.Parse(time.RFC3339, cells[1])
		row.Key = cells[2]
		row.Count, errs[2] = strconv.ParseInt(cells[3], 10, 64)
		row.Sum, errs[3] = strconv.ParseInt(cells[4], 10, 64)
		return errors.Join(errs[:]...)
	}
}

func (j fileJob) duckDB(ctx context.Context) (*exec.Cmd, error) {
	if filepath.Ext(j.Output) == ".csv" {
		return j.Command(ctx, "csv")
	}
	return j.Command(ctx, "json")
}
