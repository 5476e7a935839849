package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"reflect"
	"sync/atomic"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyed"
)

// Spill is the room on disk of one table of one shard. Its entries are in one or more [Cold] sets.
type Spill struct {
	memory *Memory
	log    *Log
	id     uint64
	// timed says that entries have due times.
	timed bool
	// sets and journalled number the sets, and the blocks of the log's departures.
	sets, journalled uint64
	count, size      int64
	onDisk           *atomic.Int64
	key, value       []byte // scratch
}

// A key on disk starts with the spill, one of these and a number.
const (
	byKey = iota
	byTime
	inJournal
	prefixLen = 8 + 1 + 8
)

// NewSpill returns nil if there is no limit. The log may be nil.
func (e Env) NewSpill(log *Log, timed bool) *Spill {
	if e.Memory == nil {
		return nil
	}
	s := &Spill{memory: e.Memory, log: log, id: uint64(e.Memory.spills.Add(1)), timed: timed, onDisk: e.OnDisk}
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

func (s *Spill) prefix(dst []byte, kind byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(dst, s.id), kind), number)
}

func (s *Spill) bounds(kind byte) (from, to []byte) {
	return s.prefix(nil, kind, 0), s.prefix(nil, kind+1, 0)
}

func (s *Spill) journal(block []byte) {
	s.journalled++
	Must(s.memory.disk.Write(1, func(yield func(key, value []byte) bool) { yield(s.prefix(nil, inJournal, s.journalled), block) }))
}

func (s *Spill) dropJournal() {
	if s != nil && s.journalled > 0 {
		s.journalled = 0
		Must(s.memory.disk.DeleteRange(s.bounds(inJournal)))
	}
}

func noEntries(func([]byte, error) bool) {}

func (s *Spill) readJournal() iter.Seq2[[]byte, error] {
	if s == nil || s.journalled == 0 {
		return noEntries
	}
	return s.read(inJournal, func(block []byte) []byte { return block })
}

func (s *Spill) readAll() iter.Seq2[[]byte, error] {
	if s.Len() == 0 {
		return noEntries
	}
	return s.read(byKey, s.entryIn)
}

// read returns blocks of the entries that are on disk now.
func (s *Spill) read(kind byte, entryIn func(value []byte) []byte) iter.Seq2[[]byte, error] {
	scan := s.memory.disk.Scan(s.bounds(kind))
	return func(yield func([]byte, error) bool) {
		var block []byte
		wanted := true
		err := scan(func(_, value []byte) bool {
			block = append(block, entryIn(value)...)
			if len(block) >= blockBytes {
				wanted, block = yield(block, nil), make([]byte, 0, blockBytes+blockBytes/8)
			}
			return wanted
		})
		switch {
		case wanted && err != nil:
			yield(nil, diskError(err))
		case wanted && len(block) > 0:
			yield(block, nil)
		}
	}
}

// entryIn leaves out the due time that comes before an entry under its key.
func (s *Spill) entryIn(value []byte) []byte {
	if s.timed {
		return value[dueLen:]
	}
	return value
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
