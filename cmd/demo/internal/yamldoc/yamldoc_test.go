package yamldoc

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func stairs(levels int, step string) string {
	var text strings.Builder
	for i := range levels {
		text.WriteString(strings.Repeat(" ", i) + step + "\n")
	}
	return text.String()
}

// nested returns documents of exactly so many levels.
func nested(levels int) map[string]string {
	return map[string]string{
		"flow lists":    strings.Repeat("[", levels) + strings.Repeat("]", levels),
		"flow mappings": strings.Repeat("{a: ", levels) + "1" + strings.Repeat("}", levels),
		"block lists":   strings.Repeat("- ", levels) + "x",
		"block keys":    stairs(levels, "a:"),
		"mixed":         stairs(100, "a:") + strings.Repeat(" ", 100) + strings.Repeat("[", levels-100) + strings.Repeat("]", levels-100),
	}
}

func TestDepthLimitIsExactAndComesBeforeParsing(t *testing.T) {
	for name, text := range nested(MaxDepth) {
		if root, faults := Parse([]byte(text)); faults != nil || root.height != MaxDepth {
			t.Errorf("%s at the limit: %v", name, faults)
		}
	}
	for name, text := range nested(MaxDepth + 1) {
		if _, fault := tokenize(text); fault == nil || !strings.Contains(fault.Message, "200 levels") {
			t.Errorf("%s beyond the limit: %v", name, fault)
		}
	}
}

func TestTextIsNotNesting(t *testing.T) {
	deep := strings.Repeat("[", 5000)
	text := "a: '" + deep + "'\n# " + deep + "\nb: |\n  " + deep + "\nc: x" + deep + "\nd:\n" + strings.Repeat("- {k: [1]}\n", 500)
	if _, faults := Parse([]byte(text)); faults != nil {
		t.Fatal(faults)
	}
}

func TestRefusalsTakeLittleMemory(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	chain := "a0: &a0 x\n"
	for i := 1; i < 300; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
	}
	for name, c := range map[string]struct{ text, want string }{
		"oversized":   {strings.Repeat("[", 10<<20), "256 KiB"},
		"brackets":    {strings.Repeat("[", MaxBytes), "200 levels"},
		"pairs":       {strings.Repeat("[a: ", MaxBytes/4), "200 levels"},
		"dashes":      {strings.Repeat("- ", MaxBytes/2), "200 levels"},
		"questions":   {strings.Repeat("? ", MaxBytes/2), "200 levels"},
		"anchors":     {strings.Repeat("&a ", MaxBytes/3), "200 levels"},
		"tags":        {strings.Repeat("!a ", MaxBytes/3), "tags"},
		"wide":        {strings.Repeat("a: 1\n", MaxBytes/5), "tokens"},
		"long key":    {strings.Repeat("k", 100_000) + ": [" + strings.Repeat("1,", 10_000) + "]", "too long"},
		"alias bomb":  {bomb, "aliases written out"},
		"alias chain": {chain, "200 levels"},
		"alias cycle": {"a: &a [*a]", "no anchor"},
	} {
		data := []byte(c.text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		root, faults := Parse(data)
		runtime.ReadMemStats(&after)
		if root != nil || len(faults) != 1 || !strings.Contains(faults[0].Message, c.want) {
			t.Errorf("%s: got %v, want a refusal with %q", name, faults, c.want)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 24<<20 {
			t.Errorf("%s: allocated %d MiB", name, allocated>>20)
		}
	}
}

func TestMergesPositionsAndText(t *testing.T) {
	root, faults := Parse([]byte("\ufeffa: &base {x: 007, y: 1.50}\r\nb:\r\n  <<: *base\r\n  y: 'é'\r\n  y: 3\r\n"))
	if want := (Fault{Position{5, 3}, `"y" is given twice; it was first on line 4`}); len(faults) != 1 || faults[0] != want {
		t.Fatalf("got %v, want %v", faults, want)
	}
	if x, y := root.Get("b").Get("x"), root.Get("b").Get("y"); x.Text != "007" || y.Text != "é" || y.Position != (Position{4, 6}) {
		t.Fatalf("x is %+v and y is %+v", x, y)
	}
}

func TestTabsWithinTextStay(t *testing.T) {
	for text, want := range map[string]string{
		"k: a\tb": "a\tb", "k: a\tb\nz: 1\n": "a\tb", "k:\ta \t\tb\t\nz: 1": "a \t\tb", "k: a\tb\t# c\td\n": "a\tb", "k: 1\t2\n": "1\t2",
		"k: nu\tll\n": "nu\tll", "{k: a\tb, z: c\td}": "a\tb", "k: a\tb\n  c\n\n  d\te\nz: 1": "a\tb c\nd\te", "k: &x é\té\n": "é\té",
		"k: 'a\tb'": "a\tb", "k: \"a\tb\"": "a\tb", "k: |\n  a\tb\n": "a\tb\n", "# x\ty\nk: a\n": "a", "k: # x\ty\n  a\tb\n": "a\tb",
		"k: x == \"a\tb\"\n": "x == \"a\tb\"", "k: a\tb:c\t-d\n": "a\tb:c\t-d",
	} {
		if root, faults := Parse([]byte(text)); faults != nil || root.Get("k") == nil || root.Get("k").Text != want {
			t.Errorf("%q: got %+v, %v; want %q", text, root.Get("k"), faults, want)
		}
	}
	root, faults := Parse([]byte("a\tb:\n  - c\td\n  - [e\tf]\nnone:\t\nnil:\tnull\n"))
	if list := root.Get("a\tb"); faults != nil || list == nil || list.Items[0].Text != "c\td" || list.Items[1].Items[0].Text != "e\tf" {
		t.Errorf("got %+v, %v", root, faults)
	}
	if root.Get("none").Shape != Null || root.Get("nil").Shape != Null {
		t.Errorf("a tab made text of nothing: %+v", root)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &x [1, {b: c}]\nd: *x\n", "- ? a\n  : |\n    text\n", "<<: [{a: 1}]\n---\nb", "]}, : - \"\\u"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, faults := Parse(data)
		if root == nil && len(faults) == 0 {
			t.Fatal("neither a document nor a fault")
		}
		if root != nil && root.height > MaxDepth {
			t.Fatalf("a document of %d levels passed", root.height)
		}
		for _, fault := range faults {
			if fault.Line < 1 || fault.Column < 1 {
				t.Fatalf("%v has no position", fault)
			}
		}
	})
}
