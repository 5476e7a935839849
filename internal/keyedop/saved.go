package keyedop

import (
	"errors"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
)

// savedHeader has the shapes of a part's entries. An entry is a key and one of the
// numbers below, then the deadline if it has one, and then the value unless it is removed.
type savedHeader struct {
	Domain     TimeDomain
	Key, Value []byte
}

const (
	entryRemoved = iota
	entryPlain
	entryTimed
)

// Domain returns the domain of the deadlines, or zero.
func (p *Part[K, V]) Domain() TimeDomain {
	if p.schedule == nil {
		return 0
	}
	return p.schedule.domain
}

// CheckPersistent says why the part cannot be saved, if it cannot.
func (p *Part[K, V]) CheckPersistent() error { return codec.Check[savedTable[K, V]]() }

// Open implements [state.Logged], for a part that has just been reset.
func (p *Part[K, V]) Open(env state.Env) {
	for _, s := range p.shares {
		s.log, s.tombstone = env.NewLog(s.appendEntry), s.appendTombstone
		if s.log != nil {
			s.log.Warm = func(slots []state.Slot) {
				s.cells.Warm(slots)
				s.shard.table.WarmKeys(slots)
			}
		}
		if env.Memory != nil {
			s.openDisk(env)
		}
	}
}

// Cut implements [state.Logged].
func (p *Part[K, V]) Cut() (header []byte, logs []*state.Log, err error) {
	for _, s := range p.shares {
		logs = append(logs, s.log)
	}
	header, err = codec.Marshal(savedHeader{p.Domain(), p.keys.Shape(), p.values.Shape()})
	return header, logs, err
}

func (s *share[K, V]) appendKey(dst []byte, slot state.Slot, kind int64) ([]byte, error) {
	dst, err := s.part.keys.Append(dst, s.shard.table.KeyAt(slot))
	return codec.AppendInt(dst, kind), err
}

func (s *share[K, V]) appendTombstone(dst []byte, slot state.Slot) ([]byte, error) {
	return s.appendKey(dst, slot, entryRemoved)
}

func (s *share[K, V]) appendEntry(dst []byte, slot state.Slot) (_ []byte, err error) {
	c := s.cells.At(slot)
	if c.timed {
		dst, err = s.appendKey(dst, slot, entryTimed)
		dst = codec.AppendInt(dst, s.deadline(c))
	} else {
		dst, err = s.appendKey(dst, slot, entryPlain)
	}
	if err != nil {
		return dst, err
	}
	return s.part.values.Append(dst, &c.value)
}

// entryReader returns what reads the next entry. That is valid until the next call.
func entryReader[K comparable, V any](header savedHeader, rules *upgrade.Rules) (func(*codec.Input) *entry[K, V], error) {
	keys, keyErr := codec.NewDecoder[K](header.Key)
	values, valueErr := codec.UpgradeDecoder[V](header.Value, rules)
	e := new(entry[K, V])
	return func(in *codec.Input) *entry[K, V] {
		keys.Read(in, &e.key)
		kind := in.Int()
		e.due, e.held = NoDeadline, kind != entryRemoved
		switch {
		case kind == entryTimed && header.Domain != 0:
			e.due = in.Int()
		case kind != entryPlain && e.held:
			in.Fail(errors.New("an entry is of no known kind"))
		}
		if e.held {
			values.Read(in, &e.value)
		}
		return e
	}, errors.Join(keyErr, valueErr)
}

func (p *Part[K, V]) checkDomain(saved TimeDomain) error {
	if saved != p.Domain() {
		return errors.New("its deadlines were in " + saved.String() + " and are now in " + p.Domain().String())
	}
	return nil
}

// Load implements [state.Logged].
func (p *Part[K, V]) Load(header []byte) (func(*codec.Input), error) {
	var saved savedHeader
	if err := codec.Unmarshal(header, &saved); err != nil {
		return nil, err
	}
	read, err := entryReader[K, V](saved, upgrade.Of(p.Op.Node))
	return func(in *codec.Input) {
		e := read(in)
		s := p.shareOf(e.key)
		if c := s.lookup(e.key); e.held {
			p.put(s, c, e.value, e.due)
		} else if c != nil {
			s.remove(s.shard.last.slot)
		}
	}, errors.Join(p.checkDomain(saved.Domain), err)
}

// savedTable is a part as checkpoint format 1 has it.
type savedTable[K comparable, V any] struct {
	Domain    TimeDomain
	Keys      []K `weir:"key"`
	Values    []V
	Deadlines []int64
}

// Restore implements [state.Logged].
func (p *Part[K, V]) Restore(snapshot []byte) error {
	var saved savedTable[K, V]
	if err := codec.Upgrade(snapshot, &saved, upgrade.Of(p.Op.Node)); err != nil {
		return err
	}
	if err := p.checkDomain(saved.Domain); err != nil {
		return err
	}
	if len(saved.Values) != len(saved.Keys) || len(saved.Deadlines) != len(saved.Keys) {
		return errors.New("its saved keys, values and deadlines differ in number")
	}
	for i, key := range saved.Keys {
		s := p.shareOf(key)
		p.put(s, s.lookup(key), saved.Values[i], saved.Deadlines[i])
	}
	return nil
}
