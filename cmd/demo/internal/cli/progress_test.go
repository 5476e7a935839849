package cli

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressShowsRateAndTimeLeftOnATerminalOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		work := func(p *Progress, lasts time.Duration) {
			began := time.Now()
			defer p.Start(func() (int64, int64, string) { return time.Since(began).Microseconds(), 60e6, "orders" })()
			time.Sleep(lasts)
		}
		var screen strings.Builder
		work(NewProgress(&screen), 20*time.Second)
		work(&Progress{terminal: &screen}, progressDelay/2)
		if screen.Len() > 0 {
			t.Fatalf("short work, or work without a terminal, drew %q", &screen)
		}
		work(&Progress{terminal: &screen}, 20*time.Second)
		// A third is done at a megabyte a second, and the line is wiped at the end.
		drawn := screen.String()
		if last := drawn[max(strings.LastIndex(drawn, "orders"), 0):]; !regexp.MustCompile(`^orders +33% .*\(1\.0 MB/s\) \[19s:40s\]\s*\r\x1b\[2K$`).MatchString(last) {
			t.Errorf("the last line is %q", last)
		}
	})
}

func TestProgressLeavesTheTerminalAloneWhileInTheBackground(t *testing.T) {
	var screen strings.Builder
	background := true
	p := &Progress{terminal: &screen, inBackground: func() bool { return background }}
	p.draw("unseen")
	background = false
	p.draw("seen")
	background = true
	p.draw("unseen")
	if screen.String() != "seen" {
		t.Errorf("it drew %q", &screen)
	}
}
