package release

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	// These make go test compile the library first, so that "go list -export" finds it in the cache.
	_ "github.com/weir/weir/bench"
	_ "github.com/weir/weir/connect/jetstream"
	_ "github.com/weir/weir/connect/kafka"
	_ "github.com/weir/weir/connect/metrics"
	_ "github.com/weir/weir/connect/s3"
)

const module, root = "github.com/weir/weir", "../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// goList runs "go list" in the module's root, and returns the lines that are not empty.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root, &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &complaints)
	}
	return lines(string(output))
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// publicPackages lists the packages that another module can import.
func publicPackages(t *testing.T) []string {
	t.Helper()
	paths := goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	return slices.DeleteFunc(paths, isInternal)
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// compiled returns an importer of the packages and of all that they import.
func compiled(t *testing.T, files *token.FileSet, paths []string) types.Importer {
	t.Helper()
	exports := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...) {
		path, export, _ := strings.Cut(line, " ")
		exports[path] = export
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}
