package footprint

import (
	"reflect"
	"unsafe"
)

// plan gives what a nil [Meter] gives for a type, without reflection for its texts and lists.
type plan struct {
	texts  []uintptr // offsets
	lists  []listPlan
	others []otherPlan
}

type listPlan struct {
	offset, itemSize uintptr
	// breadth items are weighed by item, which is nil if there are none to weigh.
	breadth int
	item    *plan
}

type otherPlan struct {
	offset  uintptr
	typ     reflect.Type
	breadth int
}

func planFor(t reflect.Type, breadth int) *plan {
	p := new(plan)
	p.add(t, 0, breadth)
	return p
}

func (p *plan) add(t reflect.Type, offset uintptr, breadth int) {
	switch kind := t.Kind(); {
	case plain(t) || t == timeType:
	case kind == reflect.String:
		p.texts = append(p.texts, offset)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			p.add(field.Type, offset+field.Offset, breadth)
		}
	case kind == reflect.Slice:
		list := listPlan{offset: offset, itemSize: t.Elem().Size(), breadth: breadth}
		if breadth > 0 && !plain(t.Elem()) {
			list.item = planFor(t.Elem(), breadth/4)
		}
		p.lists = append(p.lists, list)
	default:
		p.others = append(p.others, otherPlan{offset, t, breadth})
	}
}

func (p *plan) weigh(value unsafe.Pointer) (bytes int64) {
	for _, offset := range p.texts {
		bytes += Heap(int64(len(*(*string)(unsafe.Add(value, offset)))))
	}
	for i := range p.lists {
		l := &p.lists[i]
		list := *(*[]struct{})(unsafe.Add(value, l.offset))
		bytes += listRoom(len(list), cap(list), l.itemSize)
		if count := min(len(list), l.breadth); count > 0 && l.item != nil {
			var items int64
			for i := range count {
				items += l.item.weigh(unsafe.Add(unsafe.Pointer(unsafe.SliceData(list)), uintptr(i*len(list)/count)*l.itemSize))
			}
			bytes += items * int64(len(list)) / int64(count)
		}
	}
	for _, other := range p.others {
		bytes += (*Meter)(nil).weigh(reflect.NewAt(other.typ, unsafe.Add(value, other.offset)).Elem(), other.breadth)
	}
	return bytes
}

// listRoom leaves out more room than append leaves, which is likely to be other slices' part of a buffer.
func listRoom(length, capacity int, itemSize uintptr) int64 {
	return Heap(int64(min(capacity, 2*length+8)) * int64(itemSize))
}
