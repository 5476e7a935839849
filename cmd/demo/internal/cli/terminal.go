package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// IsClosedPipe reports whether err says that the reader of standard output has gone,
// as with "| head". A broken socket is not that: it is a failure.
func IsClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	var write *os.PathError
	if !errors.As(err, &write) {
		return false
	}
	if runtime.GOOS == "windows" {
		return errors.Is(write, windowsBrokenPipe) || errors.Is(write, windowsNoData)
	}
	return errors.Is(write, syscall.EPIPE)
}

// Escape spells out control characters, direction overrides and invalid bytes,
// so that a user's text cannot steer a terminal.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// EscapeLines is Escape for a message of several lines: it keeps line feeds and tabs.
func EscapeLines(text string) string {
	var out strings.Builder
	for {
		i := strings.IndexAny(text, "\n\t")
		if i < 0 {
			return out.String() + Escape(text)
		}
		out.WriteString(Escape(text[:i]))
		out.WriteByte(text[i])
		text = text[i+1:]
	}
}

// Say writes one line, with whatever could steer a terminal escaped.
func Say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, Escape(fmt.Sprintf(format, args...)))
}
