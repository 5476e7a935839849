package pipefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/typesys"
)

func fileKinds() []kind {
	return []kind{
		{name: "file-source", help: "Reads rows from CSV, TSV or JSON, plain or compressed, or from Parquet. Each file has its own watermark.",
			ports: "→ out", local: true, pinned: []string{"times"}, build: buildFileSource, settings: append([]setting{
				required("path", listOf(path()), "The files; `-` is standard input."),
				optional("follow", boolean(), "Keep reading as files grow or are rotated."),
				optional("markers", boolean(), "Send a window marker after each file."),
				optional("times", listOf(column()), "Rewrites these columns in RFC 3339. Their unit and order of day and month are worked out for each file."),
				optional("strict", boolean(), "For a source that [feeds one aggregate](#speed). Each file must have every column that is read. "+
					"A row that the operators up to the aggregate cannot read leaves on this one's `errors`, as it was written, and moves no watermark."),
				optional("time-column", column(), "With `strict` and no `event-time`: a column that must hold a time in every row."),
			}, readingSettings()...)},
		{name: "file-sink", help: "Writes rows. With checkpoints, a file gets each row exactly once.",
			ports: "in →", local: true, pinned: []string{"format", "columns", "delimiter", "raw-csv"},
			upgradable: []string{"format", "columns", "delimiter", "raw-csv"}, build: buildFileSink, settings: []setting{
				optional("path", path(), "The file, which is replaced; `-` is standard output.").or(cli.Standard),
				optional("format", oneOf(output.CSV, output.TSV, output.JSONLines, output.Parquet, output.Table), "The default goes by the extension, else is a table on a terminal, else CSV."),
				optional("columns", listOf(column()), "The columns to write; JSON Lines always has all. CSV needs them if a later row has a column that was not known at the start."),
				delimiterSetting(), rawCSVSetting(),
				optional("partition-by", listOf(column()), "Makes `path` a folder, with a folder `column=value` and a file for each value."),
				optional("partition-time", oneOf("day", "hour", "minute"), "The same for each such unit of event time, as in `day=2025-03-03/hour=14`."),
			}},
		{name: "directory-scan", help: "Sends the absolute path of each file that appears in a directory.",
			ports: "→ out (string)", local: true, build: buildDirectoryScan, settings: []setting{
				required("path", path(), "The directory."),
				optional("pattern", anyText(), "Picks files by name, as in `*.csv`.").or("*"),
				optional("every", duration(), "Time between scans.").or("5s"),
				optional("once", boolean(), "End after the first scan."),
				optional("order", oneOf("oldest", "newest", "name", "name-descending"), "The order of one scan's files.").or("oldest"),
				optional("skip-dot-files", boolean(), "Leave out names that start with a period."),
				optional("skip-existing", boolean(), "Leave out the files of the first scan."),
			}},
		{name: "read-chunks", help: "Reads files as chunked messages, with a window marker after each file.",
			ports: "in (string, a path; none if `path` is given) → out (message)", local: true, build: buildReadChunks, settings: []setting{
				optional("path", listOf(path()), "The files."),
				optional("size", size(), "Bytes in a chunk.").or("64KiB"),
			}},
		{name: "write-chunks", help: "Writes the bodies of chunks to a file.",
			ports: "in (message) →", local: true, settings: []setting{
				optional("path", path(), "The file, which is replaced; `-` is standard output.").or(cli.Standard),
			}, build: func(s *step) { s.main(file.WriteChunks(input[typesys.Message](s), s.writes(s.get("path")))) }},
	}
}

const timeFormatHelp = "s, ms, us, ns, excel, dmy, mdy, range, a strftime pattern or a Go layout. The default is to detect it."

func decimalSetting() setting {
	return optional("decimal", scalar("point, comma", object{"enum": []string{"point", "comma", ".", ","}}, cli.ParseDecimal), "Settles numbers such as 1,234.")
}

func delimiterSetting() setting {
	return optional("delimiter", textual("character", cli.ParseDelimiter), "The character between CSV cells, or `tab`.")
}

func rawCSVSetting() setting {
	return optional("raw-csv", boolean(), "Put no `'` before text that a spreadsheet would run as a formula.")
}

