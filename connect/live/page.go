// Package live serves a page that explains a pipeline as it runs: what holds it
// up, which tuples it left out, what it holds, its results so far, and how it ended.
//
// The page is read-only and loads nothing from elsewhere. It shows keys, error
// messages and tuples that were late or failed, and asks for no password, so mount
// it behind the application's own access control, or on loopback.
package live

import (
	"embed"
	"encoding/json"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/internal/state"
)

//go:embed assets
var assets embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

// Page is the live page of one pipeline. It is an [http.Handler] that ignores the
// request's path, so it works wherever it is mounted.
//
// An open page always has a request waiting, for at most a second, which is answered
// as the run ends. So [http.Server.Shutdown] lets it show the ending before a program exits.
type Page struct {
	linkHolder //nolint:unused // package state calls its promoted method
	pipeline   *weir.Pipeline
	recorder   *recorder
	lookups    atomic.Bool
	audience   audience

	mu      sync.Mutex
	plots   []*plot
	watched *watched
	// ending is the command line's.
	ending pagelink.Ending
}

type linkHolder = state.Holder[pagelink.Link] //nolint:unused // as in Page

// NewPage returns a page for the pipeline. Until [Page.Watch], it says that the pipeline is starting.
// Call it before the pipeline starts, or it misses the tuples that were late or failed until then.
func NewPage(p *weir.Pipeline) *Page {
	page := &Page{pipeline: p}
	state.Held(page).End = page.end
	if p != nil && *state.Held(p) != nil {
		page.recorder = (*state.Held(p)).Watch(newRecorder(page.dialect)).(*recorder) // only pages watch
	}
	return page
}

// AllowKeyLookups lets whoever can open the page read the state that an operator holds for any key.
func (p *Page) AllowKeyLookups() { p.lookups.Store(true) }

// Watch gives the page the run that [weir.Pipeline.Start] returned, and looks at it
// twice a second until it ends. A nil run is ignored.
func (p *Page) Watch(run *weir.Run) {
	if run == nil || p.recorder == nil {
		return
	}
	explanation, _ := p.pipeline.Explain(weir.Load{}) // a pipeline that started has no faults
	w := newWatched(run, explanation.Notes, p.dialect(), p.recorder)
	p.mu.Lock()
	p.watched = w
	p.mu.Unlock()
	p.audience.announce()
	go w.follow(p.audience.announce)
}

func (p *Page) dialect() pagelink.Dialect {
	if dialect := state.Held(p).Dialect; dialect != nil {
		return dialect
	}
	return pagelink.Plain{}
}

func (p *Page) end(ending pagelink.Ending) {
	p.mu.Lock()
	p.ending = ending
	p.mu.Unlock()
	p.audience.announce()
	if p.view().over() {
		p.audience.awaitTold()
	}
}

// ServeHTTP implements [http.Handler].
func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this page is read-only", http.StatusMethodNotAllowed)
		return
	}
	query := r.URL.Query()
	part := query.Get("part")
	header.Set("Content-Type", contentType(part))
	switch part {
	case "state.json":
		writeJSON(w, p.audience.serve(r.Context(), query.Get("viewer"), p.view))
	case "key.json":
		if !p.lookups.Load() {
			http.Error(w, "this program does not allow keys to be looked up", http.StatusForbidden)
			return
		}
		writeJSON(w, p.lookUp(r.Context(), query.Get("operator"), query.Get("key")))
	case "":
		writeAsset(w, r, "index.html")
	default:
		writeAsset(w, r, part)
	}
}

func writeJSON(w http.ResponseWriter, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = w.Write(body) // the browser may have gone
}

func writeAsset(w http.ResponseWriter, r *http.Request, name string) {
	body, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(body) // the browser may have gone
}

// contentType does not ask package mime, whose answers depend on the machine.
func contentType(part string) string {
	switch path.Ext(part) {
	case ".json":
		return "application/json"
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	default:
		return "text/html; charset=utf-8"
	}
}
