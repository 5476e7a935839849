package pipefile

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// buildFileSource builds a source that sends whole rows.
func buildFileSource(s *step) {
	clock := s.fedClock()
	s.require(s.has("times") || s.bool("strict") && clock == nil || !s.has("time-format") && !s.has("zone"), s.value,
		"time-format and zone apply to the columns listed under times, and there are none")
	s.require(!s.has("time-column") || s.bool("strict") && clock == nil, s.get("time-column"), "time-column needs strict, and no event-time")
	paths, options := s.sourceFiles()
	in := func() *columnSet { return s.plan.surveyed[s.name] }
	for _, v := range append(slices.Clip(s.get("times").parts), s.get("time-column")) {
		if v.given && !isSpread(v.text) {
			s.uses(v, in, v.text)
		}
	}
	times := rowTimes{names: s.strings("times"), zone: options.Zone}
	if clock != nil {
		times.names = []string{clock.string("column")}
		times.alone, _ = file.NewTimeParser(options.TimeFormat, options.Zone) // its form has checked the format
	}
	adoptSource(s, times.source(s.plan, paths, in().namesOfHeader()), options)
}

// isSpread reports whether a time may be spread over columns, as in "date,time".
func isSpread(name string) bool { return strings.Contains(name, ",") }

// fedClock returns the one event-time that gets a file-source's times as they were read, unless the source has times
// of its own to read. Only the source can tell a file's unit, its order of day and month, or a repeated hour.
func (s *step) fedClock() (clock *step) {
	if s.has("times") || !s.is("file-source") {
		return nil
	}
	for _, l := range s.plan.links {
		if next := s.plan.step(l.to.step); l.from.step == s.name && l.from.port == "out" && next.is("event-time") {
			if clock != nil {
				return nil
			}
			clock = next
		}
	}
	if clock == nil {
		return s.distantClock()
	}
	return clock
}

// sourceFiles returns what a file-source reads, and how. It declares the columns of the rows.
func (s *step) sourceFiles() (paths []string, options cli.Reading) {
	options, times := s.reading(), s.strings("times")
	options.Markers = s.bool("markers")
	if clock := s.fedClock(); clock != nil {
		options.Zone, options.TimeFormat, times = clock.zone(clock.value), clock.string("time-format"), []string{clock.string("column")}
	}
	paths, regular := s.inputPaths(s.get("path"), s.bool("follow"))
	// A strict source looks at its files anyway, as the run starts.
	if regular && !s.plan.live && (s.plan.front == nil || !s.bool("strict")) {
		s.plan.surveyed[s.name] = s.survey(paths, options)
	}
	found := func() *columnSet { return s.plan.surveyed[s.name] }
	if spread := slices.DeleteFunc(times, func(name string) bool { return !isSpread(name) }); len(spread) > 0 {
		found = together(found, exactly(spread...))
	}
	s.yields("out", found)
	options.Follow = s.bool("follow")
	s.plan.endless = s.plan.endless || options.Follow || !regular
	return paths, options
}

func adoptSource[T any](s *step, source *file.Source[T], options cli.Reading) {
	own := options
	own.Zone, own.TimeFormat = s.zone(s.value), s.string("time-format")
	s.reads(s.main(weir.From(s.plan.pipeline, resumingSource[T]{clockedSource[T]{source.With(options.ForSource()...), options, own}, s}).Operator()))
	s.plan.progress, s.plan.warnings = append(s.plan.progress, source.Progress), append(s.plan.warnings, source.Warnings)
}

// clockedSource also resumes from a checkpoint that was saved under the source's own zone and time format, not its event-time's.
type clockedSource[T any] struct {
	*file.Source[T]
	options, own cli.Reading
}

// Restore implements weir.Persistent.
func (s clockedSource[T]) Restore(snapshot []byte) error {
	err := s.Source.Restore(snapshot)
	if err == nil || s.own.Zone == s.options.Zone && s.own.TimeFormat == s.options.TimeFormat {
		return err
	}
	defer s.With(s.options.ForSource()...)
	if s.With(s.own.ForSource()...).Restore(snapshot) == nil {
		return nil
	}
	return err
}

// rowTimes rewrites the times in some columns of whole rows in RFC 3339.
type rowTimes struct {
	names []string
	zone  *time.Location
	// alone, if set, reads one value at a time, as the event-time will. Only the times that it would get wrong are then rewritten.
	alone *file.TimeParser
}

// source reads whole rows. The wanted columns show which row is the header.
func (t rowTimes) source(p *plan, paths, wanted []string) *file.Source[row] {
	if len(t.names)+len(wanted) == 0 && p.front == nil {
		return file.Rows(paths...)
	}
	fields := make([]file.Field, len(t.names))
	for i, name := range t.names {
		fields[i] = file.Field{Name: name, Time: true, Optional: t.alone != nil && !slices.Contains(wanted, name)}
	}
	for _, name := range wanted {
		if typesys.FindName(t.names, name) < 0 {
			fields = append(fields, file.Field{Name: name})
		}
	}
	return project(p, fields, func() file.Decoder[row] {
		own := t
		if t.alone != nil {
			own.alone = new(*t.alone)
		}
		return own.decode
	}, paths)
}

func (t rowTimes) decode(record *file.Record, r *row) error {
	*r = record.Row()
	for i, name := range t.names {
		nanos, err := record.Time(i)
		if t.alone != nil && !errors.Is(err, timeparse.ErrAmbiguous) {
			alone, errAlone := t.alone.Parse(r.Get(name).String())
			if err != nil && errAlone != nil || err == nil && errAlone == nil && alone == nanos {
				continue
			}
		}
		if err != nil {
			return err
		}
		*r = r.With(name, expr.TimeValue(time.Unix(0, nanos), t.zone))
	}
	return nil
}
