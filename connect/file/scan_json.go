package file

import (
	"cmp"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/typesys"
)

// jsonScanner validates objects and picks fields out of them. Rows tend to
// spell their members alike, so it expects the previous row's and only compares.
type jsonScanner struct {
	fields []Field
	layout *layout
	mark   typesys.DecimalMark
	// expected holds the members of earlier rows by their place, and patterns theirs.
	expected []*member
	patterns []pattern
	// spans has one for each field, and a last for the values that no field wants.
	spans   []span
	known   map[string]*member
	detours []detour
	// unescaped holds the latest record's strings that had escapes.
	unescaped []byte
	// names is shared by consecutive rows that have the same.
	names []string
	// twins holds the input's names that differ only in case, once a row has been asked for.
	twins []string
}

func newJSONScanner(req *request, lay *layout) *jsonScanner {
	return isolate(jsonScanner{
		fields: req.fields, layout: lay, mark: cmp.Or(req.Decimal, lay.TextMark),
		spans: isolated[span](len(req.fields) + 1), known: map[string]*member{},
	})
}

func (j *jsonScanner) scan(s string, r *Record) (size, breaks int, err error) {
	if j.layout.Format == formatJSONStream {
		return j.scanElement(s, r)
	}
	// A line of plain members shows its own end.
	i, place := j.begin(s, r.values)
	if place > 0 && i+1 < len(s) && s[i] == '}' && s[i+1] == j.layout.Newline {
		r.text = s[:i+1]
		return i + 2, 1, nil
	}
	if size, breaks = i+strings.IndexByte(s[i:], j.layout.Newline)+1, 1; size == i {
		size, breaks = len(s), 0
	}
	return size, breaks, j.finishRecord(s[:size], i, place, r)
}

func (j *jsonScanner) scanElement(s string, r *Record) (size, breaks int, err error) {
	if size = betweenElements(s); size > 0 {
		r.text = ""
		if opened := strings.Count(s[:size], "[") - strings.Count(s[:size], "]"); opened != 0 {
			r.passes = change{kind: arraysChange, arrays: opened}
		}
	} else {
		if size = elementSize(s, j.layout.Opener); size == 0 {
			// A block may end just before the brace of the opener that cuts this element off.
			size = len(strings.TrimSuffix(s, strings.TrimSuffix(j.layout.Opener, "{")))
		}
		i, place := j.begin(s[:size], r.values)
		err = j.finishRecord(s[:size], i, place, r)
	}
	return size, strings.Count(s[:size], string(rune(j.layout.Newline))), err
}

// finishRecord reads the one record of s from where begin stopped.
func (j *jsonScanner) finishRecord(s string, i, place int, r *Record) error {
	r.text = csvscan.TrimLineEnd(s)
	if place == 0 && (r.text == "" || r.text[0] != '{') {
		r.text = strings.TrimSpace(strings.TrimPrefix(strings.TrimLeft(r.text, "\x00"), textio.BOM))
		if r.text == "" || r.text == endOfFileMark {
			r.text = ""
			return nil
		}
	}
	if err := j.finish(r.text, i, place, r.values); err != nil {
		return j.retryWithoutNaN(r, err)
	}
	return nil
}

// retryWithoutNaN reads the bare NaN that Python writes for a missing number as null.
func (j *jsonScanner) retryWithoutNaN(r *Record, fault error) error {
	if !strings.Contains(r.text, "NaN") {
		return fault
	}
	var mended strings.Builder
	for s := r.text; s != ""; {
		end := strings.IndexByte(s, '"')
		if end == 0 {
			if end, _ = jsonscan.String(s, 0); end < 0 {
				return fault
			}
			mended.WriteString(s[:end])
		} else {
			if end < 0 {
				end = len(s)
			}
			mended.WriteString(strings.ReplaceAll(s[:end], "NaN", "null"))
		}
		s = s[end:]
	}
	if j.object(mended.String(), r.values) != nil {
		return fault
	}
	r.text = mended.String()
	return nil
}

// object checks that s is one object and sets each field's value.
func (j *jsonScanner) object(s string, values []typesys.Value) error {
	i, place := j.begin(s, values)
	return j.finish(s, i, place, values)
}

