package punctuation

import (
	"slices"
	"strings"
)

// ClosesCycle marks, per connection, those whose removal leaves no cycle. It
// takes the connections into control ports that lie on a cycle, then those that
// lead backwards as seen from the sources. It never marks one that is on no cycle.
func (g Graph) ClosesCycle() []bool {
	closes := make([]bool, len(g.Connections))
	all := g.operatorGraph(func(int) bool { return true })
	component := all.components()
	fed := make([]bool, len(g.Operators))
	for i, c := range g.Connections {
		if g.has(c) {
			closes[i] = g.input(c.input()).Control && component[c.From] == component[c.To]
			fed[c.To] = fed[c.To] || !closes[i]
		}
	}

	rest := g.operatorGraph(func(i int) bool { return !closes[i] })
	seen, onPath := make([]bool, len(rest)), make([]bool, len(rest))
	var visit func(node int)
	visit = func(node int) {
		if seen[node] {
			return
		}
		seen[node], onPath[node] = true, true
		for _, e := range rest[node] {
			closes[e.connection] = onPath[e.to]
			visit(e.to)
		}
		onPath[node] = false
	}
	for node := range rest {
		if !fed[node] {
			visit(node)
		}
	}
	for node := range rest {
		visit(node)
	}
	return closes
}

// feedbackLoops warns of cycles that enter data ports only.
func (g Graph) feedbackLoops() []Finding {
	var findings []Finding
	data := g.operatorGraph(func(i int) bool { return !g.input(g.Connections[i].input()).Control })
	for _, cycle := range data.cycles() {
		last := g.Connections[cycle[len(cycle)-1]]
		findings = append(findings, Finding{
			Code: "feedback-loop", Operator: g.Operators[last.To].Name, Port: g.input(last.input()).Name, Warning: true,
			Problem: "a cycle through data ports only can deadlock when its connections fill: " + g.describe(cycle),
			Remedy:  "close the cycle at a control port",
		})
	}
	return findings
}

// finalCycles warns of outputs whose final marker waits for itself.
func (g Graph) finalCycles() []Finding {
	// Each output is a node; an edge leads to the outputs that wait for it.
	firstOutput := make([]int, len(g.Operators)+1)
	for i, op := range g.Operators {
		firstOutput[i+1] = firstOutput[i] + len(op.Outputs)
	}
	waits := make(digraph, firstOutput[len(g.Operators)])
	for i, c := range g.Connections {
		if !g.has(c) {
			continue
		}
		from := firstOutput[c.From] + c.FromPort
		for j, out := range g.Operators[c.To].Outputs {
			if slices.Contains(out.FinalScope, c.ToPort) {
				waits[from] = append(waits[from], edge{to: firstOutput[c.To] + j, connection: i})
			}
		}
	}
	var findings []Finding
	for _, cycle := range waits.cycles() {
		first := g.Connections[cycle[0]]
		findings = append(findings, Finding{
			Code: "final-cycle", Operator: g.Operators[first.From].Name, Port: g.output(first.output()).Name, Warning: true,
			Problem: "the output's final marker waits for itself, so the run may never end: " + g.describe(cycle),
			Remedy:  "leave the feedback input out of a final scope on this path, or have an operator close its output itself",
		})
	}
	return findings
}

func (g Graph) describe(path []int) string {
	steps := make([]string, len(path))
	for i, index := range path {
		c := g.Connections[index]
		steps[i] = g.outputName(c.output()) + " -> " + g.inputName(c.input())
	}
	return strings.Join(steps, ", ")
}

// digraph lists the edges that leave each node.
type digraph [][]edge

type edge struct{ to, connection int }

// operatorGraph has a node per operator and an edge per valid connection that keep accepts.
func (g Graph) operatorGraph(keep func(connection int) bool) digraph {
	d := make(digraph, len(g.Operators))
	for i, c := range g.Connections {
		if g.has(c) && keep(i) {
			d[c.From] = append(d[c.From], edge{to: c.To, connection: i})
		}
	}
	return d
}

// components labels each node with one node of its strongly connected
// component, by Tarjan's algorithm.
func (d digraph) components() []int {
	const open = -1
	component := slices.Repeat([]int{open}, len(d))
	low := make([]int, len(d)) // 0 until visited
	var stack []int
	var visit func(node int)
	visit = func(node int) {
		stack = append(stack, node)
		height := len(stack)
		low[node] = height
		for _, e := range d[node] {
			if low[e.to] == 0 {
				visit(e.to)
			}
			if component[e.to] == open {
				low[node] = min(low[node], low[e.to])
			}
		}
		if low[node] == height {
			for _, member := range stack[height-1:] {
				component[member] = node
			}
			stack = stack[:height-1]
		}
	}
	for node := range d {
		if low[node] == 0 {
			visit(node)
		}
	}
	return component
}

// cycles returns the connections of one cycle per component that has any.
// Listing every cycle could take exponential time.
func (d digraph) cycles() [][]int {
	component := d.components()
	seen := make([]bool, len(d))
	var path []int
	var leadsBack func(node, start int) bool
	leadsBack = func(node, start int) bool {
		seen[node] = true
		for _, e := range d[node] {
			path = append(path, e.connection)
			if e.to == start || component[e.to] == component[start] && !seen[e.to] && leadsBack(e.to, start) {
				return true
			}
			path = path[:len(path)-1]
		}
		return false
	}
	var cycles [][]int
	for node := range d {
		path = nil
		if component[node] == node && leadsBack(node, node) {
			cycles = append(cycles, path)
		}
	}
	return cycles
}
