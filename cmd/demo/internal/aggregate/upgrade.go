package aggregate

import (
	"fmt"

	"github.com/weir/weir"
)

// upgradable lists the settings that may change in an upgrade. The sinks see to it that no file changes its columns.
func (j *job) upgradable() []string {
	names := []string{"agg", "having", "top", "rank", "lag", "max-jump", "incomplete", "mark-partial", "out", "late", "rejects", "format", "raw-csv"}
	if j.drop != "" {
		names = append(names, "window", "by", "where", "emit-every", "fill")
	}
	return names
}

func (j *job) upgradeOption() weir.Option {
	upgrade := weir.Upgrade{Version: fmt.Sprintf("%q %q %q", j.spec, j.by, j.where)}
	if j.offset != "" || j.align != "" || j.fill {
		upgrade.Version += fmt.Sprintf(" %q %q %t", j.offset, j.align, j.fill)
	}
	if j.emitEvery > 0 {
		upgrade.Version += " " + j.emitEvery.String()
	}
	// Leaving a flag out is as good as naming its operator.
	for name, dropped := range map[string]bool{
		opWindow: j.drop != "", opTime: !j.spec.EventTime() && j.lookupTime == "", opTop: j.top == 0, opLate: j.late == "", opRejects: j.rejects == "",
	} {
		if dropped {
			upgrade.Dropped = append(upgrade.Dropped, name)
		}
	}
	return weir.WithUpgrade(upgrade)
}
