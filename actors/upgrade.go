package actors

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/supervisor"
)

type rulesHolder = upgrade.Holder //nolint:unused // package upgrade calls its promoted method

func (n *Node) rules() *upgrade.Rules { return upgrade.Of(n) }

// dropMark is saved with a node whose state the plan drops, so that the next start does not drop it again.
func (n *Node) dropMark() string {
	if plan := n.rules().Plan; plan.Drops(n.Name) {
		return droppedFor + plan.Version
	}
	return ""
}

// What upgrades have left in a node is saved among its counters, so that it costs the other nodes nothing.
const (
	missedUntil   = ReservedPrefix + "missed until"
	missedUnknown = ReservedPrefix + "missed at unknown times"
	missedAhead   = ReservedPrefix + "missed ahead "
	droppedFor    = ReservedPrefix + "dropped for "
)

func (n *Node) saveTraces(counters map[string]int64) {
	missed := n.rules().Missed
	if missed.Some {
		counters[missedUntil] = missed.Until
	}
	if missed.Unknown {
		counters[missedUnknown] = 1
	}
	for _, t := range missed.Ahead {
		counters[fmt.Sprint(missedAhead, t)] = t
	}
	if n.dropped != "" {
		counters[n.dropped] = 1
	}
}

func (n *Node) restoreTraces(counters map[string]int64) {
	until, some := counters[missedUntil]
	n.rules().Missed = upgrade.Missed{Some: some, Until: min(until, n.WatermarkLimit()), Unknown: counters[missedUnknown] > 0}
	for name, value := range counters {
		if missed := &n.rules().Missed; strings.HasPrefix(name, missedAhead) {
			missed.Ahead = append(missed.Ahead, value)
		}
		if n.dropped == "" && strings.HasPrefix(name, droppedFor) {
			n.dropped = name
		}
	}
}

// drops reports whether the plan gives up a saved operator's state. N is the node that would take it, or nil.
func (r *restorer) drops(n *Node, name string, saved savedNode) bool {
	if n == nil {
		return r.plan.Drops(name)
	}
	return n.dropped != "" && saved.Counters[n.dropped] == 0
}

// savedName returns the name under which the checkpoint has a node.
func (r *restorer) savedName(n *Node) string {
	old := r.plan.Former(n.Name)
	if old != n.Name && slices.ContainsFunc(r.states, func(s supervisor.OperatorState) bool { return s.Name == n.Name }) {
		return n.Name
	}
	return old
}

func (r *restorer) savedPartName(n *Node, part string, state supervisor.OperatorState) string {
	old, renamed := strings.CutPrefix(r.plan.Former(n.Name+"/"+part), n.Name+"/")
	if !renamed || slices.ContainsFunc(state.Parts, func(p supervisor.Part) bool { return p.Name == part }) {
		return part
	}
	return old
}

func (r *restorer) savedConnection(l *link) string {
	return fmt.Sprintf("%s.%s to %s.%s", r.savedName(l.outlet.node), l.outlet.Name, r.savedName(l.inlet.node), l.inlet.Name)
}

// upstream lists the node and all that its tuples may have come through.
func (n *Node) upstream() []*Node {
	all := []*Node{n}
	for i := 0; i < len(all); i++ {
		for _, l := range all[i].links {
			if from := l.outlet.node; !l.inlet.Control && !slices.Contains(all, from) {
				all = append(all, from)
			}
		}
	}
	return all
}

// missed works out what has gone by a node that starts empty, once the others have their state.
func (n *Node) missed() upgrade.Missed {
	missed := upgrade.Missed{Until: punctuation.BeginningOfTime}
	hasSent := func(n *Node) bool {
		return len(n.links) == 0 && slices.ContainsFunc(n.outlets, func(o *sender) bool { return o.Tuples.Load() > 0 })
	}
	for _, from := range n.upstream() {
		if !slices.ContainsFunc(from.upstream(), hasSent) {
			continue
		}
		missed.Some, missed.Until = true, max(missed.Until, from.submitted)
		if rules := from.rules(); rules.Newest != nil {
			newest, unconfirmed := rules.Newest()
			missed.Until, missed.Ahead = max(missed.Until, newest), append(missed.Ahead, unconfirmed...)
			missed.Unknown = missed.Unknown || rules.Empty
		} else if from.Timed && !slices.ContainsFunc(from.links, func(l *link) bool { return l.outlet.Timed }) {
			missed.Until = max(missed.Until, from.time)
		}
	}
	return missed
}