// inputPaths notes the files that a setting lists as read. Regular says that all can be looked at without taking anything.
func (s *step) inputPaths(v value, mayAppear bool) (paths []string, regular bool) {
	s.require(!v.given || len(v.parts) > 0, v, "path lists no file")
	regular = v.given && !v.wrong
	for _, item := range v.parts {
		if item.wrong {
			continue
		}
		name := s.plan.resolve(item.text)
		paths, s.plan.read = append(paths, name), append(s.plan.read, item)
		if name == cli.Standard {
			regular = false
			continue
		}
		info, err := os.Stat(name)
		if err != nil && !mayAppear {
			s.plan.troubles.add(item.at, "%s: %v", s.name, err)
		}
		regular = regular && err == nil && info.Mode().IsRegular()
	}
	return paths, regular
}

// writes notes the file that a setting names as written, and returns its path.
func (s *step) writes(v value) string {
	if v.text == "" {
		return ""
	}
	if extension := strings.ToLower(filepath.Ext(v.text)); extension == ".gz" || extension == ".zst" {
		s.fault(v, fmt.Errorf("output is not compressed; leave out %s", extension))
	}
	if v.text == cli.Standard && s.plan.storeName() != "" && s.plan.group == "" {
		s.fault(v, errors.New("with checkpoints it must be a file, as standard output cannot be taken back after a crash"))
	}
	if _, err := os.Stat(filepath.Dir(s.plan.resolve(v.text))); err != nil {
		s.plan.troubles.add(v.at, "%s: cannot write %s: %v", s.name, v.text, err)
	}
	s.plan.written = append(s.plan.written, v)
	return s.plan.resolve(v.text)
}

// survey returns the columns of some files. A field of JSON may first turn up in a later row, so other names are looked for.
func (s *step) survey(paths []string, options cli.Reading) *columnSet {
	look := func(fields ...file.Field) ([]string, error) {
		source := file.Project(fields, func() file.Decoder[row] {
			return func(*file.Record, *row) error { return nil }
		}, paths...).With(options.ForSource()...)
		defer source.Close()
		return source.Columns(s.plan.ctx)
	}
	names, err := look()
	if err != nil {
		s.plan.troubles.add(s.get("path").at, "%s: %v", s.name, s.plan.remedy(err))
	}
	if len(names) == 0 {
		return nil
	}
	set := &columnSet{names: names, header: canHead(names)}
	set.others = func(name string) bool {
		var fields []file.Field
		for _, wanted := range append(slices.Clip(set.wanted), name) {
			fields = append(fields, file.Field{Name: wanted})
		}
		found, err := look(fields...)
		if err == nil && !slices.Equal(found, set.names) {
			// What passed for the header was a title.
			set.names, set.header, set.wanted = found, canHead(found), append(set.wanted, name)
		}
		return !errors.As(err, new(*file.ColumnError))
	}
	return set
}

func canHead(names []string) bool {
	// A name with a period may be a nested field, and two that differ in case may be one column in two files.
	doubtful := func(name string) bool {
		return strings.Contains(name, ".") || slices.ContainsFunc(names, func(other string) bool { return other != name && sameName(other, name) })
	}
	return len(names) <= mostColumns && !slices.ContainsFunc(names, doubtful)
}

func buildDirectoryScan(s *step) {
	order := s.string("order")
	options := []file.ScanOption{file.Pattern(s.string("pattern")), file.ScanEvery(s.duration("every"))}
	addIf := func(wanted bool, option file.ScanOption) {
		if wanted {
			options = append(options, option)
		}
	}
	addIf(s.bool("once"), file.ScanOnce())
	addIf(strings.HasPrefix(order, "name"), file.ByName())
	addIf(order == "newest" || order == "name-descending", file.Descending())
	addIf(s.bool("skip-dot-files"), file.SkipDotFiles())
	addIf(s.bool("skip-existing"), file.SkipExisting())
	s.main(file.ScanDirectory(s.plan.pipeline, s.path("path"), options...).Operator())
	if _, err := os.Stat(s.path("path")); err != nil {
		s.plan.troubles.add(s.get("path").at, "%s: %v", s.name, err)
	}
	s.plan.scanned = append(s.plan.scanned, scan{s.path("path"), s.string("pattern")})
	s.plan.endless = s.plan.endless || !s.bool("once")
}

func buildReadChunks(s *step) {
	paths := input[string](s)
	if s.has("path") {
		listed, _ := s.inputPaths(s.get("path"), false)
		paths = weir.FromSlice(s.plan.pipeline, listed)
		s.adopt(paths.Operator(), s.name+stageMark+"paths")
		s.routes["in"] = noPort
	}
	s.main(file.ReadChunks(paths, s.bytes("size")).Operator())
}
