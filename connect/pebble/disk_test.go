package pebble

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/state"
)

func openForTest(t *testing.T) (_ *disk, dir string) {
	t.Helper()
	dir = t.TempDir()
	d, err := open(vfs.Default, dir, 0, func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d, dir
}

func pageKey(i int) []byte { return fmt.Appendf(nil, "%05d", 2*i) }

func writePages(t *testing.T, d *disk, pages [][]byte) state.Pages {
	t.Helper()
	written, err := d.Write(func(yield func(key, page []byte) bool) {
		for i := 0; i < len(pages) && yield(pageKey(i), pages[i]); i++ {
		}
	})
	if err != nil {
		t.Error(err)
	}
	return written
}

func TestManyTablesShareFewFilesAndReadBack(t *testing.T) {
	d, dir := openForTest(t)
	d.mostOpened = 5
	var working sync.WaitGroup
	for seed := range uint64(3) {
		working.Go(func() {
			dice := rand.New(rand.NewPCG(seed, 0))
			var twins [][][]byte
			var tables []state.Pages
			for range 200 {
				pages := make([][]byte, 1+dice.IntN(100))
				for i := range pages {
					pages[i] = bytes.Repeat([]byte{byte(dice.Uint32())}, 1+dice.IntN(1<<dice.IntN(15)))
				}
				twins, tables = append(twins, pages), append(tables, writePages(t, d, pages))
				for range 10 {
					table := dice.IntN(len(tables))
					first, atLeast := dice.IntN(len(twins[table])+1), dice.IntN(1<<dice.IntN(17))
					from, want := [][]byte{pageKey(first), append(pageKey(first-1), 0)}[dice.IntN(2)], []byte("before")
					for _, page := range twins[table][first:] {
						if want = append(want, page...); len(want) >= len("before")+atLeast {
							break
						}
					}
					if got, err := tables[table].Read([]byte("before"), from, atLeast); err != nil || !slices.Equal(got, want) {
						t.Errorf("read %d bytes from %q, want %d: %v", len(got), from, len(want), err)
					}
				}
			}
			for _, table := range tables {
				if err := table.Remove(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	working.Wait()
	if left, _ := os.ReadDir(dir); len(left) > 3 || d.files.numbered <= 3 || d.files.numbered > 12 || d.opened.Len() > 0 {
		t.Errorf("%d of %d files are left, and %d tables open", len(left), d.files.numbered, d.opened.Len())
	}
}

func TestADamagedTableIsAnError(t *testing.T) {
	pages := slices.Repeat([][]byte{bytes.Repeat([]byte("page"), 100)}, 20)
	for name, damage := range map[string]func([]byte) []byte{
		"changed":   func(data []byte) []byte { data[len(data)/2]++; return data },
		"cut short": func(data []byte) []byte { return data[:len(data)/2] },
	} {
		d, dir := openForTest(t)
		table, path := writePages(t, d, pages), filepath.Join(dir, "1.tables")
		data, _ := os.ReadFile(path)
		if err := os.WriteFile(path, damage(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := table.Read(nil, nil, len(data)); err == nil {
			t.Errorf("%s: read %d bytes", name, len(got))
		}
	}
}
