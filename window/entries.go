package window

import (
	"fmt"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

type shardHolder[K comparable, T, R any] = state.Holder[aggregatorShard[K, T, R]] //nolint:unused // as in Aggregator

// aggregatorShard has the methods that only Weir's own operators use; see [state.Holder].
// Those in this file save the windows entry by entry, and move them to disk.
type aggregatorShard[K comparable, T, R any] struct{ aggregator *Aggregator[K, T, R] }

// savedHeader is what an Aggregator saves besides its entries.
type savedHeader struct {
	// Windows is a snapshot without slices or sessions.
	Windows   []byte
	Key, Rows []byte
}

// Open is told whether a key's open windows will mostly be read after it has had a tuple. A delta then saves no reading.
func (a aggregatorShard[K, T, R]) Open(env state.Env, readEarly bool) {
	a.aggregator.makesDeltas = env.Memory != nil && !readEarly && a.aggregator.spec.kind != KindSession && a.aggregator.table.Staging()
	a.aggregator.env, a.aggregator.quota = env, env.NewQuota()
	a.aggregator.openEntries(*state.Held(a.aggregator.table))
}

func (a aggregatorShard[K, T, R]) Cut() ([]byte, *state.Log, error) {
	windows, err := a.aggregator.snapshot(false)
	if err != nil {
		return nil, nil, err
	}
	header, err := codec.Marshal(savedHeader{windows, a.aggregator.entries.encoder.Shape(), a.aggregator.entries.rows.Header()})
	return header, a.aggregator.entries.log, err
}

// Load takes the headers of all shards that were saved, and returns what reads the rest of a key's entry.
func (a aggregatorShard[K, T, R]) Load(keep func(K) bool, headers [][]byte) (func(K, *codec.Input), error) {
	var header savedHeader
	var snapshots [][]byte
	for _, data := range headers {
		if err := codec.Unmarshal(data, &header); err != nil {
			return nil, fmt.Errorf("reading the saved windows: %w", err)
		}
		snapshots = append(snapshots, header.Windows)
	}
	if err := a.aggregator.Restore(keep, snapshots...); err != nil {
		return nil, err
	}
	e := a.aggregator.entries
	reader, err := e.newReader(header.Key, header.Rows)
	if e.sessions != nil {
		return func(key K, in *codec.Input) { e.restoreSessions(key, in, reader) }, err
	}
	return func(key K, in *codec.Input) { e.restoreSlice(key, in, reader) }, err
}

// Full reports whether the windows should move to disk now, with MoveToDisk.
func (a aggregatorShard[K, T, R]) Full() bool {
	return a.aggregator.quota != nil && !a.aggregator.firingsWait() && a.aggregator.entries.full()
}

func (a aggregatorShard[K, T, R]) MoveToDisk() { a.aggregator.entries.moveToDisk() }

// entries writes and reads windows in pieces. Where there are slices, an entry is a key, any [deltaMark],
// a time in the slice and an accumulator, and the log goes by accumulators. Where there are sessions, it is
// a key with all its sessions, and the log goes by keys. Neither needs a tombstone, as the watermark says what has closed.
type entries[K comparable] struct {
	*openWindows[K]
	// One of these is nil.
	slices   *sliceStore
	sessions *sessionStore

	log     *state.Log
	rows    state.Rows
	encoder codec.Encoder[K]
	key     K // scratch

	spilling[K]
}

// entryReader reads entries that were saved with one set of shapes.
type entryReader[K comparable] struct {
	key codec.Decoder[K]
	row func(*codec.Input, agg.Slot)
}

// openEntries starts a log and a spill, if the operator has them, for the windows as they are.
func (w *openWindows[K]) openEntries(rows state.Rows) {
	if !w.env.Saves && w.env.Memory == nil {
		return
	}
	e := &entries[K]{openWindows: w, rows: rows, encoder: codec.NewEncoder[K]()}
	w.entries = e
	switch store := w.windows.(type) {
	case *sliceStore:
		e.slices, e.log = store, w.env.NewLog(e.appendPlaced)
		w.pool.accumulatorLog = e.log
		for _, slice := range store.inOrder() {
			for i, key := range slice.keys {
				store.logEntry(slice, key, slice.slots[i])
			}
		}
	case *sessionStore:
		e.sessions, e.log = store, w.env.NewLog(e.appendSessions)
		w.pool.keyLog = e.log
		for key := range w.keys.Slots() {
			e.log.Touch(key)
		}
	}
	if e.log != nil {
		e.log.Warm = e.warm
	}
	e.openSpill()
}

func (e *entries[K]) newReader(keyShape, rowsHeader []byte) (r entryReader[K], err error) {
	if r.key, err = codec.NewDecoder[K](keyShape); err != nil {
		return r, fmt.Errorf("reading the saved keys: %w", err)
	}
	if r.row, err = e.rows.Reader(rowsHeader); err != nil {
		return r, fmt.Errorf("reading the saved aggregates: %w", err)
	}
	return r, nil
}

// warm fetches what the log is about to encode.
func (e *entries[K]) warm(slots []state.Slot) {
	if e.sessions != nil {
		e.warmSessions(slots)
		return
	}
	e.slices.places.Warm(slots)
	keys := e.warmed[:0]
	for _, slot := range slots {
		keys = append(keys, e.slices.places.At(slot).key)
	}
	e.pool.table.Warm(slots)
	e.keys.WarmKeys(keys)
	e.warmed = keys
}

// warmSessions covers one session of each key, as few have more.
func (e *entries[K]) warmSessions(keys []keySlot) {
	e.keys.WarmKeys(keys)
	forest, found := &e.sessions.forest, e.warmed[:0]
	for _, key := range keys {
		if root := e.sessions.root(key); root != absent {
			found = append(found, root)
		}
	}
	forest.Warm(found)
	for i, root := range found {
		found[i] = forest.At(root).slot
	}
	e.pool.table.Warm(found)
	e.warmed = found
}

func (e *entries[K]) appendPlaced(dst []byte, slot agg.Slot) ([]byte, error) {
	place := e.slices.places.At(slot)
	return e.appendSlice(dst, place.key, place.time, slot)
}

func (e *entries[K]) appendSlice(dst []byte, key keySlot, time int64, slot agg.Slot) ([]byte, error) {
	dst, err := e.encoder.Append(dst, e.spelling(key, slot))
	if err != nil {
		return dst, err
	}
	if e.slices.deltas.Has(slot) {
		dst = append(dst, deltaMark)
	}
	return e.rows.Append(codec.AppendInt(dst, time), slot)
}

// appendSessions gives each session its number of accumulators, its bounds and those. A zero ends them.
func (e *entries[K]) appendSessions(dst []byte, key keySlot) ([]byte, error) {
	dst, err := e.encoder.Append(dst, e.keys.KeyAt(key))
	if err == nil {
		dst, err = e.appendTree(dst, key, e.sessions.root(key))
	}
	return append(dst, 0), err
}

func (e *entries[K]) appendTree(dst []byte, key keySlot, root int32) (_ []byte, err error) {
	for root != absent && err == nil {
		open := e.sessions.forest.At(root)
		root = open.right
		if open.left != absent {
			dst, err = e.appendTree(dst, key, open.left)
		}
		parts := open.appendParts(make([]agg.Slot, 0, 2))
		dst = codec.AppendInt(codec.AppendInt(append(dst, byte(len(parts))), open.start), open.end-open.start)
		if e.spelled && err == nil {
			dst, err = e.encoder.Append(dst, e.spelling(key, parts[0]))
		}
		for i := 0; i < len(parts) && err == nil; i++ {
			dst, err = e.rows.Append(dst, parts[i])
		}
	}
	return dst, err
}

// skipRow reads past the accumulator of a window that has closed.
func (e *entries[K]) skipRow(in *codec.Input, r entryReader[K]) {
	slot := e.pool.table.New()
	r.row(in, slot)
	e.pool.table.Free(slot)
}

func (e *entries[K]) restoreSlice(key K, in *codec.Input, r entryReader[K]) {
	s, slice := e.slices, e.slices.recent[0]
	t, delta := readSliceTime(in)
	if !slice.contains(t) {
		first, last := s.geometry.panes(t)
		if reservedTime(t) || first > last {
			in.Fail(errInconsistentWindows)
			return
		}
		if last < s.unclosed {
			e.skipRow(in, r)
			return
		}
		slice = s.byID[sliceID(first, last)]
		if slice == nil {
			slice = s.newSlice(first, last)
		}
		s.remember(slice)
	}
	if delta {
		e.restoreDelta(slice, key, in, r)
		return
	}
	e.recallInto(slice, key)
	e.loadSlice(slice, key, in, r)
}

// restoreDelta keeps it a delta only if this launch makes them. No other looks for one before it folds.
func (e *entries[K]) restoreDelta(slice *timeSlice, key K, in *codec.Input, r entryReader[K]) {
	if _, slot := e.find(slice, key); slot == absent && slice.cold != nil && e.makesDeltas {
		e.slices.deltas.Add(e.loadSlice(slice, key, in, r))
		return
	}
	e.recallInto(slice, key)
	if _, slot := e.find(slice, key); slot != absent {
		e.mergeRow(slot, in, r)
	} else {
		e.loadSlice(slice, key, in, r)
	}
}

// loadSlice reads a key's accumulator, in place of any that the slice has.
func (e *entries[K]) loadSlice(slice *timeSlice, key K, in *codec.Input, r entryReader[K]) agg.Slot {
	held := e.pin(key)
	defer e.pool.unpin(held)
	slot, opened := e.slices.accumulator(slice, held)
	if opened {
		e.tag(slot, key)
	}
	r.row(in, slot)
	return slot
}

func (e *entries[K]) restoreSessions(key K, in *codec.Input, r entryReader[K]) {
	e.recallSessions(key)
	e.loadSessions(key, in, r, e.watermark)
}

// loadSessions replaces a key's sessions with those that end after a time.
func (e *entries[K]) loadSessions(key K, in *codec.Input, r entryReader[K], after int64) keySlot {
	s, held := e.sessions, e.pin(key)
	defer e.pool.unpin(held)
	e.log.Touch(held)
	s.abandon(held)
	for count := in.Int(); count != 0; count = in.Int() {
		start := in.Int()
		end := start + in.Int()
		e.key = key
		if e.spelled {
			r.key.Read(in, &e.key)
		}
		if count < 1 || count > 2 || !s.admits(held, start, end) {
			in.Fail(errInconsistentWindows)
			break
		}
		parts := sessionParts{absent, absent}
		for range count {
			if end <= after {
				e.skipRow(in, r)
				continue
			}
			parts = sessionParts{slot: e.pool.take(held), earlier: parts.slot}
			e.tag(parts.slot, e.key)
			r.row(in, parts.slot)
		}
		if end > after {
			s.begin(held, start, end, parts.slot).earlier = parts.earlier
		}
	}
	return held
}
