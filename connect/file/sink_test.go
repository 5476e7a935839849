package file

import (
	"errors"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weir/weir"
	"github.com/weir/weir/typesys"
)

var (
	_ weir.Sink[int]  = (*Sink[int])(nil)
	_ weir.Flusher    = (*Sink[int])(nil)
	_ weir.Persistent = (*Sink[int])(nil)
)

type stamp struct {
	At time.Time `json:"at"`
}

type sample struct {
	stamp
	Key   string `csv:"key" json:"k"`
	Stats struct {
		Count uint64
		Mean  float64
	} `json:"stats"`
	Limit   *int8
	Tags    []string
	Host    netip.Addr
	OK      bool
	Skipped chan int `json:"-"`
}

func emit[T any](t *testing.T, s *Sink[T], values ...T) {
	t.Helper()
	must(t, s.Open(t.Context()))
	for _, v := range values {
		must(t, s.Write(t.Context(), v))
	}
	must(t, s.Close())
}

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestAFailedTupleWithoutAJSONFormIsText(t *testing.T) {
	type reading struct{ Value float64 }
	path := write(t, "out", "")
	emit(t, JSONLinesSink[weir.Failure[any]](path), weir.Failure[any]{Tuple: reading{math.NaN()}}, weir.Failure[any]{Tuple: reading{1}})
	want := `{"operator":"","tuple":"{Value:NaN}","reason":""}` + "\n" + `{"operator":"","tuple":{"Value":1},"reason":""}` + "\n"
	if got := contents(t, path); got != want {
		t.Fatalf("got %s", got)
	}
}

func TestStructsRoundTrip(t *testing.T) {
	v := sample{stamp: stamp{time.Unix(1, 5e8).UTC()}, Key: "a,\"b\"\n", Limit: new(int8(-3)), Tags: []string{"x"}, Host: netip.IPv6Loopback(), OK: true}
	v.Stats.Count, v.Stats.Mean = math.MaxUint64, 0.1
	plain := sample{stamp: v.stamp, Key: "NA", Host: v.Host}
	path := write(t, "out", "what was there before")
	check := func(s *Source[sample]) {
		if diff := cmp.Diff([]sample{v, plain}, readAll(t, s).values, cmp.AllowUnexported(sample{}), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Fatal(diff)
		}
	}
	emit(t, CSVSink[sample](path), v, plain)
	same(t, strings.Split(contents(t, path), "\n")[0], "at,key,stats.Count,stats.Mean,Limit,Tags,Host,OK")
	check(CSV[sample](path))
	emit(t, JSONLinesSink[sample](path), v, plain)
	same(t, strings.Split(contents(t, path), "\n")[1],
		`{"at":"1970-01-01T00:00:01.5Z","k":"NA","stats":{"Count":0,"Mean":0},"Limit":null,"Tags":null,"Host":"::1","OK":false}`)
	check(JSONLines[sample](path))
}

func TestMissingValueNeverPassesForZero(t *testing.T) {
	type record struct {
		N int8
		P *int
		O int `csv:",omitempty"`
	}
	d := readAll(t, CSV[record](write(t, "a", "n,p\n1,NA\n,1\n300,1\n1.5,1\n")))
	same(t, d.values, []record{{N: 1}})
	same(t, d.badLines(), []int64{3, 4, 5})
	same(t, readAll(t, JSONLines[stamp](write(t, "a", "{}\n{\"at\":null}\n"))).badLines(), []int64{1, 2})
	if _, err := tryAll(t, CSV[struct{ F func() }]("a")); err == nil || !strings.Contains(err.Error(), `field "F"`) {
		t.Errorf("got %v", err)
	}
}

