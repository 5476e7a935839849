package keyedop

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

const (
	// NoDeadline is the deadline of an entry that never falls due.
	NoDeadline = punctuation.EndOfTime
	// sizeReportStep is by how many bytes a part may grow before the state budget hears of it.
	sizeReportStep = 16 << 10
)

// Part has a value and a deadline for each key. Its changes are taken back when a handler
// fails, and it is saved, measured and scheduled. Keyed state and timers are both one of these.
type Part[K comparable, V any] struct {
	Op     *graph.Operator
	space  *keySpace[K]
	shares []*share[K, V] // by shard
	// weigh is nil if a value cannot point to anything.
	weigh func(*V) int64
	texts prefetch.Strings[K]
	// mutable says that a value can be changed through what Get returns.
	mutable bool
	keys    codec.Encoder[K]
	values  codec.Encoder[V]

	// schedule is nil if entries have no deadlines; rank is the part's place in it.
	schedule *schedule
	rank     int
	expiry   Expiry[K, V]
	// Horizon is how long after the end of input new deadlines may still fall due.
	Horizon time.Duration
}

// Expiry says what follows when an entry has fallen due and been removed.
type Expiry[K comparable, V any] struct {
	// Handler, if not nil, runs in the key's actor.
	Handler func(key K, value V, due int64) error
	// Count, if not nil, counts the entries.
	Count *graph.Counter
}

// share is what a part holds in one shard.
type share[K comparable, V any] struct {
	shard  *keyShard[K]
	part   *Part[K, V]
	cells  state.Column[cell[V]]
	timers *state.Timers[keySlot[K]]
	count  int
	// valueBytes is what the values point to, and unreported the growth since the last report.
	valueBytes, unreported int64

	// undo holds what the call numbered changedIn overwrote, oldest first.
	undo      []entry[K, V]
	changedIn uint64
	// due is the entry that handleDue is for, while it is held.
	due       entry[K, V]
	handleDue func() error

	// log is nil without a store, and cold without a limit on memory.
	log  *state.Log
	cold *state.Cold
	// tombstone encodes the removal of a key, and readCold decodes an entry from disk.
	tombstone state.Encode
	readCold  func([]byte) *entry[K, V]
	_         prefetch.Apart
}

type cell[V any] struct {
	value V
	// weight is kept because a value that is changed in place weighs differently when it leaves.
	weight      int64
	timer       state.Slot
	held, timed bool
}

// keySlot has a key of its own, as a cancelled timer is compared after its slot has gone to another key.
type keySlot[K comparable] struct {
	key  K
	slot state.Slot
}

type entry[K comparable, V any] struct {
	key   K
	value V
	due   int64
	held  bool
}

// NewPart declares a part of the operator.
func NewPart[K comparable, V any](op *graph.Operator, name string) *Part[K, V] {
	p := &Part[K, V]{Op: op, space: keysOf[K](op), texts: prefetch.StringsOf[K](), keys: codec.NewEncoder[K](), values: codec.NewEncoder[V]()}
	if footprint.Points[V]() {
		p.weigh = footprint.Weigher[V]()
	}
	p.mutable = footprint.HoldsKind(reflect.TypeFor[V](), reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface)
	p.space.parts = append(p.space.parts, p)
	sharedBy(op).parts++
	p.empty()
	op.PersistEntries(name, p)
	op.Account.Add(p.size)
	graph.AddPeek(op, name, p.peek)
	return p
}

func (p *Part[K, V]) empty() {
	compare := keyed.Compare[K]()
	p.shares = nil
	for _, shard := range p.space.shards {
		s := &share[K, V]{shard: shard, part: p, timers: state.NewTimers(func(a, b *keySlot[K]) int { return compare(a.key, b.key) })}
		s.timers.Near = s.warmTimers
		s.undo = make([]entry[K, V], 0, 32) // too large to share a cache line with another shard's
		s.handleDue = func() error { return p.expiry.Handler(s.due.key, s.due.value, s.due.due) }
		p.shares = append(p.shares, s)
	}
}

func (p *Part[K, V]) size() (total state.Size) {
	for _, s := range p.shares {
		total = total.Plus(state.Size{Keys: s.count + s.cold.Len(), Bytes: p.bytes(s.shard.index)})
	}
	return total
}

