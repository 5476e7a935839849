package ops

import (
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

// How many firings a shard prepares at once. A few stay in the cache, but are not
// worth waking another goroutine for.
const (
	fewFirings  = 256
	manyFirings = 4096
)

// eventShard holds the event-time windows of a share of the keys. It stops at
// whatever a partition gives up on, until the operator has dealt with that.
type eventShard[K comparable, T, R any] struct {
	windows    *window.Aggregator[K, T, R]
	partitions *weir.Partitions[K]
	// capped says that no partition has been released since the resident cap was met.
	capped bool

	// The shard's tuples of the current run. With one shard, positions is empty and they start at first.
	first      int
	keys       []K
	tuples     []T
	times      []int64
	positions  []int32
	placements []window.Placement
	folded     int
	exceptions []foldException

	// goal is the watermark after the current run, and watermark the one that the windows have reached.
	goal, watermark int64
	// The firings up to that; the operator has taken the first few.
	firings      []readyFiring[K, R]
	taken, quota int
	fullQuota    int
	exhausted    bool

	// The block of firings that the partitions are computing, which starts at firings[blockStart].
	owners     []int32
	block      []weir.PartitionActor
	blockStart int

	// The partitions' tasks, made once.
	addNext func() error
	compute func(i int) error
	keyOf   func(i int) K
}

// foldException is a tuple that is late, in a gap, or has failed.
type foldException struct {
	position  int // in the batch
	placement window.Placement
	err       error
}

type readyFiring[K comparable, R any] struct {
	window.Firing[K]
	value R
	err   error
}

func (w *eventWindows[K, T, R]) newShards() ([]*eventShard[K, T, R], error) {
	var shards []*eventShard[K, T, R]
	all, fullQuota := w.runner.Partitions(), fewFirings
	if len(all) > 1 {
		fullQuota = manyFirings
	}
	for _, partitions := range all {
		windows, err := window.NewAggregator[K](w.spec, w.aggregate)
		if err != nil {
			return nil, err
		}
		s := &eventShard[K, T, R]{windows: windows, partitions: partitions, fullQuota: fullQuota, watermark: punctuation.BeginningOfTime}
		windows.Owners(s.acquire, s.release)
		s.addNext = func() (err error) {
			s.placements[s.folded], err = windows.Add(s.keys[s.folded], s.tuples[s.folded], s.times[s.folded])
			return err
		}
		s.compute = func(i int) (err error) {
			firing := s.inBlock(i)
			firing.value, err = windows.Result()
			return err
		}
		s.keyOf = func(i int) K { return s.inBlock(i).Key }
		shards = append(shards, s)
	}
	return shards, nil
}

// acquire gives a new accumulator its key's partition. At the cap it does not
// look, since that would cost a cache miss and seldom find one.
func (s *eventShard[K, T, R]) acquire(key K) int32 {
	if s.capped {
		return 0
	}
	partition := s.partitions.Acquire(key)
	s.capped = partition == 0
	return int32(partition)
}

func (s *eventShard[K, T, R]) release(owner int32) {
	s.partitions.Release(weir.PartitionActor(owner))
	s.capped = false
}

func (s *eventShard[K, T, R]) stoppedFolding() bool {
	return len(s.exceptions) > 0 && s.exceptions[len(s.exceptions)-1].err != nil
}

func (s *eventShard[K, T, R]) advance(watermark int64, quota int) {
	if watermark > s.watermark {
		s.windows.Advance(watermark)
		s.watermark, s.exhausted, s.quota = watermark, false, quota
	}
}

func (s *eventShard[K, T, R]) foldAndFire() {
	s.fold()
	if s.goal > s.watermark && !s.stoppedFolding() {
		s.advance(s.goal, s.fullQuota)
		s.fire()
	}
}

func (s *eventShard[K, T, R]) fold() {
	s.placements = slices.Grow(s.placements[:0], len(s.keys))[:len(s.keys)]
	for s.folded < len(s.keys) && !s.stoppedFolding() {
		from := s.folded
		n, err := s.windows.AddAll(s.keys[from:], s.tuples[from:], s.times[from:], s.placements[from:])
		if s.folded += n; err != nil {
			if err = s.retry(err); err == nil {
				s.folded++
			}
		}
		placements := s.placements[:s.folded]
		for i := nextUnplaced(placements, from); i < len(placements); i = nextUnplaced(placements, i+1) {
			s.exceptions = append(s.exceptions, foldException{position: s.position(i), placement: placements[i]})
		}
		if err != nil {
			s.exceptions = append(s.exceptions, foldException{position: s.position(s.folded), err: err})
			s.folded++
		}
	}
}

// nextUnplaced skips eight placements at a time, as nearly all are Placed.
func nextUnplaced(placements []window.Placement, from int) int {
	for from+8 <= len(placements) && [8]window.Placement(placements[from:]) == [8]window.Placement{} {
		from += 8
	}
	for from < len(placements) && placements[from] == window.Placed {
		from++
	}
	return from
}

// retry charges the failure of the next tuple to its key's partition, which tries it again.
func (s *eventShard[K, T, R]) retry(cause error) error {
	key := s.keys[s.folded]
	partition := s.partitions.Acquire(key)
	defer s.partitions.Release(partition)
	return s.partitions.Retry(partition, key, cause, s.addNext)
}

func (s *eventShard[K, T, R]) position(i int) int {
	if len(s.positions) == 0 {
		return s.first + i
	}
	return int(s.positions[i])
}

// fire has the keys' partitions compute results until the quota is ready.
func (s *eventShard[K, T, R]) fire() {
	s.firings, s.taken = slices.Delete(s.firings, 0, s.taken), 0
	for len(s.firings) < s.quota && (len(s.firings) == 0 || s.firings[len(s.firings)-1].err == nil) {
		s.owners = s.windows.NextOwners(s.owners[:0])
		if s.exhausted = len(s.owners) == 0; s.exhausted {
			return
		}
		s.block, s.blockStart = s.block[:0], len(s.firings)
		for _, owner := range s.owners {
			s.block = append(s.block, weir.PartitionActor(owner))
		}
		if done, err := s.partitions.CallEach(s.block, s.keyOf, s.compute); err != nil {
			s.inBlock(done).err = err
		}
	}
	s.quota = s.fullQuota
}

// inBlock returns a firing of the block, and takes it from the windows if it is the next.
func (s *eventShard[K, T, R]) inBlock(i int) *readyFiring[K, R] {
	if s.blockStart+i == len(s.firings) {
		firing, _ := s.windows.Next()
		s.firings = append(s.firings, readyFiring[K, R]{Firing: firing})
	}
	return &s.firings[s.blockStart+i]
}
