package tour

import (
	"bufio"
	"context"
	"flag"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/internal/browsertest"
)

var screenshots = flag.String("screenshots", "", "write the live page's screenshots to this `directory`")

func TestTakesAboutTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cmd, start := Command(), time.Now()
		cmd.SetArgs([]string{})
		cmd.SetOut(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		if took := time.Since(start); took < 8*time.Second || took > 11*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

func TestInterruptEndsTheStory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		cmd := Command()
		cmd.SetArgs([]string{})
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if code := cli.Code(cmd.ExecuteContext(ctx)); code != cli.ExitInterrupted {
			t.Errorf("exit code %d", code)
		}
	})
}

func TestComparisonNoticesADifference(t *testing.T) {
	var runs [2]*shop
	for i := range runs {
		var err error
		if runs[i], err = runWithoutFault(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	runs[1].totals[2].Value++
	var out strings.Builder
	if err := (&narrator{out: &out}).compare(runs[0], runs[1]); err == nil || strings.Contains(out.String(), "identical") {
		t.Errorf("error %v after:\n%s", err, &out)
	}
}

func TestShowcaseHasTheTroublesThatItPromises(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, totals := showcase()
		weir.ToSlice(totals, new([]total))
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(48 * time.Second)
		report := run.Report()
		revenue := report.Operator("revenue")
		if revenue.WaitingFor != "stores" || revenue.Restarts == 0 || revenue.Late == 0 ||
			report.Operator("stores").Outage == "" || report.Operator("merge").Blocked == 0 || report.Checkpoints.Saved < 2 {
			t.Errorf("%+v", report)
		}
		if _, err := run.Drain(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
}

// serve runs the command until the test ends, and returns the URL that it prints.
func serve(t *testing.T, args ...string) string {
	messages, stderr := io.Pipe()
	cmd, code := Command(), make(chan int)
	cmd.SetArgs(args)
	cmd.SetErr(stderr)
	cmd.SilenceUsage = true
	go func() {
		err := cmd.ExecuteContext(t.Context())
		stderr.Close()
		code <- cli.Code(err)
	}()
	t.Cleanup(func() {
		messages.Close()
		if code := <-code; code != cli.ExitInterrupted {
			t.Errorf("exit code %d", code)
		}
	})
	var said string
	for lines := bufio.NewScanner(messages); !strings.Contains(said, "Ctrl-C") && lines.Scan(); {
		said += lines.Text() + "\n"
	}
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(said)
	if url == "" {
		t.Fatalf("no loopback URL in %q", said)
	}
	return url
}

func TestUIServesUntilInterrupted(t *testing.T) {
	for _, args := range []string{"--ui", "--ui :0", "--ui=:0"} {
		t.Run(args, func(t *testing.T) {
			response, err := http.Get(serve(t, strings.Fields(args)...) + "?part=state.json")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), `"status":"running"`) {
				t.Errorf("%v: %s", err, body)
			}
		})
	}
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("this makes the images for the docs; ask for it with -screenshots DIR")
	}
	tab := browsertest.New(t)
	tab.Open(serve(t, "--ui"), 1280, 1150)
	tab.AwaitText("#left-out li")
	for _, scheme := range []string{"light", "dark"} {
		tab.Prefer(scheme)
		tab.AwaitText(".card.culprit", "archive")
		tab.Screenshot(filepath.Join(*screenshots, "live-"+scheme+".png"))
	}
}