// begin reads the plain members that start s, and leaves the other fields absent.
func (j *jsonScanner) begin(s string, values []typesys.Value) (i, place int) {
	i, place = readPlain(s, 0, j.patterns, j.spans)
	spans := j.spans[:len(values)]
	for field := range values {
		values[field] = j.takeSpan(s, &spans[field])
	}
	return i, place
}

// finish reads the rest of the object s, from the member at offset i and the given place.
func (j *jsonScanner) finish(s string, i, place int, values []typesys.Value) error {
	j.unescaped, j.detours = j.unescaped[:0], j.detours[:0]
	for !endsObject(s[i:], place) {
		if i = j.anyMember(s, i, place, values); i < 0 {
			return jsonscan.Explain(s, i)
		}
		i, place = j.plainMembers(s, i, place+1)
		for field := range values {
			if at := &j.spans[field]; at.kind != typesys.KindAbsent {
				values[field] = j.takeSpan(s, at)
			}
		}
	}
	if len(j.detours) > 0 {
		j.takeDetours(values, false)
		j.takeDetours(values, true)
	}
	return nil
}

// anyMember reads the member at offset i, and returns its end or a fault.
func (j *jsonScanner) anyMember(s string, i, place int, values []typesys.Value) int {
	var m *member
	if place < len(j.expected) && strings.HasPrefix(s[i:], j.expected[place].lead) {
		m = j.expected[place]
	} else if m = j.readMember(s[i:], place); m == nil {
		return jsonscan.Invalid
	}
	i += len(m.lead)
	if m.field < 0 && m.indirect == nil {
		return jsonscan.Value(s, jsonscan.Space(s, i), 1)
	}
	v, size := j.value(s[i:])
	if size < 0 {
		return size
	}
	if m.field >= 0 {
		values[m.field] = v
	}
	if m.indirect != nil {
		j.detours = append(j.detours, detour{m.indirect, v})
	}
	return i + size
}

// takeDetours fills absent fields, from the last member back, as the last of equal names wins.
func (j *jsonScanner) takeDetours(values []typesys.Value, nested bool) {
	for i := len(j.detours) - 1; i >= 0; i-- {
		d := &j.detours[i]
		for _, to := range d.routes {
			switch {
			case to.nested != nested || values[to.field].Kind() != typesys.KindAbsent:
			case nested && to.exact:
				values[to.field] = j.exactlyIn(d.value, to.rest)
			case nested:
				values[to.field] = d.value.Get(to.rest).WithDecimal(j.mark)
			default:
				values[to.field] = d.value
			}
		}
	}
}

func (j *jsonScanner) exactlyIn(object typesys.Value, path string) typesys.Value {
	if object.Kind() == typesys.KindObject {
		if raw := exactMember(object.String(), path); raw != "" {
			return j.classify(raw).WithDecimal(j.mark)
		}
	}
	return typesys.Value{}
}

// value reads the value that starts s, after any space, and returns its end or a fault.
func (j *jsonScanner) value(s string) (typesys.Value, int) {
	start := jsonscan.Space(s, 0)
	end := jsonscan.Value(s, start, 1)
	if end < 0 {
		return typesys.Value{}, end
	}
	raw := s[start:end]
	if raw[0] != '"' || strings.IndexByte(raw, '\\') < 0 {
		return j.classify(raw), end
	}
	start = len(j.unescaped)
	j.unescaped = jsonscan.AppendUnquoted(j.unescaped, raw)
	return typesys.TextValue(view(j.unescaped[start:])).WithDecimal(j.mark), end
}

// classify wraps valid JSON. It allocates for a string with escapes.
func (j *jsonScanner) classify(raw string) typesys.Value {
	switch raw[0] {
	case '"':
		return typesys.TextValue(jsonscan.Unquote(raw)).WithDecimal(j.mark)
	case '{':
		return typesys.RawValue(typesys.KindObject, raw)
	case '[':
		return typesys.RawValue(typesys.KindArray, raw)
	case 't', 'f':
		return typesys.RawValue(typesys.KindBool, raw)
	case 'n':
		return typesys.NullValue()
	}
	return typesys.RawValue(typesys.KindNumber, raw)
}
