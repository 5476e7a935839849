package pipefile

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/cmd/demo/internal/yamldoc"
	"github.com/weir/weir/supervisor"
)

// overrides are the flags that change how a file is built.
type overrides struct {
	state, group    string
	checkpointEvery time.Duration
	setBackTo       time.Time
	shards          int
	stateMemory     cli.Size
	upgrade         cli.Upgrade
	uiKeys          bool
}

// host is what a build may use of the process.
type host struct {
	overrides
	// front is the command that wrote the file, if one did.
	front          *Front
	stdout, stderr io.Writer
	terminal       bool
	// live is false while a file is only checked. Then nothing is connected to, and no secret is read.
	live bool
	// clients holds the connections to brokers, by their settings; closers ends them.
	clients map[string]any
	closers []func()
	// surveyed holds the columns that the check found in each source's files.
	surveyed map[string]*columnSet
}

func (h *host) close() {
	for _, closer := range slices.Backward(h.closers) {
		closer()
	}
}

// plan is one building of a file. A pipeline runs once, so each run has a plan of its own.
type plan struct {
	*document
	*host
	faults
	ctx      context.Context
	pipeline *weir.Pipeline

	steps []*step
	// owners gives the step behind each of the library's operators.
	owners map[string]*step
	links  []*link
	// linksTo gives the links into each step, by its name.
	linksTo map[string][]*link
	// changeKeys has the key of each step that sends changes, and nil for the others that have been asked about.
	changeKeys map[string][]string
	// linksMissed says that some connection could not be read, so any output may have been meant.
	linksMissed bool
	// whenWired holds the work that needs to know what feeds an input.
	whenWired []func()
	// whenStarted holds what is said once the run takes input.
	whenStarted []func()
	// warned has the warnings that have been given.
	warned sync.Map

	read, written []value
	// folders has the places of those written paths that are partitioned sinks' folders.
	folders []yamldoc.Position
	// scanned holds the directories whose files are read.
	scanned []scan
	// troubles are what keeps a sound file from running now, such as a missing input.
	troubles faults
	// endless says that some input may keep the run waiting.
	endless    bool
	progress   []func() (read, total int64)
	plots      []func(*ui.Server)
	preflights []preflight
	// warnings tell, after the run, of rows that were read but may be wrong.
	warnings []func() []string
	// shared is the first source whose partitions a worker group can share.
	shared *step
}

func newPlan(ctx context.Context, d *document, h *host) *plan {
	return &plan{document: d, host: h, ctx: ctx, faults: faults{slices.Clone(d.found)}, owners: map[string]*step{}, linksTo: map[string][]*link{}, changeKeys: map[string][]string{}}
}

// check builds the file without running it, and returns all its faults as one error.
func check(ctx context.Context, d *document, h host) (*plan, error) {
	h.live, h.surveyed = false, map[string]*columnSet{}
	p := newPlan(ctx, d, &h)
	p.build(p.newPipeline())
	p.checkPaths()
	p.checkGroups()
	p.placeBuildErrors()
	p.checkChanges()
	p.checkDeadEnds()
	p.checkLoops()
	switch {
	case len(p.list) > 0 && p.front != nil:
		return nil, cli.Usage(p.spellAll(p.list[:1])) // the others may only follow from it
	case len(p.list) > 0:
		return nil, invalid(d.path, p.list)
	}
	return p, nil
}

func (p *plan) newPipeline() *weir.Pipeline {
	options := p.options()
	if store := p.store(); store != nil {
		options = append(options, weir.WithCheckpoints(store, cmp.Or(p.interval(), 5*time.Second)), weir.WithWatermarkSetBack(p.setBackTo))
	}
	return weir.New(p.pipelineName(), options...)
}

// options returns all but the store, which a worker group sets itself.
func (p *plan) options() []weir.Option {
	// An expression that fails once fails again, so a key gains little from an actor of its own.
	const residentKeys = 64
	options := []weir.Option{
		weir.WithPolicy(policyOf(p.get("supervision"))), weir.WithResidentCap(residentKeys), p.upgradeOption(), weir.WithLogger(cli.OutageLog(p.stderr)),
	}
	for _, group := range p.get("groups").parts {
		if group.has("supervision") {
			options = append(options, weir.WithGroupPolicy(group.name, policyOf(group.get("supervision"))))
		}
	}
	if shards := cmp.Or(p.shards, p.int("shards")); shards > 0 {
		options = append(options, weir.WithShards(shards))
	}
	if tuples := p.int("batch-size"); tuples > 0 {
		options = append(options, weir.WithBatchSize(tuples))
	}
	if budget := p.budget(); budget > 0 {
		options = append(options, weir.WithStateBudget(budget))
	}
	return append(options, cli.StateMemory(p.memory(), p.stateDir()))
}

