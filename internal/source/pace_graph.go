package source

import (
	"slices"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/punctuation"
)

func newPacer(out *graph.Output, fed bool) *pacer {
	op := out.Op
	p := graph.Attach(op, func() *pacer {
		return &pacer{out: out.Outlet, node: op.Node, fed: fed, wake: make(chan struct{}, 1), awaited: punctuation.BeginningOfTime}
	})
	op.Connected = func(g *graph.Graph) {
		if !p.placed {
			formConvoys(g)
		}
	}
	return p
}

// formConvoys puts sources together whose watermarks reach one operator that waits for them.
func formConvoys(g *graph.Graph) {
	feeds := map[*graph.Operator][]*graph.Connection{}
	for _, c := range g.Connections {
		feeds[c.To.Op] = append(feeds[c.To.Op], c)
	}
	for _, op := range g.Operators {
		if len(op.Node.Hooks.Watermark) > 0 {
			meetAt(op, feeds)
		}
	}
	for _, op := range g.Operators {
		if len(op.Inputs) > 1 && slices.ContainsFunc(op.Inputs, func(in *graph.Input) bool { return in.Inlet.Pausable }) {
			disband(attachedTo[pacer](upstream(op, feeds, func(*graph.Connection) bool { return true })))
		}
	}
	for _, op := range g.Operators {
		if p := graph.Attached[pacer](op); p != nil {
			p.place(op, g)
		}
	}
}

func meetAt(op *graph.Operator, feeds map[*graph.Operator][]*graph.Connection) {
	carriesData := func(c *graph.Connection) bool { return !c.To.Inlet.Control && !c.ClosesCycle }
	carriesTime := func(c *graph.Connection) bool {
		return carriesData(c) && c.From.Outlet.Timed && graph.Attached[stamper](c.To.Op) == nil
	}
	stampers := slices.DeleteFunc(attachedTo[stamper](upstream(op, feeds, carriesTime)), (*stamper).untilEnd)
	if len(stampers) < 2 {
		return
	}
	joined := &convoy{}
	for _, in := range op.Inputs {
		joined.meetings = append(joined.meetings, in.Inlet)
	}
	for _, s := range stampers {
		for _, p := range attachedTo[pacer](upstream(s.op, feeds, carriesData)) {
			if !slices.Contains(p.stampers, s.op.Node) {
				p.stampers = append(p.stampers, s.op.Node)
			}
			joined.admit(p)
		}
	}
}

// admit adds a source, with the convoy that it is in.
func (c *convoy) admit(p *pacer) {
	other := p.convoy
	if other == c {
		return
	}
	if other == nil {
		other = &convoy{members: []*pacer{p}}
	}
	c.members, c.meetings = append(c.members, other.members...), append(c.meetings, other.meetings...)
	for _, member := range other.members {
		member.convoy = c
	}
}

// disband takes sources out of a convoy that they share. They feed a gate or a barrier, where one may wait for another.
func disband(sources []*pacer) {
	count := map[*convoy]int{}
	for _, p := range sources {
		count[p.convoy]++
	}
	for _, p := range sources {
		if c := p.convoy; c != nil && count[c] > 1 {
			c.members, p.convoy = slices.DeleteFunc(c.members, func(member *pacer) bool { return member == p }), nil
		}
	}
}

// place adds the hooks of a source that has others to keep pace with.
func (p *pacer) place(op *graph.Operator, g *graph.Graph) {
	p.placed = true
	c := p.convoy
	if c == nil || len(c.members) < 2 {
		p.convoy = nil
		return
	}
	op.OnOpen(p.open)
	for _, s := range attachedTo[stamper](g.Operators) {
		if slices.Contains(p.stampers, s.op.Node) {
			// A watermark may rise after the Read that brought it.
			s.op.OnIdle(func() error {
				c.wakeDue()
				return nil
			})
		}
	}
}

// upstream returns an operator and those that lead to it by the connections that count.
func upstream(op *graph.Operator, feeds map[*graph.Operator][]*graph.Connection, counts func(*graph.Connection) bool) []*graph.Operator {
	found := []*graph.Operator{op}
	for i := 0; i < len(found); i++ {
		for _, c := range feeds[found[i]] {
			if counts(c) && !slices.Contains(found, c.From.Op) {
				found = append(found, c.From.Op)
			}
		}
	}
	return found
}

func attachedTo[T any](operators []*graph.Operator) (found []*T) {
	for _, op := range operators {
		if attached := graph.Attached[T](op); attached != nil {
			found = append(found, attached)
		}
	}
	return found
}
