package actors

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/supervisor"
)

// heldBatch is the stored form of a batch that waited on a lane during a
// checkpoint, because the input was paused or something further down was.
type heldBatch[T any] struct {
	Values []T
	Times  []int64
	Marks  []heldMark
}

type heldMark struct {
	At    int
	Kind  punctuation.Kind
	Split int32
	Value int64
}

func (o *TypedOutlet[T]) saveHeld(l *link) ([]byte, error) {
	var held []heldBatch[T]
	firstValue, firstMark := l.value, l.mark
	for _, parcel := range l.lane.Parcels() {
		b := parcel.(*mailbox.Batch[T]) // the port's lanes carry nothing else
		values, times := b.Values[min(firstValue, len(b.Values)):], b.Times[min(firstValue, len(b.Times)):]
		held = append(held, heldBatch[T]{values, times, heldMarks(b.Marks[firstMark:], firstValue)})
		firstValue, firstMark = 0, 0
	}
	return codec.Marshal(held)
}

func heldMarks(marks []mailbox.Mark, firstValue int) (held []heldMark) {
	for _, mark := range marks {
		held = append(held, heldMark{mark.At - firstValue, mark.Kind, mark.Split, mark.Value})
	}
	return held
}

func (o *TypedOutlet[T]) restoreHeld(l *link, data []byte) error {
	var held []heldBatch[T]
	if err := codec.Upgrade(data, &held, l.inlet.node.rules()); err != nil {
		return err
	}
	for _, saved := range held {
		marks, err := restoredMarks(&o.Outlet, saved.Marks, len(saved.Values), len(saved.Times))
		if err != nil {
			return err
		}
		b := o.pool.Get()
		b.Values, b.Times, b.Marks = saved.Values, saved.Times, marks
		b.Send([]*mailbox.Lane{l.lane})
	}
	return nil
}

// restoredMarks checks a saved batch of so many values and times, and returns its marks.
func restoredMarks(o *Outlet, held []heldMark, values, times int) (marks []mailbox.Mark, _ error) {
	if o.Timed && times != values || !o.Timed && times > 0 {
		return nil, errors.New("the connection has gained or lost event time")
	}
	at := 0
	for _, mark := range held {
		if mark.At < at || mark.At > values {
			return nil, errors.New("a saved mark is out of place")
		}
		at = mark.At
		if mark.Kind == punctuation.Watermark {
			mark.Value = setBack(mark.Value, o.node.WatermarkLimit())
		}
		marks = append(marks, mailbox.Mark{At: at, Mark: punctuation.Mark{Kind: mark.Kind, Split: mark.Split, Value: mark.Value}})
	}
	return marks, nil
}

// holdsOnlyProgress reports whether a part is of a connection on which neither a tuple nor
// a window marker waited. Nothing is lost with it, as each output says again where it stands.
func holdsOnlyProgress(part supervisor.Part) bool {
	var held []heldBatch[codec.Dropped]
	if !strings.HasPrefix(part.Name, heldPrefix) || codec.Unmarshal(part.Data, &held) != nil {
		return false
	}
	return !slices.ContainsFunc(held, func(b heldBatch[codec.Dropped]) bool {
		return len(b.Values) > 0 || slices.ContainsFunc(b.Marks, func(m heldMark) bool {
			return m.Kind != punctuation.Watermark && m.Kind != punctuation.Idle && m.Kind != punctuation.Final
		})
	})
}
