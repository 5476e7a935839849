package source

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// TimesFunc fills in the times of tuples. If it fails, done is the index of the one that did.
type TimesFunc[T any] func(tuples []T, times []int64, done *int) error

// Stamp passes tuples from the input to the output, with event times and watermarks.
func Stamp[T any](in *graph.TypedInput[T], out *graph.TypedOutput[T], settings TimeSettings, timesOf TimesFunc[T]) {
	s := newStamper(in.Op, settings)
	stamp := func(batch *actors.Batch[T], times []int64) (err error) {
		defer panics.Into(&err)
		err = timesOf(batch.Tuples, times, &batch.Done)
		if err == nil {
			batch.Done = len(times)
		}
		return err
	}
	in.OnBatch(func(batch *actors.Batch[T]) error {
		_, times := out.Typed.Reserve(len(batch.Tuples))
		err := stamp(batch, times)
		if s.MaxAhead > 0 {
			latest := int64(in.Op.Node.Now().Add(s.MaxAhead).Sub(time.Unix(0, 0))) // Sub saturates
			if i := slices.IndexFunc(times[:batch.Done], func(t int64) bool { return t > latest }); i >= 0 {
				batch.Done, err = i, fault.BadTuple(TooFarAhead(time.Unix(0, times[i]), s.MaxAhead))
			}
		}
		relay(in, out, batch.Tuples[:batch.Done])
		state.Held(out.Typed).FillAmong(batch.Done, s.among(times[:batch.Done], batch.Marks))
		s.finish()
		return err
	})
}

// relay puts tuples of the input's batch in the output's reserved room. If they are
// all of a batch that nothing else reads, it takes their memory instead of copying them.
func relay[T any](in *graph.TypedInput[T], out *graph.TypedOutput[T], tuples []T) {
	if len(tuples) == 0 {
		return
	}
	from, to := state.Held(in.Inlet).Incoming().(*mailbox.Batch[T]), state.Held(out.Outlet).Outgoing().(*mailbox.Batch[T])
	if at := len(to.Values); at == 0 && len(tuples) == len(from.Values) && !from.Shared() {
		to.Values, from.Values = from.Values[:0], to.Values
	} else {
		copy(to.Values[at:at+len(tuples)], tuples)
	}
}

// TooFarAhead is the error for a time that is further ahead of the wall clock than a limit.
func TooFarAhead(at time.Time, limit time.Duration) error {
	return fmt.Errorf("its time %s is more than %v ahead of the clock", at.UTC().Format(time.RFC3339), limit)
}

// among returns the watermarks that the times bring, and between them the window markers of the input.
func (s *stamper) among(times []int64, input []mailbox.Mark) []mailbox.Mark {
	if len(times) > 0 {
		s.merger.Wake(s.Current)
	}
	s.rises = s.Splits[s.Current].Generator.ScanAll(times, s.rises[:0])
	rises, ceiling := s.rises, s.merger.Ceiling(s.Current)
	if s.untilEnd() {
		rises = nil
	}
	marks := s.marks[:0]
	for _, mark := range input {
		if mark.Kind != punctuation.Window || mark.At > len(times) {
			continue
		}
		before := 0
		for before < len(rises) && rises[before].Count <= mark.At {
			before++
		}
		marks, rises = append(appendRises(marks, rises[:before], ceiling), mark), rises[before:]
	}
	s.marks = appendRises(marks, rises, ceiling)
	return s.marks
}

// appendRises adds a split's watermarks, as far as the other splits let the stream's follow.
func appendRises(marks []mailbox.Mark, rises []punctuation.Rise, ceiling int64) []mailbox.Mark {
	first := len(marks)
	marks = slices.Grow(marks, len(rises))[:first+len(rises)]
	for i, rise := range rises {
		marks[first+i] = mailbox.Mark{Mark: punctuation.Mark{Kind: punctuation.Watermark, Value: min(rise.Watermark, ceiling)}, At: rise.Count}
	}
	return marks
}

// finish records the batch's last watermark, once it has been submitted.
func (s *stamper) finish() {
	if len(s.rises) > 0 {
		s.advance(s.Current)
	}
	s.publish()
}
