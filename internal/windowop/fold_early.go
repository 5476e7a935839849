package windowop

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

// Early makes open windows report at the instants of a grid. No tuple may come before the watermark has reached its cell.
type Early struct {
	Grid Grid
	// Stragglers makes a tuple whose instant has passed count for the next.
	Stragglers bool
	// AsOf is the instant of the results that are being made, or the end of time while windows close.
	AsOf int64
}

type earlyFiring[K comparable, V any] struct {
	window.Firing[K]
	firedValue[V]
}

// readTogether is for how many keys results are read at a time.
const readTogether = 128

// owedKeys has, for each instant to come, the keys that report then.
type owedKeys[K comparable] struct {
	*Early
	instants []owedAt[K]
	// spare is an empty table, whose room the next instant takes.
	spare        *state.Table[K, struct{}]
	slots, added []state.Slot // scratch
	keys         []K          // scratch
}

type owedAt[K comparable] struct {
	instant int64
	keys    *state.Table[K, struct{}]
}

func newOwedKeys[K comparable](op *graph.Operator, early *Early) *owedKeys[K] {
	o := &owedKeys[K]{Early: early}
	early.AsOf = punctuation.EndOfTime
	op.Persist("early keys", o)
	op.OnReset(func() { o.instants = nil })
	op.Account.Add(func() (size state.Size) {
		for _, at := range o.instants {
			size.Bytes += at.keys.Bytes()
		}
		return size
	})
	return o
}

func (o *owedKeys[K]) note(keys []K, times []int64, watermark int64) {
	earliest := punctuation.BeginningOfTime
	if o.Stragglers {
		earliest = watermark
	}
	for from, to := 0, 1; from < len(keys); from, to = to, to+1 {
		cell := o.Grid.At(max(times[from], earliest))
		for to < len(keys) && times[to] >= cell.From && times[to] < cell.To {
			to++
		}
		for _, instant := range o.Grid.reportsOf(cell) {
			if instant > watermark && instant != punctuation.EndOfTime {
				o.add(instant, keys[from:to])
			}
		}
	}
}

func (o *owedKeys[K]) add(instant int64, keys []K) {
	i, found := slices.BinarySearchFunc(o.instants, instant, func(at owedAt[K], t int64) int { return cmp.Compare(at.instant, t) })
	if !found {
		if o.spare == nil {
			o.spare = state.NewTable[K, struct{}]()
		}
		o.instants, o.spare = slices.Insert(o.instants, i, owedAt[K]{instant, o.spare}), nil
	}
	o.slots = withLength(o.slots, len(keys))
	o.added = o.instants[i].keys.InsertAll(keys, o.slots, o.added[:0])
}

type savedOwed[K comparable] struct {
	Step     int64
	Instants []int64
	Keys     [][]K
}

// CheckPersistent says why the keys cannot be saved, if so.
func (o *owedKeys[K]) CheckPersistent() error { return codec.Check[K]() }

// Snapshot implements [graph.Persistent].
func (o *owedKeys[K]) Snapshot() ([]byte, error) {
	saved := savedOwed[K]{Step: o.Grid.step}
	for _, at := range o.instants {
		var keys []K
		for slot := range at.keys.Slots() {
			keys = append(keys, at.keys.Key(slot))
		}
		saved.Instants, saved.Keys = append(saved.Instants, at.instant), append(saved.Keys, keys)
	}
	return codec.Marshal(saved)
}

// Restore implements [graph.Persistent].
func (o *owedKeys[K]) Restore(snapshot []byte) error {
	var saved savedOwed[K]
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if saved.Step != o.Grid.step {
		return fmt.Errorf("its results left every %v, and now leave every %v", time.Duration(saved.Step), time.Duration(o.Grid.step))
	}
	for i := range min(len(saved.Instants), len(saved.Keys)) {
		o.add(saved.Instants[i], saved.Keys[i])
	}
	return nil
}

