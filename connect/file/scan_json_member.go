package file

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// member is one spelling of what lies between two values, such as `,"key":`.
type member struct {
	lead string
	// field is the field with exactly this name, or -1.
	field int
	// indirect lists the fields that may be found here by case, spaces or nesting.
	indirect []route
	pattern  pattern
}

// route leads from a member to a field: the member itself, or rest within it.
type route struct {
	field  int
	nested bool
	rest   string
	// exact says that the input has the field's very name, so that no other will do.
	exact bool
}

// detour is a value that fills its routes' fields if nothing closer does.
type detour struct {
	routes []route
	value  typesys.Value
}

// Bounds on what a scanner remembers of members.
const (
	mostMembers = 512
	longestLead = 256
)

// endsObject reports whether s is all that is left of an object after so many members.
func endsObject(s string, members int) bool {
	if members == 0 {
		if s[0] != '{' {
			return false
		}
		s = s[1:]
	}
	i := jsonscan.Space(s, 0)
	return i < len(s) && s[i] == '}' && jsonscan.Space(s, i+1) == len(s)
}

// readMember reads an unexpected member up to its colon, and expects it from now on.
func (j *jsonScanner) readMember(s string, place int) *member {
	opener := byte(',')
	if place == 0 {
		opener = '{'
	}
	i := jsonscan.Space(s, 0)
	if i == len(s) || s[i] != opener {
		return nil
	}
	i = jsonscan.Space(s, i+1)
	nameEnd, end := jsonscan.Key(s, i)
	if end < 0 {
		return nil
	}
	m := j.known[s[:end]]
	if m == nil {
		m = j.newMember(s[:end], jsonscan.Unquote(s[i:nameEnd]))
		if len(m.lead) > longestLead {
			return m
		}
		if len(j.known) == mostMembers {
			clear(j.known)
		}
		j.known[m.lead] = m
	}
	if place < len(j.expected) {
		j.expected[place], j.patterns[place] = m, m.pattern
	} else if place == len(j.expected) && place < mostMembers {
		j.expected, j.patterns = append(j.expected, m), append(j.patterns, m.pattern)
	}
	return m
}

func (j *jsonScanner) newMember(lead, name string) *member {
	m := &member{lead: strings.Clone(lead), field: -1}
	for i, field := range j.fields {
		if field.Name == name && m.field < 0 {
			m.field = i
			continue
		}
		for end := range len(field.Name) + 1 {
			if end == len(field.Name) || field.Name[end] == '.' {
				if typesys.FindName([]string{name}, field.Name[:end]) != 0 {
					continue
				}
				if exact := slices.Contains(j.layout.Columns, field.Name); !exact || name == field.Name[:end] {
					rest, nested := strings.CutPrefix(field.Name[end:], ".")
					m.indirect = append(m.indirect, route{i, nested, rest, exact})
				}
			}
		}
	}
	m.pattern = j.patternOf(m)
	return m
}

func (j *jsonScanner) patternOf(m *member) pattern {
	p := pattern{size: len(m.lead), span: m.field}
	if m.indirect != nil || p.size > len(p.lead) || strings.ContainsAny(m.lead, "\r\n") {
		return pattern{lead: [32]byte{1}} // with an empty mask it matches nothing
	}
	if m.field < 0 {
		p.span = len(j.fields)
	}
	for i := range p.size {
		p.lead[i], p.mask[i] = m.lead[i], 0xff
	}
	return p
}
