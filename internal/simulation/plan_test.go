package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	_ "time/tzdata" // the zones must not depend on the machine
)

// A plan is a random pipeline and its input, in terms that owe nothing to the product.
type plan struct {
	seed   uint64
	unit   time.Duration
	splits int
	script []entry
	source *stage
	stages []*stage
	// wallClock says that some window reads the wall clock.
	wallClock bool
	// needsRuns asks for long batches without markers, in which a last-n window finds runs.
	needsRuns bool
}

type entryKind uint8

const (
	tupleEntry entryKind = iota
	markerEntry
	splitEndEntry
	// secondEntry moves the wall clock by one second.
	secondEntry
	watermarkEntry
)

// An entry is one item of the input, or of a stream in the model.
type entry struct {
	kind  entryKind
	split int
	tuple event
	time  int64
}

type stageKind string

const (
	sourceStage    stageKind = "source"
	mapStage       stageKind = "map"
	filterStage    stageKind = "filter"
	flatMapStage   stageKind = "flatMap"
	punctorStage   stageKind = "punctor"
	eventTimeStage stageKind = "eventTime"
	witnessStage   stageKind = "witness"
	sinkStage      stageKind = "sink"
	intervalStage  stageKind = "interval"
	calendarStage  stageKind = "calendar"
	sessionStage   stageKind = "session"
	tumblingStage  stageKind = "tumbling"
	slidingStage   stageKind = "sliding"
)

// A rule is a window policy or a partition limit. Its size is a count, a
// number of the plan's units, or seconds of the wall clock.
type rule struct {
	by   string
	size int64
}

// A stage is one operator. All of next read its output.
type stage struct {
	name        string
	kind        stageKind
	salt        uint64
	poisonEvery [3]uint64 // by site; zero for never
	next        []*stage
	// timed says that the event times of its input are repeatable. Those of a tick's results are not.
	timed bool
	// commits makes the stage's sinks publish on commit instead of rolling back.
	commits bool

	lag, minimumGap int64 // a negative lag lasts until the end
	windowPlan
}

type windowPlan struct {
	keys                        int // zero: not partitioned
	size, step, offset, discard int64
	calendarUnit                string
	zone                        *time.Location
	evict, trigger, limit       rule
	// grouped runs the window through AggregateGroups, with one group.
	grouped, dropBehind, dropAtEnd, incomplete, fireEvicted, readsLate bool
	// collects and custom add aggregates that take other paths than the plain ones.
	collects, custom bool
	// lastN fires on every tuple, with aggregates that let a key's tuples be taken as one run.
	lastN bool
}

func (s *stage) followsEventTime() bool {
	return s.kind == intervalStage || s.kind == calendarStage || s.kind == sessionStage
}

func (s *stage) ticks() bool {
	return s.kind == tumblingStage && s.evict.by == "time" || s.trigger.by == "time"
}

