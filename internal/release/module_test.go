package release

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// "go install" refuses a module that has either.
func TestModuleHasNoReplaceOrExclude(t *testing.T) {
	if found := regexp.MustCompile(`(?m)^(replace|exclude)\b.*`).FindString(read(t, root+"/go.mod")); found != "" {
		t.Errorf("go.mod has %q", found)
	}
}

func TestCoreLinksNoBrokerOrCommandLine(t *testing.T) {
	heavy := regexp.MustCompile(`nats-io|franz-go|grpc|spf13|expr-lang|minio|cockroachdb`)
	if !slices.ContainsFunc(goList(t, "-deps", "./connect/kafka"), heavy.MatchString) {
		t.Fatal("the pattern does not even find the Kafka client")
	}
	for _, path := range goList(t, "-deps", ".", "./ops", "./connect/file") {
		if heavy.MatchString(path) {
			t.Errorf("a program that imports weir, ops and connect/file links %s", path)
		}
	}
}

// Only the package that is there for a library links it, and the benchmarks.
func TestOnlyWhatAsksForS3OrPebbleLinksIt(t *testing.T) {
	var s3Users, pebbleUsers []string
	for _, line := range goList(t, append([]string{"-f", `{{.ImportPath}} {{join .Deps " "}}`}, publicPackages(t)...)...) {
		path, linked, _ := strings.Cut(strings.TrimPrefix(line, module), " ")
		if strings.HasPrefix(path, "/bench") {
			continue
		}
		if strings.Contains(linked, "github.com/minio/minio-go") {
			s3Users = append(s3Users, path)
		}
		if strings.Contains(linked, "github.com/cockroachdb/pebble") {
			pebbleUsers = append(pebbleUsers, path)
		}
	}
	if !slices.Equal(s3Users, []string{"/connect/s3"}) {
		t.Errorf("minio-go is linked by %q", s3Users)
	}
	if !slices.Equal(pebbleUsers, []string{"/connect/pebble"}) {
		t.Errorf("Pebble is linked by %q", pebbleUsers)
	}
}

func TestEachPackageHasADocCommentAndAnExampleThatRuns(t *testing.T) {
	example := regexp.MustCompile(`(?m)^func Example\w*\(\) \{\n(?:(?:\t.*)?\n)*?\t// (?:Unordered o|O)utput:`)
	for _, path := range publicPackages(t) {
		sources, err := filepath.Glob(root + strings.TrimPrefix(path, module) + "/*.go")
		must(t, err)
		var text strings.Builder
		for _, source := range sources {
			text.WriteString(read(t, source))
		}
		if !strings.Contains(text.String(), "// Package "+filepath.Base(path)+" ") {
			t.Errorf("%s has no doc comment", path)
		}
		if !example.MatchString(text.String()) {
			t.Errorf("%s has no example with checked output", path)
		}
	}
}
