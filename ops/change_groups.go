package ops

import (
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyedop"
)

// pieceLen is how many of a group's rows are one entry of state, so that a change to a large group saves little.
const pieceLen = 32

// numbered is a row of a group, with the Serial of its [move].
type numbered[T any] struct {
	Value  T
	Serial int64
}

type groupHead[T any] struct {
	Len   int
	First []numbered[T]
	// Gaps counts the room that removed rows have left in pieces other than the last.
	Gaps int
}

// pieces counts the empty ones too.
func (h *groupHead[T]) pieces() int { return (h.Len + h.Gaps + pieceLen - 1) / pieceLen }

// groups holds the rows of an input by key, in the order in which they were added, as aggregates break ties by that.
// Rows change in place, which a failing handler does not take back, so it calls the user's functions first.
type groups[K comparable, T any] struct {
	heads  *keyedop.Part[K, groupHead[T]]
	pieces *keyedop.Part[keyedop.Within[K, int], []numbered[T]]
	// places has, by serial, where a row was put. It may have moved up since, but only within its piece.
	// It is nil if none is ever removed.
	places *keyedop.Part[keyedop.Within[K, int64], int]
	weigh  func(*T) int64
}

// newGroups is for an operator that has been sharded.
func newGroups[K comparable, T any](op *weir.Operator, name string, removable bool) *groups[K, T] {
	g := &groups[K, T]{heads: keyedop.NewPart[K, groupHead[T]](declared(op), name), weigh: footprint.Weigher[T]()}
	g.pieces = keyedop.NewPartWithin[int, []numbered[T]](g.heads, name+" pieces")
	if removable {
		g.places = keyedop.NewPartWithin[int64, int](g.heads, name+" places")
	}
	return g
}

func within[K, S comparable](group K, sub S) keyedop.Within[K, S] {
	return keyedop.Within[K, S]{Key: group, Sub: sub}
}

// longer adds a place to a list that is never longer than most. It grows in few steps, as each leaves garbage.
func longer[T any](list []T, most int) []T {
	if len(list) == cap(list) {
		list = append(make([]T, 0, min(most, max(1, 4*len(list)))), list...)
	}
	return list[:len(list)+1]
}

// add returns the row's piece, and the number of the group's other rows.
func (g *groups[K, T]) add(group K, row *numbered[T]) (index, others int) {
	head, _ := g.heads.Get(group)
	index, others = (head.Len+head.Gaps)/pieceLen, head.Len
	if g.places != nil {
		g.places.Put(within(group, row.Serial), head.Len+head.Gaps, keyedop.NoDeadline)
	}
	piece := g.piece(group, &head, index)
	head.Len++
	if len(piece)+1 < cap(piece) {
		// A piece is weighed as a whole only when it grows, and when it is full.
		piece = append(piece, *row)
		if weight := g.weigh(&piece[len(piece)-1].Value); index == 0 {
			head.First = piece
			*g.heads.Edit(group, weight) = head
		} else {
			*g.pieces.Edit(within(group, index), weight) = piece
			g.heads.Edit(group, 0).Len++
		}
		return index, others
	}
	if index > 0 && piece == nil {
		piece = make([]numbered[T], 0, pieceLen)
	}
	piece = longer(piece, pieceLen)
	piece[len(piece)-1] = *row
	g.setPiece(group, &head, index, piece)
	g.heads.Put(group, head, keyedop.NoDeadline)
	return index, others
}

// removal is a row that has left a group, which has others left.
type removal[T any] struct {
	row           numbered[T]
	piece, others int
	// packed says that the others have moved to close the gaps.
	packed bool
}

// remove takes out the row with a serial, if there is one.
func (g *groups[K, T]) remove(group K, serial int64) (gone removal[T], found bool) {
	if g.places == nil {
		return gone, false
	}
	place, found := g.places.Get(within(group, serial))
	if !found {
		return gone, false
	}
	gone.piece = place / pieceLen
	g.places.Remove(within(group, serial))
	head, _ := g.heads.Get(group)
	piece := g.piece(group, &head, gone.piece)
	at := slices.IndexFunc(piece, func(row numbered[T]) bool { return row.Serial == serial })
	if gone.piece < head.pieces()-1 {
		head.Gaps++
	}
	head.Len--
	gone.row, gone.others, gone.packed = piece[at], head.Len, head.Gaps > head.Len
	g.setPiece(group, &head, gone.piece, slices.Delete(piece, at, at+1))
	if gone.packed || head.Len == 0 {
		g.pack(group, &head)
	} else {
		g.heads.Put(group, head, keyedop.NoDeadline)
	}
	return gone, true
}

// pack takes a group's rows out, and adds them again.
func (g *groups[K, T]) pack(group K, head *groupHead[T]) {
	rows := make([]numbered[T], 0, head.Len)
	for index := range head.pieces() {
		rows = append(rows, g.piece(group, head, index)...)
		g.setPiece(group, head, index, nil)
	}
	g.heads.Remove(group)
	for i := range rows {
		g.add(group, &rows[i])
	}
}

func (g *groups[K, T]) piece(group K, head *groupHead[T], index int) []numbered[T] {
	if index == 0 {
		return head.First
	}
	piece, _ := g.pieces.Get(within(group, index))
	return piece
}

func (g *groups[K, T]) setPiece(group K, head *groupHead[T], index int, piece []numbered[T]) {
	switch {
	case index == 0:
		head.First = piece
	case len(piece) == 0:
		g.pieces.Remove(within(group, index))
	default:
		g.pieces.Put(within(group, index), piece, keyedop.NoDeadline)
	}
}

// each visits a group's rows, and returns their number.
func (g *groups[K, T]) each(group K, visit func(*numbered[T])) int {
	head, _ := g.heads.Get(group)
	for index := range head.pieces() {
		piece := g.piece(group, &head, index)
		for i := range piece {
			visit(&piece[i])
		}
	}
	return head.Len
}
