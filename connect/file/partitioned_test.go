package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir"
)

type shelved struct {
	Shelf string
	N     int
}

func byShelf(dir string) *PartitionedSink[shelved] {
	return Partitioned(dir, CSVSink[shelved], func(s shelved) []string { return []string{s.Shelf} })
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != listName {
			files[name] = contents(t, filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func TestPartitionsGoBackToTheCheckpoint(t *testing.T) {
	dir, want := t.TempDir(), map[string]string{"notes.txt": "mine"}
	must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("mine"), 0o600))
	const shelves = mostOpenParts + 5
	write := func(s *PartitionedSink[shelved], shelves, n int, counts bool) {
		for i := range shelves {
			must(t, s.Write(t.Context(), shelved{strconv.Itoa(i), n}))
			if name := fmt.Sprint(i, "/part.csv"); counts {
				want[name] = "Shelf,N\n" + strings.TrimPrefix(want[name], "Shelf,N\n") + fmt.Sprintf("%d,%d\n", i, n)
			}
		}
	}
	first := byShelf(dir)
	must(t, first.Open(t.Context()))
	write(first, shelves, 1, true)
	write(first, shelves, 2, true)
	saved, err := first.Snapshot()
	must(t, err)
	write(first, shelves+3, 3, false)
	must(t, first.Close())

	second := byShelf(dir)
	must(t, errors.Join(second.Restore(saved), second.Open(t.Context())))
	write(second, 2, 4, true)
	must(t, second.Close())
	if diff := cmp.Diff(want, filesIn(t, dir)); diff != "" {
		t.Fatal(diff)
	}

	fresh := byShelf(dir)
	must(t, errors.Join(fresh.Open(t.Context()), fresh.Close()))
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || filesIn(t, dir)["notes.txt"] != "mine" {
		t.Errorf("a new run left %v", entries)
	}
	if err := byShelf(dir).Restore(saved); !errors.Is(err, ErrChanged) {
		t.Errorf("lost files gave %v", err)
	}
}

func TestAPartitionStaysOneFolder(t *testing.T) {
	dir := t.TempDir()
	s := byShelf(dir)
	must(t, s.Open(t.Context()))
	folders := map[string]string{"..": "%2E%2E", "a/b": "a%2Fb", "": "%", "%": "%25", "k=x=y": "k=x%3Dy", "Évora 1.5": "Évora 1.5", "a\nb\xff": "a%0Ab%FF"}
	for shelf := range folders {
		must(t, s.Write(t.Context(), shelved{Shelf: shelf}))
	}
	if err := s.Write(t.Context(), shelved{Shelf: strings.Repeat("x", 300)}); !errors.Is(err, weir.ErrBadTuple) {
		t.Errorf("a long name gave %v", err)
	}
	must(t, s.Close())
	files := filesIn(t, dir)
	for shelf, folder := range folders {
		if files[folder+"/part.csv"] == "" {
			t.Errorf("%q is not in %s, but among %v", shelf, folder, files)
		}
	}
}

func ExamplePartitioned() {
	dir, err := os.MkdirTemp("", "shelves")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	p := weir.New("shelves")
	weir.To(weir.FromSlice(p, []shelved{{"a", 1}, {"b", 2}}), Partitioned(dir, CSVSink[shelved], func(s shelved) []string { return []string{"shelf=" + s.Shelf} }))
	if _, err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	fmt.Println(fs.Glob(os.DirFS(dir), "*/*"))
	// Output: [shelf=a/part.csv shelf=b/part.csv] <nil>
}
