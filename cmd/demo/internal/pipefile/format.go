// Package pipefile reads, checks, draws and runs pipeline files.
//
// The format is defined once, in [fileForm] and [kinds]. To add an operator, add
// its [kind] to that table and run the tests with -update, which writes the JSON
// Schema and the tables of the docs anew.
package pipefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/yamldoc"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
)

// formatVersion is the newest version of the format that this program reads.
const formatVersion = 1

// mostOperators keeps the graph's checks, some of them quadratic, quick.
const mostOperators = 500

// kind defines one kind of operator.
type kind struct {
	name, help string
	// ports describes them for the docs. What counts is what build makes.
	ports    string
	settings []setting
	// local says that it reads or writes something on this machine, which a worker group cannot share.
	local bool
	// takesChanges says that its inputs may be changes.
	takesChanges bool
	// pinned lists the settings that its saved state depends on, beyond what the library checks.
	// An upgrade may change those of them that are upgradable.
	pinned, upgradable []string
	// build adds the operator. It must cope with settings that are wrong, which read as zero.
	build func(*step)
}

func kinds() []kind {
	return slices.Concat(
		fileKinds(),
		streamKinds(),
		jetStreamKinds(),
		kafkaKinds(),
		postgresKinds(),
		httpKinds(), mqttKinds(),
		rowKinds(), windowKinds(), joinKinds(), []kind{lookupKind()}, sequenceKinds(), changeKinds(), flowKinds(), messageKinds(),
	)
}

func findKind(among []kind, name string) kind {
	if i := slices.IndexFunc(among, func(k kind) bool { return k.name == name }); i >= 0 {
		return among[i]
	}
	return kind{}
}

func fileForm() *form {
	return section("file",
		required("version", between(1, formatVersion), "The version of the format: 1."),
		optional("name", anyText(), "Names the pipeline in reports and checkpoints. The default is the file's name."),
		optional("zone", zone(), "The zone of times without an offset, of calendar windows and of printed times.").or("UTC"),
		optional("missing", listOf(textual("text", func(text string) (string, error) { return text, nil })),
			"What expressions take as missing besides an empty cell, in place of the [default list](expressions.md)."),
		required("operators", namesTo(operatorForm()), "The operators, by name."),
		optional("connections", listOf(connectionForm()), "Which output feeds which input."),
		optional("groups", namesTo(section("group",
			optional("supervision", supervisionForm(), "The policy of the group's operators."),
		)), "Sets of operators under one supervisor. A connection of type stream cannot leave its group."),
		optional("supervision", supervisionForm(), "The policy of operators that get none from themselves or their group."),
		optional("checkpoints", checkpointsForm(), "Where state is saved, and resumed from."),
		optional("dropped", listOf(anyText()), "The operators whose saved state `--upgrade` may give up."),
		optional("state-budget", size(), "Fails the run once its windows and keys hold more. The process takes up to twice as much."),
		optional("state-memory", size(), "Keeps about this much state in memory, and the rest on disk. It changes no result."),
		optional("shards", between(1, mostShards), "Cores for each event-time aggregate, running result and lookup. It changes no result."),
		optional("batch-size", between(1, 1<<16), "Tuples that travel together. It changes no result."),
		optional("anchors", &form{name: "anything"}, "Ignored: a place for YAML anchors that operators share."),
	)
}

const mostShards = 256

func operatorForm() *form {
	all := kinds()
	names := make([]string, len(all))
	for i, k := range all {
		names[i] = k.name
	}
	f := section("operator",
		required("kind", enumeration("kind", "kind", names), "What the operator does."),
		optional("group", anyText(), "The group that it belongs to."),
		optional("renamed-from", anyText(), "Its earlier name, whose saved state `--upgrade` gives it."),
		optional("ports", namesTo(textual("port type", typesys.Parse)), "Narrows the types of ports, as in `out: message.record.orders`."),
		optional("supervision", supervisionForm(), "A policy of its own."),
	)
	f.kinds = all
	return f
}

func connectionForm() *form {
	return section("connection",
		optional("chain", anyText(), "`a.out -> b.in`, or `a -> b -> c`."),
		optional("from", anyText(), "An output, as `operator.port`. The default port is `out`."),
		optional("to", anyText(), "An input. The default port is `in`."),
		optional("conversion", oneOf(typesys.HeaderAndBody.String(), typesys.BodyOnly.String()),
			"How a message or row becomes a string. In a chain it applies to the last link."),
	).shortFor("chain")
}

func checkpointsForm() *form {
	return section("checkpoints",
		optional("dir", path(), "A directory, or `s3://bucket/prefix`. `--state` overrides it."),
		optional("jetstream", jetStreamStoreForm(), "A store on a NATS server, instead of a directory."),
		optional("every", duration(), "Time between checkpoints: 5s, or 1s in a worker group. `--checkpoint-every` overrides it."),
		optional("keep", atLeast(1), "How many checkpoints a directory keeps: 3."),
	).shortFor("dir")
}

