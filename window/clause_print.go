package window

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Clause returns the window as an SPL clause that [Parse] reads back. It fails
// for an invalid window, and for what SPL cannot say.
func (s Spec) Clause() (string, error) {
	if err := s.Validate(); err != nil {
		return "", err
	}
	if !s.EventTime() {
		return s.String(), nil
	}
	if s.kind != KindInterval || s.dropBehind || s.aligned {
		return "", fmt.Errorf("no SPL clause describes the window %q", s)
	}
	clause := fmt.Sprintf("timeInterval, intervalDuration(%s)", formatSeconds(s.size))
	if s.step != s.size {
		clause += fmt.Sprintf(", creationPeriod(%s)", formatSeconds(s.step))
	}
	if s.discardAge != 0 {
		clause += fmt.Sprintf(", discardAge(%s)", formatSeconds(s.discardAge))
	}
	offset := s.offset
	if offset < 0 {
		offset = offset%s.step + s.step
	}
	if offset != 0 {
		clause += fmt.Sprintf(", intervalOffset(%s)", formatSeconds(offset))
	}
	return clause + s.partitionClause(), nil
}

func (s Spec) partitionClause() string {
	switch {
	case s.EvictsPartitions():
		return ", partitioned, " + s.limit.String()
	case s.partitioned:
		return ", partitioned"
	default:
		return ""
	}
}

func (l partitionLimit) String() string {
	switch l.kind {
	case limitAge:
		return fmt.Sprintf("partitionAge(%s)", formatSeconds(time.Duration(l.value)))
	case limitPartitions:
		return fmt.Sprintf("partitionCount(%d)", l.value)
	default:
		return fmt.Sprintf("tupleCount(%d)", l.value)
	}
}

// formatSeconds is exact, which a float would not be.
func formatSeconds(d time.Duration) string {
	sign, nanos := "", uint64(d)
	if d < 0 {
		sign, nanos = "-", -nanos
	}
	text := fmt.Sprintf("%s%d.%09d", sign, nanos/1e9, nanos%1e9)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

func formatField(name string) string {
	special := func(r rune) bool { return strings.ContainsRune(`,()"`, r) || !unicode.IsPrint(r) }
	switch {
	case name == "":
		return "attribute"
	case strings.ContainsFunc(name, special) || strings.TrimSpace(name) != name || !utf8.ValidString(name):
		return strconv.Quote(name)
	default:
		return name
	}
}
