package pipefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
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
				optional("columns", listOf(column()), "The columns to write. CSV needs them if a later row has a column that was not known at the start."),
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

func buildFileSource(s *step) {
	s.require(s.has("times") || s.bool("strict") || !s.has("time-format") && !s.has("zone"), s.value,
		"time-format and zone apply to the columns listed under times, and there are none")
	s.require(!s.has("time-column") || s.bool("strict") && (s.chain == nil || s.chain.clock == nil), s.get("time-column"), "time-column needs strict, and no event-time")
	paths, options := s.sourceFiles()
	in := func() *columnSet { return s.plan.surveyed[s.name] }
	for _, v := range append(slices.Clip(s.get("times").parts), s.get("time-column")) {
		if v.given {
			s.usesTime(v, in)
		}
	}
	adoptSource(s, rowSource(paths, s.strings("times"), in().namesOfHeader(), options.Zone).With(options.ForSource()...))
}

// sourceFiles returns what a file-source reads, and how. It declares the columns of the rows.
func (s *step) sourceFiles() (paths []string, options cli.Reading) {
	options = s.reading()
	options.Markers = s.bool("markers")
	paths, regular := s.inputPaths(s.get("path"), s.bool("follow"))
	// A strict source looks at its files anyway, as the run starts.
	if regular && !s.plan.live && (s.plan.front == nil || !s.bool("strict")) {
		s.plan.surveyed[s.name] = s.survey(paths, options)
	}
	found := func() *columnSet { return s.plan.surveyed[s.name] }
	if joined := slices.DeleteFunc(s.strings("times"), func(name string) bool { return !strings.Contains(name, ",") }); len(joined) > 0 {
		found = together(found, exactly(joined...))
	}
	s.yields("out", found)
	options.Follow = s.bool("follow")
	s.plan.endless = s.plan.endless || options.Follow || !regular
	return paths, options
}

func adoptSource[T any](s *step, source *file.Source[T]) {
	s.reads(s.main(weir.From(s.plan.pipeline, source).Operator()))
	s.plan.progress, s.plan.warnings = append(s.plan.progress, source.Progress), append(s.plan.warnings, source.Warnings)
}

// rowSource reads whole rows, with the named columns rewritten as times. The wanted ones show which row is the header.
func rowSource(paths, times, wanted []string, zone *time.Location) *file.Source[row] {
	if len(times)+len(wanted) == 0 {
		return file.Rows(paths...)
	}
	fields := make([]file.Field, len(times))
	for i, name := range times {
		fields[i] = file.Field{Name: name, Time: true}
	}
	for _, name := range wanted {
		if typesys.FindName(times, name) < 0 {
			fields = append(fields, file.Field{Name: name})
		}
	}
	decode := func(record *file.Record, r *row) error {
		*r = record.Row()
		for i, name := range times {
			nanos, err := record.Time(i)
			if err != nil {
				return err
			}
			*r = r.With(name, expr.TimeValue(time.Unix(0, nanos), zone))
		}
		return nil
	}
	return file.Project(fields, func() file.Decoder[row] { return decode }, paths...)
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
