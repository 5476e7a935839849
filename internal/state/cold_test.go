package state_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/state/statetest"
)

type coldEntry struct {
	key, text string
	due       state.Due
}

func newSpill(t *testing.T, limit int64, step func() error) (*state.Spill, *atomic.Int64) {
	t.Helper()
	memory, err := state.OpenMemory(limit, statetest.Scratch(step))
	if err != nil {
		t.Fatal(err)
	}
	env := state.Env{Memory: memory, OnDisk: new(atomic.Int64)}
	return env.NewSpill(nil), env.OnDisk
}

func byKey(a, b coldEntry) int { return strings.Compare(a.key, b.key) }

func byDue(a, b coldEntry) int {
	return cmp.Or(cmp.Compare(a.due.Time, b.due.Time), cmp.Compare(a.due.Rank, b.due.Rank), byKey(a, b))
}

func put(cold *state.Cold, fresh map[string]coldEntry) {
	entries := slices.SortedFunc(maps.Values(fresh), byKey)
	cold.Put(state.Leaving{
		Count: len(entries),
		Slot:  func(i int) state.Slot { return state.Slot(i) },
		Key:   func(i int) []byte { return []byte(entries[i].key) },
		Entry: func(dst []byte, i int) ([]byte, error) { return append(dst, entries[i].text...), nil },
		Due:   func(i int) state.Due { return entries[i].due },
	})
}

func texts(entries []coldEntry) (all []string) {
	for _, e := range entries {
		all = append(all, e.text)
	}
	return all
}

func TestColdHoldsWhatAMapDoes(t *testing.T) {
	for seed := range uint64(30) {
		dice := rand.New(rand.NewPCG(seed, 0))
		spill, onDisk := newSpill(t, 1<<dice.IntN(17), nil)
		cold, twin, keys := spill.NewCold(), map[string]coldEntry{}, 1+dice.IntN(1500)
		take := func(key string) {
			if got := cold.Take([]byte(key)); string(got) != twin[key].text {
				t.Fatalf("seed %d: took %q for %q, want %q", seed, got, key, twin[key].text)
			}
			delete(twin, key)
		}
		for round := range 80 {
			var wanted []string
			for i := range dice.IntN(1 << dice.IntN(11)) {
				wanted = append(wanted, fmt.Sprint(dice.IntN(keys)))
				if !cold.Expect([]byte(wanted[i])) && twin[wanted[i]].text != "" {
					t.Fatalf("seed %d: %q was said not to be there", seed, wanted[i])
				}
			}
			// The others stay expected while runs are added, merged and removed.
			for _, key := range wanted[:dice.IntN(1+min(len(wanted), 128))] {
				take(key)
			}
			fresh := map[string]coldEntry{}
			for range dice.IntN(1 << dice.IntN(9)) {
				key := strings.TrimPrefix(fmt.Sprint(dice.IntN(keys)), "0")
				take(key)
				due := []state.Due{state.Never, {Time: dice.Int64N(100) - 50, Rank: dice.Int64N(3) - 1}}[min(dice.IntN(4), 1)]
				if dice.IntN(5) > 0 {
					fresh[key] = coldEntry{key, fmt.Sprint(key, "/", round), due}
				}
			}
			put(cold, fresh)
			maps.Copy(twin, fresh)

			timed := slices.DeleteFunc(slices.SortedFunc(maps.Values(twin), byDue), func(e coldEntry) bool { return e.due == state.Never })
			first, found := cold.FirstDue()
			if len(timed) > 0 && (!found || first > timed[0].due.Time || !cold.MayPrecede(timed[0].due, []byte(timed[0].key+"\x00")) || cold.LastDue() != timed[len(timed)-1].due.Time) {
				t.Fatalf("seed %d: due from %d (%t) to %d, want %v", seed, first, found, cold.LastDue(), timed)
			}
			if dice.IntN(3) == 0 {
				cold.TakeDue(func(entry []byte) {
					if string(entry) != timed[0].text {
						t.Fatalf("seed %d: %q fell due before %q", seed, entry, timed[0].text)
					}
					delete(twin, timed[0].key)
					timed = timed[1:]
				})
			}
			var scanned []string
			for cursor := cold.Scan(1); cursor.Next(); {
				scanned = append(scanned, string(cursor.Entry))
			}
			want := texts(slices.SortedFunc(maps.Values(twin), byKey))
			if !slices.Equal(scanned, want) || cold.Len() != len(want) || onDisk.Load() != int64(len(strings.Join(want, ""))) {
				t.Fatalf("seed %d: holds %d in %d bytes: %v, want %v", seed, cold.Len(), onDisk.Load(), scanned, want)
			}
		}
		if cold.Drop(); cold.Len() != 0 || onDisk.Load() != 0 || cold.Scan(1).Next() {
			t.Errorf("seed %d: %d entries in %d bytes outlast a drop", seed, cold.Len(), onDisk.Load())
		}
	}
}

