package pipefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/yamldoc"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

// Front is a command that writes a pipeline file for its user, and speaks of it in its own terms.
// Its paths stay as they are written. It pins the settings that checkpoints depend on itself.
type Front struct {
	Stdout, Stderr io.Writer
	UI             string
	UIKeys         bool
	SetBackTo      time.Time
	Upgrade        cli.Upgrade
	// Word spells a fault, and Place names the setting at a position.
	Word  func(yamldoc.Fault) string
	Place func(yamldoc.Position) string
	// Names gives stages, such as "totals/top", the names that the command's checkpoints have for them.
	Names map[string]string
	// Taps lists the outputs, such as "totals.late", that the command reads with [Built.Tap].
	Taps []string
	// Helpers lists the steps that stand for no flag, and so are left off the live page.
	Helpers []string
	// UpgradeOption takes the place of the one that the file's renamed-from and dropped describe.
	UpgradeOption weir.Option
	// Adapt adds the command's own operators to a pipeline that is about to run, and its own words to the job.
	Adapt func(Built, *cli.Job)

	// stdin is set once Columns has looked at standard input.
	stdin *replay
}

// Built is a file's pipeline, for a [Front] to add to.
type Built struct{ plan *plan }

// Operator returns a step's main operator.
func (b Built) Operator(name string) *weir.Operator {
	operators := b.plan.step(name).operators
	return operators[slices.IndexFunc(operators, func(op *weir.Operator) bool { return op.Name() == name })]
}

// Window returns the window of an aggregate.
func (b Built) Window(name string) window.Spec { return b.plan.step(name).spec }

// Unmatched returns the rows that a lookup found nothing for.
func (b Built) Unmatched(name string) cli.Tally { return b.plan.step(name).unmatched }

// Tap returns the rows of some outputs. Late rows that no step takes have only their origin.
func (b Built) Tap(outputs ...string) weir.Stream[typesys.Row] {
	rows := ops.Map(weir.Pending[row](b.plan.pipeline), func(r row) row { return r }).Named("tap " + strings.ReplaceAll(outputs[0], ".", " "))
	for _, output := range outputs {
		from := newEnd(output, "out", yamldoc.Position{})
		b.plan.pipeline.Wire(findPort(b.plan.step(from.step).outputs, from.port).address(), rows.Operator().Name()+".in", typesys.NoConversion)
	}
	return rows
}

func (f *Front) host() host {
	return host{front: f, overrides: overrides{setBackTo: f.SetBackTo, upgrade: f.Upgrade, uiKeys: f.UIKeys}, stdout: f.Stdout, stderr: f.Stderr}
}

// Check returns the faults of a file, as one error.
func (f *Front) Check(ctx context.Context, root *yamldoc.Node) error {
	_, err := check(ctx, read("", root, nil), f.host())
	return err
}

// Run checks a file and runs it. When interrupt ends, it winds up.
func (f *Front) Run(interrupt context.Context, root *yamldoc.Node) error {
	checked, err := check(interrupt, read("", root, nil), f.host())
	if err != nil {
		return err
	}
	return run(interrupt, checked, f.UI)
}

// spell gives a fault as the user is to read it.
func (p *plan) spell(fault yamldoc.Fault) string {
	if p.front == nil {
		return located(p.path, fault.Position, fault.Message)
	}
	return p.front.Word(fault)
}

// place says where a setting stands.
func (p *plan) place(v value) string {
	if p.front == nil {
		return fmt.Sprintf("on line %d", v.at.Line)
	}
	return "as " + p.front.Place(v.at)
}

// spellAll joins faults into one error, or returns nil.
func (p *plan) spellAll(list []yamldoc.Fault) error {
	var all []error
	for _, fault := range slices.Compact(slices.Clone(list)) {
		all = append(all, errors.New(p.spell(fault)))
	}
	return errors.Join(all...)
}

// advice returns words that help only those who write the file.
func (p *plan) advice(words string) string {
	if p.front != nil {
		return ""
	}
	return words
}

// word writes a setting as the user would.
func (p *plan) word(name, value string) string {
	if p.front != nil {
		return cli.AsFlag(name, value)
	}
	return cli.AsKey(name, value)
}
