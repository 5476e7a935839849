package release

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	goBlock     = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	excerpt     = regexp.MustCompile("(?ms)^<!-- from: (\\S+) -->\n```go\n(.*?)^```")
	excerptMark = regexp.MustCompile(`<!-- from: \S+ -->\n$`)
	indent      = regexp.MustCompile(`(?m)^\t+`)
	code        = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)|\bsrc(?:set)?="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlugs  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func pages(t *testing.T) []string {
	t.Helper()
	top, topErr := filepath.Glob(root + "/*.md")
	docs, docsErr := filepath.Glob(root + "/docs/*.md")
	tasks, tasksErr := filepath.Glob(root + "/docs/tasks/*.md")
	must(t, errors.Join(topErr, docsErr, tasksErr))
	return slices.Concat(top, docs, tasks)
}

// TestCodeInTheManualCompiles type-checks each page's Go blocks, beside the names of testdata/context.go.
// It leaves out excerpts, whose own packages run them, and the tutorial's whole files, which cmd/demo's tests build and run.
func TestCodeInTheManualCompiles(t *testing.T) {
	files := token.NewFileSet()
	context, err := parser.ParseFile(files, "testdata/context.go", nil, 0)
	must(t, err)
	var paths []string
	preamble := "package manual\n"
	for _, spec := range context.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		paths, preamble = append(paths, path), preamble+"import "+spec.Path.Value+"\n"
	}
	config := types.Config{Importer: compiled(t, files, paths), Error: func(err error) {
		// An excerpt need not use all that it declares.
		if !strings.Contains(err.Error(), "and not used") {
			t.Errorf("%v (names that the manual takes as given are in testdata/context.go)", err)
		}
	}}

	blocks := 0
	for _, page := range pages(t) {
		text, parsed := read(t, page), []*ast.File{context}
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			if filepath.Base(page) == "tutorial.md" || excerptMark.MatchString(text[:at[0]]) {
				continue
			}
			block := fmt.Sprintf("\n//line %s:%d\n%s", filepath.Base(page), 1+strings.Count(text[:at[2]], "\n"), text[at[2]:at[3]])
			file, err := parser.ParseFile(files, "", preamble+block, 0)
			if err != nil {
				file, err = parser.ParseFile(files, "", preamble+"func _() {"+block+"}", 0)
			}
			must(t, err)
			parsed, blocks = append(parsed, file), blocks+1
		}
		_, _ = config.Check("manual", files, parsed, nil) // config.Error has seen each error
	}
	if blocks == 0 {
		t.Error("the manual shows no code")
	}
}

// TestExcerptsInTheManualAreCurrent compares each Go block that follows "<!-- from: FILE -->" with that file, indentation aside.
func TestExcerptsInTheManualAreCurrent(t *testing.T) {
	for _, page := range pages(t) {
		text := read(t, page)
		excerpts := excerpt.FindAllStringSubmatch(text, -1)
		for _, match := range excerpts {
			source, shown := read(t, root+"/"+match[1]), match[2]
			if !strings.Contains(indent.ReplaceAllString(source, ""), indent.ReplaceAllString(shown, "")) {
				t.Errorf("%s shows code that is not in %s:\n%s", page, match[1], shown)
			}
		}
		if filepath.Base(filepath.Dir(page)) == "tasks" && len(excerpts) != len(goBlock.FindAllString(text, -1)) {
			t.Errorf("%s shows Go code that no test runs", page)
		}
	}
}

func TestLinksInTheManualResolve(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := match[1] + match[2]
			if strings.Contains(target, "://") {
				continue
			}
			path, anchor, _ := strings.Cut(target, "#")
			if path == "" {
				path = filepath.Base(page)
			}
			path = filepath.Join(filepath.Dir(page), path)
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, path)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, target)
			}
		}
	}
}

func anchors(page string) (slugs []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, root+"/README.md")
	for _, page := range pages(t) {
		if name := strings.TrimPrefix(filepath.ToSlash(page), root+"/"); name != "README.md" && !strings.Contains(readme, "]("+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}
