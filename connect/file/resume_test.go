package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "%d,\"é\n%d\",%d\n", i, i, i)
		if i%7 == 3 {
			text.WriteString("broken\n")
		}
	}
	return text.String()
}

const salesHeader = "ts,city,amount\n"

func snapshot(t *testing.T, s interface{ Snapshot() ([]byte, error) }) []byte {
	t.Helper()
	data, err := s.Snapshot()
	must(t, err)
	return data
}

func TestResumeAfterEveryReadChangesNothing(t *testing.T) {
	text := "Title\n" + salesHeader + numbered(0, 25)
	paths := []string{
		write(t, "plain", "\ufeff"+text), write(t, "gzip", gzipped(text)), write(t, "zstd", zstded(text)), write(t, "wide", utf16LE(text)),
		write(t, "array", "["+strings.Repeat(pretty(first)+",\n", 9)+second+"]"), write(t, "empty", ""),
	}
	options := Markers()
	want := &driver[string]{source: sales(paths...).With(options), capacity: 4}
	must(t, want.finish(t.Context()))

	got := &driver[string]{source: sales(paths...).With(options), capacity: 4}
	for step, err := 0, error(nil); !errors.Is(err, io.EOF); step++ {
		must(t, err)
		got.source.blockSize = 10 + 3*step
		must(t, got.source.Open(t.Context()))
		err = got.read(t.Context())
		saved := snapshot(t, got.source)
		// What is read after the snapshot must come again.
		_ = (&driver[string]{source: got.source, capacity: 9}).read(t.Context())
		must(t, got.source.Close())
		if step%2 == 0 {
			got.source = sales(paths...).With(options)
		}
		must(t, got.source.Restore(saved))
	}
	same(t, len(want.values), 110)
	same(t, got.values, want.values)
	same(t, fmt.Sprint(got.unreadable, got.markers), fmt.Sprint(want.unreadable, want.markers))
}

func TestGrownInputResumesWithItsFirstDecisions(t *testing.T) {
	path := write(t, "a.csv", salesHeader+"1629299783000,a,1")
	saved := snapshot(t, readAll(t, sales(path)).source)
	appendTo(t, path, "\n1000,b,2\n2000,c,3\n")
	s := sales(path)
	must(t, s.Restore(saved))
	same(t, readAll(t, s).values, []string{"1970-01-01T00:00:01Z|b|2", "1970-01-01T00:00:02Z|c|3"})
}

func TestGrowthAfterTheEndIsAWarning(t *testing.T) {
	text := salesHeader + "1,a,1\n"
	for name, content := range map[string]string{
		"plain": text, "no line end": strings.TrimSpace(text), "blank lines": text + "\n\r\n", "broken": text + "broken\n", "gzip": gzipped(text),
		"wide": utf16LE(text), "array": "[" + first + "]\n\n", "header": salesHeader, "empty": "",
	} {
		path := write(t, name, content)
		s := sales(path)
		must(t, s.Restore(snapshot(t, readAll(t, sales(path)).source)))
		if warnings := s.Warnings(); warnings != nil {
			t.Errorf("%s has not grown, but: %q", name, warnings)
		}
	}
	path := write(t, "a.csv", text)
	saved, s := snapshot(t, readAll(t, sales(path)).source), sales(path)
	appendTo(t, path, "2,b,2\n")
	must(t, s.Restore(saved))
	same(t, s.Warnings(), []string{path + " has grown since it was read to its end, and the new rows are not read"})
}

