package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/typesys"
)

// The inputs share a budget for text in flight, in blocks that fit a core's cache.
const (
	largestBlock  = 128 << 10
	smallestBlock = 8 << 10
	blockBudget   = 4 << 20
	mostParsers   = 16
)

// Source reads files, standard input or other readers, each a split with its
// own watermark. It is a [weir.Source], a [weir.Splitter] and, if every input
// is a regular file, [weir.Persistent].
type Source[T any] struct {
	req        request
	newDecoder func() Decoder[T]
	// fault is a mistake in building the source, which Open reports.
	fault  error
	splits []*split[T]
	names  []string
	// blockSize and mostOpen override the constants, for tests.
	blockSize, mostOpen int

	run     context.Context
	stop    context.CancelFunc
	parsing sync.WaitGroup
	shop    *workshop[T]
	// rota is nil if all files stay open.
	rota *rota[T]
	// finished says that every input is a file that is not followed.
	finished bool
	// unended is the index of the first split that may not have ended.
	unended int
}

// Project reads only the given fields of each row, and makes a T of them. It
// allocates nothing for a row, and is the fastest way to read. The path "-" is
// standard input. CSV, TSV and JSON are told apart by content.
//
// Rows are decoded on all cores. Each of those goroutines gets its own decoder
// from newDecoder, and sees the rows in no set order; they leave in file order.
// A decoder may see a row twice, which then still leaves once.
func Project[T any](fields []Field, newDecoder func() Decoder[T], paths ...string) *Source[T] {
	s := &Source[T]{req: request{fields: slices.Clone(fields)}, newDecoder: newDecoder}
	for _, path := range paths {
		if path == "-" {
			s.Reader("standard input", os.Stdin)
		} else {
			s.Reader(path, nil)
		}
	}
	return s
}

// Rows reads whole rows from CSV, TSV or JSON, told apart by content.
func Rows(paths ...string) *Source[typesys.Row] {
	return typedSource[typesys.Row](formatUnknown, paths)
}

// With applies the options and returns s.
func (s *Source[T]) With(options ...Option) *Source[T] {
	s.req.readSettings = option.Apply(s.req.readSettings, options)
	for _, sp := range s.splits {
		sp.forgetSurvey()
	}
	return s
}

// Reader adds r as an input with the given name, and returns s. Each line is
// delivered as it comes, and an error or a panic of r fails the run. The source does not
// close r; unless r has read deadlines, a goroutine outlives the run until r's Read returns.
func (s *Source[T]) Reader(name string, r io.Reader) *Source[T] {
	s.splits, s.names = append(s.splits, &split[T]{input: input{name: name, reader: r}}), append(s.names, name)
	return s
}

// Splits names the inputs.
func (s *Source[T]) Splits() []string { return s.names }

// Endless implements [weir.Endless].
func (s *Source[T]) Endless() bool { return s.req.Follow }

// Progress returns how many bytes have been read, before decompression, and how
// many there are, or 0 if that is unknown. Any goroutine may call it.
func (s *Source[T]) Progress() (read, total int64) {
	known := true
	for _, sp := range s.splits {
		done, size := sp.bytesRead.Load(), sp.size.Load()
		read, total, known = read+done, total+max(done, size), known && size >= 0
	}
	if !known || s.req.Follow {
		total = 0
	}
	return read, total
}

func (s *Source[T]) check() error {
	switch {
	case s.fault != nil:
		return s.fault
	case len(s.splits) == 0:
		return errors.New("the file source has no path or reader")
	case s.newDecoder == nil:
		return errors.New("the file source has no decoder")
	}
	return s.req.check()
}

// Open checks that the inputs are there and starts reading them.
func (s *Source[T]) Open(ctx context.Context) error {
	if err := s.check(); err != nil {
		return err
	}
	files := 0
	for _, sp := range s.splits {
		if err := sp.measure(); err != nil && sp.rotated == "" {
			return err
		}
		if s.req.Follow {
			sp.forgetSurvey()
		} else if sp.seen != nil {
			files++
		}
	}
	s.run, s.stop = context.WithCancel(ctx)
	s.finished, s.unended, s.rota = files == len(s.splits), 0, nil

	parsers := min(runtime.GOMAXPROCS(0), mostParsers)
	// Open files share the budget evenly, unless a rota deals it out.
	open, sharing := len(s.splits), len(s.splits)
	if most := cmp.Or(s.mostOpen, mostOpen); files > most {
		s.rota = &rota[T]{ctx: s.run, most: most, ahead: min(2*parsers+2, most)}
		open, sharing = open-files+most, open-files+1
	}
	depth := max(3, (4*parsers+4)/sharing)
	shop := &workshop[T]{
		req: &s.req, depth: depth - 1, blockSize: cmp.Or(s.blockSize, min(max(blockBudget/depth/sharing, smallestBlock), largestBlock)),
		work: make(chan *block[T], depth*open), news: make(chan struct{}, 1), ended: s.run.Done(),
	}
	s.shop = shop
	for range parsers {
		p := isolate(parser[T]{req: &s.req, decode: s.newDecoder()})
		s.parsing.Go(func() { p.run(s.run, shop.work, shop.wake) })
	}
	for _, sp := range s.splits {
		s.startSplit(sp)
	}
	return nil
}

