package file

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// Option changes how input is read; see [Source.With]. Without any, everything is worked out from the content.
type Option func(*readSettings)

type readSettings struct {
	Zone       *time.Location
	TimeFormat string
	Decimal    typesys.DecimalMark
	Delimiter  rune
	Encoding   encoding.Encoding
	converters []binaryFormat
	onlyFields bool
	Follow     bool
	Markers    bool
	Pattern    *linePattern
	Header     []string
	Records    string
	Year       int
	Quote      rune
}

// Zone sets the zone of times that carry no offset. The default is UTC.
func Zone(zone *time.Location) Option { return func(s *readSettings) { s.Zone = zone } }

// TimeFormat overrides the detection of times, unless it is empty; see [NewTimeParser].
func TimeFormat(format string) Option { return func(s *readSettings) { s.TimeFormat = format } }

// Decimal settles numbers such as 1,234 with [typesys.DecimalPoint] or [typesys.DecimalComma].
func Decimal(mark typesys.DecimalMark) Option { return func(s *readSettings) { s.Decimal = mark } }

// Delimiter sets the ASCII character between cells, and so says that the input is not JSON. Zero leaves it to detection.
func Delimiter(delimiter rune) Option { return func(s *readSettings) { s.Delimiter = delimiter } }

// Encoding decodes input that has no byte-order mark and is neither UTF-8, UTF-16 nor Windows-1252.
func Encoding(e encoding.Encoding) Option { return func(s *readSettings) { s.Encoding = e } }

// LinePattern reads plain lines by a regular expression, whose named groups are the columns, unless it is empty.
// A line that does not match is unreadable. The patterns "combined", for web servers' logs, and "syslog" are built in.
func LinePattern(pattern string) Option {
	return func(s *readSettings) {
		s.Pattern = nil
		if pattern != "" {
			s.Pattern = compilePattern(pattern)
		}
	}
}

// Header names the columns of CSV that has no header. With no names, the input has one.
func Header(columns ...string) Option {
	return func(s *readSettings) { s.Header = append([]string(nil), columns...) }
}

// Records reads the array at a path such as "data.items" within each JSON document, unless the path is empty.
func Records(path string) Option { return func(s *readSettings) { s.Records = path } }

// Year gives the year of each input's first row, for times that have none. It goes up when December turns to January.
// Zero gives none.
func Year(year int) Option { return func(s *readSettings) { s.Year = year } }

// NoQuote makes quotes ordinary characters, when it is given to [Quote].
const NoQuote rune = -1

// Quote sets the ASCII character around quoted cells, or [NoQuote]. With zero it is the double quote, which
// between tabs or bars is text wherever that explains the lines better.
func Quote(quote rune) Option { return func(s *readSettings) { s.Quote = quote } }

// Follow keeps reading files as they grow, are rotated or are truncated.
func Follow() Option { return func(s *readSettings) { s.Follow = true } }

// Markers asks for a window marker after each input.
func Markers() Option { return func(s *readSettings) { s.Markers = true } }

func (o readSettings) check() error {
	if d := o.Delimiter; d < 0 || d > '~' || d == '"' || d == ' ' || d == '\r' || d == '\n' {
		return fmt.Errorf("%q cannot be a delimiter: use an ASCII character other than a quote, space or line end", d)
	}
	delimited := o.Header != nil || o.Delimiter != 0 || o.Quote != 0
	switch q := o.Quote; {
	case q != 0 && q != NoQuote && (q <= ' ' || q > '~' || q == o.Delimiter || strings.ContainsRune(usualDelimiters, q)):
		return fmt.Errorf("%q cannot be a quote: use a visible ASCII character other than a delimiter", q)
	case o.Year != 0 && (o.Year < 1678 || o.Year > 2261):
		return fmt.Errorf("the year %d %w", o.Year, timeparse.ErrRange)
	case len(o.Header) > mostColumns:
		return ErrTooManyColumns
	case o.Pattern != nil && o.Pattern.err != nil:
		return o.Pattern.err
	case o.Pattern != nil && (delimited || o.Records != ""):
		return errors.New("a pattern reads plain lines, which have no records, delimiter, quote or other columns")
	case o.Records != "" && delimited:
		return errors.New("records are read from JSON, which has no delimiter, quote or list of columns")
	}
	_, err := NewTimeParser(o.TimeFormat, o.Zone)
	return err
}

// meaning describes the options that decide what a row means. Checkpoints
// compare it, so an option that they may not know appears only when it is set.
func (o readSettings) meaning() string {
	text := fmt.Sprintf("zone %s, time format %q, decimal mark %d, delimiter %d, encoding %v",
		o.Zone, o.TimeFormat, o.Decimal, o.Delimiter, o.Encoding)
	if o.Pattern != nil {
		text += fmt.Sprintf(", pattern %q", o.Pattern.text)
	}
	if o.Header != nil {
		text += fmt.Sprintf(", columns %q", o.Header)
	}
	if o.Records != "" {
		text += fmt.Sprintf(", records %q", o.Records)
	}
	if o.Year != 0 {
		text += fmt.Sprintf(", year %d", o.Year)
	}
	if o.Quote != 0 {
		text += fmt.Sprintf(", quote %d", o.Quote)
	}
	return text
}

// Field is a column, or a member of a JSON object, that [Project] picks out.
type Field struct {
	// Name is matched as [typesys.Row.Get] matches it. In JSON, a key of another
	// letter case stands in only if the input never has the very name.
	Name string
	// Time says that [Record.Time] will read the field, so that each input's
	// unit and order of day and month are worked out first. The name may then
	// list several columns, as "date,time" or "year,month,day", unless one has that very name.
	Time bool
	// Optional lets an input lack the field, which is then absent.
	Optional bool
}

// format is a way to write records.
type format uint8

const (
	formatUnknown format = iota
	formatCSV
	formatJSONLines
	// formatJSONStream is an array of objects, or objects that span lines.
	formatJSONStream
	// formatLines is plain lines that a pattern takes apart.
	formatLines
)

// request is what a source wants of each input.
type request struct {
	readSettings
	format format
	fields []Field
}

// required returns the fields that an input must have.
func (r *request) required() []Field {
	return slices.DeleteFunc(slices.Clone(r.fields), func(f Field) bool { return f.Optional })
}
