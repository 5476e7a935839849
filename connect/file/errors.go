package file

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/nearest"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

var (
	// ErrTooLong reports a line or record over [typesys.MaxMessageSize]. It ends the run.
	ErrTooLong = errors.New("the line or record is longer than the limit of 10,000,000 bytes")
	// ErrTooManyColumns reports a header with over 100,000 columns. It ends the run.
	ErrTooManyColumns = errors.New("the header has more than the limit of 100,000 columns")
	// ErrChanged reports a file or option that is not as it was at the checkpoint.
	ErrChanged = errors.New("changed since the checkpoint")
	// ErrNotReplayable reports an input or output, such as a pipe, that cannot go back to a checkpoint.
	ErrNotReplayable = errors.New("is not a regular file, so it cannot go back to a checkpoint")
)

var errOtherTable = errors.New("another table starts here")

// Setting names a function that returns an [Option].
type Setting string

// The settings that an [AmbiguousError] or a [SettingError] can name.
const (
	SettingTimeFormat  Setting = "TimeFormat"
	SettingDecimal     Setting = "Decimal"
	SettingYear        Setting = "Year"
	SettingDelimiter   Setting = "Delimiter"
	SettingHeader      Setting = "Header"
	SettingLinePattern Setting = "LinePattern"
	SettingRecords     Setting = "Records"
)

// SettingError is an error that an option may well mend.
type SettingError struct {
	Cause error
	// When says in which case the option helps, as "if it has no header".
	When    string
	Setting Setting
	// Example is the option's likely value, if one is known.
	Example string
}

// Error names the cause and the setting.
func (e *SettingError) Error() string {
	return fmt.Sprintf("%v; %s, use the option file.%s", e.Cause, e.When, e.Setting)
}

// Unwrap returns the cause.
func (e *SettingError) Unwrap() error { return e.Cause }

// AmbiguousError reports input that can be read in two ways. It ends the run,
// as a guess could be wrong on every row.
type AmbiguousError struct {
	Input string
	Line  int64
	// Cause quotes the text and says what is unclear.
	Cause error
	// Setting is the option that settles it.
	Setting Setting
}

// Error names the place, the cause and the setting.
func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("%s:%d: %v; use the option file.%s", e.Input, e.Line, e.Cause, e.Setting)
}

// Unwrap returns the cause.
func (e *AmbiguousError) Unwrap() error { return e.Cause }

// fatalRow returns the error that ends the run if a row's fault is of that sort, or nil.
func fatalRow(input string, line int64, fault error) error {
	switch {
	case errors.Is(fault, timeparse.ErrNoYear):
		return &AmbiguousError{Input: input, Line: line, Cause: fault, Setting: SettingYear}
	case errors.Is(fault, timeparse.ErrAmbiguous):
		return &AmbiguousError{Input: input, Line: line, Cause: fault, Setting: SettingTimeFormat}
	case errors.Is(fault, typesys.ErrAmbiguousNumber):
		return &AmbiguousError{Input: input, Line: line, Cause: fault, Setting: SettingDecimal}
	case errors.Is(fault, ErrTooLong), errors.Is(fault, errOtherTable):
		return fmt.Errorf("%s:%d: %w", input, line, fault)
	}
	return nil
}

// ColumnError reports a field that an input does not have, or has twice.
type ColumnError struct {
	Input, Name string
	// Columns lists what the input has.
	Columns []string
	// Nearest is the column most like Name, if any is.
	Nearest string
	// Repeated says that several columns have the name.
	Repeated bool
}

func missingColumn(input, name string, columns []string) *ColumnError {
	return &ColumnError{Input: input, Name: name, Columns: columns, Nearest: nearest.Name(name, columns)}
}

// Error suggests the nearest column, or else lists them.
func (e *ColumnError) Error() string {
	const most = 30
	switch {
	case e.Repeated:
		return fmt.Sprintf("%s has more than one column %q; they are named %s, %s and so on", e.Input, e.Name, e.numbered("_1"), e.numbered("_2"))
	case e.Nearest != "":
		return fmt.Sprintf("%s has no column %q; did you mean %q?", e.Input, e.Name, e.Nearest)
	}
	var names []string
	for _, name := range e.Columns[:min(len(e.Columns), most)] {
		names = append(names, fmt.Sprintf("%.60q", name))
	}
	if len(e.Columns) > most {
		names = append(names, "and more")
	}
	return fmt.Sprintf("%s has no column %q; it has %s", e.Input, e.Name, strings.Join(names, ", "))
}

// numbered returns what [nameColumns] made of the repeated name with a suffix.
func (e *ColumnError) numbered(suffix string) string {
	name := e.Name + suffix
	for slices.Contains(e.Columns, name+suffix) {
		name += suffix
	}
	return name
}