func (p *Part[K, V]) bytes(shard int) int64 {
	s := p.shares[shard]
	return s.cells.Bytes() + s.valueBytes + s.timers.Bytes() + s.log.Bytes()
}

// Len returns the number of keys.
func (p *Part[K, V]) Len() int {
	p.space.visitAll()
	return p.size().Keys
}

func (p *Part[K, V]) shareOf(key K) *share[K, V] { return p.shares[p.space.shardOf(key)] }

// locate is shareOf and lookup in one call, as it comes several times for each tuple.
func (p *Part[K, V]) locate(key K) (*share[K, V], *cell[V]) {
	s := p.shares[0]
	if p.space.sharded {
		s = p.shareOf(key)
	}
	if slot := s.shard.find(key); s.cells.Has(slot) {
		if c := s.cells.At(slot); c.held {
			return s, c
		}
	}
	if s.cold.Len() > 0 {
		return s, s.recall(key)
	}
	return s, nil
}

// cellAt returns nil unless the part holds the key in the slot, which may be absent.
func (s *share[K, V]) cellAt(slot state.Slot) *cell[V] {
	if s.cells.Has(slot) && s.cells.At(slot).held {
		return s.cells.At(slot)
	}
	return nil
}

// lookup returns a key's cell, or nil, and leaves its slot as the latest lookup.
func (s *share[K, V]) lookup(key K) *cell[V] {
	c := s.cellAt(s.shard.find(key))
	if c == nil && s.cold.Len() > 0 {
		return s.recall(key)
	}
	return c
}

func (s *share[K, V]) deadline(c *cell[V]) int64 {
	if c == nil || !c.timed {
		return NoDeadline
	}
	return s.timers.Time(c.timer)
}

// Get returns a key's value.
func (p *Part[K, V]) Get(key K) (value V, found bool) {
	s, c := p.locate(key)
	if c == nil {
		return value, false
	}
	if p.mutable {
		s.log.Touch(s.shard.last.slot)
	}
	return c.value, true
}

// Edit returns the value of a key that is there, for a change in place that makes it point to so many more bytes.
// It is much cheaper than Get and Put, but a failing handler does not take the change back.
func (p *Part[K, V]) Edit(key K, grown int64) *V {
	s, c := p.locate(key)
	s.log.Touch(s.shard.last.slot)
	c.weight, s.valueBytes, s.unreported = c.weight+grown, s.valueBytes+grown, s.unreported+grown
	return &c.value
}

// Ask is [Part.Get] through the key's actor. It is for a query.
func (p *Part[K, V]) Ask(key K) (value V, found bool, err error) {
	s := p.shareOf(key)
	_, err = s.shard.actors.Query(key, func(K, int32) error {
		value, found = p.Get(key)
		return nil
	})
	return value, found, err
}

func (p *Part[K, V]) peek(key K) ([]graph.Peeked, error) {
	value, found, err := p.Ask(key)
	if !found {
		return nil, err
	}
	return []graph.Peeked{{End: time.Unix(0, p.Deadline(key)), Value: value}}, err
}

// Deadline returns a key's deadline.
func (p *Part[K, V]) Deadline(key K) int64 {
	s, c := p.locate(key)
	return s.deadline(c)
}

// After returns the time that lies a delay after the tuple that a key's handler has, or after the present.
func (p *Part[K, V]) After(key K, delay time.Duration) int64 {
	if p.schedule.domain == InWallClock {
		return Nanos(p.Op.Node.Now().Add(delay))
	}
	now := p.shareOf(key).shard.step.Time()
	if sum := now + int64(delay); (sum > now) == (delay > 0) {
		return min(sum, NoDeadline-1)
	}
	return Nanos(time.Unix(0, now).Add(delay))
}

// Firing returns the deadline that is being handled for a key, if one is.
func (p *Part[K, V]) Firing(key K) (due int64, firing bool) {
	s := p.shareOf(key)
	return s.due.due, s.due.held && keyed.Equal(key, s.due.key)
}

