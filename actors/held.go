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
		saved := heldBatch[T]{Values: b.Values[min(firstValue, len(b.Values)):], Times: b.Times[min(firstValue, len(b.Times)):]}
		for _, mark := range b.Marks[firstMark:] {
			saved.Marks = append(saved.Marks, heldMark{mark.At - firstValue, mark.Kind, mark.Split, mark.Value})
		}
		held, firstValue, firstMark = append(held, saved), 0, 0
	}
	return codec.Marshal(held)
}

func (o *TypedOutlet[T]) restoreHeld(l *link, data []byte) error {
	var held []heldBatch[T]
	if err := codec.Upgrade(data, &held, l.inlet.node.rules()); err != nil {
		return err
	}
	for _, saved := range held {
		if o.Timed && len(saved.Times) != len(saved.Values) || !o.Timed && len(saved.Times) > 0 {
			return errors.New("the connection has gained or lost event time")
		}
		b, at := o.pool.Get(), 0
		b.Values, b.Times = saved.Values, saved.Times
		for _, mark := range saved.Marks {
			if mark.At < at || mark.At > len(saved.Values) {
				return errors.New("a saved mark is out of place")
			}
			if at = mark.At; mark.Kind == punctuation.Watermark {
				mark.Value = setBack(mark.Value, o.node.WatermarkLimit())
			}
			b.Marks = append(b.Marks, mailbox.Mark{At: at, Mark: punctuation.Mark{Kind: mark.Kind, Split: mark.Split, Value: mark.Value}})
		}
		b.Send([]*mailbox.Lane{l.lane})
	}
	return nil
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
