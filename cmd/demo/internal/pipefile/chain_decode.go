package pipefile

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// packed is all that travels of a row in a [chain].
type packed = expr.Tuple[packedHead]

// packedHead is small enough for a tuple to fit a cache line.
type packedHead struct {
	time int64
	// key holds the reason, in a tuple that is to fail.
	key    key
	origin origin
}

func timeOfPacked(t packed) int64 {
	if t.Head.origin == timeStage.failed() {
		panic(failureIn(t))
	}
	return t.Head.time
}

// origin holds a row's line in its low bits, and above them the index of its input.
// A negative one names the stage that is to drop or fail the row, which travels on so that the earlier ones see it.
type origin int64

const lineBits = 43

func (o origin) input() int  { return int(o >> lineBits) }
func (o origin) line() int64 { return int64(o & (1<<lineBits - 1)) }

// stage numbers the operators after a chain's source. The aggregate comes after the filters.
type stage int

const (
	timeStage stage = iota
	firstFilterStage
)

func (s stage) dropped() origin { return origin(-2*s - 1) }
func (s stage) failed() origin  { return origin(-2*s - 2) }

// failureIn returns the error that the stage would have had with the tuple's row.
func failureIn(t packed) error { return failureOf(t.Row(), errors.New(string(t.Head.key))) }

// failing passes tuples on, but for those that are to fail at the stage.
func failing(at stage, tuples weir.Stream[packed]) weir.Stream[packed] {
	op := weir.NewOperator(tuples.Pipeline(), "map").Stateless()
	out := weir.NewOutput[packed](op, "out", weir.Preserving)
	weir.NewInput(op, "in", tuples).OnBatch(func(batch *weir.Batch[packed]) error {
		sound := 0
		for sound < len(batch.Tuples) && batch.Tuples[sound].Head.origin != at.failed() {
			sound++
		}
		results, times := out.Reserve(len(batch.Tuples))
		copy(times, batch.Times)
		batch.Done = copy(results, batch.Tuples[:sound])
		if out.FillFor(nil); sound < len(batch.Tuples) {
			return failureIn(batch.Tuples[sound])
		}
		return nil
	})
	return out.Stream()
}

// noField is the index of a field that was not asked for.
const noField = -1

// rowWork is all the work of a chain on a row that needs no other row.
type rowWork struct {
	*query
	timeField int
	// conditions has those of the filters, and then the aggregate's.
	conditions               []*expr.Expr
	strict, fills, keepsRows bool
}

// decoder does that work. Each parser goroutine has its own.
type decoder struct {
	rowWork
	inputs    []string
	input     int
	keyMaker  *rowkey.Maker
	flushKeys func()
	extractor *expr.Extractor[packedHead]
	// derives says that the key maker gets the parts of the key, and not all the fields.
	derives         bool
	withTime, parts []typesys.Value // scratch
}

func (w *rowWork) newDecoder(inputs []string, keys *intern.Table) *decoder {
	d := &decoder{rowWork: *w, inputs: inputs, extractor: expr.NewExtractor[packedHead](w.aggregates), derives: w.has("derive")}
	fields := make([]int, len(w.keys))
	for i, part := range w.keys {
		if fields[i] = part.field; d.derives {
			fields[i] = i
		}
	}
	d.keyMaker = rowkey.NewMaker(fields, keys)
	d.flushKeys = d.keyMaker.Flush
	return d
}

func (d *decoder) decode(r *file.Record, t *packed) (err error) {
	if d.timeField != noField {
		if t.Head.time, err = r.Time(d.timeField); err != nil {
			return d.fail(r, t, timeStage, "", err)
		}
	}
	values := r.Values()
	if d.scope.ReadsTime() {
		d.withTime = append(append(d.withTime[:0], values...), typesys.IntValue(t.Head.time))
		values = d.withTime
	}
	for i, condition := range d.conditions {
		at := firstFilterStage + stage(i)
		switch matches, err := condition.MatchFields(values); {
		case err != nil:
			return d.fail(r, t, at, "where: ", err)
		case matches:
		case d.fills && condition == d.where:
			t.Head.origin = at.dropped()
			return d.setKey(r, t, values)
		default:
			t.Head.origin = at.dropped()
			return nil
		}
	}
	if err := d.extractor.Extract(values, t); err != nil {
		return d.fail(r, t, d.lastStage(), "compute: ", err)
	}
	if len(d.inputs) > 1 && d.inputs[d.input] != r.Input() {
		d.input = slices.Index(d.inputs, r.Input())
	}
	t.Head.origin = origin(d.input)<<lineBits | origin(r.Line())
	switch {
	case !d.keepsRows:
	case d.spec.EventTime(): // such a window keeps no tuple
		d.extractor.KeepText(t, r.Text(), r.Line(), r.RowMaker())
	default:
		t.KeepRow(r.Row())
	}
	return d.setKey(r, t, values)
}

func (d *decoder) setKey(r *file.Record, t *packed, values []typesys.Value) (err error) {
	if d.derives {
		if d.parts, err = d.keyValues(d.parts[:0], values); err != nil {
			return d.fail(r, t, d.lastStage(), "derive: ", err)
		}
		values = d.parts
	}
	if d.keyMaker.Fill(&t.Head.key, values, t.Head.time) {
		r.Defer(d.flushKeys)
	}
	return nil
}

func (d *decoder) lastStage() stage { return firstFilterStage + stage(len(d.chain.filters)) }

// fail leaves a row that cannot be read to the stage that would have found that, unless the source is to refuse it.
func (d *decoder) fail(r *file.Record, t *packed, at stage, setting string, err error) error {
	if d.strict || errors.Is(err, timeparse.ErrAmbiguous) || errors.Is(err, typesys.ErrAmbiguousNumber) {
		return err
	}
	t.Head.origin, t.Head.key = at.failed(), key(strings.Clone(setting+err.Error()))
	t.KeepRow(r.Row())
	return nil
}
