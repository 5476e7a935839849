package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/pattern"
	"github.com/weir/weir/punctuation"
)

type matcher[K comparable, T any] struct {
	Pattern[T]
	op      *weir.Operator
	program *pattern.Program
	// plain and related have each name's function, or nil.
	plain   []func(T) bool
	related []func(T, []NamedTuple[T]) bool

	// open falls due when the attempt from its first tuple runs out of time.
	open     *keyedop.Part[K, openMatch[T]]
	shards   *weir.Sharded[K, Found[K, T]]
	timeouts sideOutput[Found[K, T]]
	ignored  weir.Counter
}

// openMatch has a key's tuples from the first that a match can still begin with.
type openMatch[T any] struct {
	Tuples []candidate[T]
	// Progress only saves reading the tuples again.
	Progress *matchProgress[T] `msgpack:"-"`
}

type candidate[T any] struct {
	Tuple T
	Time  int64
	// Fits has a bit for each name that it fits whatever came before.
	Fits uint64
}

// matchProgress implements [pattern.Rows].
type matchProgress[T any] struct {
	pattern.Search
	// torn says that a handler failed while it changed the search.
	torn bool

	tuples  []candidate[T]
	names   []string
	related []func(T, []NamedTuple[T]) bool
	gaps    bool
	// tested is the row that a related name was last asked about.
	tested int
	before []NamedTuple[T] // scratch
}

func (p *matchProgress[T]) Fits(row, name int, path *pattern.Step) bool {
	relate := p.related[name]
	if relate == nil {
		return p.tuples[row].Fits>>name&1 != 0
	}
	p.tested, p.before = row, p.appendPath(p.before[:0], path)
	return relate(p.tuples[row].Tuple, p.before)
}

// advance is [pattern.Search.Advance] with a panic as its error.
func (p *matchProgress[T]) advance(program *pattern.Program, count int, related bool) (open bool, err error) {
	defer panics.Into(&err)
	return p.Advance(program, p, count, related)
}

func (p *matchProgress[T]) Ignores(row int, path *pattern.Step) bool {
	for name := 0; p.gaps && name < len(p.names); name++ {
		if p.Fits(row, name, path) {
			return false
		}
	}
	return p.gaps
}

func (p *matchProgress[T]) appendPath(dst []NamedTuple[T], last *pattern.Step) []NamedTuple[T] {
	for step := last; step != nil; step = step.Before {
		dst = append(dst, NamedTuple[T]{p.names[step.Name], p.tuples[step.Row].Tuple})
	}
	slices.Reverse(dst)
	return dst
}

func (m *matcher[K, T]) onTuple(key K, tuple T) error {
	c := candidate[T]{Tuple: tuple, Time: m.shards.EventTime(key)}
	for name, fits := range m.plain {
		if m.related[name] == nil && (fits == nil || fits(tuple)) {
			c.Fits |= 1 << name
		}
	}
	open, _ := m.open.Get(key)
	if len(m.Relate) == 0 && (m.Gaps && c.Fits == 0 || len(open.Tuples) == 0 && c.Fits&m.program.Opening == 0) {
		m.ignored.Add(1)
		return nil
	}
	open.Tuples = append(open.Tuples, c)
	return m.decide(key, open, c.Time, true)
}

// onDeadline cannot be given up, as the key's tuples have left the state.
func (m *matcher[K, T]) onDeadline(key K, open openMatch[T], due int64) (err error) {
	defer func() {
		if err != nil {
			err = weir.Fatal(err)
		}
	}()
	defer panics.Into(&err)
	if m.op.Watermark() == punctuation.EndOfTime {
		due = punctuation.EndOfTime
	}
	return m.decide(key, open, due, false)
}

// decide gives all that is certain at a time, and keeps the rest. Arrived says that the newest tuple can still be refused.
func (m *matcher[K, T]) decide(key K, open openMatch[T], now int64, arrived bool) error {
	p := open.Progress
	if p == nil || p.torn {
		p = &matchProgress[T]{names: m.program.Names, related: m.related, gaps: m.Gaps}
	}
	p.tuples, p.torn = open.Tuples, true
	unmatched, timedOut, related := 0, 0, len(m.Relate) > 0
	for len(p.tuples) > 0 {
		deadline := min(p.tuples[0].Time, math.MaxInt64-1-int64(m.Within)) + int64(m.Within)
		inTime := sort.Search(len(p.tuples), func(i int) bool { return p.tuples[i].Time >= deadline })
		undecided, err := p.advance(m.program, inTime, related)
		switch {
		case err == nil:
		case errors.Is(err, pattern.ErrTooMany):
			return weir.Fatal(fmt.Errorf("key %v in the pattern %q: %w; define its names more narrowly, or shorten its time", key, m.Text, err))
		case !errors.Is(err, weir.ErrBadTuple), !fault.Retriable(err), arrived && p.tested == len(p.tuples)-1 && !errors.As(err, new(pattern.EarlierRowError)):
			return err
		default: // the attempt would fail every later tuple
			keyedop.GiveUp(m.open, key, p.tuples[0].Tuple, err)
			p.Drop(1)
			p.tuples = p.tuples[1:]
			continue
		}
		if undecided && now < deadline {
			m.open.Put(key, openMatch[T]{p.tuples, p}, deadline)
			break
		}
		done := max(p.Matched(), 1)
		switch {
		case p.Matched() > 0:
			found := m.found(key, p)
			m.shards.Submit(key, found)
			unmatched += done - len(found.Tuples)
		case undecided && m.timeouts.Connected():
			m.shards.Submit(key, m.found(key, p))
		case undecided:
			timedOut++
		default:
			unmatched++
		}
		p.Drop(done)
		p.tuples = p.tuples[done:]
	}
	p.torn = false
	if len(p.tuples) == 0 {
		m.open.Remove(key)
	}
	m.ignored.Add(unmatched)
	m.timeouts.dropped.Add(timedOut)
	return nil
}

func (m *matcher[K, T]) found(key K, p *matchProgress[T]) Found[K, T] {
	last := p.Path(m.program, p, len(m.Relate) > 0)
	return Found[K, T]{key, time.Unix(0, p.tuples[0].Time).UTC(), time.Unix(0, p.tuples[last.Row].Time).UTC(), p.appendPath(nil, last), p.Matched() == 0}
}
