package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
)

func openFiles[T any](s *Source[T]) (count int) {
	for _, sp := range s.splits {
		if sp.feeder.running() || sp.stream != nil && sp.stream.file != nil {
			count++
		}
	}
	return count
}

func TestFewOpenFilesAndResumingChangeNothing(t *testing.T) {
	stores := []func(string) string{strings.Clone, gzipped, zstded, utf16LE, func(text string) string { return "\ufeff" + text }}
	for seed := range uint64(12) {
		dice := rand.New(rand.NewPCG(seed, 0))
		var paths []string
		for i := range 12 {
			rows := dice.IntN(400)
			text := []string{
				strings.Repeat("Title\n", 3*i) + salesHeader + numbered(0, rows), strings.Repeat(lines, rows/2) + first,
				"[" + strings.Repeat(pretty(first)+",\n", rows/4) + second + "]", salesHeader, "",
			}[dice.IntN(9)%5]
			paths = append(paths, write(t, fmt.Sprint(i), stores[dice.IntN(len(stores))](text)))
		}
		want := &driver[string]{source: sales(paths...).With(Markers()), capacity: 20 + dice.IntN(100)}
		must(t, want.finish(t.Context()))

		s, most := sales(paths...).With(Markers()), 1+dice.IntN(8)
		s.mostOpen, s.blockSize = most, []int{0, 50, 700}[seed%3]
		if seed%2 == 0 {
			_, err := s.Columns(t.Context())
			must(t, err)
		}
		got := &driver[string]{source: s, capacity: want.capacity}
		must(t, s.Open(t.Context()))
		for err := error(nil); !errors.Is(err, io.EOF); {
			must(t, err)
			if dice.IntN(25) == 0 {
				saved := snapshot(t, s)
				must(t, errors.Join(s.Close(), s.Restore(saved), s.Open(t.Context())))
			}
			if err = got.read(t.Context()); openFiles(s) > most {
				t.Fatalf("seed %d: %d files are open, and %d may be", seed, openFiles(s), most)
			}
		}
		must(t, s.Close())
		same(t, got.values, want.values)
		same(t, fmt.Sprint(got.unreadable, got.markers), fmt.Sprint(want.unreadable, want.markers))
		read, total := s.Progress()
		same(t, read, total)
	}
}

func TestAFileThatChangesWhileItIsClosed(t *testing.T) {
	text := salesHeader + numbered(0, 600)
	for form, store := range map[string]func(string) string{"plain": strings.Clone, "gzip": gzipped} {
		rewrite := func(text string) func(string) error {
			return func(path string) error {
				return errors.Join(os.WriteFile(path, []byte(store(text)), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
			}
		}
		for name, c := range map[string]struct {
			change func(path string) error
			rows   int
			fault  string
		}{
			"grown":     {change: rewrite(text + numbered(600, 700)), rows: 1900},
			"touched":   {change: rewrite(text), rows: 1800},
			"truncated": {change: rewrite(salesHeader + numbered(0, 300)), fault: "was cut from"},
			"rewritten": {change: rewrite(salesHeader + numbered(1, 700)), fault: "has changed since it was read"},
			"replaced":  {change: func(path string) error { return os.Rename(write(t, "new", store(text)), path) }, fault: "another file has taken its name"},
			"removed":   {change: os.Remove, fault: "open "},
		} {
			t.Run(form+" "+name, func(t *testing.T) {
				path := write(t, "a", store(text))
				d := &driver[string]{source: sales(path, write(t, "b", text), write(t, "c", text)), capacity: 50}
				d.source.mostOpen = 1
				must(t, d.source.Open(t.Context()))
				for len(d.values) < 400 {
					must(t, d.read(t.Context()))
				}
				err := c.change(path)
				for must(t, err); err == nil; {
					err = d.read(t.Context())
				}
				must(t, d.source.Close())
				if c.fault == "" {
					same(t, []any{err.Error(), len(d.values)}, []any{"EOF", c.rows})
				} else if !strings.Contains(err.Error(), c.fault) || !strings.Contains(err.Error(), path) {
					t.Errorf("got %v, want %q", err, c.fault)
				}
			})
		}
	}
}

func TestAFileThatChangesAfterColumnsIsSurveyedAgain(t *testing.T) {
	path := write(t, "a", salesHeader+"1,a,1\n")
	s := sales(path)
	_, err := s.Columns(t.Context())
	must(t, errors.Join(err, os.WriteFile(path, []byte("city;amount;ts\nb;22;3\n"), 0o600)))
	same(t, readAll(t, s).values, []string{"1970-01-01T00:00:03Z|b|22"})
}

func TestShapesShowWhatTheirNumbersShow(t *testing.T) {
	pieces := []string{"0", "0", "1", "7", "00", "234", "000", ".", ".", ",", ",", "-", "+", " ", "e", "x", "’", "12345678901234567890"}
	dice := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		var cell string
		for range 1 + dice.IntN(5) {
			cell += pieces[dice.IntN(len(pieces))]
		}
		var fast markSurvey
		var naive markEvidence
		for range 3 {
			fast.add(cell)
			if naive.add(withoutUnit(cell)); fast.markEvidence != naive {
				t.Fatalf("%q: got %v, want %v", cell, fast.markEvidence, naive)
			}
			cell = strings.Map(func(r rune) rune {
				if '0' <= r && r <= '9' {
					return rune("05"[dice.IntN(2)])
				}
				return r
			}, cell)
		}
	}
}

func TestRowsThatSeemAlikeHaveNoNewNames(t *testing.T) {
	names := []string{`"a"`, `"a"`, `"b"`, `"b"`, `"a" `, `"ab"`, `"x\"a"`, `"\u0061"`, `":"`, `"a:b"`, `"a\\"`, `""`, `","`}
	values := []string{`1`, `1`, `"12:30"`, `"\"a\":"`, `":"`, `{"a":1}`, `{"b":{}}`, `[{"c":1}]`, `"{"`}
	dice := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		var sample string
		naive, seen := layout{}, map[string]bool{}
		for range 4 {
			var members []string
			for range 1 + dice.IntN(2) {
				members = append(members, names[dice.IntN(len(names))]+":"+values[dice.IntN(len(values))])
			}
			row := "{" + strings.Join(members, ",") + "}"
			naive.noteFields("", row, seen)
			sample += row + "\n"
		}
		s, err := surveySample(&request{format: formatJSONLines}, sample, true, false)
		if must(t, err); !slices.Equal(s.layout.Columns, naive.Columns) {
			t.Fatalf("%s: got %q, want %q", sample, s.layout.Columns, naive.Columns)
		}
	}
}

