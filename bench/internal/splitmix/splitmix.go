// Package splitmix is the source of the benchmarks' inputs and checksums.
package splitmix

import "fmt"

// Hash is one step of SplitMix64. Every known answer depends on it.
func Hash(z uint64) uint64 {
	z += 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// UUID returns the text of one of so many keys, in 36 bytes.
func UUID(id, count uint64) string {
	high, low := Hash(id), Hash(id+count)
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", high>>32, high>>16&0xFFFF, high&0xFFFF, low>>48, low&(1<<48-1))
}
