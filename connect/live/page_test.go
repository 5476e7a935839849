package live_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/internal/browsertest"
	"github.com/weir/weir/ops"
)

func TestHandlerIsReadOnlyAndServesOnlyItsOwnFiles(t *testing.T) {
	page := live.NewPage(weir.New("idle"))
	for _, c := range []struct {
		method, target string
		code           int
		body           string
	}{
		{"GET", "/any/prefix", 200, "<!doctype html>"},
		{"GET", "/any/prefix/?part=state.json", 200, `"status":"starting"`},
		{"GET", "/?part=../page.go", 404, ""},
		{"GET", "/?part=.", 404, ""},
		{"GET", "/?part=key.json&operator=a&key=b", 403, "does not allow"},
		{"POST", "/", 405, "read-only"},
	} {
		w := httptest.NewRecorder()
		page.ServeHTTP(w, httptest.NewRequest(c.method, c.target, nil))
		if w.Code != c.code || !strings.Contains(w.Body.String(), c.body) || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s %s: %d %v %s", c.method, c.target, w.Code, w.Header(), w.Body)
		}
	}
}

func markup(what string) string { return "<script>window.ran='" + what + "'</script>" }

// tangle builds over twenty operators with fan-out, fan-in, a loop, a restart, a failed row, state, a silent input and a sink whose outage lasts until mended.
func tangle(p *weir.Pipeline, page *live.Page, mended <-chan struct{}) (busy, flood *weir.Feed[int]) {
	busy, flood = weir.NewFeed[int](p), weir.NewFeed[int](p)
	timed := func(feed *weir.Feed[int], name string) weir.Stream[int] {
		return weir.EventTimeUnix(feed.Stream().Named(name), func(n int) int64 { return int64(n) }, time.Second)
	}
	same := func(n int) int { return n }
	failed := false
	checked := ops.FlatMap(timed(busy, "busy"), func(n int, emit func(int)) error {
		if !failed {
			failed = true
			return errors.New(markup("error"))
		}
		emit(n)
		return nil
	}).Named(markup("operator"))
	live.Plot(page, markup("title"), checked, func(n int) live.Point {
		return live.Point{Series: markup("key"), At: time.Unix(int64(n), 0), Value: float64(n * n)}
	})
	last := weir.NewOperator(p, "last").Named("remember")
	remembered, in := weir.NewKeyedState[string, string](last, "words"), weir.NewInput(last, "in", checked)
	in.OnTuple(func(n int) error {
		if n == 3 {
			return in.Reject(n, errors.New(markup("reason")))
		}
		remembered.Set(markup("wanted"), markup("value"))
		return nil
	})
	weir.ToSlice(weir.Errors[int](last), new([]weir.Failure[int])).Named("rejects")
	again := weir.Pending[int](p)
	merged := ops.Union(checked, timed(weir.NewFeed[int](p), markup("silent")), again)
	var branches []weir.Stream[int]
	for i := range 4 {
		branches = append(branches, ops.Map(ops.Map(merged, same).Named(fmt.Sprint("branch", i)), same))
	}
	joined := ops.Union(merged, branches...)
	weir.Connect(ops.Filter(joined, func(int) bool { return false }), again)
	weir.ToSlice(joined, new([]int))
	weir.ToFunc(flood.Stream().Named("flood"), func(ctx context.Context, _ int) error {
		weir.SetOutage(ctx, errors.New(markup("outage")))
		select {
		case <-mended:
		case <-ctx.Done():
		}
		weir.SetOutage(ctx, nil)
		return nil
	}).Named("stuck")
	return busy, flood
}

