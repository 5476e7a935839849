package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/pgtest"
)

var (
	// A block's groups are the prose before it, its language and its text.
	proseAndBlock = regexp.MustCompile("(?ms)(.*?)^```(\\w*)\n(.*?)^```\n")
	saveAs        = regexp.MustCompile("(?s)[Ss]ave this as\\s+`([^`]+)`[^`\n]*:\n\n$")
	shownPort     = regexp.MustCompile(`\b(?:8080|9090)\b`)
	// A command that only looks may fail, and is repeated until a service has caught up.
	onlyLooks = regexp.MustCompile(`^(?:(?:sleep 1; )?cat |curl -s \S+/metrics )`)
)

const shownDatabase = "postgres://user:password@localhost/shop"

func TestTheTutorial(t *testing.T) {
	if os.Getenv("WEIR_LONG_TESTS") != "1" {
		t.Skip("it builds a module of its own; set WEIR_LONG_TESTS=1 to run it")
	}
	t.Parallel()
	root := repoRoot(t)
	walkThrough(t, strings.ReplaceAll(readFile(t, root, "docs", "tutorial.md"), "/path/to/weir", strconv.Quote(root)))
}

func TestTheTaskPages(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(repoRoot(t), "docs", "tasks", "*.md"))
	must(t, err)
	if len(paths) == 0 {
		t.Fatal("there are no task pages")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page := readFile(t, path)
			if strings.Contains(page, shownDatabase) {
				need(t, "psql")
				page = strings.ReplaceAll(page, shownDatabase, strconv.Quote(pgtest.Start(t, "fsync=off").URL))
			}
			walkThrough(t, page)
		})
	}
}

func need(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("the page needs %s: %v", program, err)
		}
	}
}

// walkThrough does what a page tells its reader, in an empty folder. It saves each block that follows
// "Save this as `NAME`:", and runs each sh block. A text block straight after that is what it must print.
func walkThrough(t *testing.T, page string) {
	need(t, "bash", "curl")
	blocks := proseAndBlock.FindAllStringSubmatch(withFreePorts(t, page), -1)
	shell, compared := openTerminal(t), 0
	for i, block := range blocks {
		prose, language, text := block[1], block[2], block[3]
		switch name := saveAs.FindStringSubmatch(prose); {
		case name != nil:
			writeFile(t, []byte(text), shell.dir, name[1])
		case language != "sh":
		case i+1 < len(blocks) && blocks[i+1][1] == "\n" && blocks[i+1][2] == "text":
			expectOutput(t, shell, commandsOf(text), blocks[i+1][3])
			compared++
		default:
			shell.run(commandsOf(text))
		}
	}
	if compared == 0 {
		t.Error("the page shows no output")
	}
}

// expectOutput runs the commands, and waits until they have printed what is shown. In that, "..." stands for anything.
// If the last command only looks, its output alone counts.
func expectOutput(t *testing.T, shell *terminal, commands []string, shown string) {
	t.Helper()
	want := regexp.MustCompile("^" + strings.NewReplacer(`\.\.\.`+"\n", `(?s:.*)`, `\.\.\.`, `.*`).Replace(regexp.QuoteMeta(shown)) + "$")
	last := len(commands) - 1
	repeatable, inBackground := onlyLooks.MatchString(commands[last]), strings.HasSuffix(commands[last], " &")
	if repeatable {
		shell.run(commands[:last])
		commands = commands[last:]
	}
	output := shell.run(commands)
	deadline := time.Now().Add(3 * time.Minute) // from here, as the commands may have built a program
	for !want.MatchString(readFile(t, output)) {
		if !repeatable && !inBackground || time.Now().After(deadline) {
			t.Fatalf("%s\nprints\n%sbut the page shows\n%s", strings.Join(commands, "\n"), readFile(t, output), shown)
		}
		<-time.After(50 * time.Millisecond)
		if repeatable {
			output = shell.run(commands)
		}
	}
}

func withFreePorts(t *testing.T, page string) string {
	free := map[string]string{}
	for _, port := range shownPort.FindAllString(page, -1) {
		if free[port] == "" {
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			must(t, err)
			defer listener.Close()
			free[port] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		}
	}
	return shownPort.ReplaceAllStringFunc(page, func(port string) string { return free[port] })
}
