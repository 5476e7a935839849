package keyed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestEveryByteAndTheLengthReachTheHash(t *testing.T) {
	hasher, seen := NewHasher[string](), map[uint64]string{}
	for length := range 80 {
		zeros := strings.Repeat("\x00", length)
		texts := []string{zeros}
		for at := range length {
			texts = append(texts, zeros[:at]+"\x01"+zeros[at+1:], zeros[:at]+"\x80"+zeros[at+1:])
		}
		for _, text := range texts {
			hash := hasher.Hash(text)
			if other, taken := seen[hash]; taken || hash != hasher.Hash(("x" + text + "y")[1:length+1]) {
				t.Fatalf("%q has the hash of %q, or one that depends on its neighbours", text, other)
			}
			seen[hash] = text
		}
	}
}

func TestOrderlyKeysSpreadEvenly(t *testing.T) {
	checkSpread(t, func(n int) int { return n })
	checkSpread(t, func(n int) int { return n << 40 })
	checkSpread(t, strconv.Itoa)
	checkSpread(t, func(n int) string { return fmt.Sprintf("customer-%027d", n) })
	checkSpread(t, func(n int) [2]int { return [2]int{n / 128, n % 128} })
	checkSpread(t, func(n int) [2]string { return [2]string{strconv.Itoa(n / 128), strconv.Itoa(n % 128)} })
	checkSpread(t, func(n int) [16]byte { return [16]byte{7: byte(n), 15: byte(n >> 8)} })
}

// checkSpread allows several times the crowding of a random hash, so that no seed fails by chance.
func checkSpread[K comparable](t *testing.T, keyOf func(int) K) {
	t.Helper()
	const count = 1 << 14
	var taken [2 * count]bool
	hasher, inFirstShard, displaced := NewHasher[K](), 0, 0
	for n := range count {
		hash := hasher.Hash(keyOf(n))
		place := hash >> 32 % (2 * count)
		for ; taken[place]; place = (place + 1) % (2 * count) {
			displaced++
		}
		taken[place] = true
		inFirstShard += 1 - Shard(hash, 2)
	}
	if displaced > 2*count || inFirstShard < count*45/100 || inFirstShard > count*55/100 {
		t.Errorf("keys such as %v lie %d buckets from home in all, and %d of %d are in one shard of two", keyOf(1), displaced, inFirstShard, count)
	}
}

func TestPickDealsEachHashToItsShard(t *testing.T) {
	hasher, hashes := NewHasher[int](), make([]uint64, 1000)
	for i := range hashes {
		hashes[i] = hasher.Hash(i)
	}
	for _, shards := range []int{1, 2, 7} {
		for shard := range shards {
			var want []int32
			for position, hash := range hashes {
				if Shard(hash, shards) == shard {
					want = append(want, int32(position))
				}
			}
			if got := Pick(nil, hashes, shard, shards); !slices.Equal(got, want) {
				t.Errorf("shard %d of %d got %v, want %v", shard, shards, got, want)
			}
		}
	}
}
