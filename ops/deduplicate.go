package ops

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/state"
)

// DeDuplicateOption changes for how long [DeDuplicate] remembers a key.
type DeDuplicateOption func(*dedupSettings)

type dedupSettings struct {
	horizons       []horizon
	noReset, flush bool
}

// horizon places each tuple on a scale, and says when two places are too far apart for a duplicate.
type horizon struct {
	scale string
	valid bool
	// attribute is a func(T) (int64, error) on the scale of a delta, and otherwise nil.
	attribute any
	exceeded  func(seen, now int64) bool
}

const (
	wallClockScale = "a time horizon"
	countScale     = "a count horizon"
)

func (h horizon) option() DeDuplicateOption {
	return func(s *dedupSettings) { s.horizons = append(s.horizons, h) }
}

func integerHorizon(scale string, length int64) horizon {
	return horizon{scale: scale, valid: length >= 0, exceeded: func(seen, now int64) bool { return distance(seen, now) > uint64(length) }}
}

// WithinTime remembers a key for a time on the wall clock. Ten minutes is the default horizon.
func WithinTime(timeout time.Duration) DeDuplicateOption {
	return integerHorizon(wallClockScale, int64(timeout)).option()
}

// WithinCount remembers a key for so many further tuples.
func WithinCount(tuples int) DeDuplicateOption {
	return integerHorizon(countScale, int64(tuples)).option()
}

// WithinDelta remembers a key until a tuple comes whose attribute exceeds that of
// the key's tuple by more than delta. For a timestamp, use its UnixNano.
func WithinDelta[T any, N ~int | ~int64 | ~float64](attribute func(T) N, delta N) DeDuplicateOption {
	h := integerHorizon("an integer delta horizon", int64(delta))
	h.attribute = func(tuple T) (int64, error) { return int64(attribute(tuple)), nil }
	if reflect.TypeFor[N]().Kind() == reflect.Float64 {
		value := func(rank int64) float64 { return math.Float64frombits(uint64(flipNegative(rank))) }
		h.scale = "a float delta horizon"
		h.exceeded = func(seen, now int64) bool { return value(now)-value(seen) > float64(delta) }
		h.attribute = func(tuple T) (int64, error) {
			f := float64(attribute(tuple))
			if math.IsNaN(f) || math.IsInf(f, 0) {
				return 0, fmt.Errorf("its delta attribute is %v", f)
			}
			return flipNegative(int64(math.Float64bits(f))), nil
		}
	}
	h.valid = attribute != nil && delta >= 0
	return h.option()
}

// flipNegative turns a float's bits into an integer that orders as the float does, and back.
func flipNegative(bits int64) int64 { return bits ^ (bits >> 63 & math.MaxInt64) }

// NoResetOnDuplicate measures a key's horizon from the tuple that passed. By default each duplicate restarts it.
func NoResetOnDuplicate() DeDuplicateOption { return func(s *dedupSettings) { s.noReset = true } }

// ForgetOnMarker makes [DeDuplicate] forget all keys at each window marker.
func ForgetOnMarker() DeDuplicateOption { return func(s *dedupSettings) { s.flush = true } }

// DeDuplicate passes a tuple unless its key was seen within the horizon, which is
// one of [WithinTime], [WithinCount] and [WithinDelta]. The others go to the
// output "duplicates", or are counted as dropped if nothing reads it.
func DeDuplicate[K comparable, T any](keyed Keyed[K, T], options ...DeDuplicateOption) (unique, duplicates weir.Stream[T]) {
	op, in, out := preserving[T, T](keyed.stream, "deDuplicate")
	showKeys(op, keyed.key)
	repeats := newSideOutput[T](op, "duplicates", weir.Preserving, "duplicate")
	op.Require(keyed.key != nil, "the key function is nil")
	s := option.Apply(dedupSettings{}, options)
	op.Require(len(s.horizons) <= 1, "it takes only one of WithinTime, WithinCount and WithinDelta")
	h := append(s.horizons, integerHorizon(wallClockScale, int64(10*time.Minute)))[0]
	op.Require(h.valid, "its horizon is negative, or has no attribute")

	d := newSightings[K](op, h)
	placeOf := placer[T](op, h, &d.tuples)
	in.OnTuple(func(tuple T) error {
		key := keyed.key(tuple)
		slot := d.find(key)
		now, err := placeOf(tuple)
		if err != nil {
			return in.Reject(tuple, err)
		}
		duplicate := slot != state.Absent && !h.exceeded(d.place(slot), now)
		d.forgetBeyond(now)
		d.tuples++
		if !duplicate {
			d.remember(key, now)
			out.Submit(tuple)
			return d.reportNowAndThen()
		}
		if !s.noReset && now > d.place(slot) {
			d.move(slot, now)
		}
		repeats.divert(tuple, op.EventTime())
		return d.reportNowAndThen()
	})
	if s.flush {
		in.OnMarker(func(weir.Marker) error {
			d.forgetAll()
			return d.report()
		})
	}
	return out.Stream(), repeats.Stream()
}

// placer returns the function that puts a tuple on the horizon's scale, and explains the scale.
func placer[T any](op *weir.Operator, h horizon, tuples *int64) func(T) (int64, error) {
	if h.scale == countScale {
		return func(T) (int64, error) { return *tuples, nil }
	}
	caveat(op, weir.NoteUnbounded, "it holds every key within its horizon, however many they are; WithinCount limits them")
	if h.scale == wallClockScale {
		caveat(op, weir.NoteNotRepeatable, "what counts as a duplicate depends on the wall clock; WithinDelta on a timestamp does not")
		return func(T) (int64, error) { return op.Now().UnixNano(), nil }
	}
	attribute, ok := h.attribute.(func(T) (int64, error))
	if !ok {
		op.Refuse("in", errors.New("the attribute of WithinDelta does not take a "+reflect.TypeFor[T]().String()))
	}
	return attribute
}