func (s *stage) canFail() bool { return s.poisonEvery != [3]uint64{} }

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(low, high int64) int64 { return low + d.Int64N(high-low+1) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

type planner struct {
	*plan
	dice
}

func newPlan(seed uint64) *plan {
	p := planner{&plan{seed: seed}, newDice(seed, 1)}
	p.unit = pick(p.dice, time.Second, time.Second, 5*time.Hour, 40*time.Hour, 170*time.Hour)
	p.splits = pick(p.dice, 1, 1, 2, 3)
	p.source = p.add(nil, sourceStage)
	clock := p.add(p.stateless(p.source), eventTimeStage)
	clock.lag, clock.minimumGap, clock.timed = pick[int64](p.dice, 0, 0, 1, 3, 8, -1), pick[int64](p.dice, 0, 0, 0, 3), true
	trunk := p.stateless(clock)
	for range pick(p.dice, 1, 1, 1, 1, 2) {
		last := p.stateless(p.window(trunk))
		if p.oneIn(3) {
			if p.oneIn(2) {
				p.add(last, sinkStage)
			}
			last = p.window(last)
		}
		p.add(p.add(last, witnessStage), sinkStage)
	}
	p.writeScript()
	return p.plan
}

func (p planner) add(after *stage, kind stageKind) *stage {
	s := &stage{name: fmt.Sprint(kind, len(p.stages)), kind: kind, salt: p.Uint64(), commits: p.oneIn(3)}
	if p.stages = append(p.stages, s); after != nil {
		after.next, s.timed = append(after.next, s), after.timed && !after.ticks()
	}
	if kind != sourceStage && kind != sinkStage && kind != witnessStage && p.oneIn(12) {
		s.poisonEvery[inFunction] = 25
	}
	return s
}

func (p planner) stateless(last *stage) *stage {
	for range pick(p.dice, 0, 0, 0, 0, 1, 1, 2) {
		last = p.add(last, pick(p.dice, mapStage, filterStage, flatMapStage, punctorStage))
	}
	return last
}

func (p planner) window(after *stage) *stage {
	kinds := []stageKind{tumblingStage, tumblingStage, slidingStage, slidingStage, slidingStage}
	if after.timed && !after.ticks() {
		kinds = append(kinds, intervalStage, intervalStage, intervalStage, sessionStage, sessionStage)
		if p.unit > time.Hour {
			kinds = append(kinds, calendarStage, calendarStage)
		}
	}
	s := p.add(after, pick(p.dice, kinds...))
	s.keys, s.collects, s.custom = pick(p.dice, 0, 2, 5, 40), p.oneIn(3), p.oneIn(3)
	if s.grouped = s.kind != sessionStage && s.keys > 0 && p.oneIn(4); !s.grouped {
		s.poisonEvery[inValue] = pick[uint64](p.dice, 0, 0, 0, 0, 0, 20)
	}
	if s.keys == 0 {
		s.poisonEvery[inFunction] = 0 // it has no key function
	}
	s.poisonEvery[inResult] = pick[uint64](p.dice, 0, 0, 0, 15)
	switch {
	case s.followsEventTime():
		p.eventTimeWindow(s)
	case s.kind == slidingStage && !s.grouped && p.oneIn(3):
		p.lastNWindow(s)
	default:
		p.policyWindow(s)
	}
	return s
}

func (p planner) lastNWindow(s *stage) {
	s.evict, s.trigger, s.incomplete = rule{"count", pick(p.dice, p.between(1, 5), p.between(6, 40))}, rule{"count", 1}, p.oneIn(2)
	s.lastN, s.collects, s.custom, s.poisonEvery[inResult] = true, false, false, 0
	p.needsRuns = true
}

func (p planner) eventTimeWindow(s *stage) {
	s.dropBehind, s.readsLate = p.oneIn(4), !p.oneIn(4)
	s.size = p.between(1, 9)
	if s.kind == sessionStage {
		return
	}
	s.discard = pick(p.dice, 0, 0, p.between(1, 9))
	if s.kind == intervalStage {
		s.step, s.offset = pick(p.dice, s.size, p.between(1, 11)), pick(p.dice, 0, p.between(-12, 12))
		return
	}
	s.size, s.calendarUnit = p.between(1, 3), "day"
	s.step = pick(p.dice, s.size, p.between(1, 3))
	if p.unit > 24*time.Hour {
		s.calendarUnit = pick(p.dice, "week", "month")
	}
	var err error
	if s.zone, err = time.LoadLocation(pick(p.dice, "UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe")); err != nil {
		panic(err)
	}
}

func (p planner) policyWindow(s *stage) {
	policy := func(kinds ...string) rule {
		r := rule{by: pick(p.dice, kinds...)}
		r.size = map[string]int64{"count": p.between(1, 5), "delta": p.between(0, 7), "time": p.between(1, 3)}[r.by]
		return r
	}
	if s.keys > 0 && p.oneIn(2) {
		s.limit = pick(p.dice, rule{"partitions", p.between(1, 4)}, rule{"tuples", p.between(1, 9)}, rule{"age", p.between(1, 2)})
	}
	if s.kind == tumblingStage {
		s.evict = policy("count", "delta", "time", "punct")
		s.dropAtEnd, s.fireEvicted = p.oneIn(4), s.limit.by != "" && p.oneIn(2)
	} else {
		s.evict, s.trigger, s.incomplete = policy("count", "delta", "time"), policy("count", "delta", "time"), p.oneIn(2)
	}
	p.wallClock = p.wallClock || s.evict.by == "time" || s.trigger.by == "time" || s.limit.by == "age"
}

// writeScript interleaves the splits, each of which runs forward with some disorder.
func (p planner) writeScript() {
	length := p.IntN(60)
	markerEvery := 12
	if p.needsRuns {
		length, markerEvery = p.IntN(100), 60
	}
	if p.oneIn(1000) {
		length = 1500 // more than a batch, and more than a split's turn
	}
	// Either across the epoch, or across a change to summer time.
	base := pick(p.dice, -20, time.Date(2019, 3, 8, 0, 0, 0, 0, time.UTC).UnixNano()/int64(p.unit))
	disorder, open, newest := pick[int64](p.dice, 0, 3, 12), make([]int, p.splits), make([]int64, p.splits)
	for i := range open {
		open[i] = i
	}
	for i := range length {
		place := p.IntN(len(open))
		split := open[place]
		newest[split] += pick[int64](p.dice, 0, 0, 1, 1, 2, p.between(0, 9))
		p.script = append(p.script, entry{split: split, tuple: event{
			ID: uint64(i + 1), Key: p.IntN(40), At: base + newest[split] - pick(p.dice, 0, p.between(0, disorder)),
			Value: p.between(-50, 50), Weight: float64(p.between(-400, 400)) / 8,
		}})
		switch {
		case p.oneIn(markerEvery):
			p.script = append(p.script, entry{kind: markerEntry, split: split})
		case len(open) > 1 && p.oneIn(length):
			p.script = append(p.script, entry{kind: splitEndEntry, split: split})
			open = append(open[:place], open[place+1:]...)
		case p.wallClock && p.IntN(length) < 3:
			for range pick(p.dice, 1, 1, 1, 3) {
				p.script = append(p.script, entry{kind: secondEntry})
			}
		}
	}
}

func (p *plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d entries in %d splits, unit %v\n", len(p.script), p.splits, p.unit)
	var describe func(s *stage, depth int)
	describe = func(s *stage, depth int) {
		fmt.Fprintf(&text, "%*s%s, poison %v", 2*depth, "", s.name, s.poisonEvery)
		if s.kind == eventTimeStage {
			fmt.Fprintf(&text, ", lag %d, minimum gap %d", s.lag, s.minimumGap)
		} else if s.windowPlan != (windowPlan{}) {
			fmt.Fprintf(&text, ", %+v in %v", s.windowPlan, s.zone)
		}
		text.WriteByte('\n')
		for _, next := range s.next {
			describe(next, depth+1)
		}
	}
	describe(p.source, 0)
	return text.String()
}
