package file

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/timeparse"
)

// carry is what an input's rows pass on to those after them. It is never changed in place.
//
// Blocks are parsed side by side, each on a guess at its carry. That seldom
// changes or matters; where the guess proves wrong, the block is parsed again.
type carry struct {
	// Header names the columns since a later header changed them, or is nil.
	Header []string
	// Trails holds what each time field's rows have shown.
	Trails map[string]timeparse.Trail
	// Arrays counts the JSON arrays that are open.
	Arrays int
}

// change is what one record does to the carry.
type change struct {
	// end is the offset in the block after the record.
	end  int
	kind changeKind

	header []string
	field  string
	trail  timeparse.Trail
	arrays int
}

type changeKind uint8

const (
	noChange changeKind = iota
	headerChange
	trailChange
	arraysChange
)

// ledger records a block's dealings with the carry.
type ledger struct {
	changes []change
	// recalled says that some time depended on the trails.
	recalled bool
}

// after returns the carry at an offset in the block.
func (l *ledger) after(c carry, offset int) carry {
	var trails map[string]timeparse.Trail
	for i := 0; i < len(l.changes) && l.changes[i].end <= offset; i++ {
		switch change := &l.changes[i]; change.kind {
		case headerChange:
			c.Header = change.header
		case arraysChange:
			c.Arrays += change.arrays
		default:
			if trails == nil {
				trails = map[string]timeparse.Trail{}
				maps.Copy(trails, c.Trails)
			}
			trails[change.field], c.Trails = change.trail, trails
		}
	}
	return c
}

// holds reports whether a block that was parsed on a guess has the rows that the actual carry gives.
func (l *ledger) holds(guess, actual carry) bool {
	return slices.Equal(guess.Header, actual.Header) && (!l.recalled || maps.Equal(guess.Trails, actual.Trails))
}

// trailKeeper is the [timeparse.Memory] of one field within a block.
type trailKeeper struct {
	field  string
	ledger *ledger
	// recordEnd is where the present record ends, and keptAt where the one that left after did.
	recordEnd     *int
	keptAt        int
	before, after timeparse.Trail
}

// Recall gives the same trail however often a decoder reads one row's time.
func (k *trailKeeper) Recall() timeparse.Trail {
	k.ledger.recalled = true
	if k.keptAt != *k.recordEnd {
		k.before = k.after
	}
	return k.before
}

func (k *trailKeeper) Keep(trail timeparse.Trail) {
	k.keptAt = *k.recordEnd
	if trail != k.after {
		k.after = trail
		k.ledger.changes = append(k.ledger.changes, change{end: k.keptAt, kind: trailChange, field: k.field, trail: trail})
	}
}

// begin readies the record for a block that follows c.
func (r *Record) begin(c carry, l *ledger, recordEnd *int) {
	r.useHeader(c.Header)
	r.passes = change{}
	if len(r.clocks) == 0 || !r.clocks[0].LearnsFromOrder() {
		return
	}
	if r.keepers == nil {
		r.keepers = make([]trailKeeper, len(r.fields))
	}
	for i, field := range r.fields {
		r.keepers[i] = trailKeeper{field: field.Name, ledger: l, recordEnd: recordEnd, after: c.Trails[field.Name]}
		r.clocks[i].Remember(&r.keepers[i])
	}
}

func (r *Record) useHeader(columns []string) {
	if csv, ok := r.scanner.(*csvScanner); ok && !slices.Equal(csv.later, columns) {
		csv.use(columns)
		clear(r.values)
		r.maker = nil
	}
}
