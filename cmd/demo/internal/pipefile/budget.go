package pipefile

import (
	"os"
	"runtime/debug"

	"github.com/weir/weir/typesys"
)

func (p *plan) budget() int64 { return as[int64](p.get("state-budget")) }

// limitMemory makes the collector work harder before the process reaches twice its budget,
// unless the user has set a limit. It returns a function that undoes this.
func (p *plan) limitMemory() (undo func()) {
	// Batches and read buffers need room whatever the budget, or the collector would never rest.
	const leastRoom, noLimit = 64 << 20, 1 << 60
	budget := p.budget()
	if budget <= 0 || budget > noLimit || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	before := debug.SetMemoryLimit(budget + max(budget/4*3, leastRoom))
	return func() { debug.SetMemoryLimit(before) }
}

// detaching makes shape copy its values under a budget. Otherwise each would keep
// the whole line of its row alive, and no estimate can see that.
func (p *plan) detaching(shape func(row) row) func(row) row {
	if p.budget() <= 0 {
		return shape
	}
	return func(r row) row {
		shaped := shape(r)
		values := make([]typesys.Value, shaped.Len())
		for i := range values {
			values[i] = shaped.At(i).Clone()
		}
		return typesys.NewRow(shaped.Names(), values).WithOrigin(r.Input(), r.Line())
	}
}
