package file

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/typesys"
)

const quotedText = `(?:[^"\\]|\\.)*`

var builtInPatterns = map[string]string{
	"combined": `^(?P<ip>\S+) (?P<ident>\S+) (?P<user>.+?) \[(?P<time>[^\]]+)\] ` +
		`"(?P<request>(?P<method>[A-Z]+) (?P<path>(?:[^"\\ ]|\\.)+)(?: (?P<protocol>[^" ]+))?|` + quotedText + `)" (?P<status>\d{3}|-) (?P<bytes>\d+|-)` +
		`(?: "(?P<referer>` + quotedText + `)" "(?P<agent>` + quotedText + `)")?(?: |$)`,
	// The first form is that of RFC 5424, and the second the older one that files mostly have.
	"syslog": `^(?:<(?P<priority>\d+)>)?(?:` +
		`1 (?P<time>\S+) (?P<host>\S+) (?P<program>\S+) (?:-|(?P<pid>\S+)) \S+ (?:-|(?:\[(?:[^\]\\]|\\.)*\])+)(?: |$)|` +
		`(?P<time>[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\d\d-\d\dT\S+) (?P<host>\S+) +(?:(?P<program>[^\s:\[]+)(?:\[(?P<pid>\d+)\])?: ?)?` +
		`)(?P<message>.*)`,
}

var errNoMatch = errors.New("the line does not match the pattern")

// linePattern is a compiled [LinePattern], or what is wrong with it.
type linePattern struct {
	text    string
	regexp  *regexp.Regexp
	columns []string
	// columnOf has each group's column, or -1. Groups may share a name.
	columnOf []int
	err      error
}

func compilePattern(text string) *linePattern {
	p := &linePattern{text: text}
	p.regexp, p.err = regexp.Compile(cmp.Or(builtInPatterns[text], text))
	if p.err != nil {
		return p
	}
	for _, name := range p.regexp.SubexpNames() {
		if name != "" && !slices.Contains(p.columns, name) {
			p.columns = append(p.columns, name)
		}
		p.columnOf = append(p.columnOf, slices.Index(p.columns, name))
	}
	if p.columns == nil {
		p.err = fmt.Errorf("the pattern %.60q is neither combined nor syslog, and has no named group such as (?P<level>\\w+)", text)
	}
	return p
}

// lineScanner picks fields out of plain lines.
type lineScanner struct {
	pattern *linePattern
	layout  *layout
	picks   []pick
	latest  []string
}

func newLineScanner(req *request, lay *layout) *lineScanner {
	l := &lineScanner{pattern: req.Pattern, layout: lay, latest: isolated[string](len(lay.Columns))}
	for i, field := range req.fields {
		if column := typesys.FindName(lay.Columns, field.Name); column >= 0 {
			l.picks = append(l.picks, pick{i, column, lay.Marks[column]})
		}
	}
	return l
}

func (l *lineScanner) scan(s string, r *Record) (size, breaks int, err error) {
	size, breaks = strings.IndexByte(s, l.layout.Newline)+1, 1
	if size == 0 {
		size, breaks = len(s), 0
	}
	r.text = strings.TrimLeft(csvscan.TrimLineEnd(s[:size]), "\x00")
	if strings.TrimSpace(r.text) == "" || r.text == endOfFileMark {
		r.text = ""
		return size, breaks, nil
	}
	bounds := l.pattern.regexp.FindStringSubmatchIndex(r.text)
	if bounds == nil {
		return size, breaks, errNoMatch
	}
	clear(l.latest)
	for group, column := range l.pattern.columnOf {
		if column >= 0 && bounds[2*group] >= 0 {
			l.latest[column] = r.text[bounds[2*group]:bounds[2*group+1]]
		}
	}
	for _, p := range l.picks {
		r.values[p.field] = typesys.TextValue(l.latest[p.column]).WithDecimal(p.mark)
	}
	return size, breaks, nil
}

func (l *lineScanner) row(text string) typesys.Row {
	return rowOf(l.layout.Columns, l.latest, l.layout.Marks, len(text))
}