func (p *plan) memory() cli.Size {
	return cmp.Or(p.stateMemory, cli.Size(as[int64](p.get("state-memory"))))
}

func (p *plan) interval() time.Duration {
	return cmp.Or(p.checkpointEvery, p.get("checkpoints").duration("every"))
}

// stateDir returns the directory of checkpoints, or "".
func (p *plan) stateDir() string {
	dir := p.get("checkpoints").string("dir")
	if p.state != "" || dir == "" || cli.InS3(dir) {
		return cmp.Or(p.state, dir)
	}
	return p.resolve(dir)
}

// storeName says where checkpoints go, or is empty if nowhere.
func (p *plan) storeName() string {
	return cmp.Or(p.group, p.stateDir(), p.get("checkpoints").get("jetstream").string("name"))
}

func (p *plan) store() supervisor.Store {
	checkpoints := p.get("checkpoints")
	if checkpoints.has("dir") && checkpoints.has("jetstream") {
		p.add(checkpoints.keyAt, "checkpoints: give dir or jetstream, not both")
	}
	if every := checkpoints.get("every"); every.given && !every.wrong && as[time.Duration](every) == 0 {
		p.add(every.at, "every: it must be above zero")
	}
	switch {
	case p.group != "":
		return supervisor.Memory() // stands for the group's store while the file is checked
	case p.stateDir() != "":
		store, err := cli.Store(p.stateDir(), checkpoints.int("keep"))
		if err != nil {
			p.add(checkpoints.get("dir").at, "%v", err)
			return nil
		}
		return store
	case checkpoints.has("jetstream"):
		return p.jetStreamStore(checkpoints.get("jetstream"))
	}
	return nil
}

// readSteps notes the file's operators and connections, and builds nothing.
func (p *plan) readSteps() {
	p.readLinks()
	all := kinds()
	for _, v := range p.get("operators").parts {
		s := &step{value: v, plan: p, kind: findKind(all, v.string("kind")), routes: map[string]string{}, yielded: map[string]columns{}}
		p.steps = append(p.steps, s)
		s.clocks = s.findClocks()
	}
}

// build adds the file's operators and connections to a pipeline.
func (p *plan) build(pipeline *weir.Pipeline) {
	p.pipeline = pipeline
	p.readSteps()
	p.findChains()
	for _, s := range p.steps {
		switch err := checkName(s.name); {
		case err != nil:
			p.add(s.keyAt, "%v", err)
		case p.live && s.chain != nil && s == s.chain.source:
			s.chain.build()
			for _, member := range s.chain.members() {
				member.addErrorOutput()
			}
		case s.kind.build != nil && (!p.live || s.chain == nil):
			s.kind.build(s)
			s.addErrorOutput()
		}
	}
	p.findPorts()
	p.wire()
	for _, work := range p.whenWired {
		work()
	}
}

func checkName(name string) error {
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(name, "."+stageMark) ||
		strings.Contains(name, arrow) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q cannot name an operator: a name has no period, slash, arrow, control character or outer space", name)
	}
	return nil
}

func (p *plan) step(name string) *step {
	if i := slices.IndexFunc(p.steps, func(s *step) bool { return s.name == name }); i >= 0 {
		return p.steps[i]
	}
	return nil
}

func (p *plan) checkGroups() {
	var names []string
	for _, group := range p.get("groups").parts {
		names = append(names, group.name)
		if !slices.ContainsFunc(p.steps, func(s *step) bool { return s.string("group") == group.name }) {
			p.add(group.keyAt, "no operator is in group %q", group.name)
		}
	}
	for _, s := range p.steps {
		if group := s.get("group"); group.given && !group.wrong && !slices.Contains(names, group.text) {
			p.add(group.at, "%s: under groups %v", s.name, unknown("group", group.text, names))
		}
		if p.group != "" && s.kind.local {
			p.add(s.keyAt, "%s: a worker group runs the pipeline once for each partition, so it cannot use a %s; read and write JetStream", s.name, s.kind.name)
		}
	}
	if p.group != "" && p.shared == nil {
		p.add(p.get("operators").keyAt, "a worker group needs a jetstream-source, whose partitions its workers share")
	}
}

// trouble returns the troubles as one error, or nil.
func (p *plan) trouble() error {
	return p.spellAll(p.troubles.list)
}
