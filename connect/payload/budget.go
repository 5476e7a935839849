package payload

import (
	"fmt"
	"reflect"

	"github.com/weir/weir/typesys"
)

const (
	// memoryBudget bounds what one message may allocate, since a byte or two can stand for an element of any size.
	memoryBudget = 256 << 20
	// mapOverhead is about what an empty map takes.
	mapOverhead = 48
)

// budget adds up what the slices, maps and pointers of one message take.
type budget struct{ spent uint64 }

func (b *budget) spend(count int, size uintptr) error {
	if b.spent += uint64(count) * uint64(size); b.spent > memoryBudget {
		return fmt.Errorf("%w: decoded, it would take more than %d MiB", typesys.ErrTooLarge, memoryBudget>>20)
	}
	return nil
}

// mapSize returns about what a map takes. It makes room for eight entries at a time.
func mapSize(t reflect.Type, entries int) uintptr {
	return mapOverhead + uintptr((entries+7)/8*8)*(t.Key().Size()+t.Elem().Size())
}