func (s *Source[T]) startSplit(sp *split[T]) {
	if s.req.Follow && !sp.isPipe() && !sp.start.Rotations.Listed {
		sp.start.Rotations = listRotations(&s.req, sp.name)
	}
	sp.feeder = &feeder[T]{workshop: s.shop, input: &sp.input, path: cmp.Or(sp.rotated, sp.name), at: sp.start}
	sp.feeder.guess.Store(new(sp.start.Carry))
	sp.closable = s.rota != nil && sp.seen != nil
	switch {
	case !sp.closable:
		sp.feeder.allow(math.MaxInt64)
		sp.feeder.start(s.run)
	case sp.ended:
		sp.bytesRead.Store(sp.size.Load())
	default:
		sp.bytesRead.Store(min(sp.start.Offset, sp.size.Load()))
	}
}

// Read hands over the next rows of the input that is furthest behind. It waits
// for that one, so that several files interleave alike in every run.
func (s *Source[T]) Read(ctx context.Context, fetch *weir.Fetch[T]) error {
	fetch.Behind = s.finished
	for {
		index, upcoming := s.choose(fetch.Order)
		if index < 0 {
			return io.EOF
		}
		sp := s.splits[index]
		fetch.Split = index
		switch err := s.take(sp, upcoming, fetch); {
		case err == io.EOF: //nolint:errorlint // only the bare error is an end
			return s.endSplit(sp, fetch)
		case err != nil:
			return weir.Fatal(err)
		case len(fetch.Values)+len(fetch.Unreadable) > 0, roomIn(fetch) <= 0:
			return nil
		}
		select {
		case <-s.shop.news:
		case <-ctx.Done():
			// While one input is waited for, nothing shows that the others are silent.
			fetch.Behind = s.finished || len(s.splits) > 1 && !sp.waitsForInput()
			return ctx.Err()
		case <-s.run.Done():
			return s.run.Err()
		}
	}
}

func (s *Source[T]) take(sp *split[T], upcoming []int, fetch *weir.Fetch[T]) error {
	if sp.ended {
		return io.EOF
	}
	if s.rota != nil {
		s.rota.visit(sp, upcoming, s.splits)
		defer s.rota.prolong()
	}
	return sp.take(fetch)
}

// choose returns the split to read, or -1 if all have ended, and those after it.
// Only a followed file or a slow pipe with nothing to give loses its turn, and
// not even that pipe if markers are to part one input from the next.
func (s *Source[T]) choose(order []int) (index int, upcoming []int) {
	if len(order) == 0 {
		return s.firstUnended(), nil
	}
	place := 0
	if s.req.Follow || !s.req.Markers {
		place = max(slices.IndexFunc(order, func(index int) bool { return !s.splits[index].waitsForInput() }), 0)
	}
	return order[place], order[place+1:]
}

func (s *Source[T]) firstUnended() int {
	for ; s.unended < len(s.splits); s.unended++ {
		if !s.splits[s.unended].ended {
			return s.unended
		}
	}
	return -1
}

func (s *Source[T]) endSplit(sp *split[T], fetch *weir.Fetch[T]) error {
	fetch.SplitEnded, fetch.Marker = true, s.req.Markers && !sp.ended
	if sp.release(); s.rota != nil {
		s.rota.forget(sp)
	}
	if sp.ended = true; s.firstUnended() < 0 {
		return io.EOF
	}
	return nil
}

// Close stops reading and closes the files.
func (s *Source[T]) Close() error {
	if s.stop != nil {
		s.stop()
		s.parsing.Wait()
	}
	for _, sp := range s.splits {
		sp.release()
		sp.feeder = nil
	}
	s.shop = nil
	return nil
}
