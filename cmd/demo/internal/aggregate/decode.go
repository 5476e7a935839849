package aggregate

import (
	"slices"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

// tuple is all that travels of a row.
type tuple = expr.Tuple[head]

type key = rowkey.Key

// head is small enough for a tuple to fit a cache line.
type head struct {
	time   int64
	key    key
	origin origin
}

// origin holds a row's line in its low bits, and above them the index of its input.
type origin int64

const lineBits = 43

// filtered is the origin of a row that --where turned down. It travels on, as the watermark must see it.
const filtered origin = -1

func (o origin) input() int  { return int(o >> lineBits) }
func (o origin) line() int64 { return int64(o & (1<<lineBits - 1)) }

func timeOf(t tuple) int64 { return t.Head.time }
func keyOf(t tuple) key    { return t.Head.key }

// decoder does all the work on a row that needs no other row. Each parser goroutine has its own.
type decoder struct {
	*query
	inputs    []string
	input     int
	keepRows  bool
	keys      *rowkey.Maker
	flushKeys func()
	extractor *expr.Extractor[head]
	withTime  []typesys.Value // scratch
}

// keyTable returns the table in which the decoders share their keys. It is nil where windows close
// one by one, as a key that stayed would keep its long-gone neighbours in memory, and where keys move to disk.
func (j *job) keyTable() *intern.Table {
	switch spec := j.query.spec; {
	case !spec.EventTime() || j.stateMemory > 0:
		return nil
	case !j.given("lag"):
		return intern.NewTable(intern.Forever)
	case spec.Kind() == window.KindSession:
		return nil
	default:
		return intern.NewTable(uint64(spec.Lifetime()) + uint64(j.lag))
	}
}

func (q *query) newDecoder(inputs []string, keepRows bool, keys *intern.Table) *decoder {
	d := &decoder{
		query: q, inputs: inputs, keepRows: keepRows,
		keys:      rowkey.NewMaker(q.keyFields, keys),
		extractor: expr.NewExtractor[head](q.aggregates),
	}
	d.flushKeys = d.keys.Flush
	return d
}

func (d *decoder) decode(r *file.Record, t *tuple) (err error) {
	if d.timeField != noField {
		if t.Head.time, err = r.Time(d.timeField); err != nil {
			return err
		}
	}
	waits, err := d.fill(r.Values(), r, t)
	if waits {
		r.Defer(d.flushKeys)
	}
	return err
}

// placedRow is a row that says where it was read.
type placedRow interface {
	Input() string
	Line() int64
	Row() typesys.Row
}

// fill makes a tuple that has its time from the values of the query's fields. It reports whether the key waits for a flush.
func (d *decoder) fill(values []typesys.Value, r placedRow, t *tuple) (waits bool, _ error) {
	if d.scope.ReadsTime() {
		d.withTime = append(append(d.withTime[:0], values...), typesys.IntValue(t.Head.time))
		values = d.withTime
	}
	if d.where != nil {
		if matches, err := d.where.MatchFields(values); err != nil || !matches {
			t.Head.origin = filtered
			return false, err
		}
	}
	if err := d.extractor.Extract(values, t); err != nil {
		return false, err
	}
	if len(d.inputs) > 1 && d.inputs[d.input] != r.Input() {
		d.input = slices.Index(d.inputs, r.Input())
	}
	t.Head.origin = origin(d.input)<<lineBits | origin(r.Line())
	if d.keepRows {
		t.KeepRow(r.Row())
	}
	return d.keys.Fill(&t.Head.key, values, t.Head.time), nil
}
