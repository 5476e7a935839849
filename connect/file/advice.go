package file

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/timeparse"
)

// advise adds to a missing column the option that may well find it.
func (l *layout) advise(req *request, missing *ColumnError) error {
	advice := func(when string, setting Setting, example string) error {
		return &SettingError{Cause: missing, When: when, Setting: setting, Example: example}
	}
	spaces := strings.Count(l.Header, " ")
	switch {
	case missing.Repeated, slices.ContainsFunc(req.fields, func(f Field) bool { return f.isIn(l.Columns) }) && l.Nested == "":
		return missing
	case l.Nested != "" && req.Records == "" && missing.Nearest == "":
		return advice(fmt.Sprintf("if its records are those in %q", l.Nested), SettingRecords, l.Nested)
	case l.Format != formatCSV || l.Header == "":
		return missing
	}
	if _, after, found := strings.Cut(l.Header, missing.Name); found && len(l.Columns) == 1 && after != "" && strings.Contains(":^~!/", after[:1]) {
		return advice(fmt.Sprintf("if %q parts its cells", after[:1]), SettingDelimiter, after[:1])
	}
	switch data := slices.ContainsFunc(l.Columns, startsNumber); {
	case missing.Nearest != "":
	case len(l.Columns) == 1 && spaces > 1, spaces > 2*len(l.Columns) && (data || len(l.Columns) <= 3):
		return advice("if it holds plain lines, as a log does", SettingLinePattern, "")
	case data:
		return advice("if it has no header", SettingHeader, "")
	}
	return missing
}

// adviseTooLong is for a first record that passes the limit.
func adviseTooLong(req *request, sample string) error {
	if req.Records == "" && strings.HasPrefix(strings.TrimSpace(sample), "{") {
		return &SettingError{Cause: ErrTooLong, When: "if it is one document with an array of records", Setting: SettingRecords}
	}
	return ErrTooLong
}

var totalLabel = regexp.MustCompile(`(?i)^[\s"*]*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|suma|gesamt(summe)?|insgesamt)\b|(?i)\btotals?[\s":]*$`)

// unitRows is how many rows of units a header may have below it.
const unitRows = 2

// explain adds to a row's fault what sort of row it seems to be.
func (r *Record) explain(fault error) error {
	csv, ok := r.scanner.(*csvScanner)
	if !ok {
		return fault
	}
	if errors.Is(fault, csvscan.ErrQuote) {
		return fmt.Errorf("%w (with quote none, quotes are text)", fault)
	}
	lay := csv.layout
	delimiter := string(rune(lay.Delimiter))
	cells := strings.SplitN(strings.TrimLeft(r.text, delimiter+`" `), delimiter, min(len(csv.columns), 100)+1)
	untimed := errors.Is(fault, timeparse.ErrSyntax) || errors.Is(fault, timeparse.ErrEmpty)
	switch {
	case totalLabel.MatchString(cells[0]), untimed && slices.ContainsFunc(cells, totalLabel.MatchString):
		return fmt.Errorf("%w; this looks like a total row", fault)
	case r.line > lay.Lines+unitRows, len(csv.columns) < 2, strings.Count(r.text, delimiter) < len(csv.columns)-1, slices.ContainsFunc(cells, startsNumber):
		return fault
	case lay.Header == "":
		return fmt.Errorf("%w; this looks like a header", fault)
	}
	return fmt.Errorf("%w; this looks like a units row under the header", fault)
}
