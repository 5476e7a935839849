// Package browsertest drives headless Chromium in tests.
package browsertest

import (
	"context"
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// patience is generous because a busy machine can take long to start a browser.
const patience = 2 * time.Minute

// Tab is a browser with one tab. Its methods end the test if the browser fails.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu                   sync.Mutex
	requests, complaints []string
}

// New starts a browser that lasts for the test, or skips the test if there is none.
func New(t testing.TB) *Tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this test needs a browser, and there is no chromium on PATH")
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium does not start as root otherwise
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true))...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	tab := &Tab{t: t, ctx: ctx}
	tab.check(chromedp.Listen(ctx, tab.note))
	return tab
}

func (b *Tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		// A page may outlive its server.
		if !strings.Contains(e.Entry.Text, "net::ERR_") {
			b.complaints = append(b.complaints, e.Entry.Text)
		}
	}
}

// History returns the URLs requested so far, and the exceptions and log entries,
// among which are missing files and whatever a content policy blocked.
func (b *Tab) History() (requests, complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.complaints)
}

// Open loads a page in a viewport of the given size, scaled up a little for sharper screenshots.
func (b *Tab) Open(url string, width, height int64) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(width, height, chromedp.EmulateScale(1.25)), chromedp.Navigate(url)))
}

// Prefer sets the colour scheme, "light" or "dark".
func (b *Tab) Prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	b.check(err)
}

// Await returns once a JavaScript expression is truthy.
func (b *Tab) Await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.Eval("Boolean("+expression+")") != "true"; time.Sleep(25 * time.Millisecond) {
		if _, complaints := b.History(); len(complaints) > 0 || time.Now().After(deadline) {
			b.t.Fatalf("waiting for %s\nthe browser says %q\nthe page says:\n%s", expression, complaints, b.Eval("document.body.innerText"))
		}
	}
}

// AwaitText returns once an element that matches the selector is shown and holds all the texts.
func (b *Tab) AwaitText(selector string, texts ...string) {
	b.t.Helper()
	arguments, err := json.Marshal(append([]string{selector}, texts...))
	b.check(err)
	b.Await(`(([selector, ...texts]) => [...document.querySelectorAll(selector)].some(node =>
		node.checkVisibility() && texts.every(text => node.textContent.includes(text))))(` + string(arguments) + `)`)
}

// Unreadable lists the texts that are under 11 pixels high, or have a contrast below 4.5:1 with what is behind them.
func (b *Tab) Unreadable() string {
	b.t.Helper()
	return b.Eval(unreadable)
}

//go:embed unreadable.js
var unreadable string

// Eval returns the value of a JavaScript expression, as a string.
func (b *Tab) Eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return text
}

// Screenshot writes what the viewport shows to a PNG file.
func (b *Tab) Screenshot(path string) {
	b.t.Helper()
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	b.check(err)
	b.check(os.WriteFile(path, image, 0o644))
}

func (b *Tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}
