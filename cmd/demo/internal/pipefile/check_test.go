package pipefile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/typesys"
)

func checkText(t *testing.T, text string) error {
	t.Helper()
	d, err := parse(filepath.Join(t.TempDir(), "p.yaml"), []byte(text))
	if err == nil {
		_, err = check(t.Context(), d, host{stdout: io.Discard, stderr: io.Discard})
	}
	return err
}

// Builders run on wrong settings too, so that one check finds every fault.
func TestEveryKindReportsWrongSettings(t *testing.T) {
	for _, k := range kinds() {
		for _, wrong := range []string{"", "[[x]]", "{x: [{}]}"} {
			text := "version: 1\noperators:\n  it:\n    kind: " + k.name + "\n    bogus: 1\n"
			for _, s := range k.settings {
				if wrong != "" {
					text += "    " + s.name + ": " + wrong + "\n"
				}
			}
			err := checkText(t, text)
			if cli.Code(err) != cli.ExitUsage || !strings.Contains(err.Error(), `p.yaml:5:5: `+k.name+`: there is no key "bogus"`) {
				t.Fatalf("%s with %q: %v", k.name, wrong, err)
			}
			for i, s := range k.settings {
				if wrong != "" && !strings.Contains(err.Error(), fmt.Sprintf("p.yaml:%d:", 6+i)) {
					t.Errorf("%s: %s: %s passed: %v", k.name, s.name, wrong, err)
				}
			}
		}
	}
}

func TestAJoinWithAnUntimedSideIsOneFaultThatAdvisesALookup(t *testing.T) {
	for _, join := range []string{"running-join", "running-join, outer: true", "interval-join, to: 1m"} {
		err := checkText(t, `version: 1
operators:
  orders: {kind: beacon, set: {n: iteration, time: iteration}}
  cities: {kind: beacon, set: {n: iteration, time: iteration}}
  time: {kind: event-time, column: time, lag: 1m}
  j: {kind: `+join+`, key: n}
  out: {kind: discard}
connections: [orders -> time -> j.left, cities -> j.right, j -> out]`)
		if text := fmt.Sprint(err); strings.Count(text, "p.yaml:") != 1 || !strings.Contains(text, "use the kind lookup") {
			t.Errorf("%s: %v", join, err)
		}
	}
}

func TestWhatHoldsChangesIsDroppedWithTheirSender(t *testing.T) {
	for dropped, want := range map[string]string{
		"newest": "newest would never remove the rows that total holds", "newest, total": "total would never remove the rows that best holds",
		"newest, total, best": "<nil>", "best": "<nil>",
	} {
		err := checkText(t, `version: 1
dropped: [`+dropped+`]
operators:
  in: {kind: beacon}
  time: {kind: event-time, column: iteration, lag: 0s}
  newest: {kind: latest, by: iteration}
  double: {kind: map, set: {twice: 2 * iteration}}
  total: {kind: running, compute: {n: sum(twice)}}
  best: {kind: latest, by: n}
  out: {kind: discard}
connections: [in -> time -> newest -> double -> total -> best -> out]`)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", dropped, err)
		}
	}
}

func TestEveryKindIsRunByAScript(t *testing.T) {
	var scripts string
	for _, pattern := range []string{"examples/*.yaml", "cmd/demo/testdata/script/run_*.txtar", "cmd/demo/run_test.go"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			scripts += readRepository(t, strings.TrimPrefix(filepath.ToSlash(path), repository))
		}
	}
	for _, k := range kinds() {
		if !regexp.MustCompile(`kind: ` + k.name + `[,}\n]`).MatchString(scripts) {
			t.Errorf("no script runs a %s", k.name)
		}
	}
}

func TestTheDocsExampleIsSound(t *testing.T) {
	_, example, _ := strings.Cut(readRepository(t, "docs/pipeline-files.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if err := checkText(t, example); err != nil {
		t.Fatal(err)
	}
}

func TestAggregateTuplesCanBeSaved(t *testing.T) {
	scope := new(expr.Scope)
	aggregates := expr.NewAggregates(scope)
	if err := aggregates.Add("all", "sum(x) + sum(x/2) + sum(x*3) + last(x)"); err != nil {
		t.Fatal(err)
	}
	r := typesys.NewRow([]string{"x"}, []typesys.Value{typesys.TextValue("7")}).WithOrigin("in.csv", 3)
	want, got := tuple{Head: head{Key: "k", Row: r}}, tuple{}
	if err := expr.NewExtractor[head](aggregates).Extract(scope.Values(r), &want); err != nil {
		t.Fatal(err)
	}
	data, err := codec.Marshal(want)
	if err = errors.Join(err, codec.Unmarshal(data, &got)); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

// FuzzCheck holds that any file is either sound or has faults with places.
func FuzzCheck(f *testing.F) {
	for _, name := range []string{"alert", "join", "sessions", "gate", "chunks"} {
		data, err := os.ReadFile(filepath.Join(repository, "examples", name+".yaml"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	place := regexp.MustCompile(`p\.yaml:[1-9]\d*:[1-9]\d*: `)
	f.Fuzz(func(t *testing.T, text string) {
		// A check reads its inputs, so keep them inside the test's directory.
		text = strings.NewReplacer("/", "_", `\`, "_", "..", "_").Replace(text)
		if err := checkText(t, text); err != nil {
			for _, line := range strings.Split(err.Error(), "\n")[1:] {
				if !place.MatchString(line) {
					t.Fatalf("no place in %q", line)
				}
			}
		}
	})
}
