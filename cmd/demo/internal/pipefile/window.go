package pipefile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
)

func windowForm() *form {
	return section("window",
		optional("spl", textual("SPL clause", parseClause), "Such as `sliding, count(100), count(10)` or `tumbling, delta(ts, 60)`."),
		optional("size", textual("duration or months", span.Parse), "Event-time windows of this size. `d`, `w`, `month` and `y` follow the calendar of `zone`, and `all` is the whole stream."),
		optional("every", textual("duration or months", span.Parse), "With `size`: start one this often."),
		optional("session", duration(), "Sessions that end after this gap."),
		optional("zone", zone(), "The zone of the calendar and of the printed bounds."),
		optional("offset", signedDuration(), "Moves the starts of the windows: `size: 1w` with `6d` starts on Sundays."),
		optional("align", oneOf("epoch", "zone"), "With `zone`, windows shorter than a day are counted from midnight there."),
		optional("discard-age", duration(), "Keep a window this long after its end, and fire again for late rows."),
		optional("drop-behind-watermark", boolean(), "A row behind the watermark is late even if its window is open."),
		optional("drop-at-end", boolean(), "Do not flush part-filled windows or unmatched rows at the end of input."),
	).shortFor("spl")
}

func parseClause(text string) (window.Spec, error) {
	if _, err := span.Parse(text); err == nil {
		return window.Spec{}, fmt.Errorf("%q is not an SPL clause; for windows of that size write {size: %[1]s}", text)
	}
	return window.Parse(text)
}

// deltaBinder gives a delta policy its column.
type deltaBinder func(column string, size float64) (window.Policy, error)

// window reads a window section. After a fault it returns standIn, so that the operator still has its ports.
func (s *step) window(v value, keyed bool, bind deltaBinder, standIn window.Spec) window.Spec {
	if !v.given || v.wrong {
		return standIn
	}
	spec, err := s.baseWindow(v, bind)
	if err == nil {
		if v.string("align") == "zone" && spec.Kind() != window.KindCalendar {
			spec = spec.AlignedTo(s.zone(v))
		}
		if v.has("offset") {
			spec = spec.Offset(v.duration("offset"))
		}
		if v.has("discard-age") {
			spec = spec.DiscardAge(v.duration("discard-age"))
		}
		if v.bool("drop-behind-watermark") {
			spec = spec.DropBehindWatermark()
		}
		if v.bool("drop-at-end") {
			spec = spec.DropAtEnd()
		}
		err = spec.Validate()
	}
	if err == nil && spec.NeedsKey() && !keyed {
		err = errors.New("a partitioned window needs a key; list its columns under by")
	}
	if err != nil {
		s.fault(v, errors.New(strings.ReplaceAll(err.Error(), "\n", "; ")))
		return standIn
	}
	return spec
}

func (s *step) baseWindow(v value, bind deltaBinder) (window.Spec, error) {
	given := 0
	for _, name := range []string{"spl", "size", "session"} {
		if v.has(name) {
			given++
		}
	}
	switch {
	case v.has("every") && !v.has("size"):
		return window.Spec{}, errors.New("every needs size")
	case given != 1:
		return window.Spec{}, errors.New("give exactly one of spl, size and session")
	case v.has("spl"):
		return as[window.Spec](v.get("spl")).Bind(bind)
	case v.has("session"):
		return window.Session(v.duration("session")), nil
	}
	return span.Windows(as[span.Span](v.get("size")), as[span.Span](firstGiven(v, "every", "size")), s.zone(v), "size:", "every:")
}

// rowWindow reads the window and the key of a section, for an input that holds whole rows.
func (s *step) rowWindow(v value, input string, standIn window.Spec) (ops.Keyed[key, row], window.Spec) {
	return s.keyed(v.get("by"), input), s.window(v.get("window"), v.has("by"), func(name string, size float64) (window.Policy, error) {
		return window.Delta(s.measure(v.get("window"), name, s.from(input)), size), nil
	}, standIn)
}
