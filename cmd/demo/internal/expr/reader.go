package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/typesys"
)

// readers is what a scope and its copies share.
type readers struct {
	ofField  map[string]*reader
	computed int
	units    Units
	doubted  atomic.Pointer[doubt]
}

// doubt is text that was taken as missing where it may well be a value.
type doubt struct{ field, text string }

func (s *Scope) shared() *readers {
	if s.readers == nil {
		s.readers = &readers{ofField: map[string]*reader{}, units: Units{new(sync.Map)}}
	}
	return s.readers
}

// TakenAsMissing reports whether the default list has so far made text such as NA missing where text was
// wanted, as in a comparison with text or in distinct. Of several it gives the first in the alphabet.
// Once the expressions are compiled, it is safe while they run.
func (s *Scope) TakenAsMissing() (field, text string, found bool) {
	if s.readers == nil {
		return "", "", false
	}
	if d := s.readers.doubted.Load(); d != nil {
		return d.field, d.text, true
	}
	return "", "", false
}

// reader reads the values of one field, or of one computed part of an expression.
type reader struct {
	shared *readers
	// field is empty for computed values. The subject is what messages call them.
	field, subject string
	// missing is [Scope.Missing], and sentinels has those of them that are numbers.
	missing   []string
	sentinels []Number
	// numeric says that some expression needs these values as numbers.
	numeric bool
}

func (s *Scope) fieldReader(field string) *reader {
	r := s.shared().ofField[field]
	if r == nil {
		r = s.newReader(fmt.Sprintf("field %q", field), s.Missing)
		r.field, s.shared().ofField[field] = field, r
	}
	return r
}

func (s *Scope) computedReader(missing []string) *reader {
	s.shared().computed++
	return s.newReader(fmt.Sprint("computed value ", s.shared().computed), missing)
}

func (s *Scope) newReader(subject string, missing []string) *reader {
	r := &reader{shared: s.shared(), subject: subject, missing: slices.Clone(missing)}
	for i, text := range missing {
		r.missing[i] = strings.TrimSpace(text)
		if n, unit, err := amountOf(typesys.TextValue(text)); err == nil && unit == "" {
			r.sentinels = append(r.sentinels, n)
		}
	}
	return r
}

// standsForNoNumber reports whether v is how some program writes that it has no number.
func standsForNoNumber(v typesys.Value) bool {
	switch strings.TrimSpace(v.String()) {
	case `\N`, "None", "-", "<NA>":
		return true
	}
	return false
}

func (r *reader) listed(v typesys.Value) bool {
	if r.missing == nil {
		return v.Missing()
	}
	text := strings.TrimSpace(v.String())
	return text == "" || slices.Contains(r.missing, text)
}

// absent reports whether v is missing. A column of numbers lacks the same values for count(x) as for sum(x).
func (r *reader) absent(v typesys.Value) bool {
	if r.numeric && r.sentinels != nil {
		if n, _, err := amountOf(v); err == nil && slices.Contains(r.sentinels, n) {
			return true
		}
	}
	return r.listed(v) || r.numeric && standsForNoNumber(v)
}

// doubt notes that v, which is absent, would have changed a result as text.
func (r *reader) doubt(v typesys.Value) {
	text := strings.TrimSpace(v.String())
	if r.missing != nil || r.numeric || r.field == "" || text == "" || strings.Contains(text, "/") { // nothing is called N/A
		return
	}
	for {
		known := r.shared.doubted.Load()
		if known != nil && cmp.Or(strings.Compare(known.field, r.field), strings.Compare(known.text, text)) <= 0 {
			return
		}
		if r.shared.doubted.CompareAndSwap(known, &doubt{r.field, strings.Clone(text)}) {
			return
		}
	}
}

func (r *reader) number(v typesys.Value) (Number, error) {
	if r.listed(v) {
		return Number{}, nil
	}
	n, unit, err := amountOf(v)
	switch {
	case err == nil && slices.Contains(r.sentinels, n), err != nil && standsForNoNumber(v):
		return Number{}, nil
	case err != nil:
		return n, r.blame(quoting(v, err))
	}
	return n, r.keepTo(unit)
}

func (r *reader) keepTo(unit string) error {
	if unit == "" || r.shared == nil {
		return nil
	}
	return r.shared.units.keepTo(r.subject, unit)
}

// truth reads a value as a condition. A missing one is false.
func (r *reader) truth(v typesys.Value) (bool, error) {
	if r.absent(v) {
		return false, nil
	}
	text := strings.TrimSpace(v.String())
	for i, word := range [...]string{"true", "false", "1", "0", "yes", "no", "t", "f", "y", "n"} {
		if strings.EqualFold(text, word) {
			return i%2 == 0, nil
		}
	}
	return false, r.blame(fmt.Errorf("%.60q is not true or false", v))
}

func (r *reader) blame(err error) error {
	if err == nil || r.field == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.subject, err)
}

// literal reads what an expression spells out or computes as a number or a condition: only null is missing there.
// It is never marked as numeric, and its values have no field whose unit they could keep to.
var literal = &reader{missing: []string{}}
