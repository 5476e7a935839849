package aggregate

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/internal/durations"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

// The operators' names. Checkpoints find their state by these.
const (
	opRead    = "read"
	opTime    = "time"
	opTable   = "table"
	opLookup  = "lookup"
	opWhere   = "where"
	opWindow  = "window"
	opTop     = "top"
	opResults = "results"
	opLate    = "late"
	opRejects = "unreadable"
	opTrim    = "without operator"
)

// translation is the pipeline file that some flags stand for.
type translation struct {
	*flags
	*draft
	operators   section
	connections []string
	// lateOutputs and errorOutputs are where rows are left out.
	lateOutputs, errorOutputs []string
}

func (f *flags) newTranslation() *translation {
	t := &translation{flags: f, draft: newDraft()}
	t.root.set("version", "", "1")
	t.root.set("name", "", "aggregate")
	t.root.set("zone", "--tz", f.zone)
	t.root.list("missing", "--missing", f.missing...)
	t.operators = t.root.section("operators", "")
	return t
}

// translate writes the file. Columns are those of the inputs, where a key's name needs them to be understood.
func (f *flags) translate(spec window.Spec, columns []string) *translation {
	t := f.newTranslation()
	chain, timed := []string{opRead}, f.time != "" && (spec.EventTime() || f.lookupTime != "")
	source := t.source()
	source.turnOn("follow", f.follow)
	source.turnOn("markers", spec.Eviction().Kind() == window.PolicyPunct)
	t.errorOutputs, t.lateOutputs = []string{opRead + ".errors"}, []string{opWindow + ".late"}
	source.turnOn("strict", f.lookupFile == "")
	switch {
	case timed:
		t.clock()
		chain = append(chain, opTime)
	case f.lookupFile == "":
		source.set("time-column", "--time", f.time)
		source.set("time-format", "--time-format", f.timeFormat)
	case f.time != "":
		t.readTime(source, "--time", f.time)
	}
	if f.lookupFile != "" {
		t.lookup()
		chain = append(chain, opLookup)
	}
	t.aggregate(columns)
	t.connect(append(chain, opWindow, opResults)...)
	t.sinks()
	t.root.list("connections", "", t.connections...)
	t.runtime()
	return t
}

func (t *translation) operator(name, kind string) section {
	op := t.operators.section(name, "")
	op.set("kind", "", kind)
	return op
}

func (t *translation) connect(chain ...string) {
	t.connections = append(t.connections, strings.Join(chain, " -> "))
}

func (t *translation) source() section {
	source := t.operator(opRead, "file-source")
	source.list("path", "", t.inputs...)
	for _, name := range slices.Sorted(maps.Keys(t.reading)) {
		if text := *t.reading[name]; name == "columns" && text != "" {
			source.list(name, "--"+name, strings.Split(text, ",")...)
		} else {
			source.set(name, "--"+name, text)
		}
	}
	return source
}

// readTime has a source that sends whole rows spell their times in RFC 3339.
func (t *translation) readTime(source section, flag, column string) {
	source.list("times", flag, column)
	source.set("time-format", "--time-format", t.timeFormat)
}

func (t *translation) clock() {
	clock := t.operator(opTime, "event-time")
	clock.set("column", "--time", t.time)
	clock.set("time-format", "--time-format", t.timeFormat)
	if t.lookupFile != "" {
		t.errorOutputs = append(t.errorOutputs, opTime+".errors")
	}
	if t.given("lag") {
		t.duration(clock, "lag", t.lag)
		t.duration(clock, "max-jump", t.maxJump)
		t.duration(clock, "idle", t.idle)
	}
}

// duration adds a setting that is named after its flag, if that was given.
func (t *translation) duration(to section, name string, d time.Duration) {
	if t.given(name) {
		to.set(name, "--"+name, durations.Format(d))
	}
}

