package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -0.5e+3, true, null], "b": {"c": "long enough for words"}}`, `"\ud83d\ude00 \ud83d \u00e9\n\/"`,
		`01`, `1.`, `-`, `{"a":1,}`, `[1 2]`, "\"a\tb\"", `"\x"`, `"\u+123"`, `{"a"}`, `tru`, ``, `{} {}`, `[}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw, err := Check(text)
		if !errors.Is(err, ErrTooDeep) && (err == nil) != json.Valid([]byte(text)) {
			t.Fatalf("%q: %v, which encoding/json does not share", text, err)
		}
		if err != nil || !utf8.ValidString(text) {
			return
		}
		var compact bytes.Buffer
		if _ = json.Compact(&compact, []byte(text)); compact.String() != string(AppendCompact(nil, raw)) {
			t.Fatalf("%q compacts to %q", text, AppendCompact(nil, raw))
		}
		var want string
		if raw[0] == '"' && (json.Unmarshal([]byte(raw), &want) != nil || Unquote(raw) != want) {
			t.Fatalf("%s unquotes to %q, want %q", raw, Unquote(raw), want)
		}
	})
}

func FuzzAppendQuoted(f *testing.F) {
	f.Add("a\"\\\x00\n\x1f é/\xff")
	f.Fuzz(func(t *testing.T, text string) {
		var back string
		if err := json.Unmarshal(AppendQuoted(nil, text), &back); err != nil || back != strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("%q came back as %q, %v", text, back, err)
		}
	})
}

func TestDepthLimit(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	if _, err := Check(nested(MaxDepth)); err != nil {
		t.Fatal(err)
	}
	if _, err := Check(nested(MaxDepth + 1)); !errors.Is(err, ErrTooDeep) {
		t.Fatalf("got %v", err)
	}
}

func TestPlainASCIISeesEachByteAnywhere(t *testing.T) {
	for size := 1; size < 26; size++ {
		for at := range size {
			for b := range 256 {
				text := bytes.Repeat([]byte("a"), size)
				text[at] = byte(b)
				if got := plainASCII(string(text)); got != (b >= ' ' && b < utf8.RuneSelf && b != '"' && b != '\\') {
					t.Fatalf("%q: got %t", text, got)
				}
			}
		}
	}
}
