package windowop

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/window"
)

// CheckPersistent says why the windows cannot be saved, if so.
func (w *folder[K, T, V, R]) CheckPersistent() error { return w.shards[0].windows.CheckPersistent() }

// Snapshot implements [graph.Persistent], with one part for each shard.
func (w *folder[K, T, V, R]) Snapshot() (_ []byte, err error) {
	parts := make([][]byte, len(w.shards))
	for i, s := range w.shards {
		parts[i], err = s.windows.Snapshot()
		if err != nil {
			return nil, err
		}
	}
	return codec.Marshal(parts)
}

// Restore implements [graph.Persistent]. Each shard picks its keys from every part.
func (w *folder[K, T, V, R]) Restore(snapshot []byte) error {
	var parts [][]byte
	err := codec.Unmarshal(snapshot, &parts)
	if err != nil && w.AsSummaries {
		parts = make([][]byte, 1)
		parts[0], err = w.shards[0].windows.ConvertBuffer(snapshot, summaryIn)
	}
	if err != nil {
		return err
	}
	if err := w.emptyShards(); err != nil {
		return err
	}
	for i, s := range w.shards {
		owns := func(key K) bool { return keyed.Shard(w.hasher.Hash(key), len(w.shards)) == i }
		if err := s.windows.Restore(owns, parts...); err != nil {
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
