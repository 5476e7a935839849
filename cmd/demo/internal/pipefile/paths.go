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
			if cli.SameFile(p.resolve(in.text), os.Stdin, target) {
				p.add(out.at, "%s is also an input, %s, and would be overwritten", out.text, p.place(in))
			}
		}
		for _, earlier := range p.written[:i] {
			if isStandard(out) && isStandard(earlier) {
				p.add(out.at, "standard output is already written %s%s", p.place(earlier), p.advice("; connect both to one operator"))
			} else if cli.SameFile(p.resolve(earlier.text), os.Stdout, target) {
				p.add(out.at, "%s is already written %s", out.text, p.place(earlier))
			}
		}
		for _, scanned := range p.scanned {
			name := filepath.Base(target)
			if matches, _ := filepath.Match(scanned.pattern, name); matches && cli.SameFile(filepath.Join(scanned.directory, name), nil, target) {
				p.add(out.at, "%s is also an input, as its directory is scanned", out.text)
			}
		}
		if p.front == nil && cli.SameFile(p.path, os.Stdin, target) {
			p.add(out.at, "%s is this pipeline file, and would be overwritten", out.text)
		}
	}
}

// checkFolders refuses to read or write anything else where a partitioned sink writes.
func (p *plan) checkFolders() {
	for _, folder := range p.folders {
		root := p.resolve(folder.text)
		for _, other := range slices.Concat(p.read, p.written) {
			if other.text != cli.Standard && cli.InPartition(p.resolve(other.text), root) {
				p.add(folder.at, "%s, on line %d, is in a partition of %s, and could be overwritten", other.text, other.at.Line, folder.text)
			}
		}
		for _, scanned := range p.scanned {
			if cli.InPartition(filepath.Join(scanned.directory, "any"), root) {
				p.add(folder.at, "%s is scanned, and is a partition of %s", scanned.directory, folder.text)
			}
		}
	}
}
