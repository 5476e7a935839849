package windowop

import (
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

// How many firings a shard prepares at once. A few stay in the cache, but are not
// worth waking another goroutine for.
const (
	fewFirings  = 256
	manyFirings = 4096
)

// foldShard holds the event-time windows of a share of the keys. It stops at
// whatever a partition gives up on, until the operator has dealt with that.
type foldShard[K comparable, T, V any] struct {
	windows    *window.Aggregator[K, T, V]
	partitions *actors.Partitions[K]
	// keepsPlaces lets a tuple that has failed still open and fire its windows.
	keepsPlaces bool

	// The shard's tuples of the current run, which starts at first. With one shard, positions is empty.
	keyedRun[K, T]
	first     int
	positions []int32
	// shared is the run of all shards, until this one has picked its tuples by their hashes.
	shared       keyedRun[K, T]
	index, count int
	placements   []window.Placement
	folded       int
	exceptions   []foldException

	// goal is the watermark after the current run, and watermark the one that the windows have reached.
	goal, watermark int64
	// The firings up to that, beside their values; the operator has taken the first few. Failure, if not nil, is that of the last.
	firings      []window.Firing[K]
	values       []firedValue[V]
	failure      error
	taken, quota int
	fullQuota    int
	exhausted    bool

	// The block of firings that the partitions are computing, which starts at firings[blockStart].
	owners     []int32
	blockStart int
	resultOf   func(listed int, value *V) (partial bool, err error)
	_          prefetch.Apart
}

// keyedRun is tuples with their keys, the hashes of those, and their times.
type keyedRun[K comparable, T any] struct {
	keys   []K
	hashes []uint64
	tuples []T
	times  []int64
}

// foldException is a tuple that is late, in a gap, or has failed.
type foldException struct {
	position  int // in the batch
	placement window.Placement
	err       error
}

type firedValue[V any] struct {
	value   V
	partial bool
}

// emptyShards gives each shard windows that hold nothing. Their partitions must have no keys.
func (w *folder[K, T, V, R]) emptyShards() error {
	fullQuota := fewFirings
	if len(w.shards) > 1 {
		fullQuota = manyFirings
	}
	for index, s := range w.shards {
		windows, err := window.NewAggregator[K](w.spec, w.Aggregate)
		if err != nil {
			return err
		}
		*s = foldShard[K, T, V]{
			windows: windows, partitions: s.partitions, keepsPlaces: w.AsSummaries, fullQuota: fullQuota, watermark: punctuation.BeginningOfTime,
			index: index, count: len(w.shards),
		}
		shard, partitions := *state.Held(windows), *state.Held(s.partitions)
		shard.Open(w.env, w.Early != nil)
		s.resultOf = shard.ResultOf
		shard.OwnKeys(partitions.Bind, partitions.UnbindAll)
		partitions.Behave(s.compute, s.target, shard.Locate)
	}
	return nil
}

// compute runs in the actor of the key whose firing it is.
func (s *foldShard[K, T, V]) compute(i int) (err error) {
	fired := &s.values[s.blockStart+i]
	fired.partial, err = s.resultOf(i, &fired.value)
	return err
}

func (s *foldShard[K, T, V]) target(i int) (K, int32) {
	return s.firings[s.blockStart+i].Key, state.Absent
}

func (s *foldShard[K, T, V]) addNext() (err error) {
	s.placements[s.folded], err = s.windows.Add(s.keys[s.folded], s.tuples[s.folded], s.times[s.folded])
	return err
}

func (s *foldShard[K, T, V]) stoppedFolding() bool {
	return len(s.exceptions) > 0 && s.exceptions[len(s.exceptions)-1].err != nil
}

func (s *foldShard[K, T, V]) advance(watermark int64, quota int) {
	if watermark > s.watermark {
		s.windows.Advance(watermark)
		s.watermark, s.exhausted, s.quota = watermark, false, quota
	}
}

func (s *foldShard[K, T, V]) foldAndFire() {
	s.fold()
	if s.goal > s.watermark && !s.stoppedFolding() {
		s.advance(s.goal, s.fullQuota)
		s.fire()
	}
}

// pick runs on the shard's own core, which then holds the copies.
func (s *foldShard[K, T, V]) pick() {
	s.positions = keyed.Pick(s.positions, s.shared.hashes, s.index, s.count)
	n, from := len(s.positions), s.shared
	keys, hashes, tuples, times := withLength(s.keys, n), withLength(s.hashes, n), withLength(s.tuples, n), withLength(s.times, n)
	for i, position := range s.positions {
		keys[i] = from.keys[position]
		hashes[i] = from.hashes[position]
		tuples[i] = from.tuples[position]
		times[i] = from.times[position]
	}
	s.keyedRun, s.shared = keyedRun[K, T]{keys, hashes, tuples, times}, keyedRun[K, T]{}
}

func (s *foldShard[K, T, V]) fold() {
	if len(s.shared.keys) > 0 {
		s.pick()
	}
	s.placements = withLength(s.placements, len(s.keys))
	for s.folded < len(s.keys) && !s.stoppedFolding() {
		from := s.folded
		n, err := state.Held(s.windows).AddHashed(s.keys[from:], s.hashes[from:], s.tuples[from:], s.times[from:], s.placements[from:])
		s.folded += n
		if err != nil {
			err = s.retry(err)
			if err == nil {
				s.folded++
			}
		}
		placements := s.placements[:s.folded]
		for i := nextUnplaced(placements, from); i < len(placements); i = nextUnplaced(placements, i+1) {
			s.exceptions = append(s.exceptions, foldException{position: s.position(i), placement: placements[i]})
		}
		if err != nil {
			failed := foldException{position: s.position(s.folded), err: err}
			if s.keepsPlaces {
				failed.placement = state.Held(s.windows).AddEmpty(s.keys[s.folded], s.times[s.folded])
			}
			s.exceptions = append(s.exceptions, failed)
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
func (s *foldShard[K, T, V]) retry(cause error) error {
	key := s.keys[s.folded]
	partition, _ := state.Held(s.windows).Locate(key)
	return s.partitions.Retry(partition, key, cause, s.addNext)
}

func (s *foldShard[K, T, V]) position(i int) int {
	if len(s.positions) == 0 {
		return s.first + i
	}
	return s.first + int(s.positions[i])
}

// fire has the keys' partitions compute results until the quota is ready.
func (s *foldShard[K, T, V]) fire() {
	s.firings, s.values, s.taken = slices.Delete(s.firings, 0, s.taken), slices.Delete(s.values, 0, s.taken), 0
	for len(s.firings) < s.quota && s.failure == nil {
		s.owners = s.windows.NextOwners(s.owners[:0])
		s.exhausted = len(s.owners) == 0
		if s.exhausted {
			return
		}
		s.blockStart = len(s.firings)
		s.resize(s.blockStart + len(s.owners))
		state.Held(s.windows).Describe(s.firings[s.blockStart:])
		done, err := state.Held(s.partitions).Roster.Fire(s.owners)
		if err != nil {
			done, s.failure = done+1, err
			s.resize(s.blockStart + done)
		}
		state.Held(s.windows).Take(done)
	}
	s.quota = s.fullQuota
}

func (s *foldShard[K, T, V]) resize(firings int) {
	added := max(firings-len(s.firings), 0)
	s.firings, s.values = slices.Grow(s.firings, added)[:firings], slices.Grow(s.values, added)[:firings]
}
