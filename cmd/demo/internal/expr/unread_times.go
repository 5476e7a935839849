package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// This file keeps times that the parser cannot read from being ordered as text.

// timeShapes matches the start of a date or a time of day, perhaps after a weekday. It leaves out
// versions such as 1.2.10, and 03-15 and 2011-12, whose text is in order.
var timeShapes = func() *regexp.Regexp {
	const (
		part  = `(0?[1-9]|[12]\d|3[01])`
		month = `(jan(uary?|uari|vier)?|f[eé][bv](r|ruary?|ruari|rier|rero)?|m[aä]r(ch|z|s|zo|ço)?|a[pvb]r(ile?)?|ma[yi]o?|ju(ne?|ly?|[nl]io?|in|il|illet)|` +
			`aug(ust)?|août|agosto|enero|sep(t|ti?emb(er|re))?|o[ck]t([ou]b(er|re))?|nov(i?emb(er|re))?|d[eéi][cz](i?emb(er|re))?)\.?`
		date = `\d{4}([-/]\d\d?[-/]\d\d?|\.\d\d?\.\d\d?|[-/]\d$)|` + part + `(/` + part + `(/\d{2,4})?|[-.] ?` + part + `[-.] ?\d{4}|\.` + part + `\.)|` +
			`\d-` + part + `$|` + part + `-\d$|` + part + `(\.|er|º)?[ -](de )?(\pL{3,}\.?[ -](de )?\d{4}|` + month + `)|` + month + `[ -](\d\d?(st|nd|rd|th)?|\d{4})`
		clock = `\d\d?(:[0-5]\d(:[0-5]\d([.,]\d+)?)?|h[0-5]\d|(\.[0-5]\d)? ?([ap]\.?m|uhr))`
	)
	return regexp.MustCompile(`(?i)^((\pL{2,10}(\.?,|\.|day|tag) )?(` + date + `)($|[ ,T_-])|` + clock + `($|[ +Z-]|\.$| ?[ap]m))`)
}()

// isWrittenAsTime reports whether a reader would take text for a time, even if the parser cannot.
func isWrittenAsTime(text string) bool {
	return strings.ContainsAny(text, "0123456789") && timeShapes.MatchString(strings.TrimSpace(text))
}

// haveOrderOfISO reports whether two texts differ in ISO dates, of which one has no clock or is the 0000-00-00 of MySQL.
func haveOrderOfISO(a, b string) bool {
	const size = len("2006-01-02")
	return startsAsISO(a) && startsAsISO(b) && a[:size] != b[:size] && (min(len(a), len(b)) == size || strings.HasPrefix(min(a, b), "0000-00-00"))
}

// unreadTime says why an operand that is written as a time has no order.
func (o *operand) unreadTime() error {
	cause := o.fault
	if cause == timeparse.ErrSyntax { //nolint:errorlint // the bare error lacks the text
		cause = fmt.Errorf("%.60q %w", o.value, cause)
	}
	return o.reader.blame(fmt.Errorf("%w, and the order of its text would be wrong; give its format, as in time(x, \"%%d/%%m/%%Y\"), or its zone or year", cause))
}

var zoneAbbreviation = regexp.MustCompile(` [A-Z]{2,4}T$`)

// readInSharedZone reads two times that end in the same abbreviation, such as PDT. Their order does not depend on its offset.
func (c *comparison) readInSharedZone(a, b *operand) {
	x, y := a.value.String(), b.value.String()
	if !strings.HasSuffix(x, "T") || !errors.Is(a.fault, timeparse.ErrSyntax) && !errors.Is(b.fault, timeparse.ErrSyntax) {
		return
	}
	zone := zoneAbbreviation.FindString(x)
	if zone == "" || !strings.HasSuffix(y, zone) {
		return
	}
	inUTC := func(o operand) operand {
		text := strings.TrimSuffix(o.value.String(), zone)
		if clockOf(text).Missing() {
			text += " UTC"
		}
		o.value = typesys.TextValue(text)
		o.number, o.fault = c.times.guess(text)
		return o
	}
	if p, q := inUTC(*a), inUTC(*b); p.isTime() && q.isTime() {
		*a, *b = p, q
	}
}
