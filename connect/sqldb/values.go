package sqldb

import (
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/typesys"
)

// columnKind is as much of a column's type as a [typesys.Value] needs to be written there.
type columnKind uint8

const (
	otherColumn columnKind = iota
	textColumn
	integerColumn
	decimalColumn
	dateColumn
	// customColumn has a type that the driver knows only by number, such as an enum, where NA may be a label.
	customColumn
)

// kindOf takes the driver's name for a type, in capitals.
func kindOf(name string) columnKind {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	switch {
	case strings.HasPrefix(name, "_"), has("INTERVAL", "POINT", "RANGE"):
		return otherColumn
	case name == "" || has("CHAR", "TEXT", "CLOB", "NAME"):
		return textColumn
	case has("DATE", "TIMESTAMP"):
		return dateColumn
	case has("INT"):
		return integerColumn
	case has("FLOAT", "DOUBLE", "REAL", "NUMERIC", "DECIMAL"):
		return decimalColumn
	case strings.Trim(name, "0123456789") == "":
		return customColumn
	}
	return otherColumn
}

var yearLast = regexp.MustCompile(`^\s*\d\d?[./-]\d\d?[./-]\d\d`)

// check refuses a date such as 04/03/2025, which the database would read in an order of its own.
func (k columnKind) check(v typesys.Value) error {
	if k == dateColumn && yearLast.MatchString(v.String()) {
		return fmt.Errorf("%.60q may have the day or the month first; read it as a time before it is written", v)
	}
	return nil
}

// parameter returns what to send for a value. What is not a number goes as it was written, for the database to judge.
func (k columnKind) parameter(v typesys.Value) any {
	switch {
	case v.Kind() == typesys.KindAbsent, v.Kind() == typesys.KindNull:
		return nil
	case k == textColumn, k == customColumn && v.String() != "":
		return v.String()
	case v.Missing():
		return nil
	case k == integerColumn:
		if n, err := v.Int(); err == nil {
			return n
		}
	case k == decimalColumn:
		if digits, err := v.Decimal(); err == nil {
			return digits
		}
	}
	return v.String()
}

// appendKey appends a form of a key's value in which equal values are equal bytes. It reports whether that is NULL.
func appendKey(id []byte, value any) (_ []byte, null bool) {
	if plain, err := driver.DefaultParameterConverter.ConvertValue(value); err == nil {
		value = plain
	}
	switch value := value.(type) {
	case nil:
		return id, true
	case string:
		id = append(append(strconv.AppendInt(id, int64(len(value)), 10), ':'), value...)
	case int64:
		id = strconv.AppendInt(id, value, 10)
	case time.Time:
		id = value.UTC().AppendFormat(id, time.RFC3339Nano)
	default:
		id = fmt.Appendf(id, "%#v", value)
	}
	return append(id, ','), false
}
