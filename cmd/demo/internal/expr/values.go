package expr

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/typesys"
)

// TimeValue spells a time in RFC 3339.
func TimeValue(t time.Time, zone *time.Location) typesys.Value {
	// RFC 3339 has no place for the seconds in the offsets of old local times.
	local := t.In(zone)
	if _, offset := local.Zone(); offset%60 != 0 {
		local = t.UTC()
	}
	return typesys.TextValue(local.Format(time.RFC3339Nano))
}

// savedTuple is a [Tuple] in a form that a checkpoint can hold.
type savedTuple[H any] struct {
	Head   H
	Bits   []uint64
	Kinds  []numberKind
	Values []typesys.Value
	// High has an item for each kind that says so.
	High []uint64
}

// MarshalBinary lets a tuple wait on a connection during a checkpoint.
func (t Tuple[H]) MarshalBinary() ([]byte, error) {
	saved := savedTuple[H]{Head: t.Head, Bits: t.bits[:], Kinds: t.kinds[:]}
	if t.more != nil {
		saved.Values = t.more.values
		for _, n := range t.more.numbers {
			saved.Bits, saved.Kinds = append(saved.Bits, n.bits), append(saved.Kinds, n.kind)
		}
	}
	for slot, kind := range saved.Kinds {
		if kind&highFlag != 0 {
			saved.High = append(saved.High, t.Number(slot).high)
		}
	}
	return codec.Marshal(saved)
}

// UnmarshalBinary restores what MarshalBinary saved.
func (t *Tuple[H]) UnmarshalBinary(data []byte) error {
	var saved savedTuple[H]
	if err := codec.Unmarshal(data, &saved); err != nil {
		return err
	}
	if len(saved.Bits) < inlineNumbers || len(saved.Bits) != len(saved.Kinds) {
		return errors.New("the saved tuple is damaged")
	}
	*t = Tuple[H]{Head: saved.Head, more: &spill{values: saved.Values}}
	for slot, kind := range saved.Kinds {
		n := Number{bits: saved.Bits[slot], kind: kind}
		if kind&highFlag != 0 && len(saved.High) > 0 {
			n.high, saved.High = saved.High[0], saved.High[1:]
		}
		if slot < inlineNumbers {
			t.bits[slot], t.kinds[slot], t.more.high[slot] = n.bits, n.kind, n.high
		} else {
			t.more.numbers = append(t.more.numbers, n)
		}
	}
	return nil
}
