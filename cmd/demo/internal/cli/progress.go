package cli

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	// progressDelay keeps short work from flashing a bar.
	progressDelay    = 500 * time.Millisecond
	progressInterval = 200 * time.Millisecond
)

// Progress shows a line with rate and time left on a terminal, and nothing anywhere else or from a background job.
type Progress struct {
	terminal io.Writer
	// inBackground, if set, reports that another job has the terminal for now.
	inBackground func() bool
	// drawing is held while anything is written to the terminal.
	drawing sync.Mutex
	visible bool
}

// NewProgress returns progress that is drawn on w, if that is a terminal.
func NewProgress(w io.Writer) *Progress {
	if !IsTerminal(w) {
		return &Progress{}
	}
	return &Progress{terminal: w, inBackground: func() bool { return inBackground(w.(*os.File)) }} // only files are terminals
}

// Around returns a writer to w that first wipes the progress line, if the two share the screen.
func (p *Progress) Around(w io.Writer) io.Writer {
	if p.terminal == nil || !IsTerminal(w) {
		return w
	}
	return wipingWriter{p, w}
}

type wipingWriter struct {
	progress *Progress
	out      io.Writer
}

func (w wipingWriter) Write(data []byte) (int, error) {
	w.progress.drawing.Lock()
	defer w.progress.drawing.Unlock()
	w.progress.wipe()
	return w.out.Write(data)
}

func (p *Progress) wipe() {
	if p.visible && p.hasTerminal() {
		_, _ = io.WriteString(p.terminal, "\r\x1b[2K")
	}
	p.visible = false
}

func (p *Progress) hasTerminal() bool { return p.inBackground == nil || !p.inBackground() }

// Start draws the bytes that measure reports until stop is called. A total of 0 is unknown.
func (p *Progress) Start(measure func() (done, total int64, label string)) (stop func()) {
	if p.terminal == nil {
		return func() {}
	}
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		bar := newBar(measure)
		for wait := progressDelay; ; wait = progressInterval {
			select {
			case <-quit:
				return
			case <-time.After(wait):
			}
			done, total, label := measure()
			if total > 0 {
				bar.ChangeMax64(total)
				done = min(done, total-1) // a full bar would stop for good
			}
			bar.Describe(label)
			_ = bar.Set64(done)
			p.draw(bar.String())
		}
	})
	return func() {
		close(quit)
		running.Wait()
		p.drawing.Lock()
		defer p.drawing.Unlock()
		p.wipe()
	}
}

// newBar returns a bar that only renders, so that all writing happens under the lock.
func newBar(measure func() (done, total int64, label string)) *progressbar.ProgressBar {
	done, total, _ := measure()
	if total == 0 {
		total = -1
	}
	bar := progressbar.NewOptions64(total, progressbar.OptionSetWriter(io.Discard), progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(true), progressbar.OptionSetSpinnerChangeInterval(0))
	if total > 0 {
		_ = bar.Set64(min(done, total-1))
	}
	return bar
}

func (p *Progress) draw(line string) {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	p.wipe()
	if p.hasTerminal() {
		_, _ = io.WriteString(p.terminal, line)
		p.visible = true
	}
}
