package graph

import "slices"

// checkTables refuses to wait for the end of an input that cannot get there.
func (g *Graph) checkTables() {
	for _, op := range g.Operators {
		for _, table := range op.Inputs {
			if !table.ReadFirst {
				continue
			}
			others := g.upstream(slices.DeleteFunc(slices.Clone(op.Inputs), func(in *Input) bool { return in == table })...)
			for _, from := range g.upstream(table) {
				if from.Endless != nil && from.Endless() {
					g.fault(op, table.Name, "endless-table", "a table without times is read to its end first, but %q never ends; give the table event times", from.Node.Name)
				} else if len(from.Inputs) == 0 && slices.Contains(others, from) {
					g.fault(op, table.Name, "endless-table", "the table is read to its end first, but %q also feeds the input that waits for it; read them apart", from.Node.Name)
				}
			}
		}
	}
}

// upstream lists the operators that the inputs' tuples may have come through.
func (g *Graph) upstream(inputs ...*Input) (found []*Operator) {
	for ; len(inputs) > 0; inputs = inputs[1:] {
		for _, c := range g.Into(inputs[0]) {
			if !slices.Contains(found, c.From.Op) {
				found, inputs = append(found, c.From.Op), append(inputs, c.From.Op.Inputs...)
			}
		}
	}
	return found
}
