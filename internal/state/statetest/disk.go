// Package statetest has a stand-in for the disk, for tests of state beyond memory.
package statetest

import (
	"bytes"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/state"
)

// Scratch returns scratch space in memory. Each use of it first calls step, unless that is nil, and fails with its error.
func Scratch(step func() error) state.Scratch {
	if step == nil {
		step = func() error { return nil }
	}
	return state.NewScratch(func() (state.Disk, error) { return disk(step), nil })
}

type disk func() error

func (disk) Close() error { return nil }

type pages struct {
	step         func() error
	keys, values [][]byte
	removed      atomic.Bool
}

func (d disk) Write(all iter.Seq2[[]byte, []byte]) (state.Pages, error) {
	p := &pages{step: d}
	for key, value := range all {
		if len(p.keys) > 0 && bytes.Compare(p.keys[len(p.keys)-1], key) >= 0 {
			panic("statetest: the keys of a write do not rise")
		}
		p.keys, p.values = append(p.keys, bytes.Clone(key)), append(p.values, bytes.Clone(value))
	}
	return p, d()
}

func (p *pages) Read(dst, from []byte, atLeast int) ([]byte, error) {
	if p.removed.Load() {
		panic("statetest: pages are read after their removal")
	}
	first, _ := slices.BinarySearchFunc(p.keys, from, bytes.Compare)
	enough := len(dst) + atLeast
	for _, value := range p.values[first:] {
		dst = append(dst, value...)
		if len(dst) >= enough {
			break
		}
	}
	return dst, p.step()
}

func (p *pages) Remove() error {
	if p.removed.Swap(true) {
		panic("statetest: pages are removed twice")
	}
	return p.step()
}
