package pattern

import (
	"fmt"
	"slices"
)

const mostInstructions = 10_000

// Program is a compiled pattern. Many goroutines may use it at once.
type Program struct {
	// Names are in the order of their first use, which gives each its number.
	Names []string
	// Opening has a bit for each name that a match can begin with.
	Opening uint64

	code  []instruction
	start []thread
}

// instruction takes a row that fits a name and goes on at next. A fork goes on at next and, less gladly, at other.
type instruction struct{ name, next, other int32 }

// Names that are not those of the pattern. The first instruction is the one that accepts.
const fork, accept = -1, -2

// Compile reads a pattern. Its error does not repeat the text.
func Compile(text string) (*Program, error) {
	tree, names, err := Parse(text)
	if err != nil {
		return nil, err
	}
	p := &Program{Names: names, code: []instruction{{name: accept}}}
	entry := p.compile(tree, 0)
	if len(p.code) > mostInstructions {
		return nil, fmt.Errorf("with its counts written out it has more than %d parts", mostInstructions)
	}
	first := frontier{program: p}
	first.add(thread{at: entry})
	for _, t := range first.threads {
		p.Opening |= 1 << p.code[t.at].name
	}
	p.start = first.threads
	return p, nil
}

func (p *Program) emit(i instruction) int32 {
	p.code = append(p.code, i)
	return int32(len(p.code) - 1)
}

// compile returns the entry of code that matches a node and goes on at next.
func (p *Program) compile(n *Node, next int32) int32 {
	if len(p.code) > mostInstructions {
		return next
	}
	switch last := len(n.Parts) - 1; n.Kind {
	case Sequence:
		for i := last; i >= 0; i-- {
			next = p.compile(n.Parts[i], next)
		}
		return next
	case Choice:
		entry := p.compile(n.Parts[last], next)
		for i := last - 1; i >= 0; i-- {
			entry = p.emit(instruction{fork, p.compile(n.Parts[i], next), entry})
		}
		return entry
	case Repeat:
		return p.compileRepeat(n, next)
	default:
		return p.emit(instruction{name: int32(n.Name), next: next})
	}
}

func (p *Program) compileRepeat(n *Node, next int32) int32 {
	choose := func(again int32) instruction {
		if n.Reluctant {
			return instruction{fork, next, again}
		}
		return instruction{fork, again, next}
	}
	entry, required := next, n.Least
	if n.Most == unbounded {
		loop := p.emit(instruction{})
		entry = p.compile(n.Parts[0], loop)
		p.code[loop] = choose(entry)
		if required == 0 {
			entry = p.emit(choose(entry))
		}
		required--
	}
	for i := n.Least; i < n.Most && len(p.code) <= mostInstructions; i++ {
		entry = p.emit(choose(p.compile(n.Parts[0], entry)))
	}
	for ; required > 0 && len(p.code) <= mostInstructions; required-- {
		entry = p.compile(n.Parts[0], entry)
	}
	return entry
}

// Step is one row of a match or a partial match, and through Before all that precede it.
type Step struct {
	// Row counts from the match's first.
	Row, Name int
	Before    *Step
}

// thread is a partial match that waits at an instruction. Its path is nil unless the rows' names are being kept.
type thread struct {
	at   int32
	path *Step
}

// frontier lists the threads after a row, in the order in which a backtracking matcher would try them.
type frontier struct {
	program *Program
	threads []thread
	// accepted says that a thread has reached the end, with the path of winner. No later one can beat it.
	accepted bool
	winner   *Step

	// few has the threads that have been added, until they are so many that seen takes over.
	few  []thread
	seen map[thread]bool
}

func (f *frontier) add(t thread) {
	if f.accepted || !f.isNew(t) {
		return
	}
	switch i := f.program.code[t.at]; i.name {
	case accept:
		f.accepted, f.winner = true, t.path
	case fork:
		f.add(thread{i.next, t.path})
		f.add(thread{i.other, t.path})
	default:
		f.threads = append(f.threads, t)
	}
}

func (f *frontier) isNew(t thread) bool {
	const few = 16
	if slices.Contains(f.few, t) || f.seen[t] {
		return false
	}
	switch {
	case len(f.few) < few:
		f.few = append(f.few, t)
	case f.seen == nil:
		f.seen = map[thread]bool{t: true}
	default:
		f.seen[t] = true
	}
	return true
}
