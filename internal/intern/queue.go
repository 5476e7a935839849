package intern

import (
	"hash/maphash"
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
)

// step is how many texts move on together, under one hold of the table's lock.
const step = 32

// Queue takes one goroutine's texts to a [Table]. A search waits for memory twice, for
// the bucket and for the copy. So each is asked for a step early, and comes while the goroutine does other work.
type Queue struct {
	table   *Table
	now     int64
	waiting []waiter
	// Up to replaced they have their copies. Up to sought those have been asked for, and up to hashed their buckets.
	replaced, sought, hashed int
}

type waiter struct {
	text string
	to   *string
	tag  uint32
}

// NewQueue returns an empty queue.
func NewQueue(table *Table) *Queue { return &Queue{table: table} }

// Add has a lasting copy of a text stored at a place, by the end of the next [Queue.Flush]. The text must not change before that.
func (q *Queue) Add(to *string, text string, now int64) {
	if len(q.waiting)-q.hashed == step {
		q.advance()
	}
	q.waiting, q.now = append(q.waiting, waiter{}), now
	added := &q.waiting[len(q.waiting)-1]
	added.text, added.to = text, to
}

// Flush stores the copies that are owed.
func (q *Queue) Flush() {
	for q.replaced < len(q.waiting) {
		q.advance()
	}
	clear(q.waiting)
	*q = Queue{table: q.table, waiting: q.waiting[:0]}
}

func (q *Queue) advance() {
	t, fresh := q.table, q.waiting[q.hashed:]
	for i := range fresh {
		fresh[i].tag = uint32(maphash.String(t.seed, fresh[i].text)) | 1<<31
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.makeRoom(q.now)
	for _, w := range q.waiting[q.replaced:q.sought] {
		*w.to = t.get(w.text, w.tag)
	}
	for _, w := range q.waiting[q.sought:q.hashed] {
		if b := t.at(t.seek(w.tag, w.tag)); b.tag != 0 {
			prefetch.Text(t.read(b.place, len(w.text)))
		}
	}
	for _, w := range fresh {
		prefetch.Line(unsafe.Pointer(t.at(w.tag)))
	}
	q.replaced, q.sought, q.hashed = q.sought, q.hashed, len(q.waiting)
}
