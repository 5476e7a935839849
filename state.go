package weir

import (
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/upgrade"
)

// State is a value that an operator keeps. A change stands once its handler has
// returned, and is taken back if the handler fails. It is saved in checkpoints.
//
// What is taken back is the value itself. A change made through a pointer, a map
// or a slice element inside it stays; an operator that makes such changes can
// ask for a reset instead (supervisor.NoRestarts, [ErrReset]).
type State[S any] struct {
	op    *Operator
	value S
	// before is the value as the call numbered changedIn found it.
	before    S
	changedIn uint64
}

// NewState declares state of the operator, under a name unique within it.
func NewState[S any](op *Operator, name string, initial S) *State[S] {
	s := &State[S]{op: op, value: initial}
	op.Persist(name, savedState[S]{s})
	op.node.Hooks.Undo = append(op.node.Hooks.Undo, func(call uint64) {
		if s.changedIn == call {
			s.value = s.before
		}
	})
	return s
}

// Get returns the value. It is for handlers and [Operator.Query].
func (s *State[S]) Get() S { return s.value }

// Set replaces the value. It is for handlers.
func (s *State[S]) Set(value S) {
	if call := s.op.node.Call(); s.changedIn != call {
		s.before, s.changedIn = s.value, call
	}
	s.value = value
}

// savedState keeps the methods of [Persistent] off [State].
type savedState[S any] struct{ *State[S] }

func (s savedState[S]) CheckPersistent() error { return codec.Check[S]() }

func (s savedState[S]) Snapshot() ([]byte, error) { return codec.Marshal(s.value) }

func (s savedState[S]) Restore(snapshot []byte) error {
	return codec.Upgrade(snapshot, &s.value, upgrade.Of(s.op))
}
