package agg

import (
	"unsafe"

	"github.com/weir/weir/internal/panics"
)

// minRoom is how many values a ring must have room for beyond its tail, so
// that a long run is not cut into stretches of one.
const minRoom = 6

// stretch is a number of pushes during which a queue's split stays where it is.
type stretch struct {
	pushes int
	// pops is how many values leave before each push: 0 or 1.
	pops int64
}

// columnStager is a queueWriter that can write several values beyond the tail.
type columnStager[T any] interface {
	// stage runs user code on the values at places, and keeps its place in progress.
	stage(values []T, places []int32, progress *int)
}

// columnSlider is a queueReader that runs no user code and depends on no other.
type columnSlider interface {
	// slide writes what read would give after each push of a staged stretch, and
	// reports whether all of those succeed. It leaves the span as it was.
	slide(by stretch, to resultList) bool
}

// resultList is a slice of results whose type a column does not know.
type resultList struct {
	first unsafe.Pointer
	// bound is the result that the columns' out pointers lie within; see offsetOf.
	bound  unsafe.Pointer
	stride uintptr
}

// resultField is one field of each result in a list.
type resultField[F any] struct {
	first  unsafe.Pointer
	stride uintptr
}

func fieldOf[F any](list resultList, out *F) resultField[F] {
	return resultField[F]{unsafe.Add(list.first, uintptr(unsafe.Pointer(out))-uintptr(list.bound)), list.stride}
}

func (f resultField[F]) set(i int, value F) { *(*F)(unsafe.Add(f.first, uintptr(i)*f.stride)) = value }

// slidePlan is a queue's columns and readers, in the forms that take a stretch.
type slidePlan[T any] struct {
	stagers []columnStager[T]
	sliders []columnSlider
	staged  int
}

// CanSlide reports whether [Sliding.Slide] takes any values. It does for the
// built-in aggregates and [Into], but not with [Custom], [Map], [All], [Where] or [Present].
func (s *Sliding[T, R]) CanSlide() bool {
	if s.plan.sliders != nil {
		return true
	}
	if s.err != nil || s.aggregate.custom {
		return false
	}
	stagers, allStage := assertAll[columnStager[T]](s.input.writers)
	sliders, allSlide := assertAll[columnSlider](s.readers)
	if allStage && allSlide {
		s.plan = slidePlan[T]{stagers: stagers, sliders: sliders}
	}
	return allStage && allSlide
}

func assertAll[To, From any](list []From) (asserted []To, ok bool) {
	asserted = make([]To, len(list))
	for i := range list {
		asserted[i], ok = any(list[i]).(To)
		if !ok {
			return nil, false
		}
	}
	return asserted, true
}

// Slide is a faster way to take values[place] for each of the places in turn:
// PopOldest if size values or more are held, Push, and Result into the next of results.
//
// It returns how many it took, and has done nothing about the others, which are
// for the caller to push. It stops early if a Result would fail or results is
// too short, and with an error if a user's function panicked on one of the others.
func (s *Sliding[T, R]) Slide(values []T, places []int32, size int, results []R) (done int, err error) {
	if size < 1 || s.gaps != nil || !s.CanSlide() {
		return 0, nil
	}
	for end := min(len(places), len(results)); done < end; {
		next := s.queue.nextStretch(end-done, size)
		if failure := s.plan.stage(values, places[done:done+next.pushes]); failure != nil {
			end, err = done+s.plan.staged, failure
			continue
		}
		clear(results[done : done+next.pushes])
		list := resultList{unsafe.Pointer(&results[done]), unsafe.Pointer(&s.out), unsafe.Sizeof(s.out)}
		if !s.queue.advance(next, s.plan.sliders, list) {
			if err != nil {
				err = &panics.Ahead{Values: end - done, Err: err}
			}
			return done, err
		}
		done += next.pushes
	}
	return done, err
}

// nextStretch makes room for as many of the pushes as can be one stretch.
func (q *queue) nextStretch(pushes, size int) stretch {
	if q.capacity-q.len() < min(pushes, minRoom) {
		q.resize(max(minRing, 2*q.capacity))
	}
	pushes = min(pushes, q.capacity-q.len())
	switch {
	case q.len() < size:
		return stretch{min(pushes, size-q.len()), 0}
	case q.head == q.split:
		return stretch{min(pushes, q.len()), 1}
	default:
		return stretch{min(pushes, int(q.split-q.head)), 1}
	}
}

func (p *slidePlan[T]) stage(values []T, places []int32) (err error) {
	defer panics.Into(&err)
	for _, c := range p.stagers {
		c.stage(values, places, &p.staged)
	}
	return nil
}

// advance takes in a staged stretch, or none of it if one of its results fails.
func (q *queue) advance(by stretch, sliders []columnSlider, results resultList) bool {
	split := q.split
	if by.pops > 0 && q.head == split {
		q.split = q.tail
		q.epoch++
	}
	for _, c := range sliders {
		if !c.slide(by, results) {
			q.split = split
			q.epoch++ // the columns have folded values that are not in the queue
			return false
		}
	}
	q.head, q.tail = q.head+by.pops*int64(by.pushes), q.tail+int64(by.pushes)
	return true
}

func (w *stackWriter[T, V, A, R]) stage(values []T, places []int32, progress *int) {
	extract, stored, tail := w.extract, w.column.values, w.column.span.tail
	if w.twin != nil {
		for at, twin := tail, ring[V](*w.twin); at < tail+int64(len(places)); at++ {
			*stored.at(at) = *twin.at(at)
		}
		return
	}
	for i, place := range places {
		*progress = i
		*stored.at(tail + int64(i)) = extract(values[place])
	}
}

func (c *stackColumn[V, A, R]) slide(by stretch, to resultList) bool {
	return c.slideReading(c, by, to)
}

// slideReading is slide by way of a reader of the column.
func (c *stackColumn[V, A, R]) slideReading(reader queueReader, by stretch, to resultList) bool {
	s, out := c.span, fieldOf(to, c.out)
	head, tail, ok := s.head, s.tail, true
	for i := 0; i < by.pushes && ok; i++ {
		s.head, s.tail = s.head+by.pops, s.tail+1
		ok = reader.read() == nil
		out.set(i, *c.out)
	}
	s.head, s.tail = head, tail
	return ok
}

// behind reports that the column's partial aggregates need a read to bring them up to date.
func (c *stackColumn[V, A, R]) behind() bool {
	return c.epoch != c.span.epoch || c.folded != c.span.tail
}
