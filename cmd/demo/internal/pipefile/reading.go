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
	}
}

func (s *step) reading() cli.Reading {
	return cli.Reading{
		Zone: s.zone(s.value), TimeFormat: s.string("time-format"),
		Decimal: as[typesys.DecimalMark](s.get("decimal")), Delimiter: as[rune](s.get("delimiter")), Encoding: as[encoding.Encoding](s.get("encoding")),
	}
}
