package file

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

const (
	// sampleSize is how much of an input decides its layout.
	sampleSize = 64 << 10
	// mostBlankTimes is how many rows of a live input may pass without a time to learn from.
	mostBlankTimes = 10
)

// survey learns from an input's rows what no single row shows.
type survey struct {
	req    *request
	layout *layout
	record *Record
	times  []timeparse.Survey
	// texts holds the sample's times in their order, where that can matter.
	texts [][]string
	rows  int
	timed bool
}

// sniff works out the layout of the text at the start of st, and leaves that text
// unread. It keeps it in the memory of sample, which is empty and may be nil.
func (in *input) sniff(ctx context.Context, req *request, st *stream, previous *layout, sample []byte) (*layout, error) {
	req, err := st.converted.adapt(req, in.name)
	if err != nil {
		return nil, err
	}
	defer func() { st.putBack(sample) }()
	for size := sampleSize; ; {
		sample = st.fill(sample, size, patience)
		if previous.continuesIn(view(sample), st.drained()) {
			headless := *previous
			headless.Start, headless.SkipsZeros = 0, true
			return &headless, nil
		}
		full := len(sample) == size
		s, err := surveySample(req, view(sample), st.drained(), full)
		// Before the run nothing waits for the writer of a followed file, and half a header shows as little as none.
		if err == nil && req.Follow && st.live == nil && s.layout.endsInHeader(view(sample)) {
			s, err = surveySample(req, "", true, false)
		}
		if err != nil && !errors.Is(err, errShortSample) {
			return nil, err
		}
		if st.drained() && !st.ended() && (err != nil || s.rows == 0) {
			return nil, st.err
		}
		if err == nil {
			if err := s.layout.checkColumns(req, in.name); err != nil {
				return nil, err
			}
			// A pipe cannot be read twice, so only a longer sample can show the order of its dates.
			wantsDates := st.file == nil && full && s.undecided()
			if st.drained() || size == longestBuffer && full || !wantsDates && (full && s.rows > 0 || s.informed()) {
				return s.finish(ctx, st)
			}
		}
		if len(sample) == longestBuffer {
			return nil, adviseTooLong(req, view(sample))
		}
		if full {
			size = min(4*size, longestBuffer)
		}
	}
}

func surveySample(req *request, sample string, final, full bool) (*survey, error) {
	lay, err := detectLayout(req, sample, final, full)
	if err != nil {
		return nil, err
	}
	s := &survey{req: req, layout: lay, record: newRecord(req, lay, ""), times: make([]timeparse.Survey, len(req.fields))}
	if len(req.fields) > 0 && s.record.clocks[0].LearnsFromOrder() {
		s.texts = make([][]string, len(req.fields))
	}
	body := sample[lay.Start:]
	if !final {
		body = body[:lay.cut(body)]
	}
	marks, seen := make([]markSurvey, len(lay.Marks)), map[string]bool{}
	var quoted markSurvey
	var names rowNames
	for body != "" {
		size, breaks, err := s.record.scanner.scan(body, s.record)
		if body = body[size:]; s.record.text == "" {
			continue
		}
		if s.rows++; err != nil {
			continue
		}
		s.noteTimes(s.texts != nil)
		switch scanner := s.record.scanner.(type) {
		case *csvScanner:
			cells := scanner.cells(s.record.text)
			if breaks > 0 {
				lay.Widest = max(lay.Widest, len(cells))
			}
			for i, cell := range cells {
				if scanner.later != nil {
					i = slices.Index(lay.Columns, scanner.later[i])
				}
				if i >= 0 {
					marks[i].add(cell)
				}
			}
		case *lineScanner:
			for i, cell := range scanner.latest {
				marks[i].add(cell)
			}
		default:
			if !names.match(s.record.text) {
				lay.noteFields("", s.record.text, seen)
				names.adopt(s.record.text)
			}
			for _, v := range s.record.values {
				if v.Kind() == typesys.KindText {
					quoted.add(v.String())
				}
			}
		}
	}
	// Beside "1,5" a "1.234" may well be a thousand, but the first may also be a list.
	if quoted.comma {
		lay.TextMark = typesys.DecimalUnknown
	}
	lay.chooseMarks(req.Decimal, marks)
	return s, nil
}

func (s *survey) noteTimes(keep bool) {
	for i, field := range s.req.fields {
		if !field.Time {
			continue
		}
		if text := s.record.timeText(i); text != "" {
			s.times[i].Add(text)
			s.timed = true
			if keep {
				s.texts[i] = append(s.texts[i], strings.Clone(text))
			}
		}
	}
}

// informed reports whether a live input has shown enough to start on.
func (s *survey) informed() bool {
	needsTime := slices.ContainsFunc(s.req.fields, func(f Field) bool { return f.Time && !f.Optional })
	return s.timed || s.rows >= mostBlankTimes || s.rows > 0 && !needsTime
}

func (s *survey) undecided() bool {
	for i := range s.times {
		if s.times[i].Undecided() && s.record.clocks[i].LacksOrder() {
			return true
		}
	}
	return false
}

// finish reads on, apart from the run, until some date shows which part is the day.
func (s *survey) finish(ctx context.Context, st *stream) (*layout, error) {
	if st.file != nil && !st.drained() && s.undecided() {
		err := lookAhead(ctx, s.req, st.file.Name(), s.layout, s.record, func() bool {
			s.noteTimes(false)
			return s.undecided()
		})
		if err != nil {
			return nil, err
		}
	}
	// A struct's names are mostly in another case than the file's, so it is spared the search.
	if st.file != nil && !st.drained() && !s.layout.tabular() && s.req.format == formatUnknown {
		if err := s.findExactNames(ctx, st.file.Name()); err != nil {
			return nil, err
		}
	}
	s.layout.Times = map[string]timeparse.Habits{}
	for i, field := range s.req.fields {
		if !field.Time {
			continue
		}
		habits, clock := s.times[i].Habits(), s.record.clocks[i]
		if s.texts != nil {
			clock.Adopt(habits)
			habits.Flow, habits.Jitter = clock.FlowOf(s.texts[i])
		}
		s.layout.Times[field.Name] = habits
	}
	return s.layout, nil
}

// lookAhead fills r with each readable row of a file while more returns true.
func lookAhead(ctx context.Context, req *request, path string, lay *layout, r *Record, more func() bool) error {
	r.useHeader(nil)
	return eachBlock(ctx, req, path, lay, func(text string) bool { return eachRow(text, r, more) })
}

// eachBlock gives a file's whole records to more while that returns true.
// A fault in the text ends it quietly: the run will report that in its place.
func eachBlock(ctx context.Context, req *request, path string, lay *layout, more func(text string) bool) error {
	st, err := openFile(req, path, lay)
	if err != nil {
		return err
	}
	defer st.close()
	buf := st.fill(nil, lay.Start, 0)
	for ctx.Err() == nil {
		buf, _ = st.next(buf, largestBlock, lay)
		if len(buf) == 0 || !more(view(buf)) {
			break
		}
	}
	return ctx.Err()
}

// eachRow fills r with each readable row of text while more returns true, and reports whether it always did.
func eachRow(text string, r *Record, more func() bool) bool {
	for text != "" {
		size, _, err := r.scanner.scan(text, r)
		text = text[size:]
		if err == nil && r.text != "" && !more() {
			return false
		}
	}
	return true
}
