package aggregate

import (
	"fmt"

	"github.com/weir/weir"
)

// upgradable lists the settings that may change in an upgrade. The sinks see to it that no file changes its columns.
func (j *job) upgradable() []string {
	names := []string{"agg", "having", "top", "rank", "lag", "max-jump", "incomplete", "mark-partial", "out", "late", "rejects", "format", "raw-csv"}
	if j.drop != "" {
		names = append(names, "window", "by", "where", "emit-every")
	}
	return names
}

func (j *job) upgradeOption() weir.Option {
	if !j.upgrade.Asked() {
		return nil
	}
	upgrade := weir.Upgrade{Version: fmt.Sprintf("%q %q %q", j.query.spec, j.by, j.where)}
	if j.emitEvery > 0 {
		upgrade.Version += " " + j.emitEvery.String()
	}
	// Leaving a flag out is as good as naming its operator.
	for name, dropped := range map[string]bool{
		opWindow: j.drop != "", opTime: !j.query.spec.EventTime() && j.lookupTime == "", "top": j.top == 0, "late": j.late == "", "rejects": j.rejects == "",
	} {
		if dropped {
			upgrade.Dropped = append(upgrade.Dropped, name)
		}
	}
	return weir.WithUpgrade(upgrade)
}
