package state

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/fault"
)

// MostExpected is for how many keys a [Spill] keeps what it has read ahead.
const MostExpected = 512

// mostReadAhead is how many bytes it keeps for one key.
const mostReadAhead = 1 << 10

// readAhead has a second goroutine read the records of keys that are about to be used. What a run
// has written never changes, so they cannot go stale. Whatever it lacks or fails to read, the owner reads as usual.
type readAhead struct {
	memory *Memory
	// wanted is a ring, with the hashes of its keys beside it. Added is the next place to fill, and used the last that was found.
	wanted      [MostExpected]wantedKey
	hashes      [MostExpected]uint64
	added, used int
	unread      chan *wantedKey
	helping     atomic.Bool
	own, helper runCursor
	// panicked has a panic of the helper, with which the owner fails the run.
	panicked atomic.Pointer[error]
}

type wantedKey struct {
	// mu is held while it is read. Only the owner changes run and key.
	mu    sync.Mutex
	run   uint64
	key   []byte
	list  bool
	pages Pages // nil unless it has yet to be read
	users *atomic.Int32
	// records are the first of the run from the key on.
	records []byte
}

func newReadAhead(memory *Memory) *readAhead {
	return &readAhead{memory: memory, unread: make(chan *wantedKey, MostExpected)}
}

func (a *readAhead) want(r *run, key []byte, hash keyHash, list bool) {
	const worthHelping = 16
	w := &a.wanted[a.added]
	if r.paged > int64(r.count)*mostReadAhead || !w.mu.TryLock() {
		return
	}
	w.run, w.pages, w.users = r.number, r.byKey, r.users
	w.key, w.list, w.records = append(w.key[:0], key...), list, w.records[:0]
	w.mu.Unlock()
	a.hashes[a.added], a.added = hash.place, (a.added+1)%MostExpected
	select {
	case a.unread <- w:
	default: // the helper has had no turn since this place was last filled
	}
	if len(a.unread) >= worthHelping && a.helping.CompareAndSwap(false, true) {
		go a.help()
	}
}

func (a *readAhead) help() {
	defer a.helping.Store(false)
	err := fault.Guard(func() error {
		for a.readNext(&a.helper) {
		}
		return nil
	})
	if err != nil {
		a.panicked.Store(&err)
	}
}

// readNext reports false if no key waits to be read.
func (a *readAhead) readNext(at *runCursor) bool {
	select {
	case w := <-a.unread:
		w.mu.Lock()
		defer w.mu.Unlock()
		a.memory.removing.RLock()
		defer a.memory.removing.RUnlock()
		if w.pages != nil && w.users.Load() > 0 && !a.memory.closed {
			w.read(at)
		}
		w.pages = nil
		return true
	default:
		return false
	}
}

// read takes the key's record, or those of its list and one more, which shows where that ends.
func (w *wantedKey) read(at *runCursor) {
	at.start(nil, w.pages, w.key, 0)
	for more := true; more && at.step() == nil && at.valid && len(w.records)+len(at.key)+len(at.entry) <= mostReadAhead; {
		w.records = at.append(w.records)
		more = w.list && bytes.HasPrefix(at.key, w.key)
	}
}

// supply gives a cursor that has just been started the records that were read for it, if any. The receiver may be nil.
func (a *readAhead) supply(at *runCursor, hash keyHash) {
	w := a.find(at.run, at.from, hash)
	if w == nil {
		return
	}
	if err := a.panicked.Load(); err != nil {
		Must(*err)
	}
	for !w.mu.TryLock() {
		if !a.readNext(&a.own) {
			w.mu.Lock()
			break
		}
	}
	defer w.mu.Unlock()
	w.pages, at.chunk = nil, append(at.chunk, w.records...)
	at.rest, at.valid = at.chunk, len(at.chunk) > 0
}

// find starts where it last found one, as keys are mostly used in the order in which they were expected.
func (a *readAhead) find(r *run, key []byte, hash keyHash) *wantedKey {
	for n := 0; a != nil && n < MostExpected; n++ {
		i := (a.used + n) % MostExpected
		if w := &a.wanted[i]; a.hashes[i] == hash.place && w.run == r.number && bytes.Equal(w.key, key) {
			a.used = i
			return w
		}
	}
	return nil
}
