package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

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
	rows   int
	timed  bool
}

// sniff works out the layout of the text at the start of st, and leaves that text
// unread. It keeps it in the memory of sample, which is empty and may be nil.
func (in *input) sniff(ctx context.Context, req *request, st *stream, previous *layout, sample []byte) (*layout, error) {
	defer func() { st.putBack(sample) }()
	for size := sampleSize; ; {
		sample = st.fill(sample, size, patience)
		if previous.continuesIn(view(sample), st.drained()) {
			headless := *previous
			headless.Start = 0
			return &headless, nil
		}
		full := len(sample) == size
		s, err := surveySample(req, view(sample), st.drained(), full)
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
			return nil, ErrTooLong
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
	body := sample[lay.Start:]
	if !final {
		body = body[:s.record.scanner.cut(body)]
	}
	marks, seen := make([]markSurvey, len(lay.Marks)), map[string]bool{}
	var quoted markSurvey
	var names rowNames
	for body != "" {
		size, _, err := s.record.scanner.scan(body, s.record)
		if body = body[size:]; s.record.text == "" {
			continue
		}
		if s.rows++; err != nil {
			continue
		}
		s.noteTimes()
		if csv, ok := s.record.scanner.(*csvScanner); ok {
			for i, cell := range csv.cells(s.record.text) {
				marks[i].add(cell)
			}
		} else {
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

func (s *survey) noteTimes() {
	for i, field := range s.req.fields {
		if v := s.record.values[i]; field.Time && !v.Missing() {
			s.times[i].Add(v.String())
			s.timed = true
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
			s.noteTimes()
			return s.undecided()
		})
		if err != nil {
			return nil, err
		}
	}
	s.layout.Times = map[string]timeparse.Habits{}
	for i, field := range s.req.fields {
		if field.Time {
			s.layout.Times[field.Name] = s.times[i].Habits()
		}
	}
	return s.layout, nil
}

// lookAhead fills r with each readable row of a file while more returns true.
// A fault in the text ends it quietly: the run will report that in its place.
func lookAhead(ctx context.Context, req *request, path string, lay *layout, r *Record, more func() bool) error {
	st, err := openFile(req, path)
	if err != nil {
		return err
	}
	defer st.close()
	buf := st.fill(nil, lay.Start, 0)
	for ctx.Err() == nil {
		if buf, _ = st.next(buf, largestBlock, lay.Newline, r.scanner); len(buf) == 0 {
			break
		}
		for text := view(buf); text != ""; {
			size, _, err := r.scanner.scan(text, r)
			if text = text[size:]; err == nil && r.text != "" && !more() {
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// peek returns an input's layout before the run. A pipe stays open for the run, and keeps sample.
func (in *input) peek(ctx context.Context, req *request, sample []byte) (_ *layout, err error) {
	if in.stream != nil {
		return in.surveyed, nil
	}
	if err := in.measure(); err != nil || in.surveyed != nil && in.seen != nil {
		return in.surveyed, err
	}
	var st *stream
	if in.isPipe() {
		st, err = in.openPipe(ctx, req, func(bool) {})
	} else {
		st, err = openFile(req, in.name)
	}
	if err != nil {
		return nil, in.located(0, err)
	}
	if in.surveyed, err = in.sniff(ctx, req, st, nil, sample); err != nil || st.file != nil {
		st.close()
		return in.surveyed, in.located(0, err)
	}
	in.stream = st
	return in.surveyed, nil
}

// peekFiles surveys the regular files on all cores. It stops at a fault, which a later peek meets again.
func (s *Source[T]) peekFiles(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var next atomic.Int64
	var surveying sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), mostParsers, len(s.splits)) {
		surveying.Go(func() {
			sample := make([]byte, 0, sampleSize)
			for i := next.Add(1); i <= int64(len(s.splits)) && ctx.Err() == nil; i = next.Add(1) {
				if sp := s.splits[i-1]; !sp.isPipe() {
					if _, err := sp.peek(ctx, &s.req, sample); err != nil {
						stop()
					}
				}
			}
		})
	}
	surveying.Wait()
}

// located makes an error name the input, and the line after the given number of whole lines.
func (in *input) located(lines int64, err error) error {
	var column *ColumnError
	switch {
	case err == nil, errors.As(err, &column):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s:%d: the compressed data is cut off: %w", in.name, lines+1, err)
	case lines == 0 && !errors.Is(err, ErrTooLong):
		return fmt.Errorf("%s: %w", in.name, err)
	}
	return fmt.Errorf("%s:%d: %w", in.name, lines+1, err)
}

// Columns looks at the start of each input and returns the names of their
// columns, or of the fields in their first JSON rows, nested ones as a.b.
//
// It returns a [ColumnError] for a wanted field that a CSV input lacks, or that
// no row of any JSON input has; of JSON in a pipe, only the first rows can be
// seen. Call it before the run. It waits for a pipe's first row and loses none;
// if no run follows, call Close.
func (s *Source[T]) Columns(ctx context.Context) ([]string, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	s.peekFiles(ctx)
	var columns []string
	seen := map[string]bool{}
	layouts := make([]*layout, len(s.splits))
	for i, split := range s.splits {
		var err error
		if layouts[i], err = split.peek(ctx, &s.req, nil); err != nil {
			return nil, err
		}
		for _, name := range layouts[i].Columns {
			if !seen[name] {
				seen[name], columns = true, append(columns, name)
			}
		}
	}
	for i, field := range s.req.fields {
		if field.Optional || len(columns) == 0 || typesys.FindName(columns, field.Name) >= 0 {
			continue
		}
		if err := s.findLater(ctx, i, layouts, missingColumn(s.splits[0].name, field.Name, columns)); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// findLater returns missing unless the field is, or may yet be, in a later row.
func (s *Source[T]) findLater(ctx context.Context, field int, layouts []*layout, missing *ColumnError) error {
	for i, split := range s.splits {
		open := s.req.Follow
		if split.stream != nil {
			open = split.stream.err == nil
		}
		// A name close to one that is there is taken for a slip, even if more rows may come.
		found := open && missing.Nearest == ""
		if !found && split.stream == nil {
			r := newRecord(&s.req, layouts[i], "")
			err := lookAhead(ctx, &s.req, split.name, layouts[i], r, func() bool {
				found = r.values[field].Kind() != typesys.KindAbsent
				return !found
			})
			if err != nil {
				return err
			}
		}
		if found {
			return nil
		}
	}
	return missing
}
