package pipefile

import (
	"golang.org/x/text/encoding"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/typesys"
)

// readingSettings say how files are read. Each is also a flag of aggregate.
func readingSettings() []setting {
	return []setting{
		optional("time-format", timeFormat(), timeFormatHelp),
		optional("zone", zone(), "The zone of `times` that carry no offset."),
		decimalSetting(), delimiterSetting(),
		optional("encoding", textual("encoding", cli.ParseEncoding), "Needed only beyond UTF-8, UTF-16 and Windows-1252, as for `shift_jis`."),
		optional("pattern", textual("pattern", cli.ParsePattern), "Reads plain lines: a regular expression whose named groups are the columns, or `combined` or `syslog`."),
		optional("columns", listOf(column()), "Names the columns of a file without a header."),
		optional("records", anyText(), "The path, such as `data.items`, of the array of records inside a JSON document."),
		optional("year", between(1678, 2261), "The year of the first row, for times without one. It goes up when December turns to January."),
		optional("quote", textual("character", cli.ParseQuote), "The character around quoted cells, or `none` if quotes are ordinary characters."),
	}
}

func (s *step) reading() cli.Reading {
	reading := cli.Reading{
		Zone: s.zone(s.value), TimeFormat: s.string("time-format"),
		Decimal: as[typesys.DecimalMark](s.get("decimal")), Delimiter: as[rune](s.get("delimiter")), Encoding: as[encoding.Encoding](s.get("encoding")),
		Pattern: s.string("pattern"), Columns: s.strings("columns"), Records: s.string("records"), Year: s.int("year"), Quote: as[rune](s.get("quote")),
	}
	if err := reading.Check(); err != nil {
		s.require(false, s.value, err.Error())
		return cli.Reading{Zone: reading.Zone}
	}
	return reading
}