func (t *translation) lookup() {
	// The table is a file of its own, with its own layout.
	table, chain := t.operator(opTable, "file-source"), []string{opTable}
	table.list("path", "--lookup", t.lookupFile)
	for _, name := range []string{"decimal", "encoding"} {
		table.set(name, "--"+name, *t.reading[name])
	}
	if t.lookupTime != "" {
		t.readTime(table, "--lookup-time", t.lookupTime)
		t.operator("table time", "event-time").set("column", "--lookup-time", t.lookupTime)
		chain, t.lateOutputs = append(chain, "table time"), append(t.lateOutputs, opLookup+".late")
	}
	on := t.operator(opLookup, "lookup").section("on", "--on")
	for _, pair := range t.on {
		own, theirs := splitOn(pair)
		on.set(own, "--on", theirs)
	}
	t.connect(append(chain, opLookup+".table")...)
	t.errorOutputs = append(t.errorOutputs, opTable+".errors", opWindow+".errors")
}

func (t *translation) aggregate(columns []string) {
	op := t.operator(opWindow, "aggregate")
	w := op.section("window", "")
	w.set("size", "--window", t.window)
	w.set("every", "--every", t.every)
	w.set("spl", "--spl", t.spl)
	t.duration(w, "session", t.session)
	w.set("offset", "--offset", t.offset)
	w.set("align", "--align", t.align)
	t.duration(op, "emit-every", t.emitEvery)
	op.turnOn("incomplete", t.incomplete)
	t.keys(op, columns)
	op.set("where", quotedFlag("where", t.where), t.where)
	compute := op.section("compute", "--agg")
	for _, column := range t.aggregates {
		name, source := splitColumn(column)
		compute.put(name, quotedFlag("agg", column), strings.TrimSpace(source))
	}
	op.turnOn("fill", t.fill)
	op.set("having", quotedFlag("having", t.having), t.having)
	if t.top > 0 {
		op.set("top", "--top", strconv.Itoa(t.top))
		op.set("rank", "--rank", t.rank)
		op.turnOn("ties", t.ties)
	}
	op.turnOn("mark-partial", t.markPartial)
}

func (t *translation) keys(op section, columns []string) {
	names, derived := slices.Clone(t.by), map[int]string{}
	for i, key := range t.by {
		if name, source, ok := splitKey(key); ok && typesys.FindName(columns, key) < 0 {
			names[i], derived[i] = name, source
		}
	}
	op.list("by", "--by", names...)
	if len(derived) > 0 {
		derive := op.section("derive", "--by")
		for _, i := range slices.Sorted(maps.Keys(derived)) {
			derive.put(names[i], quotedFlag("by", t.by[i]), derived[i])
		}
	}
}

func (t *translation) sinks() {
	results := t.operator(opResults, "file-sink")
	results.set("path", "--out", t.out)
	results.set("format", "--format", t.format)
	results.turnOn("raw-csv", t.rawCSV)
	if t.late != "" {
		t.keep(opLate, "--late", t.late, t.lateOutputs...)
	}
	if t.rejects != "" {
		t.operator(opTrim, "map").list("drop", "", "operator")
		for _, from := range t.errorOutputs {
			t.connect(from, opTrim)
		}
		t.keep(opRejects, "--rejects", t.rejects, opTrim)
	}
}

// keep writes the rows that are left out on some outputs to a file.
func (t *translation) keep(name, flag, path string, outputs ...string) {
	sink := t.operator(name, "file-sink")
	sink.set("path", flag, path)
	sink.set("format", "", output.JSONLines)
	for _, from := range outputs {
		t.connect(from, name)
	}
}

func (t *translation) runtime() {
	if t.state != "" {
		checkpoints := t.root.section("checkpoints", "--state")
		checkpoints.set("dir", "--state", t.state)
		checkpoints.set("every", "--checkpoint-every", durations.Format(t.checkpointEvery))
	}
	if t.stateMemory > 0 {
		t.root.set("state-memory", "--state-memory", t.stateMemory.String())
	}
	if t.shards > 0 {
		t.root.set("shards", "--shards", strconv.Itoa(t.shards))
	}
}
