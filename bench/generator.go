package bench

import (
	"fmt"

	"github.com/weir/weir/bench/internal/splitmix"
)

// Event is one input of a workload.
type Event struct {
	Key, Value int64
	// Time is in milliseconds since the Unix epoch.
	Time int64
}

const (
	firstMillisecond = 1_700_000_000_000
	// disorderMillis is how far an event can be behind the newest before it.
	disorderMillis = 500
)

// Generate returns event number i of an input with the given number of keys.
// There are a million events for each second of event time.
func Generate(i, keys int64) Event {
	h := splitmix.Hash(uint64(i))
	return Event{
		Key:   int64(uint32(h>>33) % uint32(keys)),
		Value: int64(h & 0xFFFF % 1000),
		Time:  firstMillisecond + i/1000 - int64(h>>16&0xFFFF%(disorderMillis+1)),
	}
}

// Digest sums up a workload's output, whatever the order of its rows.
type Digest struct {
	Rows     int64
	Checksum uint64
}

// Add counts one row.
func (d *Digest) Add(fields ...int64) {
	var h uint64
	for _, field := range fields {
		h = splitmix.Hash(h ^ uint64(field))
	}
	d.Rows++
	d.Checksum += h
}

// String gives the row count and the checksum in 16 hex digits.
func (d Digest) String() string { return fmt.Sprintf("%d rows, checksum %016x", d.Rows, d.Checksum) }
