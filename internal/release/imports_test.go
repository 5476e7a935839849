package release

import (
	"fmt"
	"strings"
	"testing"
)

// layers is the table of docs/architecture.md. A package imports only from its own row and those below.
// It belongs to the longest pattern that matches it.
var layers = [][]string{
	{"cmd/...", "examples/..."},
	{"bench/..."},
	{"bench/internal/..."},
	{"internal/drill", "internal/windowtrace"}, // test helpers, above the library so that it cannot import them
	{"weirtest"},
	{"connect/..."},
	{"ops"},
	{"."},
	{"internal/keyedop", "internal/windowop"},
	{"internal/source"},
	{"internal/graph"},
	{"actors"},
	{"supervisor"},
	{"mailbox"},
	{"window", "window/agg"},
	{"punctuation"},
	{"typesys"},
	{"internal/state/statetest"},
	{"internal/state"},
	{"internal/..."},
}

// layer returns the row of a package, or -1.
func layer(pkg string) int {
	row, longest := -1, 0
	for i, patterns := range layers {
		for _, pattern := range patterns {
			prefix, isTree := strings.CutSuffix(pattern, "...")
			if (pkg == pattern || isTree && strings.HasPrefix(pkg+"/", prefix)) && len(prefix) > longest {
				row, longest = i, len(prefix)
			}
		}
	}
	return row
}

func checkImports(pkg string, imports ...string) error {
	if layer(pkg) < 0 {
		return fmt.Errorf("%s is not in the table of layers", pkg)
	}
	for _, imported := range imports {
		if layer(imported) < layer(pkg) {
			return fmt.Errorf("%s imports %s, which is not below it", pkg, imported)
		}
		if strings.HasPrefix(pkg, "bench/internal/nexmark") && strings.HasPrefix(imported, "internal/") {
			return fmt.Errorf("%s imports %s, but the queries may use only what a user can", pkg, imported)
		}
	}
	return nil
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		var own []string
		for _, path := range strings.Fields(line) {
			if path == module {
				own = append(own, ".")
			} else if relative, ok := strings.CutPrefix(path, module+"/"); ok {
				own = append(own, relative)
			}
		}
		if err := checkImports(own[0], own[1:]...); err != nil {
			t.Error(err)
		}
	}
}

func TestWhichImportsAreRefused(t *testing.T) {
	for _, refused := range [][]string{
		{"unlisted"},
		{"window/unlisted"},
		{".", "ops"},
		{"internal/graph", "internal/source"},
		{"actors", "internal/graph"},
		{"internal/codec", "internal/state"},
		{"weirtest", "internal/windowtrace"},
		{"connect/jetstream", "internal/drill"},
		{"bench/internal/nexmark", "bench"},
		{"bench/internal/nexmark", "internal/codec"},
	} {
		if checkImports(refused[0], refused[1:]...) == nil {
			t.Errorf("%v passes", refused)
		}
	}
}
