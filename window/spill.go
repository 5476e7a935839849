package window

import (
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// spilling is the part of [entries] that keeps windows on disk. When memory is full they all
// move there at once, in order, which is far cheaper than one by one. A tuple brings its own back,
// unless a delta saves it that.
type spilling[K comparable] struct {
	spill   *state.Spill
	diskKey func(K) []byte
	reader  entryReader[K]
	in      codec.Input
	scan    paneScan
	// Scratch.
	warmed   []keySlot
	expected []int
	layers   []byte
	picked   [state.WarmedTogether]int32
	// emptied is the memory that was left after the last move, and mostPanes how many panes it has held.
	emptied   int64
	mostPanes int
}

func (e *entries[K]) openSpill() {
	e.spill = e.env.NewSpill(e.log)
	if e.spill == nil {
		return
	}
	// Types that cannot be saved are refused when the pipeline is built.
	e.reader, _ = e.newReader(e.encoder.Shape(), e.rows.Header())
	e.diskKey = state.DiskKeys[K]()
	if e.sessions != nil {
		e.sessions.cold, e.sessions.disk = e.spill.NewCold(), e
	} else {
		e.slices.disk, e.slices.makesDeltas = e, e.makesDeltas
	}
}

// onDisk reports whether any window has something on disk.
func (w *openWindows[K]) onDisk() bool {
	return w.entries != nil && (w.entries.spill.Len() > 0 || w.entries.slices != nil && w.entries.slices.coldSlices > 0)
}

func (e *entries[K]) relieve() {
	if e.full() {
		e.moveToDisk()
	}
}

// full reports whether the windows should move to disk.
func (e *entries[K]) full() bool {
	panes := e.windows.size(0).Panes
	e.mostPanes = max(e.mostPanes, panes, 1)
	// The tables keep their room, so moving helps only as far as that has filled again.
	e.quota.Idle = e.emptied * int64(e.mostPanes-panes) / int64(e.mostPanes)
	return e.quota.Exceeded(e.size().Bytes)
}

func (e *entries[K]) moveToDisk() {
	if e.sessions != nil {
		e.moveSessions()
	} else {
		e.moveSlices()
	}
	e.emptied = e.size().Bytes
	e.quota.Exceeded(e.emptied)
}

// begin starts to read an entry from the disk, and returns its key.
func (e *entries[K]) begin(entry []byte) K {
	e.in.Reset(entry)
	e.reader.key.Read(&e.in, &e.key)
	return e.key
}

func (e *entries[K]) end() { state.Must(e.in.Err()) }

// recall brings back what up to [state.MostExpected] tuples are about to change.
func (w *openWindows[K]) recall(keys []K, times []int64) {
	if !w.onDisk() || w.makesDeltas {
		return
	}
	e := w.entries
	e.expected = e.expected[:0]
	for i, key := range keys {
		if i%foldChunk == 0 {
			e.keys.Warm(keys[i:min(i+foldChunk, len(keys))], e.keySlots[:])
		}
		if cold := e.mayHold(key, times[i]); cold != nil && cold.Expect(e.diskKey(key)) {
			e.expected = append(e.expected, i)
		}
	}
	for _, i := range e.expected {
		e.recallOne(keys[i], times[i])
	}
}

// mayHold returns the set on disk that may have what a tuple changes, or nil.
func (e *entries[K]) mayHold(key K, t int64) *state.Cold {
	if e.sessions != nil {
		if e.lacksSessions(key) {
			return e.sessions.cold
		}
	} else if _, slice := e.slices.locate(t); slice != nil && e.lacks(slice, key) {
		return slice.cold
	}
	return nil
}

func (e *entries[K]) recallOne(key K, t int64) {
	if e.sessions != nil {
		e.recallSessions(key)
	} else if _, slice := e.slices.locate(t); slice != nil {
		e.recallInto(slice, key)
	}
}

// recallAll brings back all that a key has.
func (e *entries[K]) recallAll(key K) {
	if e.sessions != nil {
		e.recallSessions(key)
		return
	}
	for _, slice := range e.slices.inOrder() {
		e.recallInto(slice, key)
	}
}

func (e *entries[K]) lacksSessions(key K) bool {
	return e.sessions.cold.Len() > 0 && e.keys.Find(key) == absent
}

func (e *entries[K]) recallSessions(key K) {
	if !e.lacksSessions(key) {
		return
	}
	if entry := e.sessions.cold.Take(e.diskKey(key)); entry != nil {
		e.takeSessions(entry)
	}
}

func (e *entries[K]) takeSessions(entry []byte) {
	key := e.begin(entry)
	held := e.loadSessions(key, &e.in, e.reader, punctuation.BeginningOfTime)
	e.end()
	e.log.Recalled(held, entry)
}

func (e *entries[K]) moveSessions() {
	s, keys := e.sessions, e.keys.Sorted()
	if len(keys) == 0 {
		return
	}
	s.cold.Put(state.Leaving{
		Count: len(keys),
		Slot:  func(i int) state.Slot { return keys[i] },
		Key:   func(i int) []byte { return e.diskKey(e.keys.Key(keys[i])) },
		Entry: func(dst []byte, i int) ([]byte, error) { return e.appendSessions(dst, keys[i]) },
		Warm:  func(places []int32) { e.warmSessions(state.Pick(e.picked[:0], keys, places)) },
		Due: func(i int) (due state.Due) {
			s.forest.walk(s.root(keys[i]), func(first *session) bool {
				due = state.Due{Time: first.end, Rank: first.start}
				return false
			})
			return due
		},
	})
	var parts []agg.Slot
	for id := range s.forest.Made() {
		if open := s.forest.At(id); !open.free() && open.slot != absent {
			parts = open.appendParts(parts[:0])
			e.pool.free(nil, parts)
		}
	}
	e.releaseAll()
	s.forest = sessionForest{}
	s.timers = state.Wheel{}
}

// sessionDisk is what a sessionStore asks of its [entries].
type sessionDisk interface {
	relieve()
	moveSessions()
	takeSessions(entry []byte)
}

// expireWithDisk is [sessionStore.expire] where sessions may be on disk. It brings them back just
// before they end. If more end at one instant than it brings at once, it closes those apart from the timers.
func (s *sessionStore) expireWithDisk() (expired []int32, upTo int64) {
	if due, found := s.cold.FirstDue(); found && due == s.reached+1 {
		s.disk.relieve()
		s.closing = s.closing[:0]
		s.cold.TakeDue(s.disk.takeSessions)
		if s.crowded == due {
			return s.closing, due
		}
		if next, more := s.cold.FirstDue(); more && next == due {
			s.disk.moveSessions() // the disk then has them all, in the order of firing
			s.crowded = due
			return nil, s.reached
		}
	}
	limit := s.watermark
	if due, found := s.cold.FirstDue(); found {
		limit = min(limit, due-1)
	}
	expired, s.reached = s.timers.PopSome(limit)
	return expired, s.reached
}
