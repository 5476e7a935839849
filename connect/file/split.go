package file

import (
	"io"
	"slices"

	"github.com/weir/weir"
)

// split is an input with the blocks on their way from it to Read.
type split[T any] struct {
	input
	// feeder is set during a run.
	feeder  *feeder[T]
	current *block[T]
	// start is the place after the last row handed over, unless last is set.
	start position
	// grewTooLate says that the file has grown since the source's stream ended, in an earlier run.
	grewTooLate bool
	// last is the block that rows were last taken from. It marks the position until another is parsed.
	last  *block[T]
	ended bool
}

// position returns the place after the last row handed over.
func (sp *split[T]) position() position {
	if sp.last == nil {
		return sp.start
	}
	return sp.last.at()
}

// offset is the Offset of position, without the work on the rest.
func (sp *split[T]) offset() int64 {
	if sp.last == nil {
		return sp.start.Offset
	}
	return sp.last.from.Offset + int64(sp.last.textTaken)
}

// waitsForInput reports whether the split has nothing to give until somebody writes more.
func (sp *split[T]) waitsForInput() bool {
	return sp.idle.Load() && sp.current == nil && len(sp.feeder.ordered) == 0
}

// peekBlock returns the block to take rows from, or nil if it is not ready.
func (sp *split[T]) peekBlock() *block[T] {
	if sp.current == nil {
		sp.current = sp.feeder.next()
	}
	if sp.current == nil || !sp.current.parsed.Load() || sp.current != sp.last && !sp.confirmCarry(sp.current) {
		return nil
	}
	return sp.current
}

// confirmCarry gives the next block its actual carry. Unless its rows hold under that, it has it parsed again.
func (sp *split[T]) confirmCarry(b *block[T]) (holds bool) {
	guess, actual := b.from.Carry, sp.start.Carry
	if sp.last != nil {
		actual = sp.last.carry()
	}
	if size := b.from.headerSize(); size > 0 && b.from.Offset == int64(size) {
		actual.Header = nil // the file that replaced a followed one has its own
	}
	b.from.Carry = actual
	sp.feeder.guess.Store(&actual)
	if len(b.text) == 0 || b.ledger.holds(guess, actual) {
		return true
	}
	b.reset()
	select {
	case sp.feeder.work <- b:
	case <-sp.feeder.ended:
	}
	return false
}

// take moves parsed rows to fetch until it is full or none is ready. After the
// input's last row it returns the error that ended it.
func (sp *split[T]) take(fetch *weir.Fetch[T]) error {
	for roomIn(fetch) > 0 {
		b := sp.peekBlock()
		if b == nil {
			break
		}
		if sp.last != b && sp.last != nil {
			sp.feeder.recycle(sp.last)
		}
		if sp.last = b; !b.take(fetch) {
			break
		}
		if b.err == io.EOF && b.from.Carry.Arrays > 0 { //nolint:errorlint // only the bare error is an end
			return sp.located(b.from.Lines, errCutOff)
		}
		if b.err != nil {
			return b.err
		}
		b.textTaken, sp.current = len(b.text), nil
	}
	return nil
}

// halt stops the feeder and takes back what it had read ahead, so that it can start again from there.
func (sp *split[T]) halt() {
	f := sp.feeder
	if f == nil || !f.running() {
		return
	}
	f.stop()
	sp.start = sp.position()
	var ahead []*block[T]
	if sp.current != nil {
		ahead = append(ahead, sp.current)
	}
	for b := f.next(); b != nil; b = f.next() {
		ahead = append(ahead, b)
	}
	if sp.current != nil && sp.current == sp.last {
		f.at = sp.start
	} else if len(ahead) > 0 {
		f.at = ahead[0].from // no row of it has been taken
	}
	if sp.stream != nil && !sp.stream.seekable() {
		var texts [][]byte
		for _, b := range ahead {
			texts = append(texts, b.text[b.textTaken:])
		}
		sp.stream.putBack(slices.Concat(texts...))
	}
	if sp.last != nil && sp.last != sp.current {
		f.recycle(sp.last)
	}
	for _, b := range ahead {
		f.recycle(b)
	}
	sp.last, sp.current = nil, nil
}

// release frees all that the split holds but its position.
func (sp *split[T]) release() {
	sp.halt()
	sp.closeStream()
}
