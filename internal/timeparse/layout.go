package timeparse

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// directives gives the Go layout of each strftime directive. The unpadded
// forms read padded numbers too.
var directives = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "1", 'd': "2", 'e': "_2", 'j': "002", 'b': "Jan", 'h': "Jan", 'B': "January",
	'a': "Mon", 'A': "Monday", 'H': "15", 'I': "3", 'M': "04", 'S': "05", 'f': "999999999", 'p': "PM",
	'z': "Z0700", 'Z': "MST", 'F': "2006-01-02", 'T': "15:04:05", 'R': "15:04", 'D': "1/2/06", '%': "%",
	'k': "15", 'l': "3", 'P': "pm", 'L': "999999999", 'N': "999999999",
}

// setLayout takes a strftime pattern or a Go layout.
func (p *Parser) setLayout(format string) error {
	var b strings.Builder
	afterDirective := false
	for i := 0; i < len(format); i++ {
		if format[i] != '%' || i+1 == len(format) {
			b.WriteByte(format[i])
			afterDirective = false
			continue
		}
		// Flags such as those of %-d, %3f and %:z change nothing in reading.
		start := i
		i = min(len(format)-len(strings.TrimLeft(format[i+1:], "-_:.0369")), len(format)-1)
		if format[start+1] == '.' {
			b.WriteByte('.')
		}
		part, ok := directives[format[i]]
		if !ok {
			return fmt.Errorf("time format %q: unknown directive %q", format, format[start:i+1])
		}
		before := b.String()
		touches := afterDirective || strings.HasPrefix(format[i+1:], "%") || strings.HasSuffix(before, "_")
		afterDirective = true
		if len(part) == 1 && part != "%" && touches {
			part = "0" + part
		}
		if part == directives['f'] && !strings.HasSuffix(before, ".") && !strings.HasSuffix(before, ",") {
			p.fractionAt, part = len(before), ""
		}
		b.WriteString(part)
	}
	p.layout = b.String()
	probe := time.Date(2021, time.August, 13, 0, 0, 0, 0, time.UTC)
	back, err := time.Parse(p.layout, probe.Format(p.layout))
	p.yearless = back.Year() == 0
	if err != nil || back.Year() != probe.Year() && !back.Equal(probe.AddDate(-probe.Year(), 0, 0)) {
		return fmt.Errorf("time format %q is not s, ms, us, ns, excel, dmy, mdy, range, "+
			"or a pattern with a date such as %%d/%%m/%%Y %%H:%%M or 02/01/2006 15:04", format)
	}
	return nil
}

// cutFraction takes out the digits of a second that follow no point or comma, which package time cannot read.
func (p *Parser) cutFraction(text string) (_ string, nanos int) {
	_, err := time.Parse(p.layout[:p.fractionAt], text)
	extra, ok := errors.AsType[*time.ParseError](err)
	if !ok || extra.LayoutElem != "" || !strings.HasSuffix(text, extra.ValueElem) {
		return text, 0
	}
	nanos, rest := fraction(extra.ValueElem)
	return text[:len(text)-len(extra.ValueElem)] + rest, nanos
}

func (p *Parser) byLayout(text string) (int64, error) {
	nanos := 0
	if p.fractionAt > 0 {
		text, nanos = p.cutFraction(text)
	}
	t, err := time.ParseInLocation(p.layout, text, time.UTC)
	if err != nil && strings.Contains(p.layout, "Z0700") {
		t, err = time.ParseInLocation(strings.Replace(p.layout, "Z0700", "Z07:00", 1), text, time.UTC)
	}
	if err != nil {
		return 0, fmt.Errorf("%w of the form %s", ErrSyntax, p.layout)
	}
	c := civil{year: t.Year(), month: int(t.Month()), day: t.Day(), nanos: nanos + t.Nanosecond(), yearless: p.yearless}
	c.hour, c.minute, c.second = t.Clock()
	name, offset := t.Zone()
	switch {
	case strings.Contains(p.layout, "Z07"), strings.Contains(p.layout, "-07"):
		c.offset, c.hasOffset = offset, true
	case strings.Contains(p.layout, "MST"):
		c.abbreviation, c.hasOffset = name, name == "UTC" || name == "GMT"
	case strings.HasSuffix(p.layout, "Z"):
		c.hasOffset = true
	}
	return p.instant(c)
}