// checkAddedSource refuses a source whose tuples would reach an input that has closed.
func (r *restorer) checkAddedSource(source *Node) error {
	for _, n := range r.nodes {
		for _, l := range n.links {
			if l.inlet.closed && slices.Contains(l.outlet.node.upstream(), source) {
				return fmt.Errorf("source %q starts empty, but feeds the input %q of %q, which has ended", source.Name, l.inlet.Name, n.Name)
			}
		}
	}
	return nil
}

// checkHeld refuses tuples that were made for other aggregates or by them, as they may hold values by position.
func (r *restorer) checkHeld() error {
	reshaped := func(n *Node) bool { return n.rules().Reshaped }
	for _, l := range r.held {
		if reshaped(l.inlet.node) || reshaped(l.outlet.node) {
			return fmt.Errorf("tuples were waiting on the connection %s, beside an operator that has changed; run the old pipeline until they have gone", l)
		}
	}
	for _, n := range r.nodes {
		if refusal := n.rules().IfWaiting; refusal != nil && slices.ContainsFunc(n.links, func(l *link) bool { return l.outlet.node.rules().Waiting }) {
			return fmt.Errorf("operator %q: %w", n.Name, refusal)
		}
	}
	return nil
}

// finishUpgrade lists what was done with each node's state. It returns nothing unless an upgrade has found a change.
func (r *restorer) finishUpgrade(finished bool) (changes []upgrade.Change, err error) {
	err = r.checkHeld()
	if err != nil || r.plan == nil {
		return nil, err
	}
	changed := len(r.gone) > 0
	for _, n := range r.nodes {
		rules := n.rules()
		if n.Stateful && !rules.Empty {
			changes = append(changes, upgrade.Change{Operator: n.Name, Fate: upgrade.Kept})
		}
		changes, changed = append(changes, rules.Noted()...), changed || len(rules.Noted()) > 0
		if rules.Empty || rules.Replaced {
			rules.Missed = n.missed()
		}
		if rules.Empty && len(n.links) == 0 {
			err = errors.Join(err, r.checkAddedSource(n))
		}
	}
	switch {
	case !changed:
		return nil, nil
	case finished:
		return nil, errors.New("the job had finished, so there is nothing to upgrade")
	}
	return append(changes, r.gone...), err
}

// keep puts aside the checkpoint that an upgrade starts from, before anything is touched.
func (t *Tree) keep(ctx context.Context, id uint64, changes []upgrade.Change) error {
	for _, change := range changes {
		t.config.Logger.Info("upgrading", zap.Stringer("state", change))
	}
	err := supervisor.KeepCheckpoint(ctx, t.config.Store, id)
	if errors.Is(err, errors.ErrUnsupported) {
		t.config.Logger.Warn("the checkpoint from before the upgrade is not kept", zap.Error(err))
		id, err = 0, nil
	}
	t.update(func(h *History) { h.Changes, h.Kept = changes, id })
	return err
}

// DryRun loads the newest checkpoint into nodes as [Start] would, and lists what an upgrade
// does with their state. It opens no operator, and changes nothing in the store.
func DryRun(ctx context.Context, config Config, nodes []*Node) ([]upgrade.Change, error) {
	if config.Store == nil {
		return nil, ErrNoStore
	}
	t := &Tree{config: config, nodes: nodes, traits: traitsOf(config.Store), activity: mailbox.NewActivity(), ctx: ctx}
	t.wire()
	for _, n := range nodes {
		n.rewind(ctx)
	}
	l := &launch{tree: t, segments: newSegmentWriter(config.Store, t.traits)}
	if err := l.openState(); err != nil {
		return nil, err
	}
	defer func() { _ = l.memory.Close() }() // it is scratch space
	// Most stores can be read while another run has them open.
	if _, err := config.Store.List(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		if err := config.Store.Open(ctx); err != nil {
			return nil, fmt.Errorf("opening the checkpoint store: %w", err)
		}
		defer func() { _ = config.Store.Close() }() // nothing was written
	}
	_, changes, err := t.load(ctx)
	return changes, err
}

// Markers returns how many window markers the input has had, the one being handled included.
func (in innerInlet) Markers() int64 { return in.port.markers }
