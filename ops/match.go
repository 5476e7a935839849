package ops

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/nearest"
	"github.com/weir/weir/internal/pattern"
)

// Pattern describes a run of a key's tuples. Its functions run on several goroutines at once.
type Pattern[T any] struct {
	// Text is a regular expression over names, such as "small{3,} big". It has sequences,
	// groups, "|", and the counts "?", "*", "+" and "{n,m}", which a further "?" makes reluctant.
	Text string
	// Within is required: the last tuple of a match is less than this after its first.
	Within time.Duration
	// Define says which tuples fit a name. A name that is in neither map fits every tuple.
	Define map[string]func(T) bool
	// Relate is Define for a name that depends on the tuples matched so far, which are valid during the call.
	// With it the work is no longer linear, and a key with more than 10,000 partial matches fails the run.
	// A panic fails the newest tuple. With [weir.ErrBadTuple], one in the test of an older tuple fails the first of that partial match instead.
	Relate map[string]func(tuple T, before []NamedTuple[T]) bool
	// Gaps ignores the tuples that fit no name. Otherwise such a tuple ends every partial match.
	Gaps bool
}

// NamedTuple is a tuple with the name that it has in a match.
type NamedTuple[T any] struct {
	Name  string `json:"name"`
	Tuple T      `json:"tuple"`
}

// Found is a match, or a partial match that ran out of time.
type Found[K comparable, T any] struct {
	Key K `json:"key"`
	// Start and End are the times of its first and last tuple.
	Start    time.Time       `json:"start"`
	End      time.Time       `json:"end"`
	Tuples   []NamedTuple[T] `json:"tuples"`
	TimedOut bool            `json:"timed_out,omitzero"`
}

// Matched holds the outputs of [Match].
type Matched[K comparable, T any] struct {
	// Matches is the port "out". A match leaves as soon as no later tuple can change it.
	Matches weir.Stream[Found[K, T]]
	// Timeouts has a partial match for each tuple from which one was still open when its time, or the input, ran out.
	Timeouts weir.Stream[Found[K, T]]
	// Late has the tuples that came behind the watermark.
	Late weir.Stream[T]
}

// Match finds a pattern in each key's tuples, in the order of [InOrder]. As in SQL, the match that starts
// first wins, and of those the one that a backtracking matcher finds first. The search goes on after its last tuple.
func Match[K comparable, T any](input Keyed[K, T], p Pattern[T]) Matched[K, T] {
	op, in, late := inKeyOrder(input, "match")
	op.Require(p.Within > 0, "a pattern needs Within, above zero")
	m := &matcher[K, T]{Pattern: p, op: op, open: keyedop.NewPart[K, openMatch[T]](declared(op), "tuples"), ignored: op.DropCounter("in no match")}
	if err := m.compile(); err != nil {
		op.Refuse("", fmt.Errorf("the pattern %.200q: %w", p.Text, err))
	}
	op.Persist("pattern", pinned(fmt.Sprintf("the pattern %q within %v, gaps %t", p.Text, p.Within, p.Gaps)))
	m.open.Schedule(keyedop.InEventTime, keyedop.Expiry[K, openMatch[T]]{Handler: m.onDeadline})
	out := weir.NewOutput[Found[K, T]](op, "out", weir.Free)
	m.timeouts = newSideOutput[Found[K, T]](op, "timeouts", weir.Free, "timed out")
	divert(op, func(found Found[K, T], time int64) bool {
		if found.TimedOut {
			m.timeouts.SubmitAt(found, time)
		}
		return found.TimedOut
	})
	m.shards = weir.ShardByKey(in, out, input.key, m.onTuple)
	return Matched[K, T]{out.Stream(), m.timeouts.Stream(), late}
}

func (m *matcher[K, T]) compile() (err error) {
	if m.program, err = pattern.Compile(m.Text); err != nil {
		return err
	}
	names := m.program.Names
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(m.Define)), slices.Sorted(maps.Keys(m.Relate))) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("it does not use the name %q, which is defined%s", name, nearest.Hint(name, names))
		}
		if (m.Define[name] == nil) == (m.Relate[name] == nil) {
			return fmt.Errorf("the name %q needs one function, in Define or in Relate", name)
		}
	}
	for _, name := range names {
		m.plain, m.related = append(m.plain, m.Define[name]), append(m.related, m.Relate[name])
	}
	return nil
}
