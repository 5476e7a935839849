package pattern

import (
	"strings"
	"testing"
)

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"": "name is missing", "a |": "name is missing", "(a b": "not closed", "a)": "out of place", "a**": "stands where", "+": "stands where",
		"a*": "no rows", "a? (b | c*)": "no rows", "a{3,2}": "must rise", "a{0}": "must rise", "a{x}": "not a count", "a{99999999999999999999}": "at most",
		"((a{1000}){1000}){1000}": "written out", strings.Repeat("(", 200): "nests",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

// allButLast fits every name but the pattern's last, and counts how often it is asked.
type allButLast struct{ last, asked int }

func (r *allButLast) Fits(_, name int, _ *Step) bool {
	r.asked++
	return name != r.last
}

func (*allButLast) Ignores(int, *Step) bool { return false }

// Every row starts an attempt that stays open for a thousand more, and then runs out of time.
func TestWorkIsLinearInTheRows(t *testing.T) {
	const total, inTime = 20_000, 1000
	for _, text := range []string{"a{3,} z", "(a b)+ z", "(a | b)* c+? z"} {
		p, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		rows := &allButLast{last: len(p.Names) - 1}
		var s Search
		for range total {
			if open, err := s.Advance(p, rows, inTime, false); !open || err != nil || s.Matched() > 0 {
				t.Fatal(text, open, err)
			}
			s.Drop(1)
		}
		if rows.asked > 20*total {
			t.Errorf("%s: %d questions about %d rows", text, rows.asked, total)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("small{3,} (big | huge+?)* end")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Compile(text); err == nil && (p.Opening == 0 || len(p.code) > mostInstructions) {
			t.Errorf("%q opens with no name, or is too long", text)
		}
	})
}
