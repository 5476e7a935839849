package pipefile

import (
	"slices"

	"github.com/weir/weir"
)

// checkDrop refuses to drop the state of what sends changes over a link, while the step that holds its rows keeps them.
func (p *plan) checkDrop(l *link) {
	sender, holder, dropped := p.step(l.from.step), p.step(l.to.step), p.strings("dropped")
	for sender.is("map") {
		sender = p.step(sender.feeds("in")[0].from.step) // it has a feed, as it sends changes
	}
	holdsRows := holder.is("lookup") || holder.kind.takesChanges && !holder.is("postgres-sink")
	if holdsRows && !sender.is("changes") && slices.Contains(dropped, sender.name) && !slices.Contains(dropped, holder.name) {
		p.add(p.get("dropped").at, "dropped: %s would never remove the rows that %s holds of it; list %[2]s too, or take %[1]s off the list", sender.name, holder.name)
	}
}

func (p *plan) upgradeOption() weir.Option {
	if !p.upgrade.Asked() {
		return nil
	}
	if p.front != nil {
		return p.front.UpgradeOption
	}
	upgrade := weir.Upgrade{Renamed: map[string]string{}, Dropped: p.strings("dropped")}
	for _, v := range p.get("operators").parts {
		if v.has("renamed-from") {
			upgrade.Renamed[v.name] = v.string("renamed-from")
		}
	}
	outline := newPlan(p.ctx, p.document, p.host) // p has no steps before it has a pipeline
	outline.readSteps()
	// An operator that stays is dropped again only when the settings of those that are dropped change again.
	var tables string
	var loadTables []string
	for _, name := range slices.Sorted(slices.Values(upgrade.Dropped)) {
		upgrade.Version += p.get("operators").get(name).String()
		tables, loadTables = tables+outline.step(name).tableSum(), append(loadTables, outline.step(name).tablePath()...)
	}
	// Or when their tables do, unless that would take other state with it.
	if !slices.ContainsFunc(upgrade.Dropped, func(name string) bool { return p.get("operators").has(name) && !slices.Contains(loadTables, name) }) {
		upgrade.Version += tables
	}
	return weir.WithUpgrade(upgrade)
}