func TestListsKeepTheirOrderAndMarks(t *testing.T) {
	for seed := range uint64(30) {
		dice := rand.New(rand.NewPCG(seed, 1))
		spill, _ := newSpill(t, 1<<dice.IntN(15), nil)
		cold, now := spill.NewLists('*'), int64(0)
		var twin []coldEntry // by due time
		var cursor state.Cursor
		for range 100 {
			fresh := map[string]coldEntry{}
			for range dice.IntN(30) {
				now++
				e := coldEntry{text: fmt.Sprint(" ", now), due: state.Due{Time: now}}
				e.key = string(e.due.After([]byte{byte(dice.IntN(8))}))
				fresh[e.key], twin = e, append(twin, e)
			}
			for range dice.IntN(1 << dice.IntN(6)) {
				cold.Expect([]byte{byte(dice.IntN(9))})
			}
			put(cold, fresh)
			list := byte(dice.IntN(9))
			cold.List([]byte{list}, &cursor)
			for i, e := range twin {
				if e.key[0] != list {
					continue
				}
				if !cursor.Next() || string(cursor.Entry) != e.text {
					t.Fatalf("seed %d: listed %q, want %q", seed, cursor.Entry, e.text)
				}
				if dice.IntN(4) == 0 {
					cold.Mark(&cursor)
					twin[i].text = "*" + e.text[1:]
				}
			}
			if cursor.Next() {
				t.Fatalf("seed %d: %q is not in the list", seed, cursor.Entry)
			}
			if dice.IntN(4) == 0 {
				cold.TakeDue(func(entry []byte) {
					if !bytes.Equal(entry, []byte(twin[0].text)) {
						t.Fatalf("seed %d: %q fell due, want %q", seed, entry, twin[0].text)
					}
					twin = twin[1:]
				})
			}
		}
	}
}

func TestAKeyTakesOneReadAndANewKeyNone(t *testing.T) {
	const runs, each = 100, 200
	uses := 0
	spill, _ := newSpill(t, 1<<20, func() error { uses++; return nil })
	cold := spill.NewCold()
	for run := range runs {
		fresh := map[string]coldEntry{}
		for i := range each {
			key := fmt.Sprint(i*runs + run)
			fresh[key] = coldEntry{key, key, state.Never}
		}
		put(cold, fresh)
	}
	for first, most := range map[int]float64{0: 1.1, runs * each: 0.1} {
		uses = 0
		for key := range runs * each / 2 {
			cold.Take(fmt.Append(nil, first+key))
		}
		if reads := float64(uses) / (runs * each / 2); reads > most {
			t.Errorf("the keys from %d on took %.2f reads each", first, reads)
		}
	}
}

// expectAll puts keys with entries of a size on disk, and has them all read ahead.
func expectAll(spill *state.Spill, size int, before func()) (*state.Cold, map[string]coldEntry) {
	cold, fresh := spill.NewCold(), map[string]coldEntry{}
	for i := range 64 {
		key := fmt.Sprint(100 + i)
		fresh[key] = coldEntry{key, strings.Repeat("x", size), state.Never}
	}
	put(cold, fresh)
	before()
	for _, key := range slices.Sorted(maps.Keys(fresh)) {
		cold.Expect([]byte(key))
	}
	synctest.Wait()
	return cold, fresh
}

func TestAnExpectedKeyIsReadOnceWhateverItsSize(t *testing.T) {
	for _, size := range []int{10, 900, 5000} {
		synctest.Test(t, func(t *testing.T) {
			var reads atomic.Int64
			spill, _ := newSpill(t, 1<<20, func() error { reads.Add(1); return nil })
			cold, entries := expectAll(spill, size, func() { reads.Store(0) })
			for key, want := range entries {
				if got := cold.Take([]byte(key)); string(got) != want.text {
					t.Fatalf("%s has %d bytes, want %d", key, len(got), size)
				}
			}
			if removal := int64(1); reads.Load()-removal != int64(len(entries)) {
				t.Errorf("%d entries of %d bytes took %d reads", len(entries), size, reads.Load()-removal)
			}
		})
	}
}

func TestAPanicWhileReadingAheadFailsTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken atomic.Bool
		spill, _ := newSpill(t, 1<<20, func() error {
			if broken.Swap(false) {
				panic("a fault in the disk's code")
			}
			return nil
		})
		cold, _ := expectAll(spill, 10, func() { broken.Store(true) })
		err := fault.Guard(func() error { cold.Take([]byte("130")); return nil })
		if !errors.Is(err, state.ErrDisk) || fault.Retriable(err) || !strings.Contains(err.Error(), "a fault in the disk's code") {
			t.Errorf("got %v", err)
		}
	})
}
