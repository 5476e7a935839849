package state

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyed"
)

// Spill is the room on disk of one table of one shard. Its entries are in one or more [Cold] sets.
type Spill struct {
	memory *Memory
	log    *Log
	// runs has those of all sets, by number.
	runs     map[uint64]*run
	numbered uint64
	// journalled has the blocks of the log's departures.
	journalled  []Pages
	count, size int64
	onDisk      *atomic.Int64
	// ahead is nil until a key on disk is expected.
	ahead *readAhead
	found runCursor // scratch
}

// NewSpill returns nil if there is no limit. The log may be nil.
func (e Env) NewSpill(log *Log) *Spill {
	if e.Memory == nil {
		return nil
	}
	s := &Spill{memory: e.Memory, log: log, runs: map[uint64]*run{}, onDisk: e.OnDisk}
	if log != nil {
		log.departed.spill = s
	}
	return s
}

// Len returns the number of entries on disk.
func (s *Spill) Len() int {
	if s == nil {
		return 0
	}
	return int(s.count)
}

func (s *Spill) bytes() int64 {
	if s == nil {
		return 0
	}
	return s.size
}

func (s *Spill) journal(block []byte) {
	pages, err := s.memory.disk.Write(func(yield func(key, page []byte) bool) { yield(nil, block) })
	Must(err)
	s.journalled = append(s.journalled, pages)
}

func (s *Spill) takeJournal() (journal []Pages) {
	if s != nil {
		journal, s.journalled = s.journalled, nil
	}
	return journal
}

func (s *Spill) dropJournal() {
	for _, pages := range s.takeJournal() {
		Must(pages.Remove())
	}
}

// readJournal empties the journal. Any goroutine may read the blocks, once.
func (s *Spill) readJournal() iter.Seq2[[]byte, error] {
	journal := s.takeJournal()
	return func(yield func([]byte, error) bool) {
		for _, pages := range journal {
			block, err := pages.Read(nil, nil, 0)
			if err = errors.Join(err, pages.Remove()); err != nil {
				yield(nil, diskError(err))
				return
			}
			if !yield(block, nil) {
				return
			}
		}
	}
}

// readAll returns blocks of the entries that are on disk now. Any goroutine may read them, once.
func (s *Spill) readAll() iter.Seq2[[]byte, error] {
	var runs []*run
	if s != nil {
		for _, number := range slices.Sorted(maps.Keys(s.runs)) {
			runs = append(runs, s.runs[number].frozen())
		}
	}
	return func(yield func([]byte, error) bool) {
		var block []byte
		var at runCursor
		for _, r := range runs {
			at.start(r, r.byKey, nil, blockBytes)
			err := at.next()
			for ; err == nil && at.valid; err = at.next() {
				block = append(block, at.entry...)
				if len(block) < blockBytes {
					continue
				}
				if !yield(block, nil) {
					return
				}
				block = make([]byte, 0, blockBytes+blockBytes/8)
			}
			if err = errors.Join(err, s.memory.release(r)); err != nil {
				yield(nil, diskError(err))
				return
			}
		}
		if len(block) > 0 {
			yield(block, nil)
		}
	}
}

// DiskKeys returns a function that gives the bytes under which a key lies on disk. They sort as
// the keys do, and are valid until the next call. It fails the run on a key that would come back as another.
func DiskKeys[K comparable]() func(K) []byte {
	appendOrdered, flat := keyed.Ordered[K]()
	var held K
	var ordered []byte
	return func(key K) []byte {
		held = key
		ordered = appendOrdered(ordered[:0], &held)
		if !flat && (!roundTrip(&held) || !bytes.Equal(ordered, appendOrdered(nil, &held))) {
			fault.Raise(fault.Fatal(fmt.Errorf("the key %v cannot move to disk: a saved %v comes back as another key; use keys without pointers, and times in UTC", key, reflect.TypeFor[K]())))
		}
		return ordered
	}
}

func roundTrip[K comparable](key *K) bool {
	data, err := codec.Marshal(*key)
	return err == nil && codec.Unmarshal(data, key) == nil
}
