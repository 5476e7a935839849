package ops

import (
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
)

// pieceLen is how many of a group's rows are one entry of state, so that a change to a large group saves little.
const pieceLen = 32

// member is a row of a group.
type member[T any] struct {
	Value T
	// ID is empty if the row is never removed.
	ID string
	// Serial numbers the row, and Version its value.
	Serial, Version, Time int64
}

type groupHead[T any] struct {
	Len   int
	First []member[T]
}

type pieceKey[K comparable] struct {
	Group K
	Index int
}

type memberPlace[K comparable] struct {
	Group K
	At    int
}

// groups holds the rows of an input by key. The last row of a group takes the place of one that is removed.
// Rows change in place, which a failing handler does not take back, so it calls the user's functions first.
type groups[K comparable, T any] struct {
	*changer
	heads   *keyedop.Part[K, groupHead[T]]
	pieces  *keyedop.Part[pieceKey[K], []member[T]]
	places  *keyedop.Part[string, memberPlace[K]]
	serials *weir.State[int64]

	// Added and removed are told of each row, with how many others its group has. Touched, if not nil, is told of each place that changes.
	added, removed func(group K, row *member[T], others int)
	touched        func(group K, at int)
	row            member[T] // scratch
}

func newGroups[K comparable, T any](c *changer, name string) *groups[K, T] {
	g := &groups[K, T]{
		changer: c, serials: weir.NewState[int64](c.op, name+" count", 0),
		heads: keyedop.NewPart[K, groupHead[T]](declared(c.op), name), pieces: keyedop.NewPart[pieceKey[K], []member[T]](declared(c.op), name+" pieces"),
	}
	g.places = expiringPart(c, name+" places", func(_ string, place memberPlace[K]) { g.removeAt(place) })
	return g
}

// apply carries out an edit. The group of a removal is not used.
func (g *groups[K, T]) apply(group K, e *edit[T], time int64) {
	version := g.serials.Get() + 1
	g.serials.Set(version)
	row := member[T]{e.Value, e.ID, version, version, time}
	if e.ID == "" && g.lifetime > 0 {
		row.ID = strconv.FormatInt(version, 36)
	}
	if e.ID != "" {
		if place, found := g.places.Get(e.ID); found {
			row.Serial = g.removeAt(place)
		}
	}
	if e.Removes {
		g.places.Remove(e.ID)
		return
	}
	head, _ := g.heads.Get(group)
	at := head.Len
	g.setPiece(group, &head, at/pieceLen, append(g.piece(group, &head, at/pieceLen), row))
	head.Len++
	g.heads.Put(group, head, keyedop.NoDeadline)
	if row.ID != "" {
		g.places.Put(row.ID, memberPlace[K]{group, at}, g.deadline(g.now(time)))
	}
	g.touch(group, at)
	g.tell(g.added, group, &row, at)
}

// removeAt returns the serial of the row that it removes.
func (g *groups[K, T]) removeAt(place memberPlace[K]) int64 {
	group := place.Group
	head, _ := g.heads.Get(group)
	head.Len--
	tail := g.piece(group, &head, head.Len/pieceLen)
	last := tail[len(tail)-1]
	clear(tail[len(tail)-1:])
	g.setPiece(group, &head, head.Len/pieceLen, tail[:len(tail)-1])
	gone := last
	if place.At < head.Len {
		piece := g.piece(group, &head, place.At/pieceLen)
		gone, piece[place.At%pieceLen] = piece[place.At%pieceLen], last
		g.setPiece(group, &head, place.At/pieceLen, piece)
		g.places.Put(last.ID, place, g.places.Deadline(last.ID))
	}
	if head.Len == 0 {
		g.heads.Remove(group)
	} else {
		g.heads.Put(group, head, keyedop.NoDeadline)
	}
	g.touch(group, place.At)
	g.touch(group, head.Len)
	g.tell(g.removed, group, &gone, head.Len)
	return gone.Serial
}

func (g *groups[K, T]) tell(listener func(K, *member[T], int), group K, row *member[T], others int) {
	if listener != nil {
		g.row = *row
		listener(group, &g.row, others)
	}
}

func (g *groups[K, T]) touch(group K, at int) {
	if g.touched != nil {
		g.touched(group, at)
	}
}

func (g *groups[K, T]) piece(group K, head *groupHead[T], index int) []member[T] {
	if index == 0 {
		return head.First
	}
	piece, _ := g.pieces.Get(pieceKey[K]{group, index})
	return piece
}

func (g *groups[K, T]) setPiece(group K, head *groupHead[T], index int, piece []member[T]) {
	switch {
	case index == 0:
		head.First = piece
	case len(piece) == 0:
		g.pieces.Remove(pieceKey[K]{group, index})
	default:
		g.pieces.Put(pieceKey[K]{group, index}, piece, keyedop.NoDeadline)
	}
}

// each visits a group's rows, and returns their number.
func (g *groups[K, T]) each(group K, visit func(*member[T])) int {
	head, _ := g.heads.Get(group)
	for index := 0; index*pieceLen < head.Len; index++ {
		piece := g.piece(group, &head, index)
		for i := range piece {
			visit(&piece[i])
		}
	}
	return head.Len
}

// keyOfEdit returns the zero key for a removal, whose value may be empty.
func keyOfEdit[K comparable, T any](key func(T) K, e *edit[T]) (group K) {
	if e.Removes {
		return group
	}
	return key(e.Value)
}
