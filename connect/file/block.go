package file

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/typesys"
)

// block is some whole records of one input. Its split's reader fills it, any
// parser decodes it, and Read hands it over and gives it back to the reader.
type block[T any] struct {
	input string
	from  position
	text  []byte
	// err follows the rows. It is io.EOF at the end of the input.
	err error

	values []T
	// stale is how many values an earlier use has left. All beyond them are zero.
	stale int
	// ends holds the offset in text after each value's record.
	ends   []int32
	faults []fault
	ledger ledger
	parsed atomic.Bool

	// How much Read has handed over.
	valuesTaken, faultsTaken, textTaken int
}

// fault is an unreadable row.
type fault struct {
	weir.Unreadable
	// after is how many of the block's values come before it.
	after int
	end   int
}

func newBlock[T any](input string) *block[T] {
	b := &isolated[block[T]](1)[0]
	b.input = input
	return b
}

// at returns the place after the rows that have been handed over.
func (b *block[T]) at() position {
	at := b.from.after(b.text[:b.textTaken])
	at.Carry = b.carry()
	return at
}

func (b *block[T]) carry() carry { return b.ledger.after(b.from.Carry, b.textTaken) }

// reset forgets all that was made of the text.
func (b *block[T]) reset() {
	b.stale = max(b.stale, len(b.values))
	b.values, b.ends, b.faults, b.err = b.values[:0], b.ends[:0], nil, nil
	b.ledger = ledger{changes: b.ledger.changes[:0]}
	b.valuesTaken, b.faultsTaken, b.textTaken = 0, 0, 0
	b.parsed.Store(false)
}

// spare returns the place of the next value, so that it is decoded where it will lie.
func (b *block[T]) spare() *T { return &b.values[:len(b.values)+1][len(b.values)] }

// take moves rows to fetch in their order, and reports whether the block is used up.
func (b *block[T]) take(fetch *weir.Fetch[T]) bool {
	for b.valuesTaken < len(b.values) || b.faultsTaken < len(b.faults) {
		run := len(b.values) - b.valuesTaken
		if b.faultsTaken < len(b.faults) {
			run = b.faults[b.faultsTaken].after - b.valuesTaken
		}
		switch room := roomIn(fetch); {
		case room <= 0:
			return false
		case run > 0:
			fetch.Values = append(fetch.Values, b.values[b.valuesTaken:][:min(run, room)]...)
			b.valuesTaken += min(run, room)
			b.textTaken = int(b.ends[b.valuesTaken-1])
		default:
			fetch.Unreadable = append(fetch.Unreadable, b.faults[b.faultsTaken].Unreadable)
			b.textTaken = b.faults[b.faultsTaken].end
			b.faultsTaken++
		}
	}
	return true
}

// roomIn counts unreadable rows too, which bounds a fetch from a file of nothing else.
func roomIn[T any](fetch *weir.Fetch[T]) int {
	return cap(fetch.Values) - len(fetch.Values) - len(fetch.Unreadable)
}

// parser decodes blocks on one goroutine.
type parser[T any] struct {
	req      *request
	decode   Decoder[T]
	interned intern.Cache
	// record reads blocks of the given layout.
	record *Record
	layout *layout
	// The record being decoded, for carrying on after a panic.
	next, breaks int
}

func (p *parser[T]) run(ctx context.Context, work <-chan *block[T], wake func()) {
	for {
		select {
		case b := <-work:
			p.parse(b)
			b.parsed.Store(true)
			wake()
		case <-ctx.Done():
			return
		}
	}
}

func (p *parser[T]) parse(b *block[T]) {
	// The files of one job are mostly alike, and then share a record.
	if lay := b.from.Layout; p.layout != lay {
		if !reflect.DeepEqual(p.layout, lay) {
			p.record = newRecord(p.req, lay, "")
		}
		p.layout, p.record.input, p.record.interned, p.record.maker = lay, b.input, &p.interned, nil
	}
	// Clearing here and at once brings the memory into this core's cache, so no row waits for it.
	clear(b.values[:b.stale])
	b.stale = 0
	p.record.line, p.next, p.breaks = b.from.Lines+1, 0, 0
	p.record.begin(b.from.Carry, &b.ledger, &p.next)
	for isUTF8 := utf8.Valid(b.text); p.next < len(b.text); {
		b.values = slices.Grow(b.values, 1)
		p.parseRest(b, isUTF8)
		p.finishDeferred(b) // before the values move
	}
}

// finishDeferred calls what the decoder gave to [Record.Defer]. If that fails, no row of the block leaves.
func (p *parser[T]) finishDeferred(b *block[T]) {
	finish := p.record.deferred
	if finish == nil {
		return
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			clear(b.values)
			b.values, b.ends, b.faults, p.next = b.values[:0], b.ends[:0], nil, len(b.text)
			b.err = fmt.Errorf("%s: finishing the rows from line %d: %w", b.input, b.from.Lines+1, panics.Capture(recovered))
		}
	}()
	p.record.deferred = nil
	finish()
}

// parseRest decodes up to the end of the block, the capacity of its values or the decoder's first panic.
func (p *parser[T]) parseRest(b *block[T], isUTF8 bool) {
	defer func() {
		if recovered := recover(); recovered != nil {
			p.reject(b, panics.Capture(recovered))
		}
	}()
	r, text := p.record, view(b.text)
	for p.next < len(text) && len(b.values) < cap(b.values) {
		r.line += int64(p.breaks)
		start := p.next
		p.next = len(text) // so that a panic in the scanner cannot repeat
		size, breaks, err := r.scanner.scan(text[start:], r)
		p.next, p.breaks = start+size, breaks
		switch {
		case r.text == "":
		case len(r.text) > typesys.MaxMessageSize:
			err = ErrTooLong
		case !isUTF8 && !utf8.ValidString(r.text):
			err = r.scanAsWindows1252(breaks)
		}
		if r.text == "" {
			p.passOn(b)
		} else if err == nil {
			if err = p.decode(r, b.spare()); err == nil {
				b.values, b.ends = b.values[:len(b.values)+1], append(b.ends, int32(p.next))
			}
		}
		if err != nil {
			p.reject(b, err)
		}
	}
}

// scanAsWindows1252 reads a record again that is not valid UTF-8. It had so many line ends.
func (r *Record) scanAsWindows1252(breaks int) error {
	text := textio.UTF8(r.text)
	if csv, ok := r.scanner.(*csvScanner); ok && breaks > 0 {
		text += string(rune(csv.Newline)) // a short row needs it
	}
	_, _, err := r.scanner.scan(text, r)
	return err
}

// passOn notes what text without a row does to the carry.
func (p *parser[T]) passOn(b *block[T]) {
	if passes := &p.record.passes; passes.kind != noChange {
		passes.end = p.next
		b.ledger.changes = append(b.ledger.changes, *passes)
		*passes = change{}
	}
}

func (p *parser[T]) reject(b *block[T], err error) {
	var zero T
	*b.spare() = zero
	r := p.record
	if fatal := fatalRow(b.input, r.line, detach(err)); fatal != nil {
		b.err, p.next = fatal, len(b.text)
		return
	}
	row := weir.Unreadable{Input: b.input, Position: r.line, Text: strings.Clone(r.text), Err: detach(r.explain(err))}
	b.faults = append(b.faults, fault{Unreadable: row, after: len(b.values), end: p.next})
}