func TestPageInABrowser(t *testing.T) {
	tab := browsertest.New(t)
	p := weir.New(markup("pipeline"), weir.WithBatchSize(1), weir.WithCredits(4))
	page, mended := live.NewPage(p), make(chan struct{})
	page.AllowKeyLookups()
	busy, flood := tangle(p, page, mended)
	mux := http.NewServeMux()
	mux.Handle("/debug/weir", page)
	server := httptest.NewServer(mux)
	defer server.Close()
	tab.Open(server.URL+"/debug/weir", 1280, 900)
	tab.AwaitText("#status", "starting")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run, err := p.Start(ctx)
	if err != nil {
		t.Fatal(err)
	}
	page.Watch(run)
	for n := range 5 {
		if err := errors.Join(busy.Send(ctx, n), flood.Send(ctx, n)); err != nil {
			t.Fatal(err)
		}
	}
	for selector, text := range map[string]string{
		"h1": markup("pipeline"), ".card .name": markup("operator"), "#restarts code": markup("error"),
		"#plots h2": markup("title"), "#plots .legend": markup("key") + "16", "#alerts .cause": markup("outage"),
		".tile .detail": markup("silent"), ".card.culprit.severe": "stuck", "#left-out li": markup("reason"), "#left-out p": "Kept in rejects.",
		".wire.loop": "", ".wire.full": "", ".chart .line": "",
	} {
		tab.AwaitText(selector, text)
	}
	tab.Eval(fmt.Sprintf(`(byId("lookup-key").value = %q, byId("lookup").requestSubmit(), document.querySelector(".card").click())`, markup("wanted")))
	tab.AwaitText("#lookup-result", markup("wanted"), "words", markup("value"))
	tab.AwaitText("#detail", "busy", "output", "int")
	if got := tab.Eval(`[window.ran, document.body.querySelectorAll("script").length, document.querySelectorAll(".culprit").length]`); got != ",0,1" {
		t.Errorf("markup that ran, scripts and culprits: %s", got)
	}
	if got, want := tab.Eval(`document.querySelectorAll(".card").length`), len(run.Report().Operators)-1; got != fmt.Sprint(want) || want < 20 {
		t.Errorf("%s cards for %d operators besides the plot", got, want)
	}
	for _, width := range []int64{1280, 360} {
		tab.Open(server.URL+"/debug/weir", width, 800)
		tab.AwaitText(".card.culprit")
		checkLayout(t, tab)
	}

	close(mended)
	tab.Await(`!byId("alerts").textContent.includes("outage")`)
	cancel()
	tab.AwaitText("#alerts .ending", "interrupted", "context canceled", "10 rows read")
	server.Close()
	tab.Await(`lost`)
	if got := tab.Eval(`[byId("status").textContent, /\/s\b/.test(byId("tiles").innerText + [...document.querySelectorAll(".rate")].map(n => n.innerText))]`); got != "interrupted,false" {
		t.Errorf("with the server gone, the status and whether rates show: %s", got)
	}
	requests, complaints := tab.History()
	if len(requests) < 7 || len(complaints) > 0 {
		t.Errorf("requests %q, complaints %q", requests, complaints)
	}
	for _, url := range requests {
		if !strings.HasPrefix(url, server.URL+"/debug/weir") {
			t.Errorf("the page asked for %s", url)
		}
	}
}

func checkLayout(t *testing.T, tab *browsertest.Tab) {
	t.Helper()
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		tab.Prefer(scheme)
		backgrounds[tab.Eval(`getComputedStyle(document.body).backgroundColor`)] = true
		if texts := tab.Unreadable(); texts != "" {
			t.Errorf("hard to read in %s:\n%s", scheme, texts)
		}
	}
	if len(backgrounds) != 2 {
		t.Error("light and dark look the same")
	}
	const overflows = `(node => node.scrollWidth > node.clientWidth)`
	for fault, found := range map[string]string{
		"the page or the graph scrolls sideways": `[document.documentElement, byId("viewport")].some(` + overflows + `)`,
		"a card cuts its text":                   `[...document.querySelectorAll(".card")].some(card => card.scrollHeight > card.clientHeight || ` + overflows + `(card))`,
		"cards overlap": `[...document.querySelectorAll(".card")].map(card => card.getBoundingClientRect()).some((a, i, all) =>
			all.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))`,
		"a wire misses its card": `state.run.drawing.wires.some((wire, i) => {
			const path = document.querySelectorAll(".track")[i], cards = document.querySelectorAll(".card");
			const misses = (at, card, x) => Math.abs(at.x - card.offsetLeft - x) > 1 || at.y < card.offsetTop || at.y > card.offsetTop + card.offsetHeight;
			return misses(path.getPointAtLength(0), cards[wire.From], cards[wire.From].offsetWidth) || misses(path.getPointAtLength(path.getTotalLength()), cards[wire.To], 0);
		})`,
		"zooming fails": `(() => {
			const after = button => (byId(button).click(), document.querySelector(".card").getBoundingClientRect().width);
			const [fitted, larger, again, smaller] = ["zoom-fit", "zoom-in", "zoom-fit", "zoom-out"].map(after);
			return after("zoom-fit") !== again || again !== fitted || larger <= fitted || smaller >= fitted;
		})()`,
	} {
		if tab.Eval(found) != "false" {
			t.Errorf("at a width of %s, %s", tab.Eval("innerWidth"), fault)
		}
	}
}
