package pipefile

import (
	"slices"

	"github.com/weir/weir"
)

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
