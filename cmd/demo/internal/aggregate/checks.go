package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/window"
)

// standard is the path that stands for standard input or output.
const standard = cli.Standard

const mostShards = 256

// check refuses flags that do not go together.
func (f *flags) check(spec window.Spec) error {
	eventTime, early := spec.EventTime(), f.given("emit-every")
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{early && (f.emitEvery <= 0 || !f.given("window")), "--emit-every needs --window, and a step above zero"},
		{early && f.top > 0, "--top cannot go with --emit-every, as an early result has only the keys that have changed; use the kind running-top in a pipeline file"},
		{(f.lookupFile != "") != (len(f.on) > 0), "--lookup FILE and --on FIELD=COLUMN need each other"},
		{f.lookupTime != "" && (f.lookupFile == "" || f.time == ""), "--lookup-time needs --lookup FILE and --time FIELD"},
		{f.lookupTime != "" && f.follow && !f.given("lag"), "--follow with --lookup-time needs --lag, or no row would ever be looked up"},
		{f.lookupFile == standard, "--lookup needs a file, not standard input"},
		{eventTime && (early || !span.IsAll(spec)) && f.time == "", "this window needs --time FIELD, the field that holds each row's time"},
		{f.given("top") && f.top < 1, "--top must be at least 1"},
		{f.top > 0 && f.rank == "", "--top needs --rank COLUMN"},
		{f.top == 0 && f.rank != "", "--rank needs --top N"},
		{f.top == 0 && f.ties, "--ties needs --top N"},
		{f.incomplete && spec.Kind() != window.KindSliding, "--incomplete needs a sliding --spl window"},
		{(f.fill || f.offset != "" || f.align != "") && (!f.given("window") || span.IsAll(spec)), "--fill, --offset and --align need --window with a size"},
		{f.fill && early, "--fill cannot go with --emit-every"},
		{f.given("shards") && (f.shards < 1 || f.shards > mostShards), fmt.Sprintf("--shards must be from 1 to %d", mostShards)},
		{eventTime && f.follow && !f.given("lag"), "--follow needs --lag, or no window would ever close"},
		{eventTime && f.idle > 0 && !f.given("lag"), "--idle needs --lag, as without it windows close only at the end of input"},
		{f.given("where") && f.where == "", "--where is empty"},
		{f.given("having") && f.having == "", "--having is empty"},
		{f.given("checkpoint-every") && f.state == "", "--checkpoint-every needs --state DIR"},
		{f.given(cli.SetBackFlag) && f.state == "", "--set-watermark-back needs --state DIR"},
		{f.upgrade.Asked() && f.state == "", "--upgrade and --dry-run need --state DIR"},
		{f.given("drop") && (f.drop != opWindow || !f.upgrade.Asked()), "--drop takes the name window, and needs --upgrade"},
		{f.checkpointEvery <= 0, "--checkpoint-every must be above zero"},
		{f.state != "" && f.out == standard, "--state needs --out FILE, as standard output cannot be taken back after a crash"},
		{f.state != "" && (f.late == standard || f.rejects == standard), "with --state, --late and --rejects must be files"},
		{f.state != "" && slices.Contains(f.inputs, standard), "--state needs files as input, as standard input cannot be read again"},
		{f.state != "" && f.format == output.Table, "--state needs --format csv, tsv, jsonl or parquet"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	for _, column := range f.aggregates {
		if name, _ := splitColumn(column); name == "" {
			return errors.New("--agg needs a name that is not empty")
		}
	}
	for _, pair := range f.on {
		if own, theirs := splitOn(pair); own == "" || theirs == "" {
			return fmt.Errorf("--on %q: write FIELD=COLUMN, or one name that both files have", pair)
		}
	}
	return ui.Check(f.ui, f.uiKeys)
}
