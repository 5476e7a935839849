package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"testing"
)

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// fixture type-checks a module of three packages, each of which imports those before it, and returns the public ones.
func fixture(t *testing.T, graph, actors, weir string) []*types.Package {
	t.Helper()
	files, packages, imports := token.NewFileSet(), map[string]*types.Package{}, ""
	config := types.Config{
		Importer: importerFunc(func(path string) (*types.Package, error) { return packages[path], nil }),
		Error: func(err error) {
			if !strings.Contains(err.Error(), "and not used") {
				t.Error(err)
			}
		},
	}
	for _, p := range []struct{ path, source string }{{module + "/internal/graph", graph}, {module + "/actors", actors}, {module, weir}} {
		file, err := parser.ParseFile(files, p.path, "package "+path.Base(p.path)+"\n"+imports+p.source, 0)
		must(t, err)
		packages[p.path], _ = config.Check(p.path, files, []*ast.File{file}, nil) // config.Error has seen each error
		imports += `import "` + p.path + "\"\n"
	}
	return []*types.Package{packages[module], packages[module+"/actors"]}
}

// verdict says what the check makes of packages, once before was released.
func verdict(before, packages []*types.Package) string {
	after, err := record{released: describe(before, nil)}.updated(packages)
	switch {
	case err != nil && strings.Contains(err.Error(), "cannot name"):
		return "unnameable"
	case err != nil:
		return "incompatible"
	case len(after.unreleased) > 0:
		return "addition"
	}
	return "same"
}

const (
	fixtureTypes = `
		type Level uint8
		const High Level = 1
		type Slot = int32
		type Sink[T any] interface{ Write(T) error }
		type Port interface{ port() }
		type Report struct{ Late int; Levels map[Level][]*Report; inner }
		type inner struct{ Kept int }
		func (r Report) Sum(each func(n int)) (total int) { return 0 }
		type Stream[K comparable, V any] struct{ Last V }
		func (s *Stream[K, V]) To(Sink[V], ...Slot) <-chan Stream[K, Report] { return nil }
		type Option func(*inner)
		`
	fixtureAliases = `
		type Level = graph.Level
		const High = graph.High
		type Slot = graph.Slot
		type Sink[T any] = graph.Sink[T]
		type Port = graph.Port
		type Report = graph.Report
		type Stream[K comparable, V any] = graph.Stream[K, V]
		type Option = graph.Option
		`
	fixtureFuncs = `
		func New[K any](key K, options ...Option) (r Report) { return }
		`
)

func TestWhichChangesAreIncompatible(t *testing.T) {
	before := fixture(t, "", "", fixtureTypes+fixtureFuncs)
	for _, c := range []struct{ old, changed, want string }{
		{"", "", "same"},
		{"(n int)) (total int)", "(count int)) int", "same"},
		{"inner", "settings", "same"},
		{"Late int;", "Late int; hidden int;", "same"},
		{"Late int;", "Late, Failed int;", "addition"},
		{"port()", "port(); Name() string", "addition"},
		{"Write(T) error", "Write(T) error; Close()", "incompatible"},
		{"Write(T) error", "Write(T) error; seal()", "incompatible"},
		{"Write(T) error", "Write(T)", "incompatible"},
		{"Late int", "Late int64", "incompatible"},
		{"Last V", "Last K", "incompatible"},
		{"Kept", "kept", "incompatible"},
		{"Sum(", "sum(", "incompatible"},
		{"To(Sink[V]", "To(Sink[K]", "incompatible"},
		{"...Slot", "[]Slot", "incompatible"},
		{"<-chan", "chan", "incompatible"},
		{"(r Report) Sum", "(r *Report) Sum", "incompatible"},
		{"Level = 1", "Level = 2", "incompatible"},
		{"Level uint8", "Level int", "incompatible"},
		{"= int32", "= int64", "incompatible"},
		{"K any", "K comparable", "incompatible"},
		{"func New", "func Make", "incompatible"},
		{"Late int;", "Late int; More []inner;", "unnameable"},
	} {
		changed := func(source string) string { return strings.ReplaceAll(source, c.old, c.changed) }
		for layout, packages := range map[string][]*types.Package{
			"in place":       fixture(t, "", "", changed(fixtureTypes+fixtureFuncs)),
			"behind aliases": fixture(t, changed(fixtureTypes), "", changed(fixtureAliases+fixtureFuncs)),
		} {
			if got := verdict(before, packages); got != c.want {
				t.Errorf("from %q to %q, %s: got %s, want %s", c.old, c.changed, layout, got, c.want)
			}
		}
	}
}

func TestWhereATypeMayMove(t *testing.T) {
	const (
		pair  = "type Pair[K, V any] struct{ Key K }; func (Pair[K, V]) Get() (v V) { return }\n"
		alias = "type Pair[K, V any] = graph.Pair[K, V]\n"
	)
	before := fixture(t, "", "", pair)
	for _, c := range []struct{ name, graph, actors, weir, want string }{
		{"under other names", strings.NewReplacer("Pair", "Two", "V", "W").Replace(pair), "", "type Pair[K, V any] = graph.Two[K, V]", "same"},
		{"through two aliases", pair, "", "type pair[K, V any] = graph.Pair[K, V]; type Pair[K, V any] = pair[K, V]", "same"},
		{"to a public package", "", pair, "type Pair[K, V any] = actors.Pair[K, V]", "addition"},
		{"with a second name", pair, alias, alias + "type Couple[K, V any] = Pair[K, V]", "addition"},
		{"with a tighter constraint", pair, "", "type Pair[K, V comparable] = graph.Pair[K, V]", "incompatible"},
		{"without its methods", pair, "", "type Pair[K, V any] graph.Pair[K, V]", "incompatible"},
		{"without its name", pair, alias, "", "incompatible"},
		{"with swapped parameters", pair, "", "type Pair[K, V any] = graph.Pair[V, K]", "unnameable"},
		{"beside an internal result", pair + "type Node struct{}", "", alias + "func Root() *graph.Node { return nil }", "unnameable"},
		{"with an internal result", pair + "type Node struct{}; func (Pair[K, V]) Node() (n Node) { return }", "", alias, "unnameable"},
	} {
		if got := verdict(before, fixture(t, c.graph, c.actors, c.weir)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestUnreleasedLinesMayChange(t *testing.T) {
	text := releasedHeader + "weir: func Old()\n" + unreleasedHeader + "weir: func Dropped()\nweir: func Reshaped()\n"
	if got := parseRecord(text).String(); got != text {
		t.Errorf("read back:\n%s", got)
	}
	got, err := parseRecord(text).updated(fixture(t, "", "", "func Old() {}; func Reshaped(int) {}"))
	must(t, err)
	if !slices.Equal(got.released, []string{"weir: func Old()"}) || !slices.Equal(got.unreleased, []string{"weir: func Reshaped(int)"}) {
		t.Errorf("got:\n%s", got)
	}
}
