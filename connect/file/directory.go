package file

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/state"
)

// ScanOption changes which files [ScanDirectory] reports, and in what order.
type ScanOption func(*scanSettings)

type scanSettings struct {
	Pattern                    string
	Every                      time.Duration
	Once, ByName, Descending   bool
	SkipDotFiles, SkipExisting bool
}

// Pattern picks files by name, as [filepath.Match] does. The default is all.
func Pattern(pattern string) ScanOption { return func(s *scanSettings) { s.Pattern = pattern } }

// ScanEvery sets the time between scans. The default, and zero, is 5 s.
func ScanEvery(period time.Duration) ScanOption { return func(s *scanSettings) { s.Every = period } }

// ScanOnce ends the source after its first scan.
func ScanOnce() ScanOption { return func(s *scanSettings) { s.Once = true } }

// ByName orders a scan's files by name, instead of oldest first.
func ByName() ScanOption { return func(s *scanSettings) { s.ByName = true } }

// Descending reverses the order of a scan's files.
func Descending() ScanOption { return func(s *scanSettings) { s.Descending = true } }

// SkipDotFiles leaves out names that start with a period.
func SkipDotFiles() ScanOption { return func(s *scanSettings) { s.SkipDotFiles = true } }

// SkipExisting leaves out the files of the first scan.
func SkipExisting() ScanOption { return func(s *scanSettings) { s.SkipExisting = true } }

type directoryScan struct {
	scanSettings
	op    *weir.Operator
	out   *weir.Output[string]
	alarm *weir.Alarm
	state scanState
}

type scanState struct {
	Directory      string
	Scanned, Ended bool
	// Seen has the sorted names that the last scan found.
	Seen []string
}

// ScanDirectory adds a source of the absolute path of each regular file that
// appears in a directory. Its port, "out", is Free. The names it has seen are saved
// in checkpoints; one that a scan no longer finds is forgotten. A file is reported
// as soon as it is there, so write it under another name and then rename it.
func ScanDirectory(p *weir.Pipeline, directory string, options ...ScanOption) weir.Stream[string] {
	op := weir.NewOperator(p, "directoryScan")
	s := &directoryScan{scanSettings: option.Apply(scanSettings{}, options), op: op, out: weir.NewOutput[string](op, "out", weir.Free)}
	op.Require(directory != "", "the directory is not given")
	op.Require(s.Every >= 0, "the time between scans cannot be %v", s.Every)
	s.Pattern, s.Every = cmp.Or(s.Pattern, "*"), cmp.Or(s.Every, 5*time.Second)
	_, err := filepath.Match(s.Pattern, "")
	op.Require(err == nil, "the pattern %q is malformed", s.Pattern)
	s.state.Directory, err = filepath.Abs(directory)
	op.Refuse("", err)

	(*state.Held(op)).Endless = func() bool { return !s.Once }
	s.alarm = weir.NewAlarm(op, s.scan)
	op.Persist("seen", s)
	op.OnOpen(func() error {
		s.alarm.Set(op.Now())
		_, err := os.ReadDir(s.state.Directory)
		return err
	})
	op.OnEnd(func() error {
		s.state.Ended = true
		return nil
	})
	op.OnExplain(func(weir.Load) []weir.Note {
		return []weir.Note{
			{Kind: weir.NoteNotRepeatable, Text: "which files it finds, and in what order, depends on when it looks"},
			{Kind: weir.NoteUnbounded, Text: "it holds the name of every file that is still in the directory"},
		}
	})
	return s.out.Stream()
}

func (s *directoryScan) scan(now time.Time) error {
	if s.state.Ended {
		return nil
	}
	// First, so that a scan that goes to the error output is not the last.
	s.alarm.Set(now.Add(s.Every))
	names, added, err := s.list()
	if err != nil {
		return err
	}
	if s.state.Scanned || !s.SkipExisting {
		for _, info := range added {
			s.out.Submit(filepath.Join(s.state.Directory, info.Name()))
		}
	}
	if s.state.Seen, s.state.Scanned = names, true; s.Once {
		s.op.End()
	}
	bytes := 0
	for _, name := range names {
		bytes += len(name)
	}
	return s.op.SetStateSize(len(names), 0, int64(bytes))
}

// list returns the sorted names of the wanted files, and those that are new in the order to report them.
func (s *directoryScan) list() (names []string, added []fs.FileInfo, err error) {
	entries, err := os.ReadDir(s.state.Directory)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if matches, _ := filepath.Match(s.Pattern, name); !matches || s.SkipDotFiles && strings.HasPrefix(name, ".") {
			continue
		}
		if _, seen := slices.BinarySearch(s.state.Seen, name); !seen {
			// Stat follows links. What it fails on is looked at again by the next scan.
			info, err := os.Stat(filepath.Join(s.state.Directory, name))
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			added = append(added, info)
		}
		names = append(names, name)
	}
	if !s.ByName {
		slices.SortStableFunc(added, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	}
	if s.Descending {
		slices.Reverse(added)
	}
	return names, added, nil
}

func (s *directoryScan) Snapshot() ([]byte, error) { return codec.Marshal(s.state) }

func (s *directoryScan) Restore(snapshot []byte) error {
	var saved scanState
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if saved.Directory != s.state.Directory {
		return fmt.Errorf("the directory %w: from %s to %s", ErrChanged, saved.Directory, s.state.Directory)
	}
	s.state = saved
	return nil
}
