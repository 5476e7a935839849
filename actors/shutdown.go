package actors

import (
	"errors"
	"fmt"
	"time"
)

// shutdownPoll is how often a run looks whether the application's actor system has shut down.
// Proto.Actor announces that to no one and stops no actor; it only answers IsStopped.
const shutdownPoll = 100 * time.Millisecond

var errSystemShutDown = errors.New("its actor system has shut down; drain or suspend a pipeline before calling Shutdown")

// checkSystem returns why the run cannot go on in its actor system, or nil.
func (t *Tree) checkSystem() error {
	if t.config.System.IsStopped() {
		return fmt.Errorf("pipeline %q: %w", t.config.Name, errSystemShutDown)
	}
	return nil
}

// watchSystem cancels the run when its actor system shuts down, and returns once the run
// is cancelled. It is on the real clock, since the pipeline's may stand still.
func (t *Tree) watchSystem() {
	ticker := time.NewTicker(shutdownPoll)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		if err := t.checkSystem(); err != nil {
			t.cancel(err)
		}
	}
}
