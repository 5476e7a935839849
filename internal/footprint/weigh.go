package footprint

import (
	"math/bits"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// Weigher returns a function that estimates the bytes a V points to. It is cheap
// enough for every tuple, and gives equal values the same weight.
func Weigher[V any]() func(*V) int64 {
	if !Points[V]() {
		return func(*V) int64 { return 0 }
	}
	if readsThrough[V]() {
		return func(v *V) int64 { return (*Meter)(nil).whole(reflect.ValueOf(v).Elem(), true, weigherBreadth) }
	}
	plan := planFor(reflect.TypeFor[V](), weigherBreadth)
	return func(v *V) int64 { return plan.weigh(unsafe.Pointer(v)) }
}

const weigherBreadth = 2

// Points reports whether a V can keep memory of its own alive.
func Points[V any]() bool {
	return HoldsKind(reflect.TypeFor[V](), reflect.String, reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface)
}

// readsThrough reports whether V is a pointer to something that its holder may read. Other
// goroutines may be changing what has a lock, and whatever lies behind a further pointer.
func readsThrough[V any]() bool {
	t := reflect.TypeFor[V]()
	return t.Kind() == reflect.Pointer && !holdsLock(t.Elem())
}

func holdsLock(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return t.Implements(reflect.TypeFor[sync.Locker]())
	}
	for field := range t.Fields() {
		if holdsLock(field.Type) {
			return true
		}
	}
	return t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic"
}

// Meter weighs samples more closely than a [Weigher]. It leaves out what a sample
// shares with the one before, such as the names of a row's columns.
type Meter struct {
	before, now []uintptr
	// textStart and textEnd bound the last run of strings that lay close together.
	textStart, textEnd uintptr
	through            bool
}

// NewMeter returns a meter for pointers to V.
func NewMeter[V any]() *Meter { return &Meter{through: readsThrough[V]()} }

// Weigh estimates the bytes that a sample points to, at a bounded cost.
func (m *Meter) Weigh(sample any) int64 {
	m.before, m.now, m.textEnd = m.now, m.before[:0], 0
	return m.whole(reflect.ValueOf(sample).Elem(), m.through, 32)
}

func (m *Meter) whole(v reflect.Value, through bool, breadth int) int64 {
	bytes := m.weigh(v, breadth)
	if through && bytes > 0 {
		bytes += m.weigh(v.Elem(), breadth)
	}
	return bytes
}

// shared reports whether the memory that v refers to has been counted. A nil meter remembers nothing.
func (m *Meter) shared(v reflect.Value) bool {
	const remembered = 64
	if m == nil {
		return false
	}
	address := v.Pointer()
	if slices.Contains(m.now, address) {
		return true
	}
	if len(m.now) < remembered {
		m.now = append(m.now, address)
	}
	return slices.Contains(m.before, address)
}

// weigh looks at up to breadth items of a list or map, and at fewer in each level below.
func (m *Meter) weigh(v reflect.Value, breadth int) (bytes int64) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() > 0 && !m.shared(v) {
			return m.text(v)
		}
	case reflect.Slice:
		if v.Cap() > 0 && !m.shared(v) {
			return listRoom(v.Len(), v.Cap(), v.Type().Elem().Size()) + m.items(v, breadth)
		}
	case reflect.Array:
		return m.items(v, breadth)
	case reflect.Map:
		if !v.IsNil() && !m.shared(v) {
			return Map(v.Len(), v.Type().Key().Size()+v.Type().Elem().Size()) + m.entries(v, breadth)
		}
	case reflect.Pointer:
		if !v.IsNil() && !m.shared(v) {
			return Heap(int64(v.Type().Elem().Size()))
		}
	case reflect.Interface:
		if !v.IsNil() {
			return Heap(int64(v.Elem().Type().Size())) + m.weigh(v.Elem(), breadth)
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && v.Type() != timeType; i++ {
			bytes += m.weigh(v.Field(i), breadth)
		}
	default:
	}
	return bytes
}

// text takes strings that follow closely for the fields of one line, which keep what lies between them alive.
func (m *Meter) text(v reflect.Value) int64 {
	const longestGap = 64
	if m == nil {
		return Heap(int64(v.Len()))
	}
	start, end := v.Pointer(), v.Pointer()+uintptr(v.Len())
	if start < m.textStart || start > m.textEnd+longestGap {
		m.textStart, m.textEnd = start, end
		return Heap(int64(v.Len()))
	}
	added := max(end, m.textEnd) - m.textEnd
	m.textEnd += added
	return int64(added + added/8)
}

func (m *Meter) items(list reflect.Value, breadth int) (bytes int64) {
	count := min(list.Len(), breadth)
	if count == 0 || plain(list.Type().Elem()) {
		return 0
	}
	for i := range count {
		bytes += m.weigh(list.Index(i*list.Len()/count), breadth/4)
	}
	return bytes * int64(list.Len()) / int64(count)
}

func (m *Meter) entries(table reflect.Value, breadth int) (bytes int64) {
	const usualText = 48
	count := min(table.Len(), breadth)
	if m == nil || count == 0 {
		// Going through a map is slow, and never the same twice.
		for _, part := range [...]reflect.Type{table.Type().Key(), table.Type().Elem()} {
			if !plain(part) && part.Kind() != reflect.Struct && part.Kind() != reflect.Array {
				bytes += usualText * int64(table.Len())
			}
		}
		return bytes
	}
	for i, entry := 0, table.MapRange(); i < count && entry.Next(); i++ {
		bytes += m.weigh(entry.Key(), breadth/4) + m.weigh(entry.Value(), breadth/4)
	}
	return bytes * int64(table.Len()) / int64(count)
}

func plain(t reflect.Type) bool { return t.Kind() <= reflect.Complex128 }

// Map estimates the memory of a Go map, whose places come in powers of two, without what its entries point to.
func Map(entries int, entryBytes uintptr) int64 {
	const header, fewest = 48, 8
	places := int64(fewest)
	if entries > fewest {
		places = 1 << bits.Len(uint(entries+entries/6))
	}
	return header + Heap(places*int64(entryBytes+1))
}
