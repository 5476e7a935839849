package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/nearest"
	"github.com/weir/weir/internal/upgrade"
)

// checkUpgrade gives each operator the plan, and checks the names in it.
func (g *Graph) checkUpgrade() {
	plan := g.Upgrade
	if plan == nil {
		return
	}
	var operators, all []string
	for _, op := range g.Operators {
		upgrade.Of(op.Node).Plan = plan
		operators, all = append(operators, op.Node.Name), append(all, op.Node.Name)
		for _, part := range op.Node.Parts {
			all = append(all, op.Node.Name+"/"+part.Name)
		}
	}
	refuse := func(format string, args ...any) {
		g.problems = append(g.problems, &BuildError{Code: "invalid-upgrade", Err: fmt.Errorf(format, args...)})
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Renamed)) {
		old := plan.Renamed[name]
		_, chained := plan.Renamed[old]
		switch {
		case !slices.ContainsFunc(all, func(known string) bool { return upgrade.Covers(name, known) }):
			refuse("the upgrade renames %q to %q, which is not in the pipeline%s", old, name, nearest.Hint(name, all))
		case chained:
			refuse("the upgrade has %q as both an old name and a new one, so a checkpoint would not show which it is; rename in two steps", old)
		case strings.TrimSpace(old) == "":
			refuse("the upgrade gives %q an empty old name", name)
		}
	}
	for _, name := range plan.Dropped {
		if slices.Contains(all, name) && !slices.ContainsFunc(operators, func(op string) bool { return upgrade.Covers(name, op) }) {
			refuse("the upgrade drops the state %q, which is still declared; give the new state another name, or drop its whole operator", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Conversions)) {
		if !slices.Contains(operators, name) {
			refuse("the upgrade converts the state of %q, which is not in the pipeline%s", name, nearest.Hint(name, operators))
		}
	}
}
