package file

import (
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

// A key of another letter case stands in for a field only in an input that never has the field's very name.

// exactMember returns the JSON at a path such as a.b within an object, or "".
func exactMember(object, path string) (found string) {
	for name, raw := range jsonscan.Members(object) {
		if name == path {
			found = raw
		} else if found == "" && raw[0] == '{' && len(path) > len(name) && path[len(name)] == '.' && strings.HasPrefix(path, name) {
			found = exactMember(raw, path[len(name)+1:])
		}
	}
	return found
}

// twins returns the names that another differs from only in case.
func twins(names []string) []string {
	counts := make(map[string]int, len(names))
	for _, name := range names {
		counts[strings.ToLower(name)]++
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return counts[strings.ToLower(name)] == 1 })
}

// findExactNames looks through a file for the wanted names that its first rows do not have letter for letter.
func (s *survey) findExactNames(ctx context.Context, path string) error {
	var names []string
	for _, field := range s.req.required() {
		for _, name := range field.needs(s.layout.Columns) {
			if !slices.Contains(s.layout.Columns, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if names == nil {
		return nil
	}
	return eachBlock(ctx, s.req, path, s.layout, func(text string) bool {
		names = slices.DeleteFunc(names, func(name string) bool {
			found := strings.Contains(text, name[strings.LastIndexByte(name, '.')+1:]+`"`) &&
				!eachRow(text, s.record, func() bool { return exactMember(s.record.text, name) == "" })
			if found {
				s.layout.Columns = append(s.layout.Columns, name)
			}
			return found
		})
		return len(names) > 0
	})
}
