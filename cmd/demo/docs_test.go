package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// shownCommand is a line of a code block that runs the command.
type shownCommand struct {
	line int
	text string
	// code is the exit code, from a closing comment such as "# exits 3".
	code int
	// notRun is set in a block that follows a line "<!-- not run: why -->", for commands that need
	// a broker, take long or never end. Only their flags are checked.
	notRun bool
}

var (
	runsDemo    = regexp.MustCompile(`^(?:[^#|]*\| *|(?:\w+=\S+ +)*)(demo(?: .*)?)$`)
	exitComment = regexp.MustCompile(`# exits (\d+)$`)
)

func shownCommands(page string) (commands []shownCommand) {
	var inBlock, notRun bool
	lines := strings.Split(page, "\n")
	for i := 0; i < len(lines); i++ {
		text := strings.TrimSpace(lines[i])
		switch {
		case strings.HasPrefix(text, "```"):
			inBlock = !inBlock
			notRun = notRun && inBlock
		case !inBlock:
			notRun = strings.HasPrefix(text, "<!-- not run:") || notRun && text == ""
		default:
			c := shownCommand{line: i + 1, notRun: notRun}
			for ; strings.HasSuffix(text, `\`) && i+1 < len(lines); i++ {
				text = strings.TrimSuffix(text, `\`) + strings.TrimSpace(lines[i+1])
			}
			c.text = strings.NewReplacer("go run ./cmd/demo", "demo", "./demo ", "demo ").Replace(strings.TrimPrefix(text, "$ "))
			if code := exitComment.FindStringSubmatch(text); code != nil && !notRun {
				c.code, _ = strconv.Atoi(code[1])
			}
			if runsDemo.MatchString(c.text) {
				commands = append(commands, c)
			}
		}
	}
	return commands
}

// TestCommandsInTheDocs runs each page's commands in order, in a directory that has a copy of examples.
func TestCommandsInTheDocs(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skipf("the commands need a shell: %v", err)
	}
	root := repoRoot(t)
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	must(t, err)
	readme, err := filepath.Glob(filepath.Join(root, "README.md"))
	must(t, err)
	found := 0
	for _, page := range append(readme, pages...) {
		commands := shownCommands(readFile(t, page))
		if found += len(commands); len(commands) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(root, "examples"))))
			for _, c := range commands {
				if err := c.run(t.Context(), dir); err != nil {
					t.Errorf("line %d: %s\n%v", c.line, c.text, err)
				}
			}
		})
	}
	if found == 0 {
		t.Error("the docs show no command")
	}
}

func (c shownCommand) run(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	script := c.text
	if c.notRun {
		// With --help the flags are parsed and nothing runs.
		invocation, _, _ := strings.Cut(runsDemo.FindStringSubmatch(c.text)[1], " | ")
		script = `demo() { command demo "$@" --help; }; ` + invocation
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.WaitDelay = dir, 30*time.Second
	output, err := cmd.CombinedOutput()
	if code := exitCode(err); code != c.code {
		return fmt.Errorf("exit code %d, want %d\n%s", code, c.code, output[max(len(output)-2000, 0):])
	}
	return nil
}
