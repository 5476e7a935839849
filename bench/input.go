package bench

import (
	"encoding/binary"
	"sync"

	"github.com/weir/weir/bench/internal/splitmix"
)

// keyedEvent is an [Event] with any type of key.
type keyedEvent[K comparable] struct {
	Key         K
	Value, Time int64
}

// input generates the events of a keyed workload, for the pipeline and the loop alike.
type input[K comparable] struct {
	prepare func() // if not nil, must run before fill
	fill    func(events []keyedEvent[K], first int64)
	lag     int64         // how many milliseconds an event can be behind the newest before it
	word    func(K) int64 // stands for a key in the checksum
}

func itself(key int64) int64 { return key }

// packed is the input of [Generate].
func packed(keys int64) input[int64] {
	return input[int64]{lag: disorderMillis, word: itself, fill: func(events []keyedEvent[int64], first int64) {
		for i := range events {
			events[i] = keyedEvent[int64](Generate(first+int64(i), keys))
		}
	}}
}

// scatter maps each key to one of its own, far from its neighbours.
func scatter(key int64) int64 { return key * -0x61C8864680B583EB }

func scattered(keys int64) input[int64] {
	in := packed(keys)
	in.fill = func(events []keyedEvent[int64], first int64) {
		for i := range events {
			e := Generate(first+int64(i), keys)
			events[i] = keyedEvent[int64]{scatter(e.Key), e.Value, e.Time}
		}
	}
	return in
}

// traffic says when events happen and how they fall on the keys.
type traffic struct {
	perMillisecond int64
	disorder       uint32 // in milliseconds
	skewed         bool   // one key has half of the events
}

var ordinary = traffic{perMillisecond: 1, disorder: 20}

// withKeys draws each event's key from a table, which is made before the clock starts.
func withKeys[K comparable](t traffic, count uint32, keyOf func(id uint64) K, word func(K) int64) input[K] {
	table := sync.OnceValue(func() []K {
		keys := make([]K, count)
		for id := range keys {
			keys[id] = keyOf(uint64(id))
		}
		return keys
	})
	fill := func(events []keyedEvent[K], first int64) {
		keys, now, withinNow := table(), firstMillisecond+first/t.perMillisecond, first%t.perMillisecond
		for i := range events {
			h := splitmix.Hash(uint64(first) + uint64(i))
			id := uint32(h>>33) % count
			if t.skewed {
				id *= uint32(h >> 32 & 1)
			}
			events[i] = keyedEvent[K]{keys[id], int64(h & 0xFFFF % 1000), now - int64(uint32(h>>16&0xFFFF)%(t.disorder+1))}
			if withinNow++; withinNow == t.perMillisecond {
				now, withinNow = now+1, 0
			}
		}
	}
	return input[K]{prepare: func() { table() }, fill: fill, lag: int64(t.disorder), word: word}
}

func (t traffic) withText(count uint32) input[string] {
	return withKeys(t, count, func(id uint64) string { return splitmix.UUID(id, uint64(count)) }, firstEightBytes)
}

func firstEightBytes(key string) int64 { return int64(binary.LittleEndian.Uint64([]byte(key[:8]))) }
