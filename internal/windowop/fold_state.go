package windowop

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window"
)

// CheckPersistent says why the windows cannot be saved, if so.
func (w *folder[K, T, V, R]) CheckPersistent() error { return w.shards[0].windows.CheckPersistent() }

// Open implements [state.Logged].
func (w *folder[K, T, V, R]) Open(env state.Env) {
	w.env = env
	_ = w.emptyShards() // the build has checked the window
}

// savedFold is the header of the windows' entries.
type savedFold struct {
	Key    []byte
	Shards [][]byte
}

// Cut implements [state.Logged].
func (w *folder[K, T, V, R]) Cut() (header []byte, logs []*state.Log, err error) {
	saved := savedFold{codec.NewEncoder[K]().Shape(), make([][]byte, len(w.shards))}
	logs = make([]*state.Log, len(w.shards))
	for i, s := range w.shards {
		saved.Shards[i], logs[i], err = state.Held(s.windows).Cut()
		if err != nil {
			return nil, nil, err
		}
	}
	header, err = codec.Marshal(saved)
	return header, logs, err
}

// Load implements [state.Logged].
func (w *folder[K, T, V, R]) Load(header []byte) (func(*codec.Input), error) {
	var saved savedFold
	if err := codec.Unmarshal(header, &saved); err != nil {
		return nil, err
	}
	readers := make([]func(K, *codec.Input), len(w.shards))
	for i, s := range w.shards {
		read, err := state.Held(s.windows).Load(w.ownedBy(i), saved.Shards)
		if err != nil {
			return nil, err
		}
		readers[i] = read
	}
	decoder, err := codec.NewDecoder[K](saved.Key)
	key := new(K)
	return func(in *codec.Input) {
		decoder.Read(in, key)
		readers[w.shardIndex(*key)](*key, in)
	}, err
}

func (w *folder[K, T, V, R]) ownedBy(shard int) func(K) bool {
	return func(key K) bool { return w.shardIndex(key) == shard }
}

// Relieve implements [state.Logged].
func (w *folder[K, T, V, R]) Relieve() {
	isFull := func(s *foldShard[K, T, V]) bool { return state.Held(s.windows).Full() }
	if !slices.ContainsFunc(w.shards, isFull) {
		return
	}
	// Asked again, the shards before the full one know how much that holds.
	var moves []func()
	for _, s := range w.shards {
		if isFull(s) {
			moves = append(moves, state.Held(s.windows).MoveToDisk)
		}
	}
	// The shards are idle, so each gets a goroutine.
	if err := fault.Together(len(moves), func(i int) { moves[i]() }); err != nil {
		fault.Raise(err)
	}
}

// Restore implements [state.Logged]. Each shard picks its keys from every part.
func (w *folder[K, T, V, R]) Restore(snapshot []byte) error {
	var parts [][]byte
	err := codec.Unmarshal(snapshot, &parts)
	if err != nil && w.AsSummaries {
		parts = make([][]byte, 1)
		parts[0], err = state.Held(w.shards[0].windows).ConvertBuffer(snapshot, summaryIn)
	}
	if err != nil {
		return err
	}
	for i, s := range w.shards {
		if err := s.windows.Restore(w.ownedBy(i), parts...); err != nil {
			return err
		}
	}
	return nil
}

// summaryIn picks the summary from what [Summarize] saves for a partition.
func summaryIn(partition []byte) ([]byte, error) {
	var saved savedSummary
	err := codec.Unmarshal(partition, &saved)
	return saved.Summary, err
}

func (w *folder[K, T, V, R]) explain(load graph.Load) (notes []graph.Note) {
	if w.Key != nil {
		notes = append(notes, graph.Note{Kind: graph.NoteUnbounded,
			Text: "nothing limits the number of keys in its open windows; WithStateBudget sets a limit on their memory"})
	}
	if w.spec.Kind() == window.KindSession {
		return append(notes, graph.Note{Kind: graph.NoteUnbounded, Text: "a session stays open for as long as its key has no pause of " + w.spec.Lifetime().String()})
	}
	open := load.Lag + w.spec.Lifetime()
	switch {
	case open < 0 || open > 100*365*24*time.Hour:
		notes = append(notes, graph.Note{Kind: graph.NoteUnbounded, Text: "its windows stay open until the end of input"})
	case load.TuplesPerSecond > 0 && load.TupleBytes > 0:
		tuples := open.Seconds() * load.TuplesPerSecond
		notes = append(notes, graph.Note{Kind: graph.NoteMemory, Text: fmt.Sprintf(
			"lag, window size and discard age cover %v, or %.0f tuples: about %.1f MB if the aggregate collects them; "+
				"otherwise it keeps one accumulator for each key and slice of time", open, tuples, tuples*float64(load.TupleBytes)/1e6)})
	}
	return notes
}
