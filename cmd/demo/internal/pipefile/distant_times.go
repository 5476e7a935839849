package pipefile

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// distantClock returns the event-time that a source's rows reach through steps that have nothing to do with
// its column. To those it makes no difference if the source spells some times anew. None drops rows,
// whose times would have a say in how the others are read.
func (s *step) distantClock() *step {
	passing := []string{"map", "union", "throttle", "delay", "punctor"}
	var mentioned []string
	for _, l := range s.onlyPath() {
		next := s.plan.step(l.to.step)
		if next.is("event-time") && !slices.ContainsFunc(wordsOf(next.string("column")), func(word string) bool { return slices.Contains(mentioned, word) }) {
			return next
		}
		if !slices.ContainsFunc(passing, next.is) || l.conversion != typesys.NoConversion {
			return nil
		}
		for _, setting := range next.parts {
			if setting.given && setting.name != "kind" {
				mentioned = append(mentioned, wordsOf(setting.String())...)
			}
		}
	}
	return nil
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// surveyedTimes is how many times show what kind of numbers a stream has.
const surveyedTimes = 1000

// loneTimes reads each time on its own, and notes where only the whole input could show what is meant.
type loneTimes struct {
	parser timeparse.Parser
	survey timeparse.Survey
	// toSurvey counts down, and is 0 from the start if a format says what numbers mean.
	toSurvey int
	repeated time.Time
}

func newLoneTimes(format string, zone *time.Location) (*loneTimes, error) {
	parser, err := timeparse.New(format, zone)
	t := &loneTimes{parser: parser}
	if format == "" {
		t.toSurvey = surveyedTimes
	}
	t.parser.Flow = timeparse.Unordered
	t.parser.Remember(t)
	return t, err
}

// Recall implements timeparse.Memory. No time depends on those before it.
func (*loneTimes) Recall() timeparse.Trail { return timeparse.Trail{} }

// Keep implements timeparse.Memory.
func (t *loneTimes) Keep(trail timeparse.Trail) {
	if wall, doubtful := trail.Doubtful(); doubtful && t.repeated.IsZero() {
		t.repeated = wall
	}
}

func (t *loneTimes) parse(text string) (int64, error) {
	if typesys.TextValue(text).Missing() {
		return 0, timeparse.ErrEmpty
	}
	if t.toSurvey > 0 {
		t.toSurvey--
		t.survey.Add(text)
	}
	return t.parser.Parse(text)
}

// doubts is for after the run.
func (t *loneTimes) doubts(step, column string) (warnings []string) {
	if slices.Contains([]timeparse.Numbers{timeparse.Compact, timeparse.CountOrCalendar, timeparse.SecondsOrExcel}, t.survey.Habits().Numbers) {
		warnings = append(warnings, fmt.Sprintf("%s: field %q: its numbers look like dates, but were read as counted from 1970; "+
			"say what they are with time-format, as in '%%Y', '%%Y%%m%%d', excel or s", step, column))
	}
	if !t.repeated.IsZero() {
		warnings = append(warnings, fmt.Sprintf("%s: field %q: %s occurs twice in %s, where clocks went back, and all rows of the repeated hour were put in the first; "+
			"write times with their offset, or have a file-source read them, with times and zone", step, column, t.repeated.Format("2006-01-02 15:04"), t.parser.Zone()))
	}
	return warnings
}
