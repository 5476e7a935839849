package pipefile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
)

func joinKinds() []kind {
	keySetting := optional("key", listOf(column()), "The columns whose text must be equal on both sides.")
	side := section("join side",
		required("window", windowForm(), "A sliding window, as in `sliding, count(100)`."),
		optional("key", listOf(column()), "This side's key, where its names differ."),
		optional("by", listOf(column()), "Gives each value a window of its own. It plays no part in matching."),
		optional("outer", boolean(), "Also send this side's rows that never matched."),
	)
	meeting := []setting{
		inputsSetting(),
		optional("by", listOf(column()), "Only rows with the same key meet."),
		bufferSetting("Rows held for an input before it waits."),
	}
	return []kind{
		{name: "join", help: "Pairs each row with those in the other side's window. A pair's columns are named `left.x` and `right.x`.",
			ports: "left, right → out, and if `unmatched` is `apart`, unmatchedLeft, unmatchedRight", pinned: []string{"key", "left", "right"}, build: buildJoin,
			settings: append([]setting{
				required("left", side, "The left input."), required("right", side, "The right input."), keySetting,
				optional("where", condition(), "What a pair must also match."),
				optional("unmatched", oneOf("joined", "apart"), "Whether an outer side's unmatched rows leave on `out` or, unchanged, on their own port.").or("joined"),
			}, shaping()...)},
		{name: "interval-join", help: "Pairs rows that are close in event time. A pair's columns are named `left.x` and `right.x`.",
			ports: "left, right → out, unmatchedLeft, unmatchedRight, lateLeft, lateRight", pinned: []string{"key", "right-key"}, build: buildIntervalJoin,
			settings: append([]setting{
				keySetting,
				optional("right-key", listOf(column()), "The right side's key, where its names differ."),
				optional("from", signedDuration(), "The least time from the left row to the right one.").or("0s"),
				required("to", signedDuration(), "The greatest such time."),
			}, shaping()...)},
		{name: "barrier", help: "Combines the k-th rows of all inputs into one, with columns named `in0.x`, `in1.x` and so on.",
			ports: "in0, in1, … → out", pinned: []string{"by"}, build: buildBarrier, settings: slices.Concat(meeting, shaping())},
		{name: "pair", help: "Sends the k-th rows of all inputs one after another, and then a window marker.",
			ports: "in0, in1, … → out", pinned: []string{"by"}, build: buildPair, settings: meeting},
	}
}

func inputsSetting() setting {
	return optional("inputs", between(1, mostPorts), "How many inputs.").or("2")
}

// numberedInputs returns the names of the inputs that [inputsSetting] asks for.
func (s *step) numberedInputs() []string {
	names := make([]string, cmp.Or(s.int("inputs"), 2))
	for i := range names {
		names[i] = "in" + strconv.Itoa(i)
	}
	return names
}

func streams[T any](s *step, inputs []string) []weir.Stream[T] {
	all := make([]weir.Stream[T], len(inputs))
	for i := range all {
		all[i] = input[T](s)
	}
	return all
}

func bufferSetting(help string) setting { return optional("buffer", atLeast(1), help) }

func (s *step) bufferOptions() []ops.BufferOption {
	if !s.has("buffer") {
		return nil
	}
	return []ops.BufferOption{ops.BufferSize(s.int("buffer"))}
}

func (s *step) requireSameLength(left, right value) {
	s.require(len(left.parts) == len(right.parts) || left.wrong, right, "the keys of the two sides must list as many columns")
}

// yieldsSides declares that a join's side outputs carry the rows of their inputs.
func (s *step) yieldsSides() {
	for _, prefix := range []string{"unmatched", "late"} {
		s.yields(prefix+"Left", s.from("left"))
		s.yields(prefix+"Right", s.from("right"))
	}
}

func (s *step) joinSide(name string) (ops.JoinSide[key, row], value) {
	v, equal := s.get(name), s.get("key")
	if v.has("key") {
		equal = v.get("key")
	}
	keyed, spec := s.rowWindow(v, name, window.Sliding(window.Count(1), window.Count(1)))
	side := ops.Side(keyed, spec, s.keyOf(equal, s.from(name)))
	if v.bool("outer") {
		side = side.Outer()
	}
	return side, equal
}

func buildJoin(s *step) {
	left, leftKey := s.joinSide("left")
	right, rightKey := s.joinSide("right")
	s.requireSameLength(leftKey, rightKey)
	var match func(a, b row) bool
	if s.has("where") {
		candidates, in := s.merging("left", "right")
		where := s.condition(s.get("where"), in)
		match = func(a, b row) bool { return where(candidates.merge(a, b)) }
	}
	var pairs weir.Stream[ops.Joined[row, row]]
	if s.string("unmatched") == "apart" {
		s.require(s.get("left").bool("outer") || s.get("right").bool("outer"), s.get("unmatched"), "an inner join has no unmatched rows; give a side outer: true")
		pairs, _, _ = ops.JoinApart(left, right, match)
	} else {
		pairs = ops.Join(left, right, match)
	}
	s.main(pairs.Operator())
	m, in := s.merging("left", "right")
	shape, out := s.reshape(s.value, in)
	s.after("out", "rows", ops.Map(pairs, func(pair ops.Joined[row, row]) row { return shape(m.merge(pair.Left, pair.Right)) }).Operator())
	s.yields("out", out)
	s.yieldsSides()
}

func buildIntervalJoin(s *step) {
	rightKey := firstGiven(s.value, "right-key", "key")
	s.requireSameLength(s.get("key"), rightKey)
	m, in := s.merging("left", "right")
	shape, out := s.reshape(s.value, in)
	s.main(ops.IntervalJoin(s.keyed(s.get("key"), "left"), s.keyed(rightKey, "right"), s.duration("from"), s.duration("to"),
		func(a, b row) row { return shape(m.merge(a, b)) }).Matches.Operator())
	s.yields("out", out)
	s.yieldsSides()
}

func (s *step) keyedInputs(inputs []string) []ops.Keyed[key, row] {
	keyed := make([]ops.Keyed[key, row], len(inputs))
	for i, name := range inputs {
		keyed[i] = s.keyed(s.get("by"), name)
	}
	return keyed
}

func buildBarrier(s *step) {
	inputs := s.numberedInputs()
	m, in := s.merging(inputs...)
	shape, out := s.reshape(s.value, in)
	combine := func(rows []row) row { return shape(m.merge(rows...)) }
	if s.yields("out", out); s.has("by") {
		s.main(ops.BarrierBy(s.keyedInputs(inputs), combine, s.bufferOptions()...).Operator())
	} else {
		s.main(ops.Barrier(streams[row](s, inputs), combine, s.bufferOptions()...).Operator())
	}
}

func buildPair(s *step) {
	inputs := s.numberedInputs()
	if s.yields("out", s.from(inputs...)); s.has("by") {
		s.main(ops.PairBy(s.keyedInputs(inputs), s.bufferOptions()...).Operator())
	} else {
		s.main(ops.Pair(streams[row](s, inputs), s.bufferOptions()...).Operator())
	}
}

// isLookupByJoin reports whether the step is a join of which one side keeps no rows.
func (s *step) isLookupByJoin() bool {
	keepsNone := func(side string) bool {
		return strings.HasPrefix(as[window.Spec](s.get(side).get("window").get("spl")).String(), "sliding, count(0)")
	}
	return s.kind.name == "join" && (keepsNone("left") || keepsNone("right"))
}
