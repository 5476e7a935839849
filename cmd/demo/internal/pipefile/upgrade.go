package pipefile

import "github.com/weir/weir"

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
	// An operator that stays is dropped again only when the settings of those that are dropped change again.
	for _, name := range upgrade.Dropped {
		upgrade.Version += p.get("operators").get(name).String()
	}
	return weir.WithUpgrade(upgrade)
}
