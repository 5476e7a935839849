package bench

import (
	"context"
	"math"
)

// The loops are what a careful user would write without Weir: one goroutine and
// Go maps. Like Weir, they close windows as the watermark passes.

// cancelled looks at the context only now and then, which costs a loop nothing.
func cancelled(ctx context.Context, i int64) bool { return i&0xFFFFF == 0 && ctx.Err() != nil }

func statelessLoop(ctx context.Context, job Job) (digest Digest, err error) {
	for i := int64(0); i < job.Events && !cancelled(ctx, i); i++ {
		e := Generate(i, job.keys)
		if value := e.Value*3 + 1; value%4 != 0 {
			digest.Add(value + e.Key)
		}
	}
	return digest, ctx.Err()
}

// stats is the aggregate of the windowed workloads.
type stats struct{ Count, Sum, Max int64 }

func (s *stats) merge(other stats) {
	s.Count, s.Sum, s.Max = s.Count+other.Count, s.Sum+other.Sum, max(s.Max, other.Max)
}

// loopBatch is how many events a keyed loop has generated at a time, which
// spares it an indirect call for each.
const loopBatch = 256

// statsByKey is one step of time.
type statsByKey[K comparable] struct {
	positions map[K]int32
	keys      []K
	stats     []stats
}

func (b *statsByKey[K]) add(key K, s stats) {
	if at, ok := b.positions[key]; ok {
		b.stats[at].merge(s)
	} else {
		b.positions[key], b.keys, b.stats = int32(len(b.stats)), append(b.keys, key), append(b.stats, s)
	}
}

// intervalLoop keeps a map for each step of time, and merges them for a window.
func intervalLoop[K comparable](ctx context.Context, job Job, in input[K], size, step int64) (digest Digest, err error) {
	var (
		batch = make([]keyedEvent[K], loopBatch)
		steps []*statsByKey[K] // steps[0] starts the next window to close
		spare []*statsByKey[K]
		start = (firstMillisecond-in.lag)/step*step - size + step
	)
	closeWindow := func() {
		window := steps[0]
		for _, later := range steps[1:min(int(size/step), len(steps))] {
			for at, key := range later.keys {
				window.add(key, later.stats[at])
			}
		}
		for at, s := range window.stats {
			digest.Add(in.word(window.keys[at]), start, s.Count, s.Sum, s.Max)
		}
		clear(window.positions)
		window.keys, window.stats = window.keys[:0], window.stats[:0]
		steps, spare, start = append(steps[:0], steps[1:]...), append(spare, window), start+step
	}
	for i := int64(0); i < job.Events && !cancelled(ctx, i); i += loopBatch {
		batch = batch[:min(loopBatch, job.Events-i)]
		in.fill(batch, i)
		for _, e := range batch {
			at := int(uint32(e.Time-start) / uint32(step))
			for at >= len(steps) {
				if len(spare) == 0 {
					spare = append(spare, &statsByKey[K]{positions: map[K]int32{}})
				}
				steps, spare = append(steps, spare[len(spare)-1]), spare[:len(spare)-1]
			}
			steps[at].add(e.Key, stats{1, e.Value, e.Value})
			for e.Time-in.lag >= start+size {
				closeWindow()
			}
		}
	}
	for len(steps) > 0 {
		closeWindow()
	}
	return digest, ctx.Err()
}

// loopSession is a link in one key's list of sessions; link 0 ends a list.
type loopSession struct {
	first, last, count int64
	next               int32
}

// loopSessions sweeps its map for closed sessions once per gap, which is
// cheaper here than a heap of timers.
type loopSessions[K comparable] struct {
	gap   int64
	heads map[K]int32
	links []loopSession
	free  []int32
}

func (l *loopSessions[K]) add(e keyedEvent[K]) {
	head := l.heads[e.Key]
	var joined *loopSession
	for link := &head; *link != 0; {
		s := &l.links[*link]
		switch {
		case e.Time <= s.first-l.gap || e.Time >= s.last+l.gap:
			link = &s.next
		case joined == nil:
			s.first, s.last, s.count = min(s.first, e.Time), max(s.last, e.Time), s.count+1
			joined, link = s, &s.next
		default:
			joined.first, joined.last, joined.count = min(joined.first, s.first), max(joined.last, s.last), joined.count+s.count
			l.free, *link = append(l.free, *link), s.next
		}
	}
	if joined != nil {
		return
	}
	if len(l.free) == 0 {
		l.free, l.links = append(l.free, int32(len(l.links))), append(l.links, loopSession{})
	}
	link := l.free[len(l.free)-1]
	l.heads[e.Key], l.links[link], l.free = link, loopSession{e.Time, e.Time, 1, head}, l.free[:len(l.free)-1]
}

func (l *loopSessions[K]) sweep(watermark int64, word func(K) int64, digest *Digest) {
	for key, was := range l.heads {
		head := was
		for link := &head; *link != 0; {
			if s := &l.links[*link]; s.last+l.gap <= watermark {
				digest.Add(word(key), s.first, s.last, s.count)
				l.free, *link = append(l.free, *link), s.next
			} else {
				link = &s.next
			}
		}
		if head == 0 {
			delete(l.heads, key)
		} else if head != was {
			l.heads[key] = head
		}
	}
}

func sessionLoop[K comparable](ctx context.Context, job Job, in input[K], gap int64) (digest Digest, err error) {
	open := loopSessions[K]{gap: gap, heads: map[K]int32{}, links: make([]loopSession, 1)}
	batch, nextSweep := make([]keyedEvent[K], loopBatch), firstMillisecond+gap
	for i := int64(0); i < job.Events && !cancelled(ctx, i); i += loopBatch {
		batch = batch[:min(loopBatch, job.Events-i)]
		in.fill(batch, i)
		for _, e := range batch {
			open.add(e)
			if watermark := e.Time - in.lag; watermark >= nextSweep {
				open.sweep(watermark, in.word, &digest)
				nextSweep = watermark + gap
			}
		}
	}
	open.sweep(math.MaxInt64, in.word, &digest)
	return digest, ctx.Err()
}
