package simulation

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"sync"

	"github.com/weir/weir"
)

// A tape is input that outlives the runs that read it. Only what has been released can be read.
type tape struct {
	script []entry
	splits int

	mu sync.Mutex
	// released is one more than the script's length once the end may be read.
	released int
	// opens counts starts and resets.
	opens int
	// starved says that the source waits for more. The two channels, unless nil,
	// are closed when more is released and when the source starves.
	starved       bool
	more, starves chan struct{}
}

func (t *tape) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func signal(c *chan struct{}) {
	if *c != nil {
		close(*c)
		*c = nil
	}
}

func subscribe(c *chan struct{}) <-chan struct{} {
	if *c == nil {
		*c = make(chan struct{})
	}
	return *c
}

func (t *tape) release(upTo int) {
	t.update(func() {
		t.released, t.starved = upTo, false
		signal(&t.more)
	})
}

// exhausted returns a channel that is closed once the source has read all that is released.
func (t *tape) exhausted() (c <-chan struct{}) {
	t.update(func() {
		if c = subscribe(&t.starves); t.starved {
			signal(&t.starves)
		}
	})
	return c
}

// tapeSource is a source with splits that can replay.
type tapeSource struct {
	*tape
	// trip is called before each entry, and may fail.
	trip func(position int) error
	next int
}

func (s *tapeSource) Open(context.Context) error {
	s.update(func() { s.opens, s.starved = s.opens+1, false })
	return nil
}

func (s *tapeSource) Close() error { return nil }

func (s *tapeSource) Splits() []string { return []string{"a", "b", "c"}[:s.splits] }

func (s *tapeSource) Read(ctx context.Context, fetch *weir.Fetch[event]) error {
	for {
		var released int
		var more <-chan struct{}
		s.update(func() {
			for s.next < min(s.released, len(s.script)) && s.script[s.next].kind == secondEntry {
				s.next++
			}
			if released, more, s.starved = s.released, subscribe(&s.more), s.next >= s.released; s.starved {
				signal(&s.starves)
			}
		})
		if s.next < released {
			return s.fill(fetch, released)
		}
		select {
		case <-more:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *tapeSource) fill(fetch *weir.Fetch[event], released int) error {
	for first := s.next; s.next < released && len(fetch.Values) < cap(fetch.Values) && !fetch.Marker && !fetch.SplitEnded; s.next++ {
		if s.next == len(s.script) {
			return io.EOF
		}
		e := s.script[s.next]
		// An end comes alone. With the tuple that ends a turn, it would be announced later.
		if s.next > first && (e.split != fetch.Split || e.kind == secondEntry || e.kind == splitEndEntry) {
			break
		}
		if err := s.trip(s.next); err != nil {
			return err
		}
		if fetch.Split, fetch.Marker, fetch.SplitEnded = e.split, e.kind == markerEntry, e.kind == splitEndEntry; e.kind == tupleEntry {
			fetch.Values = append(fetch.Values, e.tuple)
		}
	}
	return nil
}

func (s *tapeSource) Snapshot() ([]byte, error) { return json.Marshal(s.next) }

func (s *tapeSource) Restore(snapshot []byte) error { return json.Unmarshal(snapshot, &s.next) }

// rollbackSink appends to output that outlives it, and cuts that back when it resumes.
type rollbackSink[T any] struct {
	output  *[]event
	convert func(context.Context, T) (event, error)
	length  int
}

func (s *rollbackSink[T]) Open(context.Context) error {
	*s.output = (*s.output)[:s.length:len(*s.output)]
	return nil
}

func (s *rollbackSink[T]) Write(ctx context.Context, value T) error {
	e, err := s.convert(ctx, value)
	if err == nil {
		*s.output, s.length = append(*s.output, e), s.length+1
	}
	return err
}

func (s *rollbackSink[T]) Close() error { return nil }

func (s *rollbackSink[T]) Snapshot() ([]byte, error) { return json.Marshal(s.length) }

func (s *rollbackSink[T]) Restore(snapshot []byte) error { return json.Unmarshal(snapshot, &s.length) }

// commitSink never takes output back: it publishes what a checkpoint covers once that is durable.
type commitSink[T any] struct {
	output *[]event
	// drafts stands in for the bytes of snapshots, which hold only an index into it.
	drafts         *[][]event
	convert        func(context.Context, T) (event, error)
	written, saved []event
}

func (s *commitSink[T]) Open(ctx context.Context) error { return s.Commit(ctx) }

func (s *commitSink[T]) Write(ctx context.Context, value T) error {
	e, err := s.convert(ctx, value)
	if err == nil {
		s.written = append(s.written, e)
	}
	return err
}

func (s *commitSink[T]) Close() error { return nil }

func (s *commitSink[T]) Commit(context.Context) error {
	*s.output = append(*s.output, s.saved[len(*s.output):]...)
	return nil
}

func (s *commitSink[T]) Snapshot() ([]byte, error) {
	s.saved = s.written[:len(s.written):len(s.written)]
	*s.drafts = append(*s.drafts, s.saved)
	return binary.AppendUvarint(nil, uint64(len(*s.drafts)-1)), nil
}

func (s *commitSink[T]) Restore(snapshot []byte) error {
	index, _ := binary.Uvarint(snapshot)
	s.saved, s.written = (*s.drafts)[index], (*s.drafts)[index]
	return nil
}
