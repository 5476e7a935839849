package file

import (
	"fmt"
	"maps"
	"slices"
)

// Warnings tells of rows that were read but may be wrong: those with a local time that occurs twice,
// where their order does not show which is meant. It also tells of rows that a resumed run leaves unread,
// as they were added after the source had ended. It covers resumed runs too. Call it after the run.
func (s *Source[T]) Warnings() (warnings []string) {
	for _, sp := range s.splits {
		if sp.grewTooLate {
			warnings = append(warnings, sp.name+" has grown since it was read to its end, and the new rows are not read")
		}
		trails := sp.position().Carry.Trails
		for _, field := range slices.Sorted(maps.Keys(trails)) {
			if wall, doubtful := trails[field].Doubtful(); doubtful {
				warnings = append(warnings, fmt.Sprintf("%s: field %q: %s is ambiguous: it occurs twice in %s, where clocks went back, "+
					"and the order of the rows does not show which is meant, so rows of the repeated hour may be in the wrong one; "+
					"keep the rows in time order, or write times with their offset", sp.name, field, wall.Format("2006-01-02 15:04"), s.req.Zone))
			}
		}
	}
	return warnings
}
