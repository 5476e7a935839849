package pebble

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/state"
)

func openForTest(t *testing.T) (_ *disk, dir string) {
	t.Helper()
	dir = t.TempDir()
	d, err := open(vfs.Default, dir, func() error { return nil })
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
	if left, _ := os.ReadDir(dir); len(left) > 3 || d.files.numbered <= 3 || d.files.numbered > 12 {
		t.Errorf("%d of %d files are left", len(left), d.files.numbered)
	}
}

func TestSmallTablesDoNotKeepLargeFiles(t *testing.T) {
	for _, goneFirst := range []bool{false, true} {
		d, dir := openForTest(t)
		large := slices.Repeat([][]byte{make([]byte, 1<<16)}, fileBytes>>16-1)
		var small []state.Pages
		var reading sync.WaitGroup
		check := func(i int, table state.Pages) {
			if got, err := table.Read(nil, nil, 0); err != nil || !bytes.Equal(got, pageKey(i)) {
				t.Errorf("table %d has %q, %v", i, got, err)
			}
		}
		for i := range 6 {
			gone := writePages(t, d, large)
			if goneFirst {
				_ = gone.Remove()
			}
			table := writePages(t, d, [][]byte{pageKey(i), large[0]})
			small = append(small, table)
			reading.Go(func() { check(i, table) })
			if !goneFirst {
				_ = gone.Remove()
			}
		}
		reading.Wait()
		for i, table := range small {
			check(i, table)
		}
		var size int64
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			info, _ := file.Info()
			size += info.Size()
		}
		if size > fileBytes {
			t.Errorf("%d small tables keep %d bytes", len(small), size)
		}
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

// Each table takes memory, and each open window has a set of its own.
func TestManySmallSetsKeepFewTablesEach(t *testing.T) {
	d, _ := openForTest(t)
	memory, err := state.OpenMemory(1<<20, state.NewScratch(func() (state.Disk, error) { return d, nil }))
	if err != nil {
		t.Fatal(err)
	}
	spill := state.Env{Memory: memory, OnDisk: new(atomic.Int64)}.NewSpill(nil)
	sets := make([]*state.Cold, 100)
	for i := range 20 * len(sets) {
		set := &sets[i%len(sets)]
		*set = cmp.Or(*set, spill.NewCold())
		(*set).Put(state.Leaving{
			Count: 1,
			Slot:  func(int) state.Slot { return 0 },
			Key:   func(int) []byte { return pageKey(i) },
			Entry: func(dst []byte, _ int) ([]byte, error) { return append(dst, 1), nil },
		})
	}
	d.files.mu.Lock()
	tables := 0
	for f := range d.files.all {
		tables += len(f.tables)
	}
	d.files.mu.Unlock()
	if err := memory.Close(); err != nil || tables > 5*len(sets) || spill.Len() != 20*len(sets) {
		t.Errorf("%d sets keep %d entries in %d tables: %v", len(sets), spill.Len(), tables, err)
	}
}

func TestFindingAPageSeldomReadsTheOneBefore(t *testing.T) {
	const perPage = 10
	var reads atomic.Int64
	files := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt {
			reads.Add(1)
		}
		return nil
	}))
	d, err := open(files, t.TempDir(), func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = d.Close() }()
	dice, keys := rand.New(rand.NewPCG(1, 2)), make([][]byte, 1000*perPage)
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "%016x", dice.Uint64())
	}
	slices.SortFunc(keys, bytes.Compare)
	page := func(i int) []byte { return bytes.Repeat(keys[i/perPage*perPage], perPage) }
	table, err := d.Write(func(yield func(key, page []byte) bool) {
		for last := perPage - 1; last < len(keys) && yield(keys[last], page(last)); last += perPage {
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, key := range keys {
		if got, err := table.Read(nil, key, 0); err != nil || !bytes.Equal(got, page(i)) {
			t.Fatalf("read %q for %q: %v", got, key, err)
		}
	}
	if each := float64(reads.Load()) / float64(len(keys)); each > 1.02 {
		t.Errorf("a key took %.2f reads", each)
	}
}
