package parquet

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/jsonscan"
)

// types is a set of the types that a column can be written in. Of those that hold all its values, the lowest is chosen.
type types uint16

const (
	asBool types = 1 << iota
	asInteger
	// asDouble is for numbers that are spelt as a double would be, and asDecimal for such as 10.10.
	asDouble
	asDecimal
	// asRoundedDouble is for numbers that a double holds to all their digits, however they are spelt.
	asRoundedDouble
	asDate
	asMicros
	asNanos
	asLocalMicros
	asLocalNanos
	asJSON
	asText
	anyType = asText<<1 - 1
)

// A decimal takes 16 bytes, which is the most that common readers allow.
const decimalDigits, decimalBytes = 38, 16

// column learns its type from all its values, which are JSON.
type column struct {
	name string
	// place is where it is among the file's.
	place    int
	possible types
	// whole and scale are the most digits that a number had before and after its point.
	whole, scale int
}

// blank reports whether a value says nothing of its column's type. Empty text is null in a column of any other type.
func blank(raw string) bool { return raw == "null" || raw == `""` }

func (c *column) see(raw string) {
	if blank(raw) || c.possible == asText {
		return
	}
	fitting := asText
	switch raw[0] {
	case '"':
		fitting |= timeTypes(raw[1 : len(raw)-1])
	case '{', '[':
		fitting |= asJSON
	case 't', 'f':
		fitting |= asBool
	default:
		fitting |= c.numberTypes(raw)
	}
	if c.possible &= fitting; c.whole+c.scale > decimalDigits {
		c.possible &^= asDecimal
	}
}

func (c *column) numberTypes(raw string) (fitting types) {
	if _, err := strconv.ParseInt(raw, 10, 64); err == nil {
		fitting |= asInteger
	}
	if !strings.ContainsAny(raw, "eE") {
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(raw, "-"), ".")
		c.whole, c.scale, fitting = max(c.whole, len(whole)), max(c.scale, len(fraction)), fitting|asDecimal
	}
	f, err := strconv.ParseFloat(raw, 64)
	if err != nil {
		return fitting
	}
	var room [32]byte
	switch shortest := string(jsonscan.AppendFloat(room[:0], f, 64)); {
	case shortest == raw:
		return fitting | asDouble | asRoundedDouble
	case significant(shortest) == significant(raw):
		return fitting | asRoundedDouble
	}
	return fitting
}

// significant returns a number's digits without the zeros around them.
func significant(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// parseTime reads the forms in which Weir writes times, and says by the type that it returns which it was.
func parseTime(text string) (time.Time, types) {
	layout, form := time.RFC3339Nano, asMicros
	switch {
	case len(text) == len(time.DateOnly):
		layout, form = time.DateOnly, asDate
	case len(text) < len("2006-01-02T15:04:05") || text[len(time.DateOnly)] != 'T':
		return time.Time{}, 0
	case !strings.ContainsAny(text[len(time.DateOnly):], "Z+-"):
		layout, form = localLayout, asLocalMicros
	}
	t, err := time.Parse(layout, text)
	if err != nil {
		return t, 0
	}
	return t, form
}

func timeTypes(text string) (fitting types) {
	t, form := parseTime(text)
	if form == 0 || form == asDate {
		return form
	}
	if t.Nanosecond()%1000 == 0 {
		fitting |= form
	}
	if time.Unix(0, t.UnixNano()).Equal(t) {
		fitting |= form << 1 // the same in nanoseconds
	}
	return fitting
}

func (c *column) chosen() types {
	if c.possible == anyType {
		return asText
	}
	return c.possible & -c.possible
}

func (c *column) node() pq.Node {
	switch chosen := c.chosen(); chosen {
	case asBool:
		return pq.Leaf(pq.BooleanType)
	case asInteger:
		return pq.Int(64)
	case asDouble, asRoundedDouble:
		return pq.Leaf(pq.DoubleType)
	case asDecimal:
		return pq.Decimal(c.scale, decimalDigits, pq.FixedLenByteArrayType(decimalBytes))
	case asDate:
		return pq.Date()
	case asMicros, asLocalMicros:
		return pq.TimestampAdjusted(pq.Microsecond, chosen == asMicros)
	case asNanos, asLocalNanos:
		return pq.TimestampAdjusted(pq.Nanosecond, chosen == asNanos)
	case asJSON:
		return pq.Encoded(pq.JSON(), &pq.Plain)
	}
	return pq.Encoded(pq.String(), &pq.RLEDictionary)
}

// value converts one that the column has seen, so nothing can fail.
func (c *column) value(raw string) pq.Value {
	chosen := c.chosen()
	if raw == "null" || blank(raw) && chosen != asText {
		return pq.NullValue().Level(0, 0, c.place)
	}
	if raw[0] == '"' {
		raw = jsonscan.Unquote(raw)
	}
	return c.convert(chosen, raw).Level(0, 1, c.place)
}

func (c *column) convert(chosen types, text string) pq.Value {
	switch chosen {
	case asBool:
		return pq.BooleanValue(text == "true")
	case asInteger:
		n, _ := strconv.ParseInt(text, 10, 64)
		return pq.Int64Value(n)
	case asDouble, asRoundedDouble:
		f, _ := strconv.ParseFloat(text, 64)
		return pq.DoubleValue(f)
	case asDecimal:
		whole, fraction, _ := strings.Cut(text, ".")
		n, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", c.scale-len(fraction)), 10)
		if n.Sign() < 0 {
			n.Add(n, new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes))
		}
		return pq.FixedLenByteArrayValue(n.FillBytes(make([]byte, decimalBytes)))
	case asJSON, asText:
		return pq.ByteArrayValue([]byte(text))
	}
	t, _ := parseTime(text)
	switch chosen {
	case asDate:
		return pq.Int32Value(int32(t.Unix() / secondsInDay))
	case asMicros, asLocalMicros:
		return pq.Int64Value(t.UnixMicro())
	}
	return pq.Int64Value(t.UnixNano())
}
