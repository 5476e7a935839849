package graph

import "github.com/weir/weir/internal/state"

// Entries takes a part that is saved entry by entry through weir.Operator.Persist,
// for the standard operators. It is a [Persistent] in name only.
type Entries struct {
	Persistent
	Logged state.Logged
}
