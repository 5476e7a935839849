package state

// A loop that does much work for each item can hide its cache misses behind that work. After each
// Step items it hints at a Step of those that lie Sight ahead, and at what its earlier hints lead to.
const (
	Step  = 16
	Sight = 4 * Step
)

// foresight holds keys at three stages of a lookup.
type foresight[K comparable] struct {
	keys                   [Step]K
	hashes                 [Step]uint64
	slots                  [Step]Slot
	fetched, hashed, found int
}

// Foresee is a hint that up to [Step] keys will be looked up, [Sight] keys from now.
// It returns the likely slots of those that it was given two calls ago. Some may be absent.
func (t *Table[K, V]) Foresee(keys []K) []Slot {
	if !t.rows.Large() {
		return nil
	}
	if t.ahead == nil {
		t.ahead = new(foresight[K])
	}
	f := t.ahead
	for _, slot := range f.slots[:f.found] {
		if t.rows.Has(slot) {
			t.texts.Hint(&t.rows.At(slot).key)
		}
	}
	t.directory.guess(f.hashes[:f.hashed], f.slots[:])
	t.rows.Warm(f.slots[:f.hashed])
	t.hasher.HashAll(f.keys[:f.fetched], f.hashes[:])
	for _, hash := range f.hashes[:f.fetched] {
		t.directory.hint(tagOf(hash))
	}
	f.found, f.hashed, f.fetched = f.hashed, f.fetched, copy(f.keys[:], keys)
	for i := range f.fetched {
		t.texts.Hint(&f.keys[i])
	}
	return f.slots[:f.found]
}
