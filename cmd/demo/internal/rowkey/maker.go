package rowkey

import (
	"encoding/binary"
	"unsafe"

	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/typesys"
)

// Maker remembers recent keys, so that one that repeats costs no allocation. While they are too
// many for that, it hands them to a shared table in batches. No key keeps a block of input alive.
type Maker struct {
	fields []int
	// recent finds a key by its lone field, or by each field after its size.
	recent          intern.Cache
	joined, spelled []byte

	// queue is nil without a table. The keys that wait in it lie in text.
	queue *intern.Queue
	text  []byte
}

// NewMaker returns a maker of keys from the values at the given indexes. It is for one
// goroutine at a time. With a nil table each key has memory of its own, and none waits.
func NewMaker(fields []int, table *intern.Table) *Maker {
	m := &Maker{fields: fields}
	if table != nil {
		m.queue = intern.NewQueue(table)
	}
	m.recent.Spell = m.spell
	return m
}

// Fill sets key to that of a row's values, or reports that this waits for [Maker.Flush].
// Now is the row's time on the table's clock.
func (m *Maker) Fill(key *Key, values []typesys.Value, now int64) (waits bool) {
	switch {
	case m.queue != nil && m.recent.Skip():
		m.putOff(key, values, now)
		return true
	case len(m.fields) == 1:
		*key = Key(m.recent.Get(values[m.fields[0]].String()))
	default:
		*key = m.ofSeveral(values)
	}
	return false
}

func (m *Maker) putOff(key *Key, values []typesys.Value, now int64) {
	start := len(m.text)
	for _, field := range m.fields {
		m.text = appendKeyField(m.text, values[field].String())
	}
	m.queue.Add((*string)(key), unsafe.String(&m.text[start], len(m.text)-start), now)
}

// Flush sets the keys that wait. It needs a table.
func (m *Maker) Flush() {
	m.queue.Flush()
	m.text = m.text[:0]
}

func (m *Maker) ofSeveral(values []typesys.Value) Key {
	if len(m.fields) == 0 {
		return ""
	}
	m.joined = m.joined[:0]
	for _, field := range m.fields {
		text := values[field].String()
		m.joined = append(binary.AppendUvarint(m.joined, uint64(len(text))), text...)
	}
	return Key(m.recent.Get(unsafe.String(unsafe.SliceData(m.joined), len(m.joined)))) // Get keeps no reference
}

// spell makes the key that recent lacks.
func (m *Maker) spell(lookup string) string {
	m.spelled = m.spelled[:0]
	if len(m.fields) == 1 {
		m.spelled = appendKeyField(m.spelled, lookup)
		return string(m.spelled)
	}
	for rest := m.joined; len(rest) > 0; {
		size, start := binary.Uvarint(rest)
		m.spelled, rest = appendKeyField(m.spelled, string(rest[start:][:size])), rest[start:][size:]
	}
	return string(m.spelled)
}