func TestChangedInputIsRefusedByName(t *testing.T) {
	text := salesHeader + numbered(0, 9) + "9,a,1"
	path := write(t, "a.csv", text)
	saved := snapshot(t, readAll(t, sales(path)).source)
	for want, c := range map[string]struct {
		text   string
		source *Source[string]
	}{
		"is shorter":        {text[:30], sales(path)},
		"are different":     {swap(text, "5", "6"), sales(path)},
		"has become longer": {text + "0\n", sales(path)},
		"number of inputs":  {text, sales(path, path)},
		"b.csv":             {text, sales(write(t, "b.csv", text))},
		`time format "ms"`:  {text, sales(path).With(TimeFormat("ms"))},
		"no rotated copy":   {salesHeader, sales(path).With(Follow())},
	} {
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		if err := c.source.Restore(saved); !errors.Is(err, ErrChanged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := sales("-").CheckPersistent(); !errors.Is(err, ErrNotReplayable) {
		t.Errorf("standard input: got %v", err)
	}
}

// readUntilQuiet reads until nothing comes for a second, and returns the cities read.
func readUntilQuiet(t *testing.T, d *driver[string]) (cities string) {
	t.Helper()
	d.values = nil
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	for ctx.Err() == nil {
		if err := d.read(ctx); !errors.Is(err, context.DeadlineExceeded) {
			must(t, err)
		}
	}
	for _, v := range d.values {
		cities += strings.Split(v, "|")[1]
	}
	same(t, d.badLines(), nil)
	return cities
}

func follow(t *testing.T, saved []byte, paths ...string) *driver[string] {
	t.Helper()
	d := &driver[string]{source: sales(paths...).With(Follow()), capacity: 8}
	if saved != nil {
		must(t, d.source.Restore(saved))
	}
	must(t, d.source.Open(t.Context()))
	t.Cleanup(func() { must(t, d.source.Close()) })
	return d
}

func TestFollowThroughRotationAndTruncation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, "app.log", "")
		d := follow(t, nil, write(t, "quiet.log", salesHeader), path)
		same(t, readUntilQuiet(t, d), "")
		appendTo(t, path, salesHeader+"1,a,1\n2,b")
		same(t, readUntilQuiet(t, d), "a")
		appendTo(t, path, ",1\n")
		same(t, readUntilQuiet(t, d), "b")

		must(t, os.Rename(path, path+".1"))
		appendTo(t, path, "")
		same(t, readUntilQuiet(t, d), "")
		appendTo(t, path+".1", "3,c,1\n")
		appendTo(t, path, "city;amount;ts\nd;1;4\n")
		same(t, readUntilQuiet(t, d), "cd")

		must(t, os.WriteFile(path, []byte(salesHeader+"5,e,1\n6,f,1\n"), 0o600))
		same(t, readUntilQuiet(t, d), "ef")
		must(t, os.Truncate(path, 0))
		same(t, readUntilQuiet(t, d), "")
		saved := snapshot(t, d.source)
		appendTo(t, path, salesHeader+"7,g,1\n")
		same(t, readUntilQuiet(t, d), "g")
		same(t, readUntilQuiet(t, follow(t, saved, d.source.Splits()...)), "g")
	})
}

func TestFollowWaitsForAHeaderThatIsHalfWritten(t *testing.T) {
	text := salesHeader + "1,a,1\n"
	for cut := range len(text) {
		synctest.Test(t, func(t *testing.T) {
			path := write(t, "app.csv", text[:cut])
			d := &driver[string]{source: sales(path).With(Follow()), capacity: 8}
			columns, err := d.source.Columns(t.Context())
			if whole := cut >= len(salesHeader); err != nil || whole != (len(columns) > 0) {
				t.Fatalf("%q has the columns %q: %v", text[:cut], columns, err)
			}
			must(t, d.source.Open(t.Context()))
			defer func() { must(t, d.source.Close()) }()
			same(t, readUntilQuiet(t, d), "")
			appendTo(t, path, text[cut:])
			same(t, readUntilQuiet(t, d), "a")
		})
	}
}

func TestFollowGoesOnWithoutARepeatedHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, "app.csv", salesHeader+"1,a,1\n")
		d := follow(t, nil, path)
		same(t, readUntilQuiet(t, d), "a")
		must(t, os.WriteFile(path, []byte("2,b,1\n"), 0o600))
		same(t, readUntilQuiet(t, d), "b")
	})
}

func TestResumeFindsTheRotatedFile(t *testing.T) {
	for suffix, store := range map[string]func(string) string{".1": strings.Clone, ".1.gz": gzipped} {
		synctest.Test(t, func(t *testing.T) {
			text := salesHeader + "1,a,1\n"
			path := write(t, "app.log", text)
			d := follow(t, nil, path)
			same(t, readUntilQuiet(t, d), "a")
			saved := snapshot(t, d.source)
			must(t, errors.Join(d.source.Close(), os.Remove(path)))
			appendTo(t, path+suffix, store(text+"2,b,1\n"))
			appendTo(t, path, salesHeader+"3,c,1\n")
			same(t, readUntilQuiet(t, follow(t, saved, path)), "bc")

			appendTo(t, path+".0", salesHeader+"9,z,1\n")
			must(t, os.Chtimes(path+suffix, time.Unix(1, 0), time.Unix(1, 0)))
			if err := d.source.Restore(saved); !errors.Is(err, ErrChanged) || !strings.Contains(err.Error(), "app.log.0") {
				t.Errorf("after two rotations: got %v", err)
			}
		})
	}
}
