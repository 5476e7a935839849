package ops

import (
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/upgrade"
)

// runnersUp holds the results that fell out of the leaders. All but the newest tie with one another.
type runnersUp[K comparable, R any] struct {
	upgrade.Holder
	list []timedResult[K, R]
}

// prune drops those that do not tie with the worst leader, and counts them. It compares before it changes anything.
func (r *runnersUp[K, R]) prune(best *leaders[K, R]) (dropped int) {
	if len(r.list) == 0 {
		return 0
	}
	worst, newest := best.heap.At(0).Result, len(r.list)-1
	from, to := 0, len(r.list)
	if best.compare(r.list[newest].Result, worst) != 0 {
		to = newest
	}
	if best.compare(r.list[0].Result, worst) != 0 {
		from = newest
	}
	r.list = r.list[from:to]
	return newest + 1 - len(r.list)
}

// Snapshot implements [weir.Persistent].
func (r *runnersUp[K, R]) Snapshot() ([]byte, error) { return codec.Marshal(r.list) }

// Restore implements [weir.Persistent].
func (r *runnersUp[K, R]) Restore(snapshot []byte) error {
	r.list = nil
	return codec.Upgrade(snapshot, &r.list, upgrade.Of(r))
}
