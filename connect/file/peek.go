package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/typesys"
)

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
		st, err = openFile(req, in.name, nil)
	}
	if err != nil {
		return nil, in.located(0, err)
	}
	in.surveyed, err = in.sniff(ctx, req, st, nil, sample)
	if err != nil || st.file != nil {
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
	case lines == 0 && !errors.Is(err, ErrTooLong) && !errors.Is(err, errCutOff):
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
		layouts[i], err = split.peek(ctx, &s.req, nil)
		if err != nil {
			return nil, err
		}
		for _, name := range layouts[i].Columns {
			if !seen[name] {
				seen[name], columns = true, append(columns, name)
			}
		}
	}
	for i, field := range s.req.fields {
		name, lacking := field.lacks(columns)
		if field.Optional || len(columns) == 0 || !lacking {
			continue
		}
		if err := s.findLater(ctx, i, layouts, missingColumn(s.splits[0].name, name, columns)); err != nil {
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
				found = r.values[field].Kind() != typesys.KindAbsent || r.timeText(field) != ""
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
	return layouts[0].advise(&s.req, missing)
}
