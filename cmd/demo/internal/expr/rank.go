package expr

import (
	"cmp"
	"errors"
	"strings"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// Ranking returns a total order of a field's values. It puts the greatest number first, then times of day and
// dates from the latest, then text from last to first, then missing values. Whatever is ambiguous counts as text.
// Its error is then for an ambiguous date or number, or a second unit. It is safe from many goroutines.
func (s *Scope) Ranking(field string) func(x, y typesys.Value) (int, error) {
	return ranking{s.fieldReader(field), s.timeReader()}.compare
}

type ranking struct {
	reader *reader
	times  *timeReader
}

// place is where a value stands in a ranking: by its number or time, else by its text, which is empty if it is missing.
type place struct {
	number Number
	text   string
}

func (r ranking) compare(x, y typesys.Value) (int, error) {
	a, errX := r.placeOf(x)
	b, errY := r.placeOf(y)
	return cmp.Or(b.number.Compare(a.number), strings.Compare(b.text, a.text)), cmp.Or(errX, errY)
}

func (r ranking) placeOf(v typesys.Value) (place, error) {
	if r.reader.listed(v) {
		return place{}, nil
	}
	n, unit, err := amountOf(v)
	switch {
	case err == nil && n.kind == floatNumber && strings.Trim(v.String(), "0123456789") == "":
		return place{n, v.String()}, nil // an id too long to be exact
	case err == nil:
		return place{number: n}, r.reader.keepTo(unit)
	case errors.Is(err, typesys.ErrAmbiguousNumber):
		return place{text: v.String()}, r.reader.blame(err)
	}
	n, err = r.times.guess(v.String())
	switch {
	case err == nil:
		return place{number: n}, nil
	case errors.Is(err, timeparse.ErrAmbiguous):
		return place{text: v.String()}, r.reader.blame(err)
	}
	return place{text: v.String()}, nil
}
