package ops

import (
	"cmp"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

// Fill adds a result with the value empty for each key and window that has none, from the
// key's first window to the last window of the input. It takes the results of an [Aggregate]
// as they leave it, and the same window, which is an interval or calendar window without a discard age.
//
// The order of results and their markers stay as Aggregate gives them. Fill remembers every key, in memory.
func Fill[K comparable, R any](results weir.Stream[Result[K, R]], spec window.Spec, empty R) weir.Stream[Result[K, R]] {
	op := weir.NewOperator(results.Pipeline(), "fill")
	op.Refuse("", spec.Validate())
	op.Require((spec.Kind() == window.KindInterval || spec.Kind() == window.KindCalendar) && spec.String() != window.All().String() && !spec.FiresLate(),
		"only windows of a size, without a discard age, can be filled")
	in := weir.NewInput(op, "in", results).Expecting().NeedsEventTime()
	f := &filler[K, R]{op: op, out: weir.NewOutput[Result[K, R]](op, "out", weir.Generating), spec: spec, empty: empty, compare: keyed.Compare[K]()}
	op.Persist("keys", f)
	in.OnTuple(f.take)
	in.OnMarker(func(weir.Marker) error { return f.closeWindow() })
	op.OnWatermarkFrom(f.due, func(watermark int64) error {
		if watermark == punctuation.EndOfTime {
			return nil
		}
		return f.fillUntil(watermark)
	})
	return f.out.Stream()
}

type filler[K comparable, R any] struct {
	filling[K]
	op      *weir.Operator
	out     *weir.Output[Result[K, R]]
	spec    window.Spec
	empty   R
	compare func(a, b K) int
	size    state.Sampler[K]
}

// filling is how far the window [Start, End) has come. Sent and Unsent are all the keys, in order.
type filling[K comparable] struct {
	Start, End   int64
	Sent, Unsent []K
}

func (f *filler[K, R]) due() int64 {
	if len(f.Unsent) == 0 {
		return punctuation.EndOfTime
	}
	return f.End
}

func (f *filler[K, R]) take(result Result[K, R]) error {
	if start := result.Start.UnixNano(); len(f.Sent) == 0 {
		for len(f.Unsent) > 0 && f.Start < start {
			if err := f.fillWindow(); err != nil {
				return err
			}
		}
		f.Start, f.End = start, result.End.UnixNano()
	}
	for len(f.Unsent) > 0 && f.compare(f.Unsent[0], result.Key) < 0 {
		f.sendEmpty()
	}
	if len(f.Unsent) > 0 && f.compare(f.Unsent[0], result.Key) == 0 {
		f.Unsent = f.Unsent[1:]
	} else {
		f.size.Observe(result.Key)
	}
	f.Sent = append(f.Sent, result.Key)
	f.out.Submit(result)
	return nil
}

func (f *filler[K, R]) sendEmpty() {
	zone := f.spec.Zone()
	f.out.SubmitAt(Result[K, R]{Key: f.Unsent[0], Start: time.Unix(0, f.Start).In(zone), End: time.Unix(0, f.End).In(zone), Value: f.empty}, f.End-1)
	f.Sent, f.Unsent = append(f.Sent, f.Unsent[0]), f.Unsent[1:]
}

func (f *filler[K, R]) closeWindow() error {
	if len(f.Sent) == 0 {
		return nil
	}
	return f.fillWindow()
}

// fillWindow sends what the window still lacks, and moves on to the next.
func (f *filler[K, R]) fillWindow() error {
	for len(f.Unsent) > 0 {
		f.sendEmpty()
	}
	f.Sent, f.Unsent = nil, f.Sent
	f.Start, f.End = f.spec.After(f.Start)
	keys := len(f.Unsent)
	return cmp.Or(f.out.Punctuate(), f.op.SetStateSize(keys, 0, 2*footprint.Array[K](keys)+f.size.Pointed(keys)), f.op.Context().Err())
}

func (f *filler[K, R]) fillUntil(watermark int64) (err error) {
	for err == nil && len(f.Unsent) > 0 && f.End <= watermark {
		err = f.fillWindow()
	}
	return err
}

// CheckPersistent says why the keys cannot be saved, if so.
func (f *filler[K, R]) CheckPersistent() error { return codec.Check[filling[K]]() }

// Snapshot implements [weir.Persistent].
func (f *filler[K, R]) Snapshot() ([]byte, error) { return codec.Marshal(f.filling) }

// Restore implements [weir.Persistent].
func (f *filler[K, R]) Restore(snapshot []byte) error {
	f.filling = filling[K]{}
	return codec.Unmarshal(snapshot, &f.filling)
}
