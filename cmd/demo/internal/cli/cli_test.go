package cli

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/durations"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1d12h": 36 * time.Hour, "2w": 14 * day, "1.5d": 36 * time.Hour,
		"623h58m23.54s": 2246303540 * time.Millisecond, "5µs": 5 * time.Microsecond,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "-1s", "1y", "d", "1month", "1000000w", "1h 5m"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"1d12h", "1.5w", ".5s", "1h0m0s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := ParseDuration(durations.Format(d)); d < 0 || err != nil || again != d {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, d, again, err)
		}
	})
}

func TestCode(t *testing.T) {
	closed := &os.PathError{Op: "write", Path: "/dev/stdout", Err: syscall.EPIPE}
	for _, c := range []struct {
		err    error
		code   int
		silent bool
	}{
		{nil, ExitOK, true},
		{errors.New("disk full"), ExitFailed, false},
		{fmt.Errorf("flag: %w", Usagef("bad")), ExitUsage, false},
		{Exit(ExitLeftOut), ExitLeftOut, true},
		{fmt.Errorf("sink: %w", closed), ExitOK, true},
		{os.NewSyscallError("write", syscall.EPIPE), ExitFailed, false},
	} {
		if Code(c.err) != c.code || silent(c.err) != c.silent {
			t.Errorf("%v: code %d, silent %v", c.err, Code(c.err), silent(c.err))
		}
	}
}

func TestEscape(t *testing.T) {
	if got, want := Escape("é\x1b[31m\n\u202e\xff"), `é\x1b[31m\n\u202e\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := EscapeLines("a\n\tb\r"), "a\n\tb\\r"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
