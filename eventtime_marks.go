package weir

import (
	"slices"

	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// markMaker turns the event times of a batch into the marks that go out with it.
type markMaker struct {
	*stamper
	rises []punctuation.Rise
	marks []mailbox.Mark
}

// among returns the watermarks that the times bring, and between them the window markers of the input.
func (m *markMaker) among(times []int64, input []mailbox.Mark) []mailbox.Mark {
	if len(times) > 0 {
		m.merger.Wake(m.Current)
	}
	m.rises = m.Splits[m.Current].Generator.ScanAll(times, m.rises[:0])
	rises, ceiling := m.rises, m.merger.Ceiling(m.Current)
	if m.untilEnd() {
		rises = nil
	}
	marks := m.marks[:0]
	for _, mark := range input {
		if mark.Kind != punctuation.Window || mark.At > len(times) {
			continue
		}
		before := 0
		for before < len(rises) && rises[before].Count <= mark.At {
			before++
		}
		marks, rises = append(appendRises(marks, rises[:before], ceiling), mark), rises[before:]
	}
	m.marks = appendRises(marks, rises, ceiling)
	return m.marks
}

// appendRises adds a split's watermarks, as far as the other splits let the stream's follow.
func appendRises(marks []mailbox.Mark, rises []punctuation.Rise, ceiling int64) []mailbox.Mark {
	first := len(marks)
	marks = slices.Grow(marks, len(rises))[:first+len(rises)]
	for i, rise := range rises {
		marks[first+i] = mailbox.Mark{Mark: punctuation.Mark{Kind: punctuation.Watermark, Value: min(rise.Watermark, ceiling)}, At: rise.Count}
	}
	return marks
}

// finish records the batch's last watermark, once it has been submitted.
func (m *markMaker) finish() {
	if len(m.rises) > 0 {
		m.advance(m.Current)
	}
	m.publish()
}
