package file

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// listName is the file that names each part before it is made, so that a later run finds those that no checkpoint has.
const listName = ".weir-parts"

// longestName is the limit of most file systems, in bytes.
const longestName = 255

// partName joins the names of folders, each so escaped that it is one folder and differs from all others.
func partName(folders []string) (string, error) {
	var name strings.Builder
	for _, folder := range folders {
		start := name.Len()
		for i := 0; i < len(folder); {
			r, size := utf8.DecodeRuneInString(folder[i:])
			// Windows drops a period or a space at the end of a name.
			inner := i > 0 && i+size < len(folder)
			// Readers of name=value folders refuse one with a second equals sign.
			separates := r == '=' && !strings.Contains(folder[:i], "=")
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_+@,", r) || separates || inner && (r == '.' || r == ' ') {
				name.WriteRune(r)
			} else {
				for _, b := range []byte(folder[i : i+size]) {
					fmt.Fprintf(&name, "%%%02X", b)
				}
			}
			i += size
		}
		if folder == "" {
			name.WriteByte('%')
		}
		if name.Len()-start > longestName {
			return "", fmt.Errorf("the partition %.60q is too long for the name of a folder", folder)
		}
		name.WriteByte('/')
	}
	return name.String(), nil
}

// listed leaves out a last line that a crash cut short, whose file was not yet made.
func (s *PartitionedSink[T]) listed() (names []string, _ error) {
	text, err := os.ReadFile(s.pathOf(listName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range strings.Lines(string(text)) {
		name, whole := strings.CutSuffix(line, "\n")
		if whole && (!filepath.IsLocal(name) || !strings.HasPrefix(path.Base(name), "part.")) {
			return nil, fmt.Errorf("%s lists %.60q, which is no part", s.pathOf(listName), name)
		} else if whole {
			names = append(names, name)
		}
	}
	return names, err
}

// openList removes the listed files that are not among the parts, and lists the parts afresh.
func (s *PartitionedSink[T]) openList() error {
	listed, err := s.listed()
	if err = errors.Join(err, os.MkdirAll(s.dir, 0o777)); err != nil { //nolint:gosec // as mkdir
		return err
	}
	for _, name := range listed {
		if s.parts[name] != nil {
			continue
		}
		if err := os.Remove(s.pathOf(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		folder := path.Dir(name)
		for folder != "." && os.Remove(s.pathOf(folder)) == nil {
			folder = path.Dir(folder)
		}
		syncDirectory(s.pathOf(folder))
	}
	if s.list, err = os.Create(s.pathOf(listName)); err != nil {
		return err
	}
	syncDirectory(s.dir)
	return s.addToList(slices.Sorted(maps.Keys(s.parts))...)
}

func (s *PartitionedSink[T]) addToList(names ...string) error {
	if len(names) == 0 {
		return nil
	}
	_, err := s.list.WriteString(strings.Join(names, "\n") + "\n")
	return errors.Join(err, s.list.Sync())
}

// announce lists a new part, and makes its folders.
func (s *PartitionedSink[T]) announce(name string) error {
	if err := s.addToList(name); err != nil {
		return err
	}
	err := os.MkdirAll(s.pathOf(path.Dir(name)), 0o777) //nolint:gosec // as mkdir
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		syncDirectory(s.pathOf(path.Dir(folder)))
	}
	return err
}
