package timeparse

import "github.com/weir/weir/internal/jsonscan"

// minuteCache remembers the latest 2006-01-02T15:04, which a stream repeats many times.
type minuteCache struct {
	head, tail uint64
	wall       int64
	offset     int64
	hasOffset  bool
	// inRange says that every instant of the minute fits, taken as UTC.
	inRange bool
}

// iso is the fast path for 2006-01-02T15:04:05 with any fraction and offset.
// Whatever it declines, including every fault, is left to spell.
func (p *Parser) iso(s string) (int64, bool) {
	if len(s) < 19 || s[16] != ':' {
		return 0, false
	}
	cache := &p.minute
	if head, tail := jsonscan.Word(s), jsonscan.Word(s[8:]); head != cache.head || tail != cache.tail || head == 0 {
		wall, ok := isoMinute(s)
		if !ok {
			return 0, false
		}
		*cache = minuteCache{head: head, tail: tail, wall: wall, inRange: -limit < wall && wall+60 < limit}
	}
	if len(s) == 24 && cache.inRange {
		if millis, ok := utcMillis(jsonscan.Word(s[16:])); ok {
			return cache.wall*1e9 + millis*1e6, true
		}
	}
	tens, units := s[17]-'0', s[18]-'0'
	if tens > 5 || units > 9 {
		return 0, false
	}
	second, nanos, rest := tens*10+units, 0, s[19:]
	if len(rest) > 4 && rest[0] == '.' && isDigit(rest[1]) && isDigit(rest[2]) && isDigit(rest[3]) && !isDigit(rest[4]) {
		// Milliseconds are the usual fraction, and need no loop.
		nanos, rest = int(rest[1]-'0')*1e8+int(rest[2]-'0')*1e7+int(rest[3]-'0')*1e6, rest[4:]
	} else if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		nanos, rest = fraction(rest[1:])
	}
	var offset int64
	switch rest {
	case "Z":
	case "":
		if !cache.hasOffset {
			f := p.foldAt(cache.wall)
			if p.memory != nil && f.near(cache.wall) {
				t, err := nanoseconds(p.place(cache.wall+int64(second)), int64(nanos))
				return t, err == nil
			}
			cache.offset, cache.hasOffset = f.offset(cache.wall), true
		}
		offset = cache.offset
	default:
		east, after, ok := readOffset(rest)
		if !ok || after != "" || east < furthestWest {
			return 0, false
		}
		offset = int64(east)
	}
	t, err := nanoseconds(cache.wall+int64(second)-offset, int64(nanos))
	return t, err == nil
}

// utcMillis reads :05.000Z, the commonest end of a time, as milliseconds into the minute.
func utcMillis(word uint64) (int64, bool) {
	const (
		least = 0x5a_30_30_30_2e_30_30_3a // :00.000Z
		// headroom takes a byte to 0x80 if it is further from least than in :59.999Z.
		headroom = 0x7f_76_76_76_7f_76_7a_7f
		highs    = 0x8080808080808080
	)
	digits := word ^ least
	pairs := digits*10 + digits>>8 // each digit with the next
	return int64(pairs>>8&0xff*1000 + pairs>>32&0xff*10 + digits>>48), (digits+headroom|digits)&highs == 0
}

func isoMinute(s string) (int64, bool) {
	century, year := twoDigits(s), twoDigits(s[2:])
	c := civil{
		year: century*100 + year, month: twoDigits(s[5:]), day: twoDigits(s[8:]),
		hour: twoDigits(s[11:]), minute: twoDigits(s[14:]),
	}
	if s[4] != '-' || s[7] != '-' || s[10] != 'T' && s[10] != ' ' || s[13] != ':' ||
		century > 99 || year > 99 || c.day > 31 || c.hour > 23 {
		return 0, false
	}
	return c.wall()
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// twoDigits returns 100 unless s starts with two digits.
func twoDigits(s string) int {
	if len(s) < 2 || !isDigit(s[0]) || !isDigit(s[1]) {
		return 100
	}
	return int(s[0]-'0')*10 + int(s[1]-'0')
}

var powersOfTen = [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// fraction reads the digits after a decimal mark as billionths, dropping any that are finer.
func fraction(s string) (billionths int, rest string) {
	i := 0
	for ; i < len(s) && isDigit(s[i]); i++ {
		if i < 9 {
			billionths = billionths*10 + int(s[i]-'0')
		}
	}
	return billionths * powersOfTen[9-min(i, 9)], s[i:]
}

// readOffset reads +02, +0200, +02:00 or +2.
func readOffset(s string) (east int, rest string, ok bool) {
	if len(s) < 2 || s[0] != '+' && s[0] != '-' || !isDigit(s[1]) {
		return 0, s, false
	}
	hours, minutes := int(s[1]-'0'), 0
	if rest = s[2:]; twoDigits(s[1:]) < 100 {
		hours, rest = twoDigits(s[1:]), s[3:]
	}
	if rest != "" && rest[0] == ':' {
		minutes, rest = twoDigits(rest[1:]), rest[min(3, len(rest)):]
	} else if rest != "" && isDigit(rest[0]) {
		minutes, rest = twoDigits(rest), rest[min(2, len(rest)):]
	}
	if east = hours*3600 + minutes*60; s[0] == '-' {
		east = -east
	}
	return east, rest, hours < 24 && minutes < 60
}
