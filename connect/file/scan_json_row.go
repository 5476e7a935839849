package file

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

func (j *jsonScanner) row(text string) typesys.Row {
	values := make([]typesys.Value, 0, len(j.names))
	shared := true
	add := func(name string, v typesys.Value) {
		if n := len(values); shared && (n == len(j.names) || j.names[n] != name) {
			j.names, shared = slices.Clone(j.names[:n]), false
		}
		if !shared {
			j.names = append(j.names, name)
		}
		values = append(values, v)
	}
	for name, raw := range jsonscan.Members(strings.Clone(text)) {
		add(name, j.classify(raw))
	}
	// An absent value keeps Row.Get from taking the twin.
	for _, name := range j.knownTwins() {
		if !slices.Contains(j.names[:len(values)], name) && exactMember(text, name) == "" {
			add(name, typesys.Value{})
		}
	}
	return typesys.NewRow(j.names[:len(values):len(values)], values)
}

func (j *jsonScanner) knownTwins() []string {
	if j.twins == nil {
		j.twins = append([]string{}, twins(j.layout.Columns)...)
	}
	return j.twins
}
