package pattern

import (
	"cmp"
	"fmt"
	"slices"
)

// MostPartial is how many partial matches one key may have at once.
const MostPartial = 10_000

// ErrTooMany says that a search has passed [MostPartial].
var ErrTooMany = fmt.Errorf("it has more than %d partial matches", MostPartial)

// EarlierRowError is the failure of a test that is the fault of a row on the path, and not of the row that was tested.
type EarlierRowError struct{ Err error }

func (e EarlierRowError) Error() string { return e.Err.Error() }
func (e EarlierRowError) Unwrap() error { return e.Err }

// Rows is what a [Search] reads: a key's rows, from the first that a match can still begin with.
type Rows interface {
	// Fits reports whether a row fits a name, after the rows of a path.
	Fits(row, name int, path *Step) bool
	// Ignores reports whether a partial match passes over a row.
	Ignores(row int, path *Step) bool
}

// Search follows the attempt to match from the first row, as later starts count only once that is decided.
// The zero value has read nothing, so a search can always be made again from the rows alone.
type Search struct {
	run *run
	// end is the number of rows in the best match so far, and winner its path.
	end    int
	winner *Step
	// first numbers the first row, and traces has for each row how earlier attempts came to it.
	first  int
	traces [][]trace
}

// run is where an attempt has got to.
type run struct {
	next    int // a row's number
	threads []thread
}

// trace lets an attempt that comes to a row with the same threads as an earlier one
// skip to where that one got. So each start costs little, and the work is linear.
type trace struct {
	threads []thread
	run     *run
}

const mostTraces = 8

// Advance reads the rows up to count, and reports whether further ones could change the outcome.
// Related says that a row's fit depends on the path.
func (s *Search) Advance(p *Program, rows Rows, count int, related bool) (open bool, err error) {
	if s.run == nil {
		s.run = &run{s.first, p.start}
	}
	for r := s.run; len(r.threads) > 0 && r.next-s.first < count; r = s.run {
		row := r.next - s.first
		if !related && s.skip(row) {
			continue
		}
		f := p.step(r.threads, rows, row, related)
		if len(f.threads) > MostPartial {
			return false, ErrTooMany
		}
		r.next, r.threads = r.next+1, f.threads
		if f.accepted {
			s.end, s.winner = row+1, f.winner
		}
	}
	return len(s.run.threads) > 0, nil
}

// skip takes over the run that has been at a row with the same threads, or leaves a trace there.
// That run accepted nothing further on, or the row would have gone with its match.
func (s *Search) skip(row int) bool {
	for len(s.traces) <= row {
		s.traces = append(s.traces, nil)
	}
	for _, t := range s.traces[row] {
		if slices.Equal(t.threads, s.run.threads) {
			s.run = t.run
			return true
		}
	}
	if row > 0 && len(s.traces[row]) < mostTraces {
		s.traces[row] = append(s.traces[row], trace{s.run.threads, s.run})
	}
	return false
}

// Matched returns the number of rows up to the last of the best match so far, or zero.
func (s *Search) Matched() int { return s.end }

// Path returns the last step of the best match, or without one of the partial match that is tried first.
func (s *Search) Path(p *Program, rows Rows, related bool) *Step {
	switch {
	case related && s.end > 0:
		return s.winner
	case related:
		return s.run.threads[0].path
	}
	f := frontier{threads: p.start}
	for row := range cmp.Or(s.end, s.run.next-s.first) {
		// Of the threads at one instruction only the first can win, whatever their paths.
		f = p.step(firstAtEach(f.threads), rows, row, true)
	}
	if s.end > 0 {
		return f.winner
	}
	return f.threads[0].path
}

func firstAtEach(threads []thread) []thread {
	if len(threads) == 1 {
		return threads
	}
	var seen frontier
	return slices.DeleteFunc(slices.Clone(threads), func(t thread) bool { return !seen.isNew(thread{at: t.at}) })
}

// Drop ends the attempt, and lets go of the first rows.
func (s *Search) Drop(rows int) {
	gone := min(rows, len(s.traces))
	clear(s.traces[:gone])
	*s = Search{first: s.first + rows, traces: s.traces[gone:]}
}

func (p *Program) step(threads []thread, rows Rows, row int, keepsPaths bool) frontier {
	f := frontier{program: p}
	var steps []*Step // of one path, whose threads are neighbours
	for _, t := range threads {
		i := p.code[t.at]
		switch name := int(i.name); {
		case f.accepted:
		case rows.Fits(row, name, t.path):
			next := thread{at: i.next}
			if keepsPaths {
				at := slices.IndexFunc(steps, func(s *Step) bool { return s.Name == name && s.Before == t.path })
				if at < 0 {
					steps = append(slices.DeleteFunc(steps, func(s *Step) bool { return s.Before != t.path }), &Step{row, name, t.path})
					at = len(steps) - 1
				}
				next.path = steps[at]
			}
			f.add(next)
		case row > 0 && rows.Ignores(row, t.path):
			f.add(t)
		}
	}
	return f
}
