package aggregate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/file"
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
		{f.state != "" && f.format == output.Table, "--state needs --format csv, tsv or jsonl"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	if err := ui.Check(f.ui); err != nil {
		return err
	}
	return f.checkPaths()
}

// checkPaths refuses to write a file that is also read, or written twice.
func (f *flags) checkPaths() error {
	if i := slices.Index(f.inputs, standard); i >= 0 && slices.Contains(f.inputs[i+1:], standard) {
		return errors.New("standard input is named twice")
	}
	outputs := []struct{ flag, path string }{{"--out", f.out}, {"--late", f.late}, {"--rejects", f.rejects}}
	for i, out := range outputs {
		if out.path == "" {
			continue
		}
		for _, in := range append([]string{f.lookupFile}, f.inputs...) {
			if in != "" && cli.SameFile(in, os.Stdin, out.path) {
				return fmt.Errorf("%s %s is also an input, and would be overwritten", out.flag, out.path)
			}
		}
		for _, earlier := range outputs[:i] {
			if earlier.path == standard && out.path == standard || earlier.path != "" && cli.SameFile(earlier.path, os.Stdout, out.path) {
				return fmt.Errorf("%s and %s both write to %s", earlier.flag, out.flag, out.path)
			}
		}
		if extension := strings.ToLower(filepath.Ext(out.path)); extension == ".gz" || extension == ".zst" {
			return fmt.Errorf("%s %s: output is not compressed; leave out %s", out.flag, out.path, extension)
		}
	}
	return nil
}

// readOptions says how the inputs are read.
func (f *flags) readOptions() (options cli.Reading, err error) {
	options = cli.Reading{TimeFormat: f.timeFormat, Follow: f.follow}
	if options.Zone, err = cli.ParseZone(f.zone); err != nil {
		return options, fmt.Errorf("--tz: %w", err)
	}
	if _, err := file.NewTimeParser(f.timeFormat, options.Zone); err != nil {
		return options, fmt.Errorf("--time-format: %w", err)
	}
	if options.Decimal, err = cli.ParseDecimal(f.decimal); err != nil {
		return options, fmt.Errorf("--decimal %w", err)
	}
	if options.Delimiter, err = cli.ParseDelimiter(f.delimiter); err != nil {
		return options, fmt.Errorf("--delimiter %w", err)
	}
	if options.Encoding, err = cli.ParseEncoding(f.encoding); err != nil {
		return options, fmt.Errorf("--encoding: %w", err)
	}
	return options, nil
}
