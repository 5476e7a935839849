package ops

import (
	"errors"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/state"
)

// sightings are the keys that [DeDuplicate] remembers.
type sightings[K comparable] struct {
	op      *weir.Operator
	horizon horizon
	// seen has each key's timer, whose time is the key's place on the horizon's scale, and whose value is its slot.
	seen   *state.Table[K, state.Slot]
	byAge  *state.Timers[state.Slot]
	tuples int64
	// last is the key that was last looked for, and leaving is scratch space.
	last    K
	leaving []state.Slot

	// log is nil without a store, and the rest of these without a limit on memory.
	log      *state.Log
	quota    *state.Quota
	cold     *state.Cold
	diskKey  func(K) []byte
	readCold func(entry []byte) *sightingEntry[K]

	encoder   codec.Encoder[K]
	tombstone state.Encode
}

func newSightings[K comparable](op *weir.Operator, h horizon) *sightings[K] {
	d := &sightings[K]{op: op, horizon: h, seen: state.NewTable[K, state.Slot](), byAge: state.NewTimers[state.Slot](nil), encoder: codec.NewEncoder[K]()}
	d.tombstone = func(dst []byte, slot state.Slot) ([]byte, error) { return d.appendKey(dst, slot, keyForgotten) }
	op.Persist("keys", graph.Entries{Logged: d})
	op.OnOpen(d.report)
	op.OnIdle(d.report)
	d.byAge.Near = d.foreseeForgetting
	keyedop.LookAhead(declared(op), func() (K, bool) { return d.last, d.seen.Values().Large() || d.cold.Len() > 0 }, d.foresee)
	return d
}

// foresee is a hint that some keys will soon be looked for.
func (d *sightings[K]) foresee(keys []K) {
	d.seen.Foresee(keys)
	d.seen.ForeseeOnDisk(keys, d.cold, d.diskKey)
}

// foreseeForgetting is a hint that some timers will soon be first.
func (d *sightings[K]) foreseeForgetting(timers []state.Slot) {
	d.leaving = d.leaving[:0]
	for _, timer := range timers {
		d.leaving = append(d.leaving, *d.byAge.At(timer))
	}
	d.seen.ForeseeRemoval(d.leaving)
}

// find returns a key's slot, or Absent.
func (d *sightings[K]) find(key K) state.Slot {
	d.last = key
	slot := d.seen.Find(key)
	if slot != state.Absent || d.cold.Len() == 0 {
		return slot
	}
	if entry := d.cold.Take(d.diskKey(key)); entry != nil {
		return d.recall(entry)
	}
	return state.Absent
}

func (d *sightings[K]) recall(entry []byte) state.Slot {
	e := d.readCold(entry)
	slot := d.remember(e.Key, e.Place)
	d.log.Recalled(slot, entry)
	return slot
}

func (d *sightings[K]) place(slot state.Slot) int64 { return d.byAge.Time(*d.seen.At(slot)) }

func (d *sightings[K]) remember(key K, place int64) state.Slot {
	slot, _ := d.seen.Insert(key)
	*d.seen.At(slot) = d.byAge.Add(place, slot)
	d.log.Touch(slot)
	return slot
}

func (d *sightings[K]) move(slot state.Slot, place int64) {
	d.log.Touch(slot)
	*d.seen.At(slot) = d.byAge.Move(*d.seen.At(slot), place)
}

func (d *sightings[K]) forget(slot state.Slot) {
	d.log.Delete(slot, d.tombstone)
	d.seen.Remove(slot)
}

func (d *sightings[K]) forgetBeyond(now int64) {
	exceeded := d.horizon.exceeded
	for {
		for oldest := d.byAge.First(now); oldest != state.Absent && exceeded(d.byAge.Time(oldest), now); oldest = d.byAge.First(now) {
			d.forget(*d.byAge.At(oldest))
			d.byAge.Pop(oldest)
		}
		if place, found := d.cold.FirstDue(); !found || !exceeded(place, now) {
			return
		}
		d.cold.TakeDue(func(entry []byte) { d.recall(entry) })
	}
}

func (d *sightings[K]) forgetAll() {
	if d.log != nil {
		for slot := range d.seen.Slots() {
			d.log.Expire(slot)
		}
	}
	d.log.DeleteAll()
	if d.cold.Len() > 0 {
		d.cold.Drop()
	}
	d.clear()
}

func (d *sightings[K]) clear() {
	d.seen.Clear()
	d.byAge.Clear()
	d.log.Move(nil, nil)
}

func (d *sightings[K]) bytes() int64 {
	if d.seen.Len() == 0 {
		return 0
	}
	return d.seen.Bytes() + d.byAge.Bytes() + d.log.Bytes()
}

func (d *sightings[K]) report() error {
	return d.op.SetStateSize(d.seen.Len()+d.cold.Len(), 0, d.bytes())
}

