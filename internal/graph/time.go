package graph

import (
	"fmt"
	"slices"
)

// carriesTime reports whether the connection counts toward its consumer's watermark.
func (c *Connection) carriesTime() bool {
	return c.From.Outlet.Timed && !c.To.Inlet.Control && !c.ClosesCycle
}

// spreadEventTime finds the event-time graph, and checks the inputs that need to be in it.
func (g *Graph) spreadEventTime() {
	for changed := true; changed; {
		changed = false
		for _, op := range g.Operators {
			timed, lag := op.startsEventTime, op.Lag
			if from := op.Continues; from != nil {
				timed, lag = from.Node.Timed, from.Lag
			}
			for _, c := range g.Connections {
				if c.To.Op == op && !op.startsEventTime && c.carriesTime() {
					timed, lag = true, max(lag, c.From.Op.Lag)
				}
			}
			changed = changed || timed != op.Node.Timed || lag != op.Lag
			op.Node.Timed, op.Lag = timed, lag
			for _, out := range op.Outputs {
				out.Outlet.Timed = timed && !out.Outlet.Errors
			}
		}
	}
	for _, op := range g.Operators {
		if op.NeedsWatermarks && (!op.Node.Timed || op.startsEventTime) {
			g.fault(op, "", "no-event-time", "its timers or expiry are in event time, but no watermark reaches it; add EventTime before it")
		}
		for _, in := range op.Inputs {
			if !in.NeedsTimes {
				continue
			}
			if c := g.findUntimed(in, map[*Input]bool{}); c != nil {
				g.fault(op, in.Name, "no-event-time", "it needs event time, which the tuples from %s do not have; %s", address(&g.usersOutput(c).Port), timeAdvice(c))
			}
		}
	}
}

// findUntimed returns a connection by which tuples without event time reach the input, if there is one.
func (g *Graph) findUntimed(in *Input, seen map[*Input]bool) *Connection {
	seen[in] = true
	for _, c := range g.Into(in) {
		if !c.From.Outlet.Timed {
			return c
		}
		for _, upstream := range c.From.DataInputs() {
			if !seen[upstream] && !c.From.Op.startsEventTime {
				if untimed := g.findUntimed(upstream, seen); untimed != nil {
					return untimed
				}
			}
		}
	}
	return nil
}

// usersOutput returns where a connection starts, or what is before that if it is a stage that the library has put in.
func (g *Graph) usersOutput(c *Connection) *Output {
	if op := c.From.Op; op.Node.Kind == "catchUp" && len(g.Into(op.Inputs[0])) > 0 {
		return g.Into(op.Inputs[0])[0].From
	}
	return c.From
}

// timeAdvice tells a stream that lacks its times from what may be a table: the one side of a join that has none.
func timeAdvice(untimed *Connection) string {
	join := untimed.To.Op.Outermost()
	if slices.Contains([]string{"join", "intervalJoin", "runningJoin", "runningLeftJoin"}, join.Node.Kind) && untimed.To.Op.Node.Timed {
		return fmt.Sprintf("if they are a table, use a Lookup in place of the join %q, and otherwise add EventTime after it", join.Node.Name)
	}
	return "add EventTime after it"
}
