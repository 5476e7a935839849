package keyed

import (
	"math/rand/v2"
	"testing"
)

func TestDirectoryAgainstMap(t *testing.T) {
	for _, keys := range []int32{3, 50, 3000} {
		random, model := rand.New(rand.NewPCG(7, uint64(keys))), map[int32]bool{}
		var directory Directory
		for step := range 20_000 {
			// A key is its own number, and about three share each tag.
			key := random.Int32N(keys)
			tag := TagOf(mix(uint64(key / 3)))
			directory.Reserve(1)
			place, number := directory.Seek(tag, tag.Home())
			for number != Absent && number != key {
				place, number = directory.Seek(tag, place+1)
			}
			if (number == key) != model[key] || directory.Len() != len(model) || directory.At(place) != max(number, 0) {
				t.Fatalf("step %d: key %d gave %d among %d entries, want %d", step, key, number, directory.Len(), len(model))
			}
			if model[key] {
				directory.Remove(place)
				delete(model, key)
			} else {
				directory.Add(place, tag, key)
				model[key] = true
			}
		}
	}
}
