package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func same[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Fatalf("(-want +got):\n%s", diff)
	}
}

func write(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	must(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func appendTo(tb testing.TB, path, text string) {
	tb.Helper()
	f, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	must(tb, err)
	_, err = f.WriteString(text)
	must(tb, errors.Join(err, f.Close()))
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

func encoded(e encoding.Encoding, text string) string {
	text, _ = e.NewEncoder().String(text)
	return text
}

func utf16LE(text string) string {
	return encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)
}

// sales reads the fields ts, city and amount into one line of text each.
func sales(paths ...string) *Source[string] {
	fields := []Field{{Name: "ts", Time: true}, {Name: "city"}, {Name: "amount"}}
	return Project(fields, func() Decoder[string] {
		return func(r *Record, line *string) error {
			t, timeErr := r.Time(0)
			amount, amountErr := r.Float(2)
			*line = fmt.Sprintf("%s|%s|%v", time.Unix(0, t).UTC().Format(time.RFC3339Nano), r.Value(1), amount)
			return errors.Join(timeErr, amountErr)
		}
	}, paths...)
}

// driver reads a source as a pipeline does: in turns of capacity rows, from the split that has had fewest.
type driver[T any] struct {
	source   *Source[T]
	capacity int
	given    []int
	ended    []bool

	values     []T
	unreadable []weir.Unreadable
	markers    int
}

func (d *driver[T]) read(ctx context.Context) error {
	if d.given == nil {
		d.given, d.ended = make([]int, len(d.source.Splits())), make([]bool, len(d.source.Splits()))
	}
	fetch := weir.Fetch[T]{}
	for i, ended := range d.ended {
		if !ended {
			fetch.Order = append(fetch.Order, i)
		}
	}
	slices.SortStableFunc(fetch.Order, func(a, b int) int { return d.given[a]/d.capacity - d.given[b]/d.capacity })
	room := d.capacity
	if len(fetch.Order) > 0 {
		room -= d.given[fetch.Order[0]] % d.capacity
	}
	fetch.Values = make([]T, 0, room)
	err := d.source.Read(ctx, &fetch)
	d.values, d.unreadable = append(d.values, fetch.Values...), append(d.unreadable, fetch.Unreadable...)
	d.given[fetch.Split] += len(fetch.Values)
	d.ended[fetch.Split] = d.ended[fetch.Split] || fetch.SplitEnded
	if fetch.Marker {
		d.markers++
	}
	return err
}

// finish opens the source, reads it to its end and closes it.
func (d *driver[T]) finish(ctx context.Context) error {
	err := d.source.Open(ctx)
	for err == nil {
		err = d.read(ctx)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, d.source.Close())
}

func (d *driver[T]) badLines() (lines []int64) {
	for _, row := range d.unreadable {
		lines = append(lines, row.Position)
	}
	return lines
}

func tryAll[T any](tb testing.TB, s *Source[T]) (*driver[T], error) {
	d := &driver[T]{source: s, capacity: 64}
	return d, d.finish(tb.Context())
}

func readAll[T any](tb testing.TB, s *Source[T]) *driver[T] {
	tb.Helper()
	d, err := tryAll(tb, s)
	must(tb, err)
	return d
}

// picking reads the fields into one line of text each. A field whose name ends in @ is a time, which it writes in UTC.
func picking(path string, names ...string) *Source[string] {
	var fields []Field
	for _, name := range names {
		name, timed := strings.CutSuffix(name, "@")
		fields = append(fields, Field{Name: name, Time: timed})
	}
	return Project(fields, func() Decoder[string] {
		return func(r *Record, line *string) error {
			var cells []string
			for i, v := range r.Values() {
				cells = append(cells, strings.Clone(v.String()))
				if fields[i].Time {
					_, _ = r.Time(i) // asking twice must change nothing
					t, err := r.Time(i)
					if err != nil {
						return err
					}
					cells[i] = time.Unix(0, t).UTC().Format("2006-01-02 15:04:05.999")
				}
			}
			*line = strings.Join(cells, "|")
			return nil
		}
	}, path)
}

// everyWay reads a file in one block, in tiny ones, and resuming after each read. All must agree.
func everyWay(t *testing.T, text string, names []string, options ...Option) (*driver[string], error) {
	t.Helper()
	path := write(t, "data", text)
	open := func(blockSize int) *Source[string] {
		s := picking(path, names...).With(options...)
		s.blockSize = blockSize
		return s
	}
	outcome := func(d *driver[string], err error) string {
		return fmt.Sprintf("%q\n%v\n%v\n%q", d.values, d.unreadable, err, d.source.Warnings())
	}
	want, wantErr := tryAll(t, open(0))
	same(t, outcome(tryAll(t, open(7+len(text)/200))), outcome(want, wantErr))

	got := &driver[string]{source: open(0), capacity: 1 + len(text)/400}
	var err error
	for step := 0; err == nil; step++ {
		err = got.source.Open(t.Context())
		if err != nil {
			break
		}
		err = got.read(t.Context())
		saved := snapshot(t, got.source)
		must(t, got.source.Close())
		got.source = open(step % 3 * (40 + len(text)/100))
		must(t, got.source.Restore(saved))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	same(t, outcome(got, err), outcome(want, wantErr))
	return want, wantErr
}

// reading is an input with what it gives: rows, the words of each unreadable row's reason, or those of the error that ends the run.
type reading struct {
	text, fields string
	option       Option
	rows, bad    []string
	fails        string
}

func checkReadings(t *testing.T, cases map[string]reading) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			d, err := everyWay(t, c.text, strings.Split(c.fields, ";"), c.option)
			if c.fails != "" {
				if err == nil || !strings.Contains(err.Error(), c.fails) {
					t.Fatalf("got %q and %v, want %q", d.values, err, c.fails)
				}
				return
			}
			must(t, err)
			if !slices.EqualFunc(d.unreadable, c.bad, func(row weir.Unreadable, words string) bool { return strings.Contains(row.Err.Error(), words) }) {
				t.Fatalf("unreadable: got %v, want %q", d.unreadable, c.bad)
			}
			same(t, d.values, c.rows)
		})
	}
}