func supervisionForm() *form {
	return section("supervision",
		optional("attempts", atLeast(1), "How often a tuple is tried before it goes to the error output.").or("1"),
		optional("backoff", duration(), "The wait before the second attempt, which doubles with each further one.").or("1ms"),
		optional("max-backoff", duration(), "The longest wait: 1s, or `backoff` if that is longer."),
		optional("patience", duration(), "For how long an outage is waited out, which uses up neither `attempts` nor `budget`."),
		optional("budget", atLeast(0), "Restarts allowed within `period`. The default is any number."),
		optional("period", duration(), "The span over which `budget` counts.").or("1m"),
		optional("when-spent", oneOf("fail", "reset"), "Beyond the budget, fail the run or go back to the last checkpoint.").or("fail"),
		optional("all-for-one", boolean(), "Restart the whole group when one of its operators fails."),
	)
}

// policyOf reads a supervision section. Expressions fail the same way every time, so the default is one attempt.
func policyOf(v value) supervisor.Policy {
	policy := supervisor.Policy{
		Attempts: max(v.int("attempts"), 1), Backoff: v.duration("backoff"), MaxBackoff: v.duration("max-backoff"),
		Budget: v.int("budget"), Period: v.duration("period"), AllForOne: v.bool("all-for-one"), Patience: v.duration("patience"),
	}
	if v.has("backoff") && policy.Backoff == 0 {
		policy.Backoff = supervisor.NoBackoff
	}
	if v.has("budget") && policy.Budget == 0 {
		policy.Budget = supervisor.NoRestarts
	}
	if v.string("when-spent") == "reset" {
		policy.WhenSpent = supervisor.Reset
	}
	return policy
}

// document is a file that has been read.
type document struct {
	value
	path string
	// found holds the faults of its form.
	found []yamldoc.Fault
}

// load reads a file. The error is for one that cannot be checked any further.
func load(path string) (*document, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, cli.Usage(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, yamldoc.MaxBytes+1))
	if err != nil {
		return nil, cli.Usage(err)
	}
	return parse(path, data)
}

func parse(path string, data []byte) (*document, error) {
	root, found := yamldoc.Parse(data)
	if root == nil {
		return nil, invalid(path, found)
	}
	// The rest of a newer file would give only misleading faults.
	if version := root.Get("version"); version != nil {
		if n, err := strconv.ParseFloat(version.Text, 64); err == nil && n > formatVersion {
			return nil, invalid(path, []yamldoc.Fault{{Position: version.Position, Message: fmt.Sprintf(
				"the file is in version %s of the format, but this program reads only up to version %d; use a newer program", version.Text, formatVersion)}})
		}
	}
	d := read(path, root, found)
	if operators := d.get("operators"); len(operators.parts) > mostOperators {
		f := faults{d.found}
		f.add(operators.keyAt, "there are more than the limit of %d operators", mostOperators)
		return nil, invalid(path, f.list)
	}
	return d, nil
}

// read holds a tree to the file's form. The path is empty for one that a [Front] wrote.
func read(path string, root *yamldoc.Node, found []yamldoc.Fault) *document {
	f := &faults{found}
	v := f.read("file", root.Position, root, fileForm())
	return &document{value: v, path: path, found: f.list}
}

// resolve makes a path of the file relative to that file.
func (d *document) resolve(path string) string {
	if path == cli.Standard || filepath.IsAbs(path) || d.path == "" {
		return path
	}
	if path = filepath.Join(filepath.Dir(d.path), path); path == cli.Standard {
		return "." + string(filepath.Separator) + path
	}
	return path
}

func (d *document) pipelineName() string {
	return cmp.Or(d.string("name"), strings.TrimSuffix(filepath.Base(d.path), filepath.Ext(d.path)))
}

// invalid is the error that lists a file's faults in order, each on a line that editors can jump to.
func invalid(path string, found []yamldoc.Fault) error {
	found = slices.Clone(found)
	slices.SortFunc(found, func(a, b yamldoc.Fault) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	found = slices.Compact(found)
	lines := []string{cli.Escape(path) + " has " + cli.Counted(int64(len(found)), "fault")}
	for _, fault := range found {
		lines = append(lines, located(path, fault.Position, fault.Message))
	}
	return cli.Usage(errors.New(strings.Join(lines, "\n")))
}

func located(path string, at yamldoc.Position, message string) string {
	return cli.Escape(fmt.Sprintf("%s:%d:%d: %s", path, at.Line, at.Column, message))
}