func TestAQuietInputHoldsNoOtherUp(t *testing.T) {
	for _, kind := range []string{"followed files", "pipes"} {
		for quiet := range 2 {
			t.Run(fmt.Sprint(kind, quiet), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					source := eventSource()
					var send []func(string)
					for range 2 {
						if kind == "pipes" {
							r, w := io.Pipe()
							defer func() { must(t, w.Close()) }()
							lines := make(chan string, 200)
							defer close(lines)
							go func() {
								for line := range lines {
									_, _ = io.WriteString(w, line)
								}
							}()
							source, send = source.Reader("pipe", r), append(send, func(line string) { lines <- line })
						} else {
							path := write(t, "log", "")
							source, send = source.Reader(path, nil).With(Follow()), append(send, func(line string) { appendTo(t, path, line) })
						}
					}
					p := weir.New("slow")
					events := weir.EventTimeUnix(weir.From(p, source), func(e event) int64 { return e.time }, time.Nanosecond, weir.IdleTimeout(3*time.Second))
					weir.ToFunc(events, func(context.Context, event) error { return nil }).Named("out")
					run, err := p.Start(t.Context())
					must(t, err)
					var delays []time.Duration
					for row := range 100 {
						for input := range send {
							if input != quiet || row < 20 {
								send[input](fmt.Sprintf(spreadJSON, time.Now().UnixMilli(), 0, 0, 0))
							}
						}
						time.Sleep(100 * time.Millisecond)
						delays = append(delays, time.Since(run.Report().Operator("out").Watermark))
					}
					_, err = run.Drain(t.Context())
					must(t, err)
					if longest, last := slices.Max(delays[15:]), slices.Max(delays[55:]); longest < 2800*time.Millisecond || longest > 3500*time.Millisecond || last > 300*time.Millisecond {
						t.Errorf("the watermark was up to %v behind, and in the end %v", longest, last)
					}
				})
			})
		}
	}
}

func TestFilesThatAreAlikeKeepTheirNames(t *testing.T) {
	const files, rows = 9, 40
	for _, form := range [][2]string{{"n,file\n", "1,%d\n"}, {"", `{"n":1,"file":%d}` + "\n"}} {
		var paths []string
		for i := range files {
			paths = append(paths, write(t, "data", form[0]+strings.Repeat(fmt.Sprintf(form[1], i), rows)))
		}
		d := readAll(t, Project(nil, func() Decoder[[3]string] {
			return func(r *Record, names *[3]string) error {
				file, err := strconv.Atoi(r.Row().Get("file").String())
				*names = [3]string{paths[file], r.Input(), r.RowMaker()(r.Text(), r.Line()).Input()}
				return err
			}
		}, paths...))
		same(t, len(d.values), files*rows)
		for _, names := range d.values {
			same(t, names[1:], []string{names[0], names[0]})
		}
	}
}
