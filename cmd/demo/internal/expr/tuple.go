package expr

import (
	"strings"

	"github.com/weir/weir/typesys"
)

// inlineNumbers is how many numbers a tuple holds in itself. Tuples are copied
// from stage to stage, so the usual question should fit one cache line.
const inlineNumbers = 2

// Tuple holds what some [Aggregates] need of one row, and a Head of the caller's,
// such as key and time. It points to none of the row's memory.
type Tuple[H any] struct {
	Head  H
	bits  [inlineNumbers]uint64
	kinds [inlineNumbers]numberKind
	more  *spill
}

// spill holds what does not fit in a tuple.
type spill struct {
	// high completes the tuple's own numbers, where their kinds say so.
	high    [inlineNumbers]uint64
	numbers []Number
	values  []typesys.Value
	// row, if set, makes the whole row from text and line.
	row  func(text string, line int64) typesys.Row
	text string
	line int64
}

// KeepRow makes an extracted tuple carry its whole row too.
func (t *Tuple[H]) KeepRow(row typesys.Row) {
	if t.more == nil {
		t.more = new(spill)
	}
	t.more.row = func(string, int64) typesys.Row { return row }
}

// Row returns the row that was kept, or an empty one. Each call may parse it anew.
func (t *Tuple[H]) Row() typesys.Row {
	if t.more == nil || t.more.row == nil {
		return typesys.Row{}
	}
	return t.more.row(t.more.text, t.more.line)
}

// Number returns the number in a slot, such as one from [Aggregates.Measure].
func (t *Tuple[H]) Number(slot int) Number {
	if slot >= inlineNumbers {
		return t.more.numbers[slot-inlineNumbers]
	}
	n := Number{bits: t.bits[slot], kind: t.kinds[slot]}
	if n.kind&highFlag != 0 {
		n.high = t.more.high[slot]
	}
	return n
}

// Extractor evaluates the arguments of aggregates. It is for one goroutine at a time.
type Extractor[H any] struct {
	numbers []argument
	values  []valueArgument

	spills       slab[spill]
	spareNumbers slab[Number]
	spareValues  slab[typesys.Value]
	texts        strings.Builder
}

// NewExtractor returns an extractor for aggregates that have all their columns.
func NewExtractor[H any](a *Aggregates) *Extractor[H] {
	return &Extractor[H]{numbers: a.numbers.items, values: a.values.items}
}

// Extract fills in a tuple from the values of the scope's fields. An error means that the row is unreadable.
func (e *Extractor[H]) Extract(values []typesys.Value, into *Tuple[H]) error {
	spilled := len(e.numbers) > inlineNumbers || len(e.values) > 0
	if spilled {
		into.more = e.newSpill()
	}
	for slot, arg := range e.numbers {
		var n Number
		if arg.field >= 0 {
			n = shortNumberOf(values[arg.field])
		}
		if n.Missing() {
			var err error
			if n, err = arg.evaluate(values); err != nil {
				return err
			}
		}
		if slot >= inlineNumbers {
			into.more.numbers[slot-inlineNumbers] = n
			continue
		}
		into.bits[slot], into.kinds[slot] = n.bits, n.kind
		if n.high != 0 {
			if !spilled {
				into.more, spilled = e.newSpill(), true
			}
			into.more.high[slot] = n.high
		}
	}
	for slot := range e.values {
		arg := &e.values[slot]
		v, err := arg.evaluate(values)
		if err != nil {
			return err
		}
		if !arg.reader.absent(v) {
			into.more.values[slot] = v.Clone()
		} else if arg.distinct {
			arg.reader.doubt(v)
		}
	}
	return nil
}

// KeepText is [Tuple.KeepRow] for a row that is made only if it is asked for. The tuple
// shares some kilobytes with its neighbours, so it should not long outlive them.
func (e *Extractor[H]) KeepText(t *Tuple[H], text string, line int64, row func(text string, line int64) typesys.Row) {
	const shared = 8 << 10
	if t.more == nil {
		t.more = &e.spills.take(1)[0]
	}
	if e.texts.Cap()-e.texts.Len() < len(text) {
		e.texts.Reset()
		e.texts.Grow(max(len(text), shared))
	}
	e.texts.WriteString(text)
	t.more.row, t.more.text, t.more.line = row, e.texts.String()[e.texts.Len()-len(text):], line
}

func (e *Extractor[H]) newSpill() *spill {
	more := &e.spills.take(1)[0]
	more.numbers, more.values = e.spareNumbers.take(max(len(e.numbers)-inlineNumbers, 0)), e.spareValues.take(len(e.values))
	return more
}

// slab spreads one allocation over many rows.
type slab[E any] []E

func (s *slab[E]) take(n int) []E {
	const rows = 64
	if len(*s) < n {
		*s = make([]E, n*rows)
	}
	taken := (*s)[:n:n]
	*s = (*s)[n:]
	return taken
}
