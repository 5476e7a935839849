package file

import (
	"context"
	"slices"
)

// mostOpen is how many finished files a source has open at once.
const mostOpen = 64

// rota decides which files are open, when there are too many for all to be.
//
// Read stays with one file for a while, a visit, and its order says which come
// next. Those are opened and read ahead as far as the last visit went, since
// what a file has read ahead is thrown away when it is closed.
type rota[T any] struct {
	ctx context.Context
	// most is how many files may be open, and ahead how many are made ready for their visit.
	most, ahead int
	// open has the file that was wanted longest ago first.
	open []*split[T]

	visited *split[T]
	// began is the offset at which the visit began, and expected how much text it may take.
	began, expected int64
}

// visit comes before rows are taken from a split. Upcoming lists the splits after it.
func (r *rota[T]) visit(sp *split[T], upcoming []int, splits []*split[T]) {
	if sp == r.visited {
		return
	}
	var taken int64
	if r.visited != nil {
		taken = r.visited.offset() - r.began
	}
	r.visited, r.began = sp, sp.offset()
	r.expected = min(max(taken+taken/16, smallestBlock), int64(blockBudget/r.ahead))
	r.want(sp)
	for _, index := range upcoming[:min(len(upcoming), r.ahead-1)] {
		r.want(splits[index])
	}
}

// prolong comes after rows were taken. It lets a visit that outlasts what was expected read further and further ahead.
func (r *rota[T]) prolong() {
	offset := r.visited.offset()
	if taken := offset - r.began; taken >= r.expected {
		r.visited.feeder.allow(offset + taken/2)
	}
}

func (r *rota[T]) want(sp *split[T]) {
	if !sp.closable || sp.ended {
		return
	}
	if r.forget(sp); len(r.open) == r.most {
		r.closeOne()
	}
	r.open = append(r.open, sp)
	if sp.feeder.allow(sp.offset() + r.expected); !sp.feeder.running() {
		sp.feeder.start(r.ctx)
	}
}

// closeOne spares the files that were just wanted, and if it can those that are
// being written to, which have to be verified each time that they are opened.
func (r *rota[T]) closeOne() {
	unchanging := slices.IndexFunc(r.open[:r.most-r.ahead+1], func(sp *split[T]) bool { return !sp.changing.Load() })
	sp := r.open[max(unchanging, 0)]
	r.forget(sp)
	sp.halt()
	sp.setAside()
}

func (r *rota[T]) forget(sp *split[T]) {
	if place := slices.Index(r.open, sp); place >= 0 {
		r.open = slices.Delete(r.open, place, place+1)
	}
}