// reportNowAndThen follows a tuple. Measuring for each would take a fifth of the time.
func (d *sightings[K]) reportNowAndThen() error {
	const tuplesPerReport = 64
	if d.tuples%tuplesPerReport != 0 {
		return nil
	}
	return d.report()
}

// Relieve implements [state.Logged].
func (d *sightings[K]) Relieve() {
	if d.quota == nil || !d.quota.Exceeded(d.bytes()) {
		return
	}
	slots := d.seen.Sorted()
	d.cold.Put(state.Leaving{
		Count: len(slots),
		Slot:  func(i int) state.Slot { return slots[i] },
		Key:   func(i int) []byte { return d.diskKey(d.seen.Key(slots[i])) },
		Entry: func(dst []byte, i int) ([]byte, error) { return d.appendEntry(dst, slots[i]) },
		Due:   func(i int) state.Due { return state.Due{Time: d.place(slots[i])} },
	})
	d.clear()
	d.quota.Exceeded(0)
}

// sightingsHeader describes the entries. Each is a key, one of the numbers below, and the key's place unless it is forgotten.
type sightingsHeader struct {
	Settings string
	Key      []byte
	Tuples   int64
}

const keyForgotten, keySeen = 0, 1

type sightingEntry[K comparable] struct {
	sighting[K]
	forgotten bool
}

// CheckPersistent says why the keys cannot be saved, if they cannot.
func (d *sightings[K]) CheckPersistent() error { return codec.Check[savedSightings[K]]() }

// Open implements [state.Logged].
func (d *sightings[K]) Open(env state.Env) {
	d.log, d.quota, d.tuples = env.NewLog(d.appendEntry), env.NewQuota(), 0
	d.clear()
	if d.log != nil {
		d.log.Warm = d.seen.WarmKeys
	}
	if env.Memory != nil {
		read, _ := sightingReader[K](d.encoder.Shape()) // keys that cannot be saved are refused when the pipeline is built
		d.cold, d.diskKey, d.readCold = env.NewSpill(d.log).NewCold(), state.DiskKeys[K](), readBack(read)
	}
}

// Cut implements [state.Logged].
func (d *sightings[K]) Cut() ([]byte, []*state.Log, error) {
	header, err := codec.Marshal(sightingsHeader{d.horizon.scale, d.encoder.Shape(), d.tuples})
	return header, []*state.Log{d.log}, err
}

func (d *sightings[K]) appendKey(dst []byte, slot state.Slot, kind int64) ([]byte, error) {
	dst, err := d.encoder.Append(dst, d.seen.KeyAt(slot))
	return codec.AppendInt(dst, kind), err
}

func (d *sightings[K]) appendEntry(dst []byte, slot state.Slot) ([]byte, error) {
	dst, err := d.appendKey(dst, slot, keySeen)
	return codec.AppendInt(dst, d.place(slot)), err
}

// sightingReader returns what reads the next entry. That is valid until the next call.
func sightingReader[K comparable](shape []byte) (func(*codec.Input) *sightingEntry[K], error) {
	keys, err := codec.NewDecoder[K](shape)
	e := new(sightingEntry[K])
	return func(in *codec.Input) *sightingEntry[K] {
		keys.Read(in, &e.Key)
		switch in.Int() {
		case keySeen:
			e.Place, e.forgotten = in.Int(), false
		case keyForgotten:
			e.forgotten = true
		default:
			in.Fail(errors.New("an entry is of no known kind"))
		}
		return e
	}, err
}

// Load implements [state.Logged].
func (d *sightings[K]) Load(header []byte) (func(*codec.Input), error) {
	var saved sightingsHeader
	if err := codec.Unmarshal(header, &saved); err != nil {
		return nil, err
	}
	read, err := sightingReader[K](saved.Key)
	d.tuples = saved.Tuples
	return func(in *codec.Input) {
		e := read(in)
		if slot := d.find(e.Key); slot != state.Absent {
			timer := *d.seen.At(slot)
			d.forget(slot)
			d.byAge.Cancel(timer)
		}
		if !e.forgotten {
			d.remember(e.Key, e.Place)
		}
	}, errors.Join(sameSettings(saved.Settings, d.horizon.scale), err)
}

// savedSightings are the keys as checkpoint format 1 has them.
type savedSightings[K comparable] struct {
	Tuples int64
	Keys   []sighting[K]
}

type sighting[K comparable] struct {
	Key   K
	Place int64
}

// Restore implements [state.Logged].
func (d *sightings[K]) Restore(snapshot []byte) error {
	return savedAs[savedSightings[K]]{settings: d.horizon.scale, load: func(saved savedSightings[K]) error {
		d.tuples = saved.Tuples
		for _, s := range saved.Keys {
			d.remember(s.Key, s.Place)
		}
		return nil
	}}.Restore(snapshot)
}
