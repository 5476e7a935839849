package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/jsonscan"
)

// speller appends a value that is not null as JSON.
type speller func(dst []byte, v *pq.Value) []byte

// localLayout is RFC 3339 without an offset.
const localLayout = "2006-01-02T15:04:05.999999999"

const secondsInDay = 24 * 60 * 60

func spellerOf(t pq.Type) speller {
	var annotation format.LogicalTypeValue
	if logical := t.LogicalType(); logical != nil {
		annotation = logical.Value
	}
	switch a := annotation.(type) {
	case *format.StringType, *format.EnumType:
		return func(dst []byte, v *pq.Value) []byte { return jsonscan.AppendQuoted(dst, string(v.ByteArray())) }
	case *format.JsonType:
		return appendJSON
	case *format.DecimalType:
		if a.Scale < 0 || a.Scale > math.MaxInt16 {
			break
		}
		return func(dst []byte, v *pq.Value) []byte { return appendDecimal(dst, v, int(a.Scale)) }
	case *format.TimestampType:
		if a.IsAdjustedToUTC {
			return timeSpeller(a.Unit, time.RFC3339Nano)
		}
		return timeSpeller(a.Unit, localLayout)
	case *format.TimeType:
		return timeSpeller(a.Unit, "15:04:05.999999999")
	case *format.DateType:
		return func(dst []byte, v *pq.Value) []byte {
			return appendTime(dst, time.Unix(integer(v)*secondsInDay, 0), time.DateOnly)
		}
	case *format.UUIDType:
		return func(dst []byte, v *pq.Value) []byte {
			id := v.ByteArray()
			return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		}
	case *format.IntType:
		if !a.IsSigned {
			return appendUnsigned
		}
	}
	if converted := t.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		return func(dst []byte, v *pq.Value) []byte {
			part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
			return fmt.Appendf(dst, `{"months":%d,"days":%d,"milliseconds":%d}`, part(0), part(1), part(2))
		}
	}
	return appendPlain
}

// appendPlain goes by how the value is stored.
func appendPlain(dst []byte, v *pq.Value) []byte {
	switch v.Kind() {
	case pq.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case pq.Int32, pq.Int64:
		return strconv.AppendInt(dst, integer(v), 10)
	case pq.Float:
		return appendFloat(dst, float64(v.Float()), 32)
	case pq.Double:
		return appendFloat(dst, v.Double(), 64)
	case pq.Int96:
		// The timestamp of Impala, Hive and Spark: nanoseconds, and a Julian day.
		const julianEpoch = 2_440_588
		parts := v.Int96()
		return appendTime(dst, time.Unix((int64(int32(parts[2]))-julianEpoch)*secondsInDay, int64(parts[1])<<32|int64(parts[0])), time.RFC3339Nano)
	case pq.ByteArray, pq.FixedLenByteArray:
		if utf8.Valid(v.ByteArray()) {
			return jsonscan.AppendQuoted(dst, string(v.ByteArray()))
		}
		return fmt.Appendf(dst, `"\\x%x"`, v.ByteArray())
	}
	return append(dst, "null"...)
}

func integer(v *pq.Value) int64 {
	if v.Kind() == pq.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendUnsigned(dst []byte, v *pq.Value) []byte {
	if v.Kind() == pq.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
	}
	return strconv.AppendUint(dst, v.Uint64(), 10)
}

// appendFloat spells the infinities as the CSV sink does, so that they do not pass for missing values.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsInf(f, 0) {
		return jsonscan.AppendQuoted(dst, strconv.FormatFloat(f, 'g', -1, bits))
	}
	return jsonscan.AppendFloat(dst, f, bits)
}

func appendJSON(dst []byte, v *pq.Value) []byte {
	if raw, err := jsonscan.Check(string(v.ByteArray())); err == nil && utf8.ValidString(raw) {
		return jsonscan.AppendCompact(dst, raw)
	}
	return appendPlain(dst, v)
}

func timeSpeller(unit format.TimeUnit, layout string) speller {
	perSecond := int64(1e9)
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		perSecond = 1e3
	case *format.MicroSeconds:
		perSecond = 1e6
	}
	return func(dst []byte, v *pq.Value) []byte {
		n := integer(v)
		return appendTime(dst, time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)), layout)
	}
}

func appendTime(dst []byte, t time.Time, layout string) []byte {
	if layout == localLayout {
		// Package time is several times quicker at RFC 3339 than at any other layout.
		dst = t.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano)
		return append(dst[:len(dst)-len("Z")], '"')
	}
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}

// appendDecimal gives every digit.
func appendDecimal(dst []byte, v *pq.Value, scale int) []byte {
	start := len(dst)
	if kind := v.Kind(); kind == pq.Int32 || kind == pq.Int64 {
		dst = strconv.AppendInt(dst, integer(v), 10)
	} else {
		stored := v.ByteArray()
		n := new(big.Int).SetBytes(stored)
		if len(stored) > 0 && stored[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
		}
		dst = n.Append(dst, 10)
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	if scale > 0 {
		dst = slices.Insert(dst, len(dst)-scale, '.')
	}
	return dst
}
