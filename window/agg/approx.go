package agg

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"slices"

	"github.com/axiomhq/hyperloglog"
	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/footprint"
)

// ApproxCountDistinct counts distinct values in at most 16 KiB. Up to 1,024 it
// is exact but for collisions of a 64-bit hash; above, its standard error is
// 0.8%. The result depends only on the set of values, in any process.
func ApproxCountDistinct[T any, V cmp.Ordered](value func(T) V) Aggregate[T, int64] {
	const name = "ApproxCountDistinct"
	if value == nil {
		return invalid[T, int64](name, nilFunction)
	}
	extract := func(t T) uint64 { return stableHash(value(t)) }
	a := aggregateOf(extract, &kernel[uint64, cardinality, int64]{
		name:   name,
		add:    func(c *cardinality, hash uint64, _ int64) { c.add(hash) },
		merge:  (*cardinality).merge,
		result: (*cardinality).estimate,
		size:   (*cardinality).size,
	})
	a.layout = []string{name + "(" + reflect.TypeFor[V]().String() + ")"}
	return a
}

// stableHash is part of the saved format: changing it would count values twice after a restore.
func stableHash[V cmp.Ordered](value V) uint64 {
	var word uint64
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return xxhash.Sum64String(v.String())
	case v.CanInt():
		word = uint64(v.Int())
	case v.CanUint():
		word = v.Uint()
	case math.IsNaN(v.Float()):
		word = math.MaxUint64
	case v.Float() != 0: // both zeros hash alike
		word = math.Float64bits(v.Float())
	}
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], word)
	return xxhash.Sum64(bytes[:])
}

const (
	exactHashes   = 1024
	registerBytes = 1 << 14
)

// cardinality is a sorted list of hashes, then a dense HyperLogLog. The
// library's sparse form is not used: when it turns dense, and so what it
// estimates, depends on the order of insertions and on when it is read.
type cardinality struct {
	hashes []uint64
	dense  *hyperloglog.Sketch
}

func (c *cardinality) add(hash uint64) {
	if c.dense != nil {
		c.dense.InsertHash(hash)
		return
	}
	if i, found := slices.BinarySearch(c.hashes, hash); !found {
		c.hashes = slices.Insert(c.hashes, i, hash)
		if len(c.hashes) > exactHashes {
			c.densify()
		}
	}
}

func (c *cardinality) densify() {
	c.dense = hyperloglog.NewNoSparse()
	for _, hash := range c.hashes {
		c.dense.InsertHash(hash)
	}
	c.hashes = nil
}

func (c *cardinality) merge(other *cardinality) {
	for _, hash := range other.hashes {
		c.add(hash)
	}
	if other.dense != nil {
		if c.dense == nil {
			c.densify()
		}
		// This fails only between sketches of different precisions.
		_ = c.dense.Merge(other.dense)
	}
}

func (c *cardinality) estimate() (int64, error) {
	if c.dense == nil {
		return int64(len(c.hashes)), nil
	}
	return max(int64(c.dense.Estimate()), exactHashes+1), nil
}

func (c *cardinality) size() int64 {
	if c.dense != nil {
		return footprint.Heap(registerBytes)
	}
	return footprint.Slice(c.hashes)
}
