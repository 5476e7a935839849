package ops

import (
	"fmt"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
)

// savedAs saves what an operator holds outside a [weir.State]. A failing handler
// does not undo changes to it, so handlers call the user's functions first.
type savedAs[S any] struct {
	// settings describes what gives the state its meaning; other settings may change between runs.
	settings string
	save     func() S
	load     func(S) error
	// rules, if set, let an upgrade change the tuples in S.
	rules *upgrade.Rules
}

type savedWithSettings[S any] struct {
	Settings string
	State    S
}

func (s savedAs[S]) CheckPersistent() error { return codec.Check[S]() }

func (s savedAs[S]) Snapshot() ([]byte, error) {
	return codec.Marshal(savedWithSettings[S]{s.settings, s.save()})
}

func (s savedAs[S]) Restore(snapshot []byte) error {
	var saved savedWithSettings[S]
	if err := codec.Upgrade(snapshot, &saved, s.rules); err != nil {
		return err
	}
	if err := sameSettings(saved.Settings, s.settings); err != nil {
		return err
	}
	return s.load(saved.State)
}

// pinned saves only settings, so that a run with others does not resume.
func pinned(settings string) savedAs[struct{}] {
	return savedAs[struct{}]{settings: settings, save: func() struct{} { return struct{}{} }, load: func(struct{}) error { return nil }}
}

func sameSettings(saved, current string) error {
	if saved != current {
		return fmt.Errorf("it was saved with %s, and now has %s", saved, current)
	}
	return nil
}

// readBack makes a reader of entries read one that has been on disk. It fails the run if it cannot.
func readBack[E any](read func(*codec.Input) E) func(entry []byte) E {
	var in codec.Input
	return func(entry []byte) E {
		in.Reset(entry)
		e := read(&in)
		state.Must(in.Err())
		return e
	}
}

// distance returns later minus earlier, which cannot overflow as unsigned, or zero if that is negative.
func distance(earlier, later int64) uint64 {
	return uint64(max(earlier, later)) - uint64(earlier)
}
