package pipefile

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/cmd/demo/internal/cli"
)

// scan is a directory whose files are read if they match a pattern.
type scan struct{ directory, pattern string }

// checkPaths refuses to write a file that is also read, or written twice.
func (p *plan) checkPaths() {
	isStandard := func(v value) bool { return v.text == cli.Standard }
	for i, in := range p.read {
		if first := slices.IndexFunc(p.read, isStandard); isStandard(in) && first < i {
			p.add(in.at, "standard input is already read %s", p.place(p.read[first]))
		}
	}
	for i, out := range p.written {
		target := p.resolve(out.text)
		for _, in := range p.read {
			if file := p.overlap(out, in, os.Stdin); file != "" {
				p.add(out.at, "%s is also an input, %s, and would be overwritten", file, p.place(in))
			}
		}
		for _, earlier := range p.written[:i] {
			if isStandard(out) && isStandard(earlier) {
				p.add(out.at, "standard output is already written %s%s", p.place(earlier), p.advice("; connect both to one operator"))
			} else if file := p.overlap(out, earlier, os.Stdout); file != "" {
				p.add(out.at, "%s is already written %s", file, p.place(earlier))
			}
		}
		for _, scanned := range p.scanned {
			name := filepath.Base(target)
			if matches, _ := filepath.Match(scanned.pattern, name); matches && cli.SameFile(filepath.Join(scanned.directory, name), nil, target) {
				p.add(out.at, "%s is also an input, as its directory is scanned", out.text)
			} else if p.inPartition(filepath.Join(scanned.directory, name), out) {
				p.add(out.at, "%s is scanned, and is a partition of %s", scanned.directory, out.text)
			}
		}
		if p.front == nil && cli.SameFile(p.path, os.Stdin, target) {
			p.add(out.at, "%s is this pipeline file, and would be overwritten", out.text)
		}
	}
}

// overlap names the file that an output and another path both stand for, or returns "". Stream is what "-" means in the other.
func (p *plan) overlap(out, other value, stream *os.File) string {
	switch {
	case cli.SameFile(p.resolve(other.text), stream, p.resolve(out.text)):
		return out.text
	case p.inPartition(p.resolve(other.text), out):
		return other.text + ", in a partition of " + out.text + ","
	case p.inPartition(p.resolve(out.text), other):
		return out.text + ", in a partition of " + other.text + ","
	}
	return ""
}

// inPartition reports whether out is the folder of a partitioned sink, which may replace the file at path.
func (p *plan) inPartition(path string, out value) bool {
	return path != cli.Standard && slices.Contains(p.folders, out.at) && cli.InPartition(path, p.resolve(out.text))
}
