package window

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// A delta is the accumulator that a key opens in a slice that has moved to disk, without reading what it has there.
// It holds at most one value, because merging that is the same as adding it, even to the last bit of a
// float. A second value, or a reader, first makes it whole. A delta never changes, so no checkpoint has it twice.

// deltaMark, which is msgpack's true, follows the key in a delta's entry.
const deltaMark = 0xc3

// repeatedDelta is a delta that is about to get a second value.
type repeatedDelta struct {
	slice *timeSlice
	key   keySlot
}

// openDeltas gives each key an accumulator in a slice that has moved to disk.
func (s *sliceStore) openDeltas(slice *timeSlice, keys []keySlot, slots []agg.Slot) {
	for i, key := range keys {
		slot, opened := s.accumulator(slice, key)
		if opened {
			s.deltas.Add(slot)
		} else if s.deltas.Has(slot) {
			s.repeated = append(s.repeated, repeatedDelta{slice, key})
		}
		slots[i] = slot
	}
}

// recallRepeated comes between the placing of tuples and their folding. No accumulator changes its slot.
func (e *entries[K]) recallRepeated() {
	s := e.slices
	for _, r := range s.repeated {
		r.slice.cold.Expect(e.diskKey(e.keys.Key(r.key)))
	}
	for _, r := range s.repeated {
		e.recallInto(r.slice, e.keys.Key(r.key))
	}
	clear(s.repeated)
	s.repeated = s.repeated[:0]
}

// lacks reports whether some of a key's accumulator may be on disk.
func (e *entries[K]) lacks(slice *timeSlice, key K) bool {
	if slice.cold == nil {
		return false
	}
	_, slot := e.find(slice, key)
	return slot == absent || e.slices.deltas.Has(slot)
}

func (e *entries[K]) find(slice *timeSlice, key K) (keySlot, agg.Slot) {
	held := e.keys.Find(key)
	if held == absent {
		return absent, absent
	}
	return held, slice.get(held)
}

// recallInto leaves a key's accumulator in memory and whole, if it has one.
func (e *entries[K]) recallInto(slice *timeSlice, key K) {
	if !e.lacks(slice, key) {
		return
	}
	e.takeLayers(slice, key)
	if held, delta := e.find(slice, key); delta != absent {
		e.log.Touch(delta)
		if len(e.layers) > 0 {
			var err error
			e.layers, err = e.appendSlice(e.layers, held, slice.from, delta)
			state.Must(err)
		}
		e.slices.deltas.Remove(delta)
	}
	if len(e.layers) == 0 {
		return
	}
	key = e.begin(e.layers)
	readSliceTime(&e.in)
	slot := e.loadSlice(slice, key, &e.in, e.reader)
	if e.spelled {
		e.tags.At(slot).key = key
	}
	e.mergeRest(slot)
	e.log.Recalled(slot, e.layers)
}

// takeLayers moves a key's entries from the disk to e.layers, oldest first.
func (e *entries[K]) takeLayers(slice *timeSlice, key K) {
	e.layers = e.layers[:0]
	if slice.cold.Len() == 0 {
		return
	}
	for older := range slice.cold.TakeLayers(e.diskKey(key)) {
		e.layers = slices.Insert(e.layers, 0, older...)
		e.in.Reset(older)
		e.in.Skip()
		if _, delta := readSliceTime(&e.in); !delta {
			return
		}
	}
}

// readSliceTime reads what lies between the key and the accumulator of an entry.
func readSliceTime(in *codec.Input) (t int64, delta bool) {
	if in.More() && in.Rest()[0] == deltaMark {
		in.Skip()
		delta = true
	}
	return in.Int(), delta
}

// mergeRest merges the deltas that are left of an input from the disk.
func (e *entries[K]) mergeRest(slot agg.Slot) {
	for e.in.More() {
		e.in.Skip()
		readSliceTime(&e.in)
		e.mergeRow(slot, &e.in, e.reader)
	}
	e.end()
}

func (e *entries[K]) mergeRow(slot agg.Slot, in *codec.Input, r entryReader[K]) {
	later := e.pool.table.New()
	r.row(in, later)
	state.Must(e.pool.table.Merge(slot, later))
	e.pool.table.Free(later)
}

// combine appends one whole entry for all that a key has on disk.
func (e *entries[K]) combine(dst, entries []byte) []byte {
	e.in.Reset(entries)
	e.in.Skip()
	dst = append(dst, entries[:len(entries)-len(e.in.Rest())]...)
	t, _ := readSliceTime(&e.in)
	slot := e.pool.table.New()
	e.reader.row(&e.in, slot)
	e.mergeRest(slot)
	dst, err := e.rows.Append(codec.AppendInt(dst, t), slot)
	state.Must(err)
	e.pool.table.Free(slot)
	return dst
}

func (e *entries[K]) moveSlices() {
	s := e.slices
	s.histories.release()
	if s.current != nil {
		s.current.leaveRows()
		defer s.current.takeRows(s.pool.keys)
	}
	for _, slice := range s.inOrder() {
		if len(slice.keys) == 0 {
			continue
		}
		if slice.cold == nil {
			slice.cold, s.coldSlices = e.spill.NewLayers(e.combine), s.coldSlices+1
		}
		order := e.keys.Order(slice.keys)
		slice.cold.Put(state.Leaving{
			Count: len(order),
			Slot:  func(i int) state.Slot { return slice.slots[order[i]] },
			Key:   func(i int) []byte { return e.diskKey(e.keys.Key(slice.keys[order[i]])) },
			Entry: func(dst []byte, i int) ([]byte, error) {
				return e.appendSlice(dst, slice.keys[order[i]], slice.from, slice.slots[order[i]])
			},
			Warm: func(places []int32) {
				positions := state.Pick(e.picked[:0], order, places)
				e.warmed = state.Pick(e.warmed[:0], slice.slots, positions)
				e.pool.table.Warm(e.warmed)
				e.keys.WarmKeys(state.Pick(e.warmed[:0], slice.keys, positions))
			},
		})
		e.pool.free(slice.keys, slice.slots)
		s.room -= cap(slice.keys)
		slice.slotsByKey, slice.listed, s.coldest = slotsByKey{}, 0, max(s.coldest, slice.cold.Keys())
	}
	s.entries, s.fullest = 0, 0
	clear(s.deltas)
}

// release frees the merged accumulators and forgets the lists, which the slices can give again.
func (hs *keyHistories) release() {
	for key := keySlot(0); hs.byKey.Has(key); key++ {
		if merges := hs.byKey.At(key).merges; merges != nil {
			merges.release()
		}
	}
	*hs = keyHistories{unlisted: math.MinInt64}
}
