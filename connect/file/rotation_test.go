package file

import (
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/codec"
)

func TestFollowedFileReplacedByALongerCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := "\ufeff" + salesHeader + "1,a,1\n2,b"
		path := write(t, "app.csv", text)
		replace := func(more string) {
			text += more
			must(t, errors.Join(os.WriteFile(path+".tmp", []byte(text), 0o600), os.Rename(path+".tmp", path)))
		}
		d := follow(t, nil, path)
		same(t, readUntilQuiet(t, d), "a")
		replace(",1\n3,c,1\n")
		same(t, readUntilQuiet(t, d), "bc")
		replace("")
		same(t, readUntilQuiet(t, d), "")

		saved := snapshot(t, d.source)
		must(t, d.source.Close())
		d = follow(t, saved, path)
		same(t, readUntilQuiet(t, d), "")
		replace("4,d,1\n")
		same(t, readUntilQuiet(t, d), "d")

		// A slow copy over the file itself.
		must(t, os.Truncate(path, 0))
		for _, line := range strings.SplitAfter(text+"5,e,1\n", "\n") {
			time.Sleep(followInterval * 3 / 2)
			appendTo(t, path, line)
		}
		same(t, readUntilQuiet(t, d), "e")
	})
}

func TestRotationsWhileTheJobIsDown(t *testing.T) {
	row := func(city string) string { return salesHeader + "1," + city + ",1\n" }
	for name, c := range map[string]struct {
		read string
		// then holds the files at the time of resuming, oldest first. Before, there were the log and an old one.
		then           [][2]string
		want, skipping string
	}{
		"none":                {"", [][2]string{{"app.log.1", row("o")}, {"app-2.log", row("x")}, {"app.log", row("a")}}, "a", ""},
		"once before any row": {"", [][2]string{{"app.log.2.gz", gzipped(row("o"))}, {"app.log.1", row("a")}, {"app.log", row("b")}}, "ab", ""},
		"dated":               {salesHeader, [][2]string{{"app-2025-03-03.log", row("a")}, {"app.log", row("b")}}, "ab", ""},
		"twice before any":    {salesHeader, [][2]string{{"app.log.2", row("a")}, {"app.log.1", row("b")}, {"app.log", row("c")}}, "", "app.log.1"},
		"beyond reading":      {"", [][2]string{{"app.log.1.xz", "\xfd7zXZ and so on, for some bytes"}, {"app.log", row("c")}}, "", "app.log.1.xz"},
		"old one packed last": {row("a"), [][2]string{{"app.log.1", row("a") + "2,b,1\n"}, {"app.log.2.gz", gzipped(row("o"))}, {"app.log", row("c")}}, "bc", ""},
		"twice, packed last":  {row("a"), [][2]string{{"app.log.1", row("b")}, {"app.log.2.gz", gzipped(row("a"))}, {"app.log", row("c")}}, "", "app.log.1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := write(t, "app.log", c.read)
				appendTo(t, path+".1", row("o"))
				d := follow(t, nil, path)
				readUntilQuiet(t, d)
				saved := snapshot(t, d.source)
				must(t, errors.Join(d.source.Close(), os.Remove(path), os.Remove(path+".1")))
				for i, file := range c.then {
					other, at := filepath.Join(filepath.Dir(path), file[0]), time.Unix(int64(1000+i), 0)
					appendTo(t, other, file[1])
					must(t, os.Chtimes(other, at, at))
				}
				if c.skipping == "" {
					d = follow(t, saved, path)
					same(t, readUntilQuiet(t, d), c.want)
					same(t, readUntilQuiet(t, follow(t, snapshot(t, d.source), path)), "")
				} else if err := d.source.Restore(saved); !errors.Is(err, ErrChanged) || !strings.Contains(err.Error(), c.skipping) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestFirstCheckpointsResume(t *testing.T) {
	type (
		habits struct{ Order, Numbers uint8 }
		layout struct {
			Format, Newline uint8
			Columns         []string
			Times           map[string]habits
		}
		position struct {
			Offset int64
			Sum    uint32
			Lines  int64
			Layout *layout
		}
		input struct {
			Name string
			At   position
		}
	)
	// They count leading zero bytes as text.
	const read = "\x00\x00\x00\x00\x00" + first + "\n"
	path := write(t, "a.jsonl", read+`{"ts":1500,"city":"a","amount":1}`+"\n")
	saved, err := codec.Marshal(struct {
		Options string
		Inputs  []input
	}{`zone UTC, time format "", decimal mark 0, delimiter 0, encoding <nil>`, []input{{path, position{
		int64(len(read)), crc32.ChecksumIEEE([]byte(read)), 1, &layout{2, '\n', []string{"ts"}, map[string]habits{"ts": {Numbers: 2}}},
	}}}})
	must(t, err)
	s := sales(path)
	must(t, s.Restore(saved))
	same(t, readAll(t, s).values, []string{"1970-01-01T00:00:01.5Z|a|1"})
	if err := sales(path).With(Year(2024)).Restore(saved); !errors.Is(err, ErrChanged) {
		t.Errorf("with a new option: got %v", err)
	}
}
