package release

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestEveryPlatformTypeChecks reads the module and all that it imports as each platform's
// compiler would, which takes seconds where a cross build takes a minute.
func TestEveryPlatformTypeChecks(t *testing.T) {
	if os.Getenv("WEIR_LONG_TESTS") != "1" {
		t.Skip("set WEIR_LONG_TESTS=1 to run it")
	}
	t.Setenv("CGO_ENABLED", "0")
	sources := sources{token.NewFileSet(), map[string]*ast.File{}}
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, arch := range []string{"amd64", "arm64"} {
			t.Run(system+"/"+arch, func(t *testing.T) {
				t.Setenv("GOOS", system)
				t.Setenv("GOARCH", arch)
				sources.check(t, arch)
			})
		}
	}
}

// sources keeps parsed files, most of which all platforms share.
type sources struct {
	positions *token.FileSet
	parsed    map[string]*ast.File
}

func (s sources) parse(t *testing.T, dir string, names []string) (files []*ast.File) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if s.parsed[path] == nil {
			file, err := parser.ParseFile(s.positions, path, nil, parser.SkipObjectResolution)
			must(t, err)
			s.parsed[path] = file
		}
		files = append(files, s.parsed[path])
	}
	return files
}

func (s sources) check(t *testing.T, arch string) {
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	listing := goList(t, "-deps", "-json=ImportPath,ImportMap,Dir,Standard,GoFiles,SFiles", "./...")
	// The list has each package after those that it imports.
	for decoder := json.NewDecoder(strings.NewReader(strings.Join(listing, "\n"))); decoder.More(); {
		var p struct {
			ImportPath, Dir string
			ImportMap       map[string]string
			Standard        bool
			GoFiles, SFiles []string
		}
		must(t, decoder.Decode(&p))
		if p.ImportPath == "unsafe" {
			continue
		}
		config := types.Config{
			Sizes:            types.SizesFor("gc", arch),
			IgnoreFuncBodies: p.Standard,
			Importer:         importerFunc(func(path string) (*types.Package, error) { return checked[cmp.Or(p.ImportMap[path], path)], nil }),
		}
		files := s.parse(t, p.Dir, p.GoFiles)
		pkg, err := config.Check(p.ImportPath, s.positions, files, nil)
		must(t, err)
		checked[p.ImportPath] = pkg
		if inModule(pkg) && len(p.SFiles) == 0 {
			s.checkBodies(t, files)
		}
	}
}

// checkBodies finds a function whose assembly is missing, which the type checker lets pass.
func (s sources) checkBodies(t *testing.T, files []*ast.File) {
	for _, file := range files {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Body == nil {
				t.Errorf("%s: %s has no body on this platform", s.positions.Position(function.Pos()), function.Name)
			}
		}
	}
}
