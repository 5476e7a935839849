package pipefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/internal/upgrade"
)

// savedOperands guards the tuples that an operator keeps. They hold the arguments of its aggregates by position, and nothing else of their rows.
type savedOperands struct {
	spellings []string
	rules     *upgrade.Rules
	// keepsAll says that the operator keeps every tuple, and not only those that wait for their step.
	keepsAll bool
}

func guardOperands(op *weir.Operator, aggregates *expr.Aggregates, keepsAll bool) {
	op.Persist("operands"+expr.Unlisted, savedOperands{aggregates.Operands(), upgrade.Of(op), keepsAll})
}

// Snapshot implements [weir.Persistent].
func (o savedOperands) Snapshot() ([]byte, error) { return json.Marshal(o.spellings) }

// Restore implements [weir.Persistent]. It only compares.
func (o savedOperands) Restore(snapshot []byte) error {
	var saved []string
	if err := json.Unmarshal(snapshot, &saved); err != nil || slices.Equal(saved, o.spellings) {
		return err
	}
	change := fmt.Sprintf("its aggregates read %q and now read %q", saved, o.spellings)
	if o.keepsAll {
		return errors.New(change + ", but of each row it has kept only the former; drop its state")
	}
	o.rules.IfWaiting = errors.New(change + ", but rows wait for their step with only the former; drop its state, or first run the old aggregates with a lag of 0s until a new row has come")
	return nil
}
