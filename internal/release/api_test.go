package release

import (
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	update   = flag.Bool("update", false, "record in api.txt what was added since the last release")
	released = flag.Bool("release", false, "with -update, promise those additions for good")
	breaking = flag.Bool("breaking", false, "with -update, record incompatible changes too; only for a new major version")
)

const (
	apiFile          = root + "/api.txt"
	releasedHeader   = "# Weir's exported API. A release may add lines, but not change or remove any; see docs/compatibility.md.\n"
	unreleasedHeader = "\n# Added since the last release. These may change until the next one.\n"
)

// record is the content of api.txt.
type record struct{ released, unreleased []string }

func parseRecord(text string) record {
	promised, added, _ := strings.Cut(strings.TrimPrefix(text, releasedHeader), unreleasedHeader)
	return record{lines(promised), lines(added)}
}

func (r record) String() string {
	text := releasedHeader + strings.Join(r.released, "\n") + "\n"
	if len(r.unreleased) > 0 {
		text += unreleasedHeader + strings.Join(r.unreleased, "\n") + "\n"
	}
	return text
}

// updated returns the record of the packages as they are now, or an error if they break a released line.
func (r record) updated(packages []*types.Package) (record, error) {
	current := describe(packages, r.released)
	if i := slices.IndexFunc(current, func(line string) bool { return strings.Contains(line, unnameable) }); i >= 0 {
		return r, fmt.Errorf("users cannot name a type in %s", current[i])
	}
	added := without(current, r.released)
	if gone := without(r.released, current); len(gone) > 0 {
		return r, fmt.Errorf("this change is incompatible; it removes or alters:\n%s\nand adds:\n%s",
			strings.Join(gone, "\n"), strings.Join(without(added, r.unreleased), "\n"))
	}
	return record{r.released, added}, nil
}

// without returns the lines of a that b lacks.
func without(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
}

func TestAPI(t *testing.T) {
	paths := publicPackages(t)
	importer := compiled(t, token.NewFileSet(), paths)
	var packages []*types.Package
	for _, path := range paths {
		pkg, err := importer.Import(path)
		must(t, err)
		packages = append(packages, pkg)
	}
	recorded := parseRecord(read(t, apiFile))
	if *update && *breaking {
		recorded = record{released: describe(packages, nil)}
	}
	current, err := recorded.updated(packages)
	must(t, err)
	if *update {
		if *released {
			current = record{released: describe(packages, current.released)}
		}
		must(t, os.WriteFile(apiFile, []byte(current.String()), 0o666))
		return
	}
	missing, stale := without(current.unreleased, recorded.unreleased), without(recorded.unreleased, current.unreleased)
	if len(missing)+len(stale) > 0 {
		t.Errorf("api.txt is out of date; run go test ./internal/release -run 'TestAPI$' -update\nto add:\n%s\nand to drop these unreleased lines:\n%s",
			strings.Join(missing, "\n"), strings.Join(stale, "\n"))
	}
}
