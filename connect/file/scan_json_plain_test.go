package file

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/typesys"
)

// Whatever a fast path reads must be a whole valid value, and it must read all that is plain and far from the end.
func TestFastPathsAgreeWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	pieces := []string{`"`, `"`, `"`, "0", "7", "12345678", "1234567890123456", "-", ".", "e", "E", "+", "true", "false", "fals", "null", "é", " ", "!", "\\", "\n", "\x00", "/", ":", ","}
	j := newJSONScanner(&request{fields: []Field{{Name: "a"}}}, &layout{})
	for range 200_000 {
		var value strings.Builder
		for range 1 + random.IntN(5) {
			value.WriteString(pieces[random.IntN(len(pieces))])
		}
		lead := `,"a"` + strings.Repeat(" ", random.IntN(28)) + ":"
		room, patterns := random.IntN(40), []pattern{j.newMember(lead, "a").pattern}
		text := []byte("xyz" + lead + value.String() + "}" + strings.Repeat("\n", room))
		misspelt := random.IntN(10) == 0
		if misspelt {
			text[3+random.IntN(len(lead))]++
		}
		s, rest := string(text), string(text[3+len(lead):])
		var raw json.RawMessage
		valid := json.NewDecoder(strings.NewReader(rest)).Decode(&raw) == nil && rest[0] != ' ' && rest[0] != '\n' && !misspelt
		want, _ := typesys.JSONValue(string(raw))
		plain := valid && string(raw) == value.String() && !strings.Contains(string(raw), "\\") &&
			(want.Kind() != typesys.KindNumber || !strings.ContainsAny(string(raw), "eE"))

		for _, read := range []func(string, int, []pattern, []span) (int, int){readPlain, readPlainByWords} {
			next, count := read(s, 3, patterns, j.spans)
			got := j.takeSpan(s, &j.spans[0])
			if count == 0 && (next != 3 || got != typesys.Value{} || plain && room >= 16) ||
				count == 1 && (!valid || got != want || next != 3+len(lead)+len(raw)) {
				t.Fatalf("%q gives %d members up to %d, and %q", s, count, next, got)
			}
		}
	}
}
