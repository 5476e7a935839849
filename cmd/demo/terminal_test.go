package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// terminal is one shell that stays open, so that variables, functions and background jobs last from block to block.
type terminal struct {
	t *testing.T
	// dir is the shell's working directory.
	dir     string
	keys    io.Writer
	answers *bufio.Scanner
	outputs string
	blocks  int
}

func openTerminal(t *testing.T) *terminal {
	if runtime.GOOS == "windows" {
		t.Skip("the pages stop services with signals")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Minute) // a page may download and build a program
	cmd := exec.CommandContext(ctx, "bash")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "no_proxy=localhost,"+os.Getenv("no_proxy"))
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // which lets the trap run
	keys, err := cmd.StdinPipe()
	must(t, err)
	answers, err := cmd.StdoutPipe()
	must(t, err)
	shell := &terminal{t: t, dir: cmd.Dir, keys: keys, answers: bufio.NewScanner(answers), outputs: t.TempDir()}
	must(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it ends by the signal
	})
	_, err = fmt.Fprintln(keys, `trap 'kill -9 $(jobs -p); wait' EXIT`)
	must(t, err)
	return shell
}

// commandsOf cuts a block at the line ends that have no backslash.
func commandsOf(block string) []string {
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(block, "\\\n", "")), "\n")
}

// run checks the exit code of each command that does more than look. It returns the file
// that gets their output, also what a background job prints later.
func (s *terminal) run(commands []string) (output string) {
	s.t.Helper()
	s.blocks++
	output = filepath.Join(s.outputs, strconv.Itoa(s.blocks))
	for _, command := range commands {
		_, err := fmt.Fprintf(s.keys, "{ %s\n} >>%q 2>&1 </dev/null; echo \"$? $PWD\"\n", command, output)
		must(s.t, err)
		answered := s.answers.Scan()
		if !answered {
			s.t.Fatalf("%s\nended the shell, or took too long:\n%s", command, readFile(s.t, output))
		}
		code, dir, _ := strings.Cut(s.answers.Text(), " ")
		want := "0"
		if shown := exitComment.FindStringSubmatch(command); shown != nil {
			want = shown[1]
		}
		s.dir = dir
		if code != want && !onlyLooks.MatchString(command) {
			s.t.Fatalf("%s\nexits with %s, want %s:\n%s", command, code, want, readFile(s.t, output))
		}
	}
	return output
}
