package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/wait"
)

const (
	lookEvery           = 500 * time.Millisecond
	maxCheckpointsShown = 6
)

// watched follows a run whether or not a browser asks, so that a page that is opened late knows how long a trouble has lasted.
type watched struct {
	run      *weir.Run
	tree     *actors.Tree
	outline  *outline
	recorder *recorder
	drawing  drawing
	notes    []weir.Note

	mu          sync.Mutex
	meter       *meter
	checkpoints []checkpointView // newest first
	ending      pagelink.Ending
	// latest is the last look, once it has been put into words.
	latest *runView
}

func newWatched(run *weir.Run, notes []weir.Note, dialect pagelink.Dialect, r *recorder) *watched {
	running := *state.Held(run)
	o := newOutline(running.Graph, dialect)
	w := &watched{run: run, tree: running.Tree, outline: o, recorder: r, drawing: draw(o), meter: newMeter(o, time.Now())}
	for _, note := range notes {
		name, _ := dialect.Card(note.Operator, "")
		note.Operator, note.Text = cmp.Or(name, note.Operator), dialect.Note(note.Operator, note.Text)
		if note.Text != "" {
			w.notes = append(w.notes, note)
		}
	}
	w.look()
	return w
}

func (w *watched) follow(announce func()) {
	ticks := time.NewTicker(lookEvery)
	defer ticks.Stop()
	for over := false; !over; announce() {
		select {
		case <-ticks.C:
		case <-w.run.Done():
			over = true
		}
		w.look()
	}
}

func (w *watched) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ending.Status != "" {
		return
	}
	// The end is looked for first, so that the last report has the final counts.
	if wait.Closed(w.run.Done()) {
		w.ending = endingOf(w.run.Wait())
	}
	report := w.run.Report()
	w.meter.observe(time.Now(), report)
	if c := report.Checkpoints; c.Saved > 0 && (len(w.checkpoints) == 0 || w.checkpoints[0].ID != c.ID) {
		older := w.checkpoints[:min(len(w.checkpoints), maxCheckpointsShown-1)]
		w.checkpoints = append([]checkpointView{{c.ID, c.At, c.Bytes, c.Written, c.Took, c.Paused}}, older...)
	}
	w.latest = nil
}

// view returns the last look, and the zero Ending while the run goes on.
func (w *watched) view() (*runView, pagelink.Ending) {
	if wait.Closed(w.run.Done()) {
		w.look()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest == nil {
		w.latest = w.describe()
	}
	return w.latest, w.ending
}

func endingOf(report weir.Report, err error) pagelink.Ending {
	switch {
	case errors.Is(err, context.Canceled) && !errors.As(err, new(*weir.OperatorError)):
		return pagelink.Ending{Status: pagelink.Interrupted, Message: fmt.Sprint(err)}
	case err != nil:
		return pagelink.Ending{Status: pagelink.Failed, Message: fmt.Sprint(err)}
	case report.Checkpoints.Suspended:
		return pagelink.Ending{Status: pagelink.Suspended, Message: fmt.Sprintf("The next run carries on from checkpoint %d.", report.Checkpoints.ID)}
	default:
		return pagelink.Ending{Status: pagelink.Finished}
	}
}
