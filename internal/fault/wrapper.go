package fault

// Wrapper is a tuple in which the stages of an operator carry the user's own. A failure shows only that.
type Wrapper interface{ Wrapped() Wrapped }

// Wrapped is what a [Wrapper] holds. The type keeps a user's method of that name from counting.
type Wrapped struct{ Tuple any }

// Unwrapped takes a tuple out of all its wrappers.
func Unwrapped(tuple any) any {
	if wrapper, ok := tuple.(Wrapper); ok {
		return Unwrapped(wrapper.Wrapped().Tuple)
	}
	return tuple
}
