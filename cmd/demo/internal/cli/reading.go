package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/connect/parquet"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// Reading is how flags or a pipeline file say that input is read.
type Reading struct {
	Zone             *time.Location
	TimeFormat       string
	Decimal          typesys.DecimalMark
	Delimiter        rune
	Encoding         encoding.Encoding
	Follow, Markers  bool
	Pattern, Records string
	Columns          []string
	Year             int
	Quote            rune
}

// ForSource returns the options of a file source or parser.
func (r Reading) ForSource() []file.Option {
	options := []file.Option{
		file.Zone(r.Zone), file.TimeFormat(r.TimeFormat), file.Decimal(r.Decimal), file.Delimiter(r.Delimiter), file.Encoding(r.Encoding),
		file.LinePattern(r.Pattern), file.Header(r.Columns...), file.Records(r.Records), file.Year(r.Year), file.Quote(r.Quote),
		parquet.Input(),
	}
	if r.Follow {
		options = append(options, file.Follow())
	}
	if r.Markers {
		options = append(options, file.Markers())
	}
	return options
}

// Check returns what is wrong with the options, alone or together.
func (r Reading) Check() error {
	_, err := file.JSONParser[typesys.Row](r.ForSource()...)
	return err
}

// ParseZone reads the name of a time zone, or a fixed offset. The machine's own is refused, as results must not depend on it.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		zone = timeparse.FixedZone(name)
	}
	if zone == nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone; name one such as Europe/Paris or UTC, or an offset such as +05:30", name)
	}
	return zone, nil
}

// ParsePattern checks a pattern for plain lines.
func ParsePattern(text string) (string, error) { return text, Reading{Pattern: text}.Check() }

// ParseQuote reads the character around quoted cells, or none. Empty text gives 0.
func ParseQuote(text string) (rune, error) {
	switch {
	case text == "":
		return 0, nil
	case text == "none":
		return file.NoQuote, nil
	case len(text) == 1:
		return rune(text[0]), Reading{Quote: rune(text[0])}.Check()
	}
	return 0, fmt.Errorf("must be none or one ASCII character, not %q", text)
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

// Wording writes a setting as the user would: with a value, or with none if that is empty.
type Wording func(name, value string) string

// AsFlag words a setting for the command line.
func AsFlag(name, value string) string { return strings.TrimSpace("--" + name + " " + value) }

// AsKey words a setting for a pipeline file.
func AsKey(name, value string) string { return strings.TrimSpace(name + ": " + value) }

// Remedy rewords an error about a file with the flag or key that would read it. It returns nil for any other error.
func Remedy(err error, word Wording) error {
	if units, ok := errors.AsType[*expr.UnitsError](err); ok {
		return units // no setting helps, and no line is more at fault than another
	}
	if ambiguous, ok := errors.AsType[*file.AmbiguousError](err); ok {
		remedy := word("time-format", "") + " and one of those formats"
		switch ambiguous.Setting {
		case file.SettingDecimal:
			remedy = word("decimal", "point") + " or " + word("decimal", "comma")
		case file.SettingYear:
			remedy = word("year", "") + " and the year of the first row"
		}
		return fmt.Errorf("%s:%d: %w; settle it with %s", ambiguous.Input, ambiguous.Line, ambiguous.Cause, remedy)
	}
	advised, ok := errors.AsType[*file.SettingError](err)
	if !ok {
		return nil
	}
	remedy := map[file.Setting]string{
		file.SettingDelimiter:   word("delimiter", "'"+advised.Example+"'"),
		file.SettingHeader:      word("columns", "") + " and their names",
		file.SettingLinePattern: word("pattern", "") + " and a regular expression with named groups, or combined or syslog",
		file.SettingRecords:     word("records", cmp.Or(advised.Example, "PATH")),
	}[advised.Setting]
	if column, ok := advised.Cause.(*file.ColumnError); ok { //nolint:errorlint // a wrapped one would lose its place
		return Usagef("%w; %s, use %s", column, advised.When, remedy)
	}
	// What wraps the advice names the input.
	place, _, _ := strings.Cut(err.Error(), advised.Error())
	return fmt.Errorf("%s%w; %s, use %s", place, advised.Cause, advised.When, remedy)
}