// Put sets a key's value and deadline.
func (p *Part[K, V]) Put(key K, value V, due int64) {
	s, old := p.locate(key)
	if p.schedule != nil {
		due = p.schedule.admit(s.shard.step, due, old != nil && old.timed, p.Horizon)
	}
	s.remember(key, old)
	p.put(s, old, value, due)
	// Running shards report together, when they are done.
	if s.unreported > sizeReportStep && !p.space.running {
		s.unreported = 0
		if err := p.Op.ReportSize(); err != nil {
			actors.Raise(err)
		}
	}
}

// put is for the key that was just looked up, whose cell is c.
func (p *Part[K, V]) put(s *share[K, V], c *cell[V], value V, due int64) {
	const keyBookkeeping = 64
	if c == nil {
		c = s.cells.Cover(s.shard.hold())
		c.held, s.count = true, s.count+1
		s.unreported += int64(unsafe.Sizeof(*c)) + keyBookkeeping + s.shard.table.KeyBytes(1)
	}
	s.log.Touch(s.shard.last.slot)
	c.value = value
	if p.weigh != nil {
		grown := p.weigh(&c.value) - c.weight
		c.weight, s.valueBytes, s.unreported = c.weight+grown, s.valueBytes+grown, s.unreported+grown
	}
	switch {
	case due != NoDeadline && c.timed:
		c.timer = s.timers.Move(c.timer, due)
	case due != NoDeadline:
		c.timer = s.timers.Add(due, keySlot[K]{s.shard.last.key, s.shard.last.slot})
	case c.timed:
		s.timers.Cancel(c.timer)
	}
	c.timed = due != NoDeadline
}

// Remove removes a key, if it is there.
func (p *Part[K, V]) Remove(key K) {
	if s, old := p.locate(key); old != nil {
		s.remember(key, old)
		s.remove(s.shard.last.slot)
	}
}

func (s *share[K, V]) remove(slot state.Slot) {
	c := s.cells.At(slot)
	s.log.Delete(slot, s.tombstone)
	if c.timed {
		s.timers.Cancel(c.timer)
	}
	s.vacate(c)
	s.shard.release(slot)
}

func (s *share[K, V]) vacate(c *cell[V]) {
	s.count, s.valueBytes = s.count-1, s.valueBytes-c.weight
	*c = cell[V]{}
}

// Clear removes every key, beyond recall.
func (p *Part[K, V]) Clear() {
	for _, s := range p.shares {
		s.forgetChanges()
		s.log.DeleteAll()
		s.cold.Drop()
		for _, key := range s.appendKeys(nil) {
			s.remove(s.shard.find(key))
		}
	}
}

func (s *share[K, V]) remember(key K, old *cell[V]) {
	if call := s.shard.step.Call(); s.changedIn != call {
		if len(s.undo) > 1 {
			s.forgetChanges()
		}
		s.undo, s.changedIn = s.undo[:0], call
	}
	s.undo = append(s.undo, entry[K, V]{})
	was := &s.undo[len(s.undo)-1]
	was.key = key
	if old != nil {
		was.value, was.due, was.held = old.value, s.deadline(old), true
	}
}

func (s *share[K, V]) forgetChanges() {
	const keptChanges = 256
	clear(s.undo)
	s.undo = s.undo[:0]
	if cap(s.undo) > keptChanges {
		s.undo = nil
	}
}

func (p *Part[K, V]) takeBack(shard int, call uint64) {
	s := p.shares[shard]
	for i := len(s.undo) - 1; i >= 0 && s.changedIn == call; i-- {
		was := s.undo[i]
		if c := s.lookup(was.key); was.held {
			p.put(s, c, was.value, was.due)
		} else if c != nil {
			s.remove(s.shard.last.slot)
		}
	}
	s.forgetChanges()
}

func (p *Part[K, V]) move(shard int, from, to []state.Slot) {
	s := p.shares[shard]
	var cells state.Column[cell[V]]
	var timed []entry[K, state.Slot]
	for i, slot := range from {
		if c := s.cellAt(slot); c != nil {
			*cells.Cover(to[i]) = *c
			if c.timed {
				timed = append(timed, entry[K, state.Slot]{key: s.timers.At(c.timer).key, value: to[i], due: s.deadline(c)})
			}
		}
	}
	s.cells = cells
	s.log.Move(from, to)
	s.timers.Clear()
	for _, e := range timed {
		s.cells.At(e.value).timer = s.timers.Add(e.due, keySlot[K]{e.key, e.value})
	}
}
