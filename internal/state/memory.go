package state

import (
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/fault"
)

// Disk is scratch space. It is safe from many goroutines, and keeps no reference to what it is given.
type Disk interface {
	// Write stores pages under their keys, which rise. The iterator may itself write.
	Write(pages iter.Seq2[[]byte, []byte]) (Pages, error)
	// Close throws everything away.
	Close() error
}

// Pages are what one write has stored. They too are safe from many goroutines.
type Pages interface {
	// Read appends the first page whose key is not below from, if there is one, and further ones until it has appended atLeast bytes.
	Read(dst, from []byte, atLeast int) ([]byte, error)
	Remove() error
}

// Scratch is a place on disk for state that does not fit in memory.
type Scratch struct {
	open func() (Disk, error)
}

// NewScratch returns a place that open turns into an empty disk.
func NewScratch(open func() (Disk, error)) Scratch { return Scratch{open} }

// Memory divides one pipeline's limit: half for tables, three eighths for filters, and the rest for the disk's indexes.
type Memory struct {
	disk           Disk
	limit          int64
	tables, quotas atomic.Int64
	// The filters have so many blocks for so many keys, and paged is the bytes of the pages that are searched by key.
	filterBlocks, filtered, paged atomic.Int64
	// removing keeps pages from going, and the disk from closing, while they are read ahead.
	removing sync.RWMutex
	closed   bool
}

// pageBytes is small, as one entry takes a page's reading, but grows so that the indexes stay within their share.
// A page takes under 32 bytes of that; the rest is room for the smaller pages of older runs.
func (m *Memory) pageBytes() int {
	const usual, indexPerPage, leastForIndexes = 1 << 10, 48, 4 << 20
	return int(max(min(m.limit/16, usual), m.paged.Load()/(max(m.limit/8, leastForIndexes)/indexPerPage)))
}

// OpenMemory opens the scratch space.
func OpenMemory(limit int64, scratch Scratch) (*Memory, error) {
	if scratch.open == nil {
		return nil, errors.New("a limit on state memory needs a place on disk, such as pebble.Dir")
	}
	disk, err := scratch.open()
	if err != nil {
		return nil, fmt.Errorf("opening the scratch space for state: %w", err)
	}
	return &Memory{disk: disk, limit: limit}, nil
}

// Close throws the scratch space away.
func (m *Memory) Close() error {
	if m == nil {
		return nil
	}
	m.removing.Lock()
	m.closed = true
	m.removing.Unlock()
	return m.disk.Close()
}

// ErrDisk marks a failure to move state to or from the disk.
var ErrDisk = errors.New("keeping state on disk")

// Must fails the run with such an error, as state may be in neither place. It does not return then.
func Must(err error) {
	if err != nil {
		fault.Raise(fault.Fatal(diskError(err)))
	}
}

func diskError(err error) error { return fmt.Errorf("%w: %w", ErrDisk, err) }

// Quota is one shard's claim on a [Memory].
type Quota struct {
	memory *Memory
	held   int64
	// Idle is the share of what the shard holds that is empty room, which moving would not free.
	Idle int64
}

// NewQuota returns nil if there is no limit.
func (e Env) NewQuota() *Quota {
	if e.Memory == nil {
		return nil
	}
	e.Memory.quotas.Add(1)
	return &Quota{memory: e.Memory}
}

// Exceeded records what the shard holds in memory, and reports whether it should move that to disk.
// One that holds little does not, as that would help little.
func (q *Quota) Exceeded(bytes int64) bool {
	m := q.memory
	total := m.tables.Add(bytes - q.held)
	q.held = bytes
	return total-q.Idle > m.limit/2 && bytes-q.Idle > m.limit/8/m.quotas.Load()
}
