// Package statetest has a stand-in for the disk, for tests of state beyond memory.
package statetest

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"github.com/weir/weir/internal/state"
)

// Scratch returns scratch space in memory. Each use of it first calls step, unless that is nil, and fails with its error.
func Scratch(step func() error) state.Scratch {
	if step == nil {
		step = func() error { return nil }
	}
	return state.NewScratch(func(int64) (state.Disk, error) { return &disk{step: step}, nil })
}

type disk struct {
	step func() error

	mu    sync.Mutex
	pairs []pair // in order
}

type pair struct{ key, value []byte }

func (d *disk) find(key []byte) (at int, found bool) {
	return slices.BinarySearchFunc(d.pairs, key, func(p pair, key []byte) int { return bytes.Compare(p.key, key) })
}

func (d *disk) Get(dst, key []byte) ([]byte, bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at, found := d.find(key)
	if found {
		dst = append(dst, d.pairs[at].value...)
	}
	return dst, found, d.step()
}

func (d *disk) Write(_ int, pairs iter.Seq2[[]byte, []byte]) error {
	var written []pair
	for key, value := range pairs {
		if len(written) > 0 && bytes.Compare(written[len(written)-1].key, key) >= 0 {
			panic("statetest: the keys of a write do not rise")
		}
		written = append(written, pair{bytes.Clone(key), bytes.Clone(value)})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range written {
		if at, found := d.find(p.key); found {
			d.pairs[at] = p
		} else {
			d.pairs = slices.Insert(d.pairs, at, p)
		}
	}
	return d.step()
}

func (d *disk) Delete(key []byte) error { return d.DeleteRange(key, append(slices.Clip(key), 0)) }

func (d *disk) DeleteRange(from, to []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	first, _ := d.find(from)
	end, _ := d.find(to)
	d.pairs = slices.Delete(d.pairs, first, end)
	return d.step()
}

func (d *disk) Scan(from, to []byte) func(yield func(key, value []byte) bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	first, _ := d.find(from)
	end, _ := d.find(to)
	pairs := slices.Clone(d.pairs[first:end])
	return func(yield func(key, value []byte) bool) error {
		for _, p := range pairs {
			if !yield(p.key, p.value) {
				break
			}
		}
		return d.step()
	}
}

func (d *disk) Close() error { return nil }
