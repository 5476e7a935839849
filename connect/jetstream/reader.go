package jetstream

import (
	"context"
	"sync"

	"github.com/weir/weir/internal/wait"
)

// reader is the reading end of some cursors, which a source's actor drives.
type reader struct {
	tracks  []track
	wake    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// track is one partition as far as the source has taken it, which is behind its cursor.
type track struct {
	cursor   *cursor
	position position
	current  chunk
	// loaded says that current has not been used up.
	loaded bool
}

// startReader runs the cursors from their positions until stop.
func startReader(ctx context.Context, cursors []*cursor) *reader {
	r := &reader{wake: make(chan struct{}, 1)}
	ctx, r.cancel = context.WithCancel(ctx)
	shared := new(outages)
	for _, c := range cursors {
		c.outages, c.wake, c.chunks = shared, r.wake, make(chan chunk, 1)
		r.tracks = append(r.tracks, track{cursor: c, position: c.position})
		c.client.budget.cursors.Add(1)
	}
	// All are counted before the first takes its share.
	for _, c := range cursors {
		r.running.Go(func() {
			defer c.client.budget.cursors.Add(-1)
			c.run(ctx)
		})
	}
	return r
}

func (r *reader) stop() {
	r.cancel()
	r.running.Wait()
}

// await returns the first track in order that has a chunk, or -1 once ctx has ended.
// It does not pass over a track that has messages on their way, and says if it waited for one.
func (r *reader) await(ctx context.Context, order []int) (index int, behind bool, err error) {
	for {
		waiting := false
		for _, index := range order {
			t := &r.tracks[index]
			quiet := t.cursor.quiet()
			if t.load() {
				return index, behind, nil
			}
			if waiting = !quiet; waiting {
				break
			}
		}
		behind = behind || waiting
		if ctx.Err() != nil {
			return -1, behind, ctx.Err()
		}
		// The wait ends by itself too, since a quiet cursor stops being so without a signal.
		wait.For(ctx, r.wake, quietFor)
	}
}

// load reports whether the track has something for the source to act on. A bare position it takes itself.
func (t *track) load() bool {
	for !t.loaded {
		select {
		case t.current = <-t.cursor.chunks:
			if c := t.current; len(c.messages) > 0 || c.err != nil || c.skipped != nil || c.position.ended() {
				t.loaded = true
			} else {
				t.position = c.position
			}
		default:
			return false
		}
	}
	return true
}

// take offers the current chunk's messages to use until that declines one.
func (t *track) take(use func(message) bool) {
	c := &t.current
	for ; len(c.messages) > 0; c.messages = c.messages[1:] {
		next := c.messages[0]
		if !use(next) {
			return
		}
		t.position.Stream, t.position.Through = c.position.Stream, next.sequence
		t.position.note(next)
	}
	t.position, t.current, t.loaded = c.position, chunk{}, false
}
