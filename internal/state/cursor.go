package state

import "bytes"

// Cursor reads a [Cold] set in order, by merging its runs. Nothing may be put into the set meanwhile.
type Cursor struct {
	// Key and Entry are valid until the next call of Next.
	Key, Entry []byte

	// heap has the valid cursors, the least key first. Shown says that Key is that of the first.
	heap  []*runCursor
	shown bool
	// owned is the cursors' memory, and list their prefix.
	owned []runCursor
	list  []byte
}

// chunkBytes returns how much each of so many cursors may hold.
func (m *Memory) chunkBytes(cursors int) int {
	return int(min(m.limit/32/int64(max(cursors, 1)), blockBytes))
}

// Scan returns a cursor over the entries by key. It is one of so many that are in use together.
func (c *Cold) Scan(cursors int) *Cursor {
	return c.spill.memory.scan(c.runs, cursors, byKey)
}

// scan merges runs, each from where start says. That returns nil for one that has nothing.
func (m *Memory) scan(runs []*run, cursors int, start func(*run) (pages Pages, from []byte)) *Cursor {
	cursor := &Cursor{owned: make([]runCursor, len(runs))}
	for i, r := range runs {
		if pages, from := start(r); pages != nil {
			cursor.owned[i].start(r, pages, from, m.chunkBytes(cursors*len(runs)))
			Must(cursor.owned[i].next())
			cursor.add(&cursor.owned[i])
		}
	}
	return cursor
}

// byKey is the start of what a run has by key.
func byKey(r *run) (Pages, []byte) { return r.byKey, nil }

// notPassed is the start of what a run has by time.
func notPassed(r *run) (Pages, []byte) {
	if !r.due.valid {
		return nil, nil
	}
	return r.byTime, r.due.key
}

func (c *Cursor) empty() {
	clear(c.heap)
	c.heap, c.shown = c.heap[:0], false
}

func (c *Cursor) add(cursor *runCursor) {
	if !cursor.valid {
		return
	}
	c.heap = append(c.heap, cursor)
	for i := len(c.heap) - 1; i > 0 && c.before(i, (i-1)/2); i = (i - 1) / 2 {
		c.heap[i], c.heap[(i-1)/2] = c.heap[(i-1)/2], c.heap[i]
	}
}

// before puts the older of a key's layers first.
func (c *Cursor) before(i, j int) bool {
	a, b := c.heap[i], c.heap[j]
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order < 0
	}
	return a.run.number < b.run.number
}

// advance moves the first cursor on.
func (c *Cursor) advance() {
	Must(c.heap[0].next())
	if last := len(c.heap) - 1; !c.heap[0].valid {
		c.heap[0] = c.heap[last]
		c.heap[last], c.heap = nil, c.heap[:last]
	}
	for i, child := 0, 1; child < len(c.heap); i, child = child, 2*child+1 {
		if child+1 < len(c.heap) && c.before(child+1, child) {
			child++
		}
		if !c.before(child, i) {
			return
		}
		c.heap[i], c.heap[child] = c.heap[child], c.heap[i]
	}
}

// Next moves to the next entry, and reports whether there is one.
func (c *Cursor) Next() bool {
	for len(c.heap) > 0 && (c.shown || !c.heap[0].current()) {
		c.advance()
		c.shown = false
	}
	c.shown = len(c.heap) > 0
	if c.shown {
		c.Key, c.Entry = c.heap[0].key, c.heap[0].entry
	}
	return c.shown
}
