package pipefile

import (
	"cmp"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

func changeKinds() []kind {
	timing := []setting{
		optional("every", duration(), "The step of event time whose changes are merged. With `0s` each instant is one.").or("1s"),
		optional("ttl", duration(), "Removes a row or a key after so much event time without a further row for it."),
	}
	by, where := optional("by", listOf(column()), "The key."), optional("where", condition(), "Only rows that match count.")
	all := []kind{
		{name: "latest", help: "Keeps each key's row with the greatest event time, as changes.",
			ports: "in → out", pinned: []string{"by", "where"}, build: buildLatest, settings: []setting{by, where}},
		{name: "running", help: "Keeps computed columns for each key, with no window, as changes.",
			ports: "in → out", pinned: []string{"by", "where", "compute"}, upgradable: []string{"compute"}, build: buildRunning, settings: []setting{
				by, where, computeSetting(),
			}},
		{name: "running-top", help: "Keeps each key's best rows, as changes with the column `rank`.",
			ports: "in → out", pinned: []string{"by", "where", "rank", "ties"}, build: buildRunningTop, settings: []setting{
				by, where, required("n", atLeast(1), "How many."), required("rank", column(), "The column whose greatest values win."),
				optional("ties", listOf(column()), "Ties go to the smaller value in these columns, and then to the row that came first, even if it has been replaced since."),
			}},
		{name: "running-join", help: "Pairs rows however far apart in time. Columns are named `left.x` and `right.x`. " +
			"If a pair can be removed, it sends changes with the key `left_row`, `right_row`.",
			ports: "left, right → out", pinned: []string{"key", "right-key"}, build: buildRunningJoin, settings: []setting{
				required("key", listOf(column()), "The columns whose text must be equal on both sides."),
				optional("right-key", listOf(column()), "The right side's key, where its names differ."),
				optional("outer", boolean(), "Also has each left row for as long as it has no partner."),
			}},
	}
	for i := range all {
		all[i].takesChanges, all[i].settings = true, append(all[i].settings, timing...)
	}
	return append(all, kind{name: "changes", help: "Declares that rows are changes, whose column `op` is `insert`, `replace` or `remove`.",
		ports: "in → out", build: buildChanges, settings: []setting{required("by", listOf(column()), "The key of the row that is changed.")}})
}

func (s *step) changeOptions() []ops.ChangeOption {
	s.require(!s.has("ttl") || s.duration("ttl") > s.duration("every"), s.get("ttl"), "ttl must be longer than every")
	return []ops.ChangeOption{ops.TimeToLive(s.duration("ttl"))}
}

func buildChanges(s *step) {
	s.names(s.get("by"), s.from("in"))
	s.uses(s.value, s.from("in"), opColumn)
	s.reads(s.main(ops.Map(s.rows(), checked(value{name: opColumn}, func(r row) (row, error) {
		_, err := opOf(r)
		return r, err
	})).Operator()))
	s.passes()
}

func buildLatest(s *step) {
	rows := changingRows(s, "in", s.keyOf(s.get("by"), s.from("in")), sameRow)
	sendChanges(s, ops.Latest(rows, s.duration("every"), s.changeOptions()...), s.withoutOp("in"), func(_ key, r row) row { return r })
}

func buildRunning(s *step) {
	scope := s.newScope()
	aggregates, keyOf := s.aggregates(scope), s.keyOf(s.get("by"), s.from("in"))
	aggregates.SortOperands()
	extractor, rowOf := expr.NewExtractor[head](aggregates), s.keyedRow(s.computedNames()...)
	tuples := changingRows(s, "in", func(t tuple) key { return t.Head.Key }, func(r row) (tuple, error) {
		t := tuple{Head: head{Key: keyOf(r), Row: row{}.WithOrigin(r.Input(), r.Line())}}
		err := extractor.Extract(scope.Values(r), &t)
		return t, err
	})
	changes := ops.Running(tuples, s.duration("every"), expr.Fold[head](aggregates), s.changeOptions()...)
	sendChanges(s, changes, s.yielded[""], func(k key, values []typesys.Value) row { return rowOf(k, values...) })
	_, keepsAll := s.changeKey("in")
	guardOperands(changes.Operator(), aggregates, keepsAll)
}

func buildRunningTop(s *step) {
	in, rank := s.withoutOp("in"), s.get("rank").text
	s.uses(s.get("rank"), in, rank)
	rows, tie := changingRows(s, "in", s.keyOf(s.get("by"), in), sameRow), s.keyOf(s.get("ties"), in)
	compare := s.newScope().Ranking(rank)
	changes := ops.RunningTop(rows, s.duration("every"), s.int("n"), func(a, b row) int {
		order, err := compare(a.Get(rank), b.Get(rank))
		if err != nil {
			panic(failOn(a, "rank", err)) // b has been ranked before, or is a itself
		}
		if order != 0 {
			return order
		}
		return cmp.Compare(tie(a), tie(b))
	}, s.changeOptions()...)
	sendChanges(s, changes, together(in, exactly("rank")), func(place ops.Place[key], r row) row { return r.With("rank", typesys.IntValue(int64(place.Rank))) })
}

func buildRunningJoin(s *step) {
	rightKey := firstGiven(s.value, "right-key", "key")
	s.requireSameLength(s.get("key"), rightKey)
	join := ops.RunningJoin[key, row, row]
	if s.bool("outer") {
		join = ops.RunningLeftJoin[key, row, row]
	}
	changes := join(changingRows(s, "left", s.keyOf(s.get("key"), s.from("left")), sameRow),
		changingRows(s, "right", s.keyOf(rightKey, s.from("right")), sameRow), s.duration("every"), s.changeOptions()...)
	m, _ := s.merging("left", "right")
	known := together(prefixed("left.", s.withoutOp("left")), prefixed("right.", s.withoutOp("right")))
	if _, removes := s.plan.changeKeyOf(end{step: s.name, port: "out"}); removes {
		sendChanges(s, changes, together(known, exactly(pairColumns...)), func(k ops.PairKey, pair ops.Joined[row, row]) row {
			return m.merge(pair.Left, pair.Right).With(pairColumns[0], typesys.IntValue(k.Left)).With(pairColumns[1], typesys.IntValue(k.Right))
		})
		return
	}
	s.main(changes.Operator())
	s.after("out", "rows", ops.Map(changes, func(c ops.Change[ops.PairKey, ops.Joined[row, row]]) row { return m.merge(c.Value.Left, c.Value.Right) }).Operator())
	s.yields("out", known)
}
