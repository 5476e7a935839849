package live

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxHotKeys = 5
	// maxCountedKeys bounds a sample's memory. When it is reached, the rarer half of the keys is forgotten.
	maxCountedKeys = 1024
	// samplesPerStride is after how many samples within a second the stride doubles.
	samplesPerStride = 1024
	keyHalfLife      = 30 * time.Second
)

// keySample estimates which keys have had the most tuples of late. It looks at every
// tuple of a slow stream, and at no more than a few thousand a second of a fast one.
type keySample struct {
	// Only the operator uses these. One tuple in stride is looked at, and skip comes before the next.
	stride, skip, taken int
	strideSet, halved   time.Time

	mu      sync.Mutex
	weights map[string]float64
	total   float64
}

type hotKey struct {
	Key   string  `json:"key"`
	Share float64 `json:"share"`
}

func newKeySample() *keySample { return &keySample{stride: 1, weights: map[string]float64{}} }

func (s *keySample) take(now time.Time, tuples int, keyAt func(int) string) {
	if now.Sub(s.strideSet) >= time.Second {
		s.stride, s.taken, s.strideSet = max(s.stride*s.taken/(2*samplesPerStride), s.stride/4, 1), 0, now
		s.skip = min(s.skip, 2*s.stride)
	}
	if now.Sub(s.halved) >= keyHalfLife {
		s.halve()
		s.halved = now
	}
	next := s.skip
	s.skip = 0
	// The steps are random, so that keys which come in turn are not missed.
	for ; next < tuples; next += 1 + rand.IntN(2*s.stride-1) {
		s.add(shorten(keyAt(next)), float64(s.stride))
		s.taken++
		if s.taken == samplesPerStride {
			s.stride, s.taken, s.strideSet = 2*s.stride, 0, now
		}
	}
	s.skip = next - tuples
}

func (s *keySample) halve() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total /= 2
	for key := range s.weights {
		s.weights[key] /= 2
	}
}

func (s *keySample) add(key string, weight float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.weights) == maxCountedKeys {
		for _, rare := range s.ranked()[maxCountedKeys/2:] {
			delete(s.weights, rare)
		}
	}
	s.weights[strings.Clone(key)] += weight
	s.total += weight
}

func (s *keySample) ranked() []string {
	return slices.SortedFunc(maps.Keys(s.weights), func(a, b string) int { return cmp.Or(cmp.Compare(s.weights[b], s.weights[a]), cmp.Compare(a, b)) })
}

func (s *keySample) hottest() (keys []hotKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.ranked()[:min(len(s.weights), maxHotKeys)] {
		keys = append(keys, hotKey{key, s.weights[key] / s.total})
	}
	return keys
}
