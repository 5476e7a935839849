package state

import (
	"bytes"
	"math/bits"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/prefetch"
)

// runCache holds one run of a [Spill] in memory, while most keys that come back are from that run.
// Keys that left together often return together, as when every device reports once an hour.
type runCache struct {
	run     *run
	records []byte
	// starts goes by the records' numbers. Index is open addressing, with one more than the number of each key's first.
	starts, index []int32
	// leader is the run that has had votes more reads than all others together.
	leader *run
	votes  int64
}

func indexLen(r *run) int { return 1 << bits.Len(uint(r.count+r.count/2)) }

func cacheBytes(r *run) int64 { return r.paged + 4*int64(r.count+indexLen(r)) }

// noteRead counts a key that was found in a run. Reads that are spread over the runs load none.
func (c *Cold) noteRead(r *run) {
	const bytesPerRead = 8 << 10 // about what can be loaded in the time of one search
	switch cache := &c.spill.cache; {
	case r == cache.leader:
		cache.votes++
		if cache.votes == 1+r.paged/bytesPerRead && r != cache.run {
			c.load(r)
		}
	case cache.votes > 0:
		cache.votes = min(cache.votes, cache.leader.paged/bytesPerRead+2) - 1
	default:
		cache.leader = r
	}
}

// load takes the room that the filters have left of their share.
func (c *Cold) load(r *run) {
	s, m := c.spill, c.spill.memory
	s.unload()
	if m.cached.Add(cacheBytes(r))+m.filterBytes.Load() > m.limit/8*3 || r.paged > mostRunBytes {
		m.cached.Add(-cacheBytes(r))
		return
	}
	records, err := r.byKey.Read(hugepage.Make[byte](int(r.paged))[:0], nil, int(r.paged))
	Must(err)
	starts, index := make([]int32, r.count), hugepage.Make[int32](indexLen(r))
	var next record
	var last []byte
	for rest := records; len(rest) > 0; {
		start := len(records) - len(rest)
		rest = next.cut(rest)
		starts[next.id] = int32(start)
		if key := next.key[:len(next.key)-c.suffix]; start == 0 || !bytes.Equal(key, last) {
			at := xxhash.Sum64(key)
			for ; index[at&uint64(len(index)-1)] != 0; at++ {
			}
			index[at&uint64(len(index)-1)], last = next.id+1, key
		}
	}
	s.cache.run, s.cache.records, s.cache.starts, s.cache.index = r, records, starts, index
}

func (s *Spill) unload() {
	if cache := &s.cache; cache.run != nil {
		s.memory.cached.Add(-cacheBytes(cache.run))
		cache.run, cache.records, cache.starts, cache.index = nil, nil, nil, nil
	}
}

// seek points a cursor before a key, which has no suffix. In the cached run, it finds nothing unless that has the key.
func (c *Cold) seek(at *runCursor, r *run, key []byte, hash *keyHash, limit int) {
	cache := &c.spill.cache
	if r != cache.run {
		at.start(r, r.byKey, key, limit)
		return
	}
	at.start(r, nil, nil, 0)
	for i, mask := hash.place, uint64(len(cache.index)-1); cache.index[i&mask] != 0; i++ {
		id := cache.index[i&mask] - 1
		rest := cache.records[cache.starts[id]:]
		if at.cut(rest); bytes.Equal(at.key[:len(at.key)-c.suffix], key) {
			at.rest = rest
			cache.hint(int(id) + 2)
			return
		}
	}
}

// hint fetches a record. Their numbers are in the order in which they came, and may come again.
func (c *runCache) hint(id int) {
	const line = 64
	for i := 0; i < 3 && id < len(c.starts); i++ {
		prefetch.Line(unsafe.Pointer(&c.records[min(int(c.starts[id])+i*line, len(c.records)-1)]))
	}
}
