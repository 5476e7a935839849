package live

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/internal/wait"
)

const (
	longestPoll = time.Second
	maxViewers  = 64
)

// audience is the browsers that have the page open. It knows which have yet to hear how the run ended.
type audience struct {
	mu sync.Mutex
	// untold has the time of each viewer's last request or answer.
	untold map[string]time.Time
	// news is closed when there is a new view, and departure when a viewer leaves untold.
	news, departure wait.Broadcast
}

func (a *audience) announce() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.news.Raise()
}

// serve returns a view. A viewer that has had one before waits for the next, unless the run is over.
func (a *audience) serve(ctx context.Context, viewer string, look func() view) view {
	if viewer == "" {
		return look()
	}
	viewer = shorten(viewer)
	news, known := a.expect(viewer)
	v := look()
	if known && !v.over() {
		select {
		case <-news:
		case <-ctx.Done():
		case <-time.After(longestPoll):
		}
		v = look()
	}
	if v.over() || ctx.Err() != nil {
		a.forget(viewer)
	} else {
		a.expect(viewer)
	}
	return v
}

func (a *audience) expect(viewer string) (news <-chan struct{}, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.untold == nil {
		a.untold = map[string]time.Time{}
	}
	a.dropAbsent()
	_, known = a.untold[viewer]
	crowded := len(a.untold) >= maxViewers
	if known || !crowded {
		a.untold[viewer] = time.Now()
	}
	return a.news.Next(), known || crowded
}

func (a *audience) dropAbsent() {
	maps.DeleteFunc(a.untold, func(_ string, seen time.Time) bool { return time.Since(seen) > pagelink.ViewerPatience })
}

func (a *audience) forget(viewer string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.untold, viewer)
	a.departure.Raise()
}

// awaitTold returns once every viewer has had its last answer, or has been waited for long enough.
func (a *audience) awaitTold() {
	for deadline := time.After(pagelink.ViewerPatience); ; {
		a.mu.Lock()
		a.dropAbsent()
		left, departure := len(a.untold), a.departure.Next()
		a.mu.Unlock()
		if left == 0 {
			return
		}
		select {
		case <-departure:
		case <-deadline:
			return
		}
	}
}
