package state

import (
	"bytes"
	"encoding/binary"
)

// Cursor reads a [Cold] set in order. It reads a chunk at a time, and holds nothing of the disk's in between.
type Cursor struct {
	// Key and Entry are valid until the next call of Next.
	Key, Entry []byte

	spill *Spill
	// from is the first key that has not been read, or nil after the last.
	from, to []byte
	limit    int
	// chunk has the length and the bytes of each key and entry.
	chunk []byte
	at    int
}

// chunkBytes returns how much each of so many cursors may hold.
func (s *Spill) chunkBytes(cursors int) int {
	return int(min(s.memory.limit/64/int64(cursors), 2*blockBytes))
}

// Scan returns a cursor over the entries by key, those that are borrowed too. It is one of so many that are in use together.
func (c *Cold) Scan(cursors int) *Cursor {
	from, to := c.bounds(byKey)
	cursor := new(Cursor)
	cursor.start(c.spill, from, to, c.spill.chunkBytes(cursors))
	return cursor
}

func (c *Cursor) start(s *Spill, from, to []byte, limit int) {
	*c = Cursor{spill: s, from: from, to: to, limit: limit, chunk: c.chunk[:0]}
}

func (c *Cursor) buffered() bool { return c.at < len(c.chunk) }

func (c *Cursor) fill() {
	scan := c.spill.memory.disk.Scan(c.from, c.to)
	c.chunk, c.at, c.from = c.chunk[:0], 0, nil
	Must(scan(func(key, value []byte) bool {
		if len(c.chunk) > c.limit {
			c.from = bytes.Clone(key)
			return false
		}
		if key[8] == byKey {
			value = c.spill.entryIn(value)
		}
		for _, field := range [...][]byte{key[prefixLen:], value} {
			c.chunk = append(binary.LittleEndian.AppendUint32(c.chunk, uint32(len(field))), field...)
		}
		return true
	}))
}

// Next moves to the next entry, and reports whether there is one.
func (c *Cursor) Next() bool {
	if !c.buffered() && c.from != nil {
		c.fill()
	}
	if !c.buffered() {
		return false
	}
	c.Key = c.field()
	c.Entry = c.field()
	return true
}

func (c *Cursor) field() []byte {
	start := c.at + 4
	c.at = start + int(binary.LittleEndian.Uint32(c.chunk[c.at:]))
	return c.chunk[start:c.at]
}
