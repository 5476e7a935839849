package cli

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/typesys"
)

// Reading is how flags or a pipeline file say that input is read.
type Reading struct {
	Zone            *time.Location
	TimeFormat      string
	Decimal         typesys.DecimalMark
	Delimiter       rune
	Encoding        encoding.Encoding
	Follow, Markers bool
}

// ForSource returns the options of a file source or parser.
func (r Reading) ForSource() []file.Option {
	options := []file.Option{
		file.Zone(r.Zone), file.TimeFormat(r.TimeFormat), file.Decimal(r.Decimal), file.Delimiter(r.Delimiter), file.Encoding(r.Encoding),
	}
	if r.Follow {
		options = append(options, file.Follow())
	}
	if r.Markers {
		options = append(options, file.Markers())
	}
	return options
}

// ParseZone reads the name of a time zone. The machine's own is refused, as results must not depend on it.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone; name one such as Europe/Paris or UTC", name)
	}
	return zone, nil
}

// ParseDecimal reads a decimal mark. Empty text leaves it to the content.
func ParseDecimal(text string) (typesys.DecimalMark, error) {
	switch text {
	case "":
		return typesys.DecimalDefault, nil
	case "point", ".":
		return typesys.DecimalPoint, nil
	case "comma", ",":
		return typesys.DecimalComma, nil
	}
	return 0, fmt.Errorf("must be point or comma, not %q", text)
}

// ParseDelimiter reads the character between cells. Empty text gives 0.
func ParseDelimiter(text string) (rune, error) {
	switch {
	case text == "":
		return 0, nil
	case text == "tab" || text == `\t`:
		return '\t', nil
	case len(text) == 1 && !strings.ContainsAny(text, "\"\r\n"):
		return rune(text[0]), nil
	}
	return 0, fmt.Errorf("must be tab or one ASCII character other than a quote, not %q", text)
}

// ParseEncoding reads the name of a text encoding. Empty text gives nil.
func ParseEncoding(name string) (found encoding.Encoding, err error) {
	if name != "" {
		if found, err = htmlindex.Get(name); err != nil {
			err = fmt.Errorf("%q is not a known encoding", name)
		}
	}
	return found, err
}

// Remedy rewords an ambiguous input with the user's way to set its decimal mark or its time format.
func Remedy(ambiguous *file.AmbiguousError, decimal, timeFormat string) error {
	remedy := map[file.Setting]string{file.SettingDecimal: decimal, file.SettingTimeFormat: timeFormat}[ambiguous.Setting]
	return fmt.Errorf("%s:%d: %w; settle it with %s", ambiguous.Input, ambiguous.Line, ambiguous.Cause, remedy)
}