// reportUpTo gives the early results that a watermark has reached, each after those of the windows that end by then.
func (w *folder[K, T, V, R]) reportUpTo(watermark int64) error {
	for o := w.owed; len(o.instants) > 0 && o.instants[0].instant <= watermark; {
		at := o.instants[0]
		o.instants = slices.Delete(o.instants, 0, 1)
		if err := w.fireUpTo(at.instant, nil); err != nil {
			return err
		}
		slots := at.keys.Sorted()
		o.AsOf = at.instant
		err := w.report(at, slots)
		o.AsOf = punctuation.EndOfTime
		if err != nil {
			return err
		}
		at.keys.RemoveAll(slots)
		o.spare = at.keys
	}
	return w.onWatermark(watermark)
}

func (w *folder[K, T, V, R]) report(at owedAt[K], slots []state.Slot) (err error) {
	defer endOnPanic(&err)
	overlaps := w.spec.Overlaps()
	w.leaving = Firing[K]{}
	w.outgoing.begin(nil, 0)
	var shard *foldShard[K, T, V]
	visit := func(f window.Firing[K], value V) {
		if w.Early.Grid.reportsAt(f.Start, at.instant) {
			w.early = append(w.early, earlyFiring[K, V]{f, firedValue[V]{value, shard.windows.Partial()}})
		}
	}
	for block := range slices.Chunk(slots, readTogether) {
		for _, key := range w.foresee(at, block) {
			shard = w.shards[w.shardIndex(key)]
			if err := w.readEarly(shard, key, at.instant, visit); err != nil {
				return err
			}
		}
		w.Relieve()
		// Results leave window by window, so those of overlapping windows must all be known first.
		if !overlaps {
			w.submitEarly(at.instant)
		}
	}
	slices.SortStableFunc(w.early, func(a, b earlyFiring[K, V]) int { return cmp.Compare(a.Start, b.Start) })
	w.submitEarly(at.instant)
	return w.outgoing.finish()
}

// foresee returns the keys in some slots, and fetches their state together so that the cache misses overlap.
func (w *folder[K, T, V, R]) foresee(at owedAt[K], block []state.Slot) []K {
	o := w.owed
	at.keys.WarmKeys(block)
	o.keys, o.slots = withLength(o.keys, len(block)), withLength(o.slots, len(block))
	for i, slot := range block {
		o.keys[i] = at.keys.Key(slot)
	}
	if len(w.shards) == 1 {
		state.Held(w.shards[0].windows).Foresee(o.keys, o.slots)
	}
	keyedop.Warm(w.op, o.keys, o.slots)
	return o.keys
}

// readEarly has visit add a key's results to w.early. Only a failure goes through the key's actor.
func (w *folder[K, T, V, R]) readEarly(s *foldShard[K, T, V], key K, instant int64, visit func(window.Firing[K], V)) error {
	before := len(w.early)
	owner, slot := state.Held(s.windows).Locate(key)
	err := w.readOnce(s, key, slot, before, visit)
	if err != nil {
		err = s.partitions.Retry(owner, key, err, func() error { return w.readOnce(s, key, slot, before, visit) })
	}
	if err != nil {
		w.early = w.early[:before]
		return w.reject(&window.Firing[K]{Key: key, Start: instant, End: instant}, err)
	}
	return nil
}

func (w *folder[K, T, V, R]) readOnce(s *foldShard[K, T, V], key K, slot int32, before int, visit func(window.Firing[K], V)) (err error) {
	defer fault.Into(&err)
	w.early = w.early[:before]
	return state.Held(s.windows).LiveAt(key, slot, visit)
}

func (w *folder[K, T, V, R]) submitEarly(instant int64) {
	out := &w.outgoing
	for i := range w.early {
		f := &w.early[i]
		if f.Start != w.leaving.Start && w.spec.Kind() != window.KindSession {
			out.mark()
		}
		w.leaving = Firing[K]{Key: f.Key, Start: f.Start, End: f.End, Partial: f.partial || beganEarlier(w.op, &w.spec, f.Start, f.End)}
		out.add(w.Results(&w.leaving, f.value, out.room()), instant-1)
	}
	out.submit()
	clear(w.early)
	w.early = w.early[:0]
}
