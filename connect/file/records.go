package file

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

var errCutOff = errors.New("the JSON is cut off: it ends before its closing bracket")

// recordsReader gives the arrays that JSON documents hold at a path. Of all
// else it gives only the line ends, so that rows keep their line numbers.
type recordsReader struct {
	from io.Reader
	want string

	// path leads to the present member, and levels has its size at each bracket that is open.
	path   []byte
	levels []int
	// text is the start of the latest string.
	text            []byte
	quoted, escaped bool
	// inside counts the brackets that are open within a wanted array, itself included.
	inside int
	// begun says that there was more than space, and found that there was a wanted array.
	begun, found bool
	// document is the number of levels at the outermost object that is open, or 0. Served says that it has had a wanted array.
	document int
	served   bool
	// lacking says that a document has ended without one.
	lacking bool
	// others lists the paths of some other arrays.
	others []string
}

func newRecordsReader(from io.Reader, path string) *recordsReader {
	// Each name follows a period, as in the paths of jq and, after a $, of JSONPath.
	path = strings.TrimPrefix(strings.TrimPrefix(strings.NewReplacer("[]", "", "[*]", "").Replace(path), "$."), ".")
	if path != "" {
		path = "." + path
	}
	return &recordsReader{from: from, want: path}
}

func (r *recordsReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	kept := 0
	for _, b := range p[:n] {
		wasInside := r.inside > 0
		r.take(b)
		if len(r.levels) > jsonscan.MaxDepth {
			return kept, jsonscan.ErrTooDeep
		}
		if r.lacking {
			return kept, r.notFound()
		}
		if wasInside || r.inside > 0 || b == '\n' || b == '\r' {
			p[kept] = b
			kept++
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
	case len(r.levels) > 0 || r.inside > 0:
		err = errCutOff
	case !r.found && r.begun:
		err = r.notFound()
	}
	return kept, err
}

func (r *recordsReader) notFound() error {
	err := fmt.Errorf("it has no JSON array at %q", strings.TrimPrefix(r.want, "."))
	if r.found {
		return fmt.Errorf("this document has no JSON array at %q, as those before it have", strings.TrimPrefix(r.want, "."))
	}
	if r.others == nil {
		return err
	}
	return &SettingError{Cause: err, When: fmt.Sprintf("for one of the arrays %q", r.others), Setting: SettingRecords, Example: r.others[0]}
}

func (r *recordsReader) take(b byte) {
	switch {
	case r.quoted:
		r.takeQuoted(b)
	case r.inside == 0 && r.document == 0 && r.found && (b == '"' || b-'0' <= 9 || b|0x20-'a' < 26):
		r.lacking = true // such as a server's complaint in plain words
	case b == '"':
		r.quoted, r.text = true, r.text[:0]
	case r.inside > 0 && (b == '[' || b == '{'):
		r.inside++
	case r.inside > 0 && (b == ']' || b == '}'):
		r.inside--
	case r.inside > 0:
	case b == '[' && strings.EqualFold(view(r.path), r.want):
		r.inside, r.found, r.served = 1, true, true
	case b == '[' || b == '{':
		if other := strings.TrimPrefix(view(r.path), "."); b == '[' && other != "" && len(r.others) < 5 && !slices.Contains(r.others, other) {
			r.others = append(r.others, strings.Clone(other))
		}
		r.levels = append(r.levels, len(r.path))
		if b == '{' && r.document == 0 {
			r.document, r.served = len(r.levels), false
		}
	case len(r.levels) == 0:
	case b == ':':
		r.path = append(append(r.path[:r.levels[len(r.levels)-1]], '.'), r.name()...)
	case b == ']' || b == '}':
		if len(r.levels) == r.document {
			r.document, r.lacking = 0, !r.served
		}
		r.path, r.levels = r.path[:r.levels[len(r.levels)-1]], r.levels[:len(r.levels)-1]
	}
	r.begun = r.begun || b > ' '
}

// takeQuoted ends a string at a line end too, so that one broken record does not hide the rest.
func (r *recordsReader) takeQuoted(b byte) {
	r.quoted = b != '\n' && (r.escaped || b != '"')
	r.escaped = r.quoted && !r.escaped && b == '\\'
	if r.quoted && r.inside == 0 && len(r.text) < longestLead {
		r.text = append(r.text, b)
	}
}

// name returns the latest string without its escapes.
func (r *recordsReader) name() string {
	raw := `"` + string(r.text) + `"`
	if end, _ := jsonscan.String(raw, 0); end != len(raw) {
		return raw
	}
	return jsonscan.Unquote(raw)
}
