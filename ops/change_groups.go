package ops

import (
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
}

// groups holds the rows of an input by key. The last row of a group takes the place of one that is removed.
// Rows change in place, which a failing handler does not take back, so it calls the user's functions first.
type groups[K comparable, T any] struct {
	heads  *keyedop.Part[K, groupHead[T]]
	pieces *keyedop.Part[keyedop.Within[K, int], []numbered[T]]
	// places finds a row by its serial. It is nil if none is ever removed.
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

// add returns the row's place, which is the number of the group's other rows.
func (g *groups[K, T]) add(group K, row *numbered[T]) (at int) {
	at = g.push(group, row)
	if g.places != nil {
		g.places.Put(within(group, row.Serial), at, keyedop.NoDeadline)
	}
	return at
}

func (g *groups[K, T]) push(group K, row *numbered[T]) (at int) {
	head, _ := g.heads.Get(group)
	at = head.Len
	piece := g.piece(group, &head, at/pieceLen)
	if len(piece)+1 < cap(piece) {
		// A piece is weighed as a whole only when it grows, and when it is full.
		piece = append(piece, *row)
		if at < pieceLen {
			*g.heads.Edit(group, g.weigh(&piece[len(piece)-1].Value)) = groupHead[T]{at + 1, piece}
		} else {
			*g.pieces.Edit(within(group, at/pieceLen), g.weigh(&piece[len(piece)-1].Value)) = piece
			g.heads.Edit(group, 0).Len++
		}
		return at
	}
	if at > 0 && piece == nil {
		piece = make([]numbered[T], 0, pieceLen)
	}
	piece = longer(piece, pieceLen)
	piece[len(piece)-1] = *row
	g.setPiece(group, &head, at/pieceLen, piece)
	head.Len++
	g.heads.Put(group, head, keyedop.NoDeadline)
	return at
}

// remove returns the row with a serial, the place that it had and the number of rows that are left. The place is -1 if there is no such row.
func (g *groups[K, T]) remove(group K, serial int64) (gone numbered[T], at, others int) {
	found := false
	if g.places != nil {
		at, found = g.places.Get(within(group, serial))
	}
	if !found {
		return gone, -1, 0
	}
	g.places.Remove(within(group, serial))
	head, _ := g.heads.Get(group)
	head.Len--
	tail := g.piece(group, &head, head.Len/pieceLen)
	gone = tail[len(tail)-1]
	clear(tail[len(tail)-1:])
	g.setPiece(group, &head, head.Len/pieceLen, tail[:len(tail)-1])
	if at < head.Len {
		g.places.Put(within(group, gone.Serial), at, keyedop.NoDeadline)
		piece := g.piece(group, &head, at/pieceLen)
		gone, piece[at%pieceLen] = piece[at%pieceLen], gone
		g.setPiece(group, &head, at/pieceLen, piece)
	}
	if head.Len == 0 {
		g.heads.Remove(group)
	} else {
		g.heads.Put(group, head, keyedop.NoDeadline)
	}
	return gone, at, head.Len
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
	for index := 0; index*pieceLen < head.Len; index++ {
		piece := g.piece(group, &head, index)
		for i := range piece {
			visit(&piece[i])
		}
	}
	return head.Len
}