func TestCells(t *testing.T) {
	type cell struct {
		Text string
		N    float64
	}
	values := []cell{{"=1+1", -1}, {"-5", math.NaN()}, {"-x", math.Inf(-1)}, {"@a", 1e21}}
	var csv, raw, json, empty strings.Builder
	emit(t, CSVSink[cell]("out").Writer(&csv), values...)
	same(t, csv.String(), "Text,N\n'=1+1,-1\n-5,NaN\n'-x,-Inf\n'@a,1e+21\n")
	emit(t, CSVSink[cell]("out").Writer(&raw).With(RawText(), SinkDelimiter('\t')), values[0])
	same(t, raw.String(), "Text\tN\n=1+1\t-1\n")
	emit(t, JSONLinesSink[cell]("out").Writer(&json), values[1])
	same(t, json.String(), `{"Text":"-5","N":null}`+"\n")
	emit(t, CSVSink[typesys.Row]("out").Writer(&empty).With(Columns("a", "=b")))
	same(t, empty.String(), "a,'=b\n")
}

type level int

func (level) MarshalText() ([]byte, error) { return []byte("high"), nil }

func TestAnIntegerKeepsItsOwnTextAndIsQuotedForItsDelimiter(t *testing.T) {
	type cell struct {
		N     int8
		Level level
	}
	for delimiter, want := range map[rune]string{',': "N,Level\n-5,high\n", '-': "N-Level\n\"-5\"-high\n"} {
		var csv strings.Builder
		emit(t, CSVSink[cell]("out").Writer(&csv).With(SinkDelimiter(delimiter)), cell{-5, 1})
		same(t, csv.String(), want)
	}
}

func row(pairs ...string) (r typesys.Row) {
	for i := 0; i < len(pairs); i += 2 {
		r = r.With(pairs[i], typesys.TextValue(pairs[i+1]))
	}
	return r
}

func TestSinkRollsBackToItsSnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	s := CSVSink[typesys.Row](path)
	must(t, errors.Join(s.Open(t.Context()), s.Write(t.Context(), row("a", "1", "b", "2"))))
	saved := snapshot(t, s)
	if err := s.Write(t.Context(), row("c", "3")); err == nil {
		t.Error("a field was dropped unannounced")
	}
	must(t, errors.Join(s.Write(t.Context(), row("a", "lost")), s.Close()))

	for _, s := range []*Sink[typesys.Row]{s, CSVSink[typesys.Row](path)} {
		before := contents(t, path)
		must(t, s.Restore(saved))
		same(t, contents(t, path), before)
		emit(t, s, row("b", "4", "a", "3"))
		same(t, contents(t, path), "a,b\n1,2\n3,4\n")
	}
	for _, text := range []string{"a,b\n", "a,b\n9,9\n3,4\n"} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if err := s.Restore(saved); !errors.Is(err, ErrChanged) {
			t.Errorf("got %v", err)
		}
	}
	if err := CSVSink[int]("-").CheckPersistent(); !errors.Is(err, ErrNotReplayable) {
		t.Errorf("standard output: got %v", err)
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestWriteErrorKeepsItsCause(t *testing.T) {
	s := JSONLinesSink[int]("out").Writer(closedPipe{})
	must(t, errors.Join(s.Open(t.Context()), s.Write(t.Context(), 1)))
	if err := s.Flush(t.Context()); !errors.Is(err, syscall.EPIPE) || !errors.Is(s.Close(), syscall.EPIPE) {
		t.Fatalf("got %v", err)
	}
}

func FuzzOneRecord(f *testing.F) {
	type pair struct {
		Key string
		N   int64
	}
	f.Add("a,\"b\"", int64(-7))
	f.Add("{\n}", int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, text string, n int64) {
		parseCSV, err1 := CSVParser[pair](nil)
		parseJSON, err2 := JSONParser[pair]()
		formatCSV, err3 := CSVFormatter[pair](RawText())
		formatJSON, err4 := JSONFormatter[pair]()
		must(t, errors.Join(err1, err2, err3, err4))
		want := pair{"k" + swap(strings.ToValidUTF8(text, "?"), "\r", ""), n}
		for i, parse := range []Parser[pair]{parseCSV, parseJSON} {
			_, _ = parse([]byte(text))
			record, err := []Formatter[pair]{formatCSV, formatJSON}[i](nil, want)
			must(t, err)
			got, err := parse(record)
			must(t, err)
			clear(record)
			same(t, got, want)
		}
	})
}
