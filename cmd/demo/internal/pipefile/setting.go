package pipefile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/nearest"
)

// setting defines one key of a mapping. Checking, the JSON Schema and the docs are all made from these.
type setting struct {
	name     string
	form     *form
	help     string
	required bool
	// fallback is the default, as it would be written.
	fallback string
}

func optional(name string, f *form, help string) setting {
	return setting{name: name, form: f, help: help}
}

func required(name string, f *form, help string) setting {
	return setting{name: name, form: f, help: help, required: true}
}

func (s setting) or(fallback string) setting {
	s.fallback = fallback
	return s
}

// form is what a value must look like. It has one of parse, item, entry and settings; with none it takes anything.
type form struct {
	// name is how the docs and errors call it.
	name string
	// parse reads a scalar, and schema describes it.
	parse  func(text string) (any, error)
	schema object
	// item is the form of a list's items. One item may stand for a list.
	item *form
	// entry is the form of the values of a mapping with keys of the user's own.
	entry *form
	// settings are the keys of a section. A scalar stands for the one named shorthand, if any.
	settings  []setting
	shorthand string
	// kinds adds the settings of the kind that the section names.
	kinds []kind
}

// object is a piece of JSON Schema.
type object = map[string]any

func scalar[T any](name string, schema object, parse func(string) (T, error)) *form {
	return &form{name: name, schema: schema, parse: func(text string) (any, error) { return parse(text) }}
}

// textual is a scalar that YAML may take for a number or a boolean, as it does 007.
func textual[T any](name string, parse func(string) (T, error)) *form {
	return scalar(name, object{"type": []string{"string", "number", "boolean"}}, parse)
}

func text(name string) *form {
	return textual(name, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty")
		}
		return text, nil
	})
}

func anyText() *form    { return text("text") }
func column() *form     { return text("column") }
func expression() *form { return text("expression") }
func condition() *form  { return text("condition") }
func path() *form       { return text("path") }
func zone() *form       { return textual("time zone", cli.ParseZone) }
func duration() *form   { return textual("duration", cli.ParseDuration) }

func signedDuration() *form {
	return textual("duration, may be negative", func(text string) (time.Duration, error) {
		text, negative := strings.CutPrefix(text, "-")
		d, err := cli.ParseDuration(text)
		if negative {
			d = -d
		}
		return d, err
	})
}

func timeFormat() *form {
	return textual("time format", func(text string) (string, error) {
		_, err := file.NewTimeParser(text, nil)
		return text, err
	})
}

func boolean() *form {
	return scalar("true or false", object{"type": "boolean"}, func(text string) (bool, error) {
		if lower := strings.ToLower(text); lower == "true" || lower == "false" {
			return lower == "true", nil
		}
		return false, fmt.Errorf("%q is neither true nor false", text)
	})
}

func between(least, most int) *form {
	return scalar("whole number", object{"type": "integer", "minimum": least, "maximum": most}, func(text string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return n, nil
	})
}

func atLeast(least int) *form { return between(least, math.MaxInt32) }

func number() *form {
	return scalar("number", object{"type": "number", "minimum": 0}, func(text string) (float64, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || !(f >= 0) || math.IsInf(f, 0) {
			return 0, fmt.Errorf("%q is not a number from 0 up", text)
		}
		return f, nil
	})
}

func size() *form { return textual("size", cli.ParseSize) }

func oneOf(choices ...string) *form {
	return enumeration(strings.Join(choices, ", "), "choice", choices)
}

// enumeration takes one of the choices. An error calls each of them what.
func enumeration(name, what string, choices []string) *form {
	return scalar(name, object{"enum": choices}, func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", unknown(what, text, choices)
		}
		return text, nil
	})
}

func listOf(item *form) *form   { return &form{name: "list of " + item.name, item: item} }
func namesTo(entry *form) *form { return &form{name: "names to " + entry.name, entry: entry} }

// section is a mapping with fixed keys. Its name must be unique, as it names a table in the docs and the schema.
func section(name string, settings ...setting) *form { return &form{name: name, settings: settings} }

func (f *form) shortFor(name string) *form {
	f.shorthand = name
	return f
}

// unknown is the error for a name that is not among the known ones. It suggests the nearest, or lists them.
func unknown(what, name string, known []string) error {
	hint := nearest.Hint(name, known)
	if hint == "" && len(known) > 0 {
		hint = "; there are " + strings.Join(known, ", ")
	}
	return fmt.Errorf("there is no %s %q%s", what, name, hint)
}

func settingNames(settings []setting) []string {
	names := make([]string, len(settings))
	for i, s := range settings {
		names[i] = s.name
	}
	return names
}
