package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/wait"
)

const (
	maxRestartsShown = 50
	maxErrorBytes    = 2000
)

// watched is a run, with what does not change during it.
type watched struct {
	run     *weir.Run
	since   time.Time
	drawing drawing
	notes   []weir.Note
}

func newWatched(run *weir.Run, explanation weir.Explanation) *watched {
	return &watched{run: run, since: time.Now(), drawing: draw(explanation), notes: explanation.Notes}
}

// state is what the page's script polls. Parts of the report keep their Go field
// names, with durations in nanoseconds. The script works out rates from successive
// states, so readers do not affect each other.
type state struct {
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
	// Run tells one run from the next at the same address.
	Run string `json:"run,omitempty"`
	// Uptime is real time, like the time blocked, whatever the pipeline's clock.
	Uptime      time.Duration         `json:"uptime"`
	Pipeline    string                `json:"pipeline"`
	Drawing     *drawing              `json:"drawing,omitempty"`
	Notes       []weir.Note           `json:"notes,omitempty"`
	Operators   []weir.OperatorReport `json:"operators,omitempty"`
	Restarts    []restartState        `json:"restarts,omitempty"`
	Checkpoints *checkpointState      `json:"checkpoints,omitempty"`
	Plots       []plotState           `json:"plots,omitempty"`
}

// restartState and checkpointState replace errors, which have no JSON form, with their text.
type restartState struct {
	weir.Restart
	Err string
}

type checkpointState struct {
	weir.CheckpointReport
	Damaged []string
}

func (p *Page) state() state {
	p.mu.Lock()
	w, plots := p.watched, p.plots
	p.mu.Unlock()
	if w == nil {
		return state{Status: "starting"}
	}
	s := state{Run: w.since.Format(time.RFC3339Nano), Uptime: time.Since(w.since), Drawing: &w.drawing, Notes: w.notes}
	report, status, err := w.look()
	s.Status, s.Error, s.Pipeline, s.Operators = status, errorText(err), report.Pipeline, report.Operators
	for _, restart := range slices.Backward(report.Restarts[max(len(report.Restarts)-maxRestartsShown, 0):]) {
		s.Restarts = append(s.Restarts, restartState{restart, errorText(restart.Err)})
	}
	if c := report.Checkpoints; c.Saved > 0 || c.ResumedFrom > 0 {
		s.Checkpoints = &checkpointState{CheckpointReport: c}
		for _, damage := range c.Damaged {
			s.Checkpoints.Damaged = append(s.Checkpoints.Damaged, errorText(damage))
		}
	}
	for _, chart := range plots {
		s.Plots = append(s.Plots, chart.state())
	}
	return s
}

func (w *watched) look() (report weir.Report, status string, err error) {
	if !wait.Closed(w.run.Done()) {
		return w.run.Report(), "running", nil
	}
	switch report, err = w.run.Wait(); {
	case err != nil:
		return report, "failed", err
	case report.Checkpoints.Suspended:
		return report, "suspended", nil
	default:
		return report, "finished", nil
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	text := fmt.Sprint(err) // survives an Error method that panics
	if len(text) > maxErrorBytes {
		return strings.ToValidUTF8(text[:maxErrorBytes], "") + "…"
	}
	return text
}
