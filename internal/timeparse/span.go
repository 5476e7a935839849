package timeparse

import "strings"

// span is what follows a clock in 09:00-10:00.
type span struct {
	// found says that the text ends in a dash and a second clock, whose minute of the day is end.
	found bool
	end   int
	// certain says that it cannot be an offset.
	certain bool
}

// furthestWest is the least offset of any zone, in seconds.
const furthestWest = -12 * 60 * 60

// readSpan looks at the text after a clock. What is written only as an offset, such as " -0500" or one after seconds, is no span.
func readSpan(s string, hasSeconds bool) span {
	dashed := strings.TrimLeft(s, " ")
	clock := strings.TrimLeft(dashed, "-–—~")
	if clock == dashed {
		return span{}
	}
	clock = strings.TrimLeft(clock, " ")
	hour, digits := leadingNumber(clock)
	minute, rest := 0, clock[digits:]
	if digits == 4 {
		hour, minute = hour/100, hour%100
	} else if len(rest) >= 3 && (rest[0] == ':' || rest[0] == '.') {
		minute, rest = twoDigits(rest[1:]), rest[3:]
	}
	if len(rest) == 3 && rest[0] == ':' && twoDigits(rest[1:]) < 60 {
		rest = ""
	}
	if digits == 0 || hour > 24 || minute > 59 || rest != "" {
		return span{}
	}
	east, after, ok := readOffset(dashed)
	possible := ok && after == "" && east >= furthestWest
	return span{found: !possible || !hasSeconds && dashed == s, end: hour*60 + minute, certain: !possible}
}

// spanSurvey tells a column of ranges from one of clocks with a western offset.
type spanSurvey struct {
	start, end         int
	seen, forward, iso bool
	startVaries        bool
	endVaries          bool
	// refuted says that one ends before it starts.
	refuted bool
}

// add takes a time with a span.
func (s *spanSurvey) add(c civil) {
	start, end := c.hour*60+c.minute, c.span.end
	if end == 0 && start >= 12*60 {
		end = 24 * 60
	}
	if !s.seen {
		s.seen, s.start, s.end = true, start, end
	}
	s.startVaries, s.endVaries = s.startVaries || start != s.start, s.endVaries || end != s.end
	s.refuted = s.refuted || end <= start && !c.span.certain
	// Midnight with an American offset is how dates are often written.
	s.forward, s.iso = s.forward || start > 0 || end <= 60, s.iso || c.iso
}

func (s *spanSurvey) ranges() Ranges {
	if s.forward && !s.refuted && (s.endVaries || !s.startVaries && !s.iso) {
		return OffsetsOrRanges
	}
	return Offsets
}
