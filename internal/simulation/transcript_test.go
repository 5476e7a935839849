package simulation

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir"
)

// The model says which tuples a stream carries. A transcript also says where
// each marker and watermark lies among them, and is held to that of the first release.
var (
	transcripts = flag.String("transcripts", "testdata/v1/transcripts.txt", "the file with the transcripts' digests, a line for each seed")
	transcribe  = flag.Bool("transcribe", false, "write that file, which must not exist, instead of comparing with it")
)

// tap adds a stream to the trial's transcript, or not: a stream that nothing
// listens to so closely takes other paths.
func (r *trial) tap(s *stage, port string, stream weir.Stream[event]) {
	name := s.name + " " + port
	if mix(s.salt, uint64(len(port)))%3 > r.plan.seed%4 || r.plan.seed%4 == 3 {
		return
	}
	op := weir.NewOperator(stream.Pipeline(), "tap").Named(name + " tap").ToleratesReplay()
	digest := weir.NewState[uint64](op, "digest", 0)
	note := func(numbers ...uint64) error {
		digest.Set(mix(digest.Get(), mix(numbers...)))
		return nil
	}
	// A tick of the wall clock races with the watermarks.
	in, repeatable := weir.NewInput(op, "in", stream), s.timed && !s.ticks()
	in.OnTuple(func(e event) error {
		var at int64
		if repeatable {
			at = op.EventTime()
		}
		if r.plan.mergesGroups() {
			e.Rough = 0
		}
		return note(1, e.ID, uint64(e.Key), uint64(e.Start), math.Float64bits(e.Rough), uint64(at))
	})
	if s.salt>>8%2 == 0 {
		in.OnMarker(func(weir.Marker) error { return note(2) })
	}
	if s.salt>>9%4 > 0 && repeatable {
		op.OnWatermark(func(watermark int64) error { return note(3, uint64(watermark)) })
	}
	op.OnClose(func() error {
		r.heard.Store(name, digest.Get())
		return nil
	})
}

// mergesGroups reports whether groups merge slices, which the first release did not: their floats may differ from its in the last bits.
func (p *plan) mergesGroups() bool {
	return slices.ContainsFunc(p.stages, func(s *stage) bool { return s.grouped && !s.custom && s.followsEventTime() && s.size > s.step })
}

// transcript sums up what the taps had heard when the last run ended.
func (r *trial) transcript() string {
	var sum uint64
	for _, digest := range r.heard.Range {
		sum += digest.(uint64)
	}
	return fmt.Sprintf("%016x", sum)
}

// record holds the released transcripts, or gathers new ones.
type record struct {
	mu     sync.Mutex
	bySeed map[uint64]string
}

func openRecord(t *testing.T) *record {
	r := &record{bySeed: map[uint64]string{}}
	if *transcribe {
		t.Cleanup(func() { r.write(t) })
		return r
	}
	text, err := os.ReadFile(*transcripts)
	must(t, err)
	for i, line := range strings.Fields(string(text)) {
		r.bySeed[uint64(i+1)] = line
	}
	return r
}

func (r *record) check(seed uint64, transcript string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	recorded, found := r.bySeed[seed]
	if !found {
		r.bySeed[seed] = transcript
	} else if transcript != recorded {
		return fmt.Errorf("the transcript is %s, but was %s: a mark or a tuple has moved", transcript, recorded)
	}
	return nil
}

func (r *record) write(t *testing.T) {
	file, err := os.OpenFile(*transcripts, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	for _, seed := range slices.Sorted(maps.Keys(r.bySeed)) {
		_, err := fmt.Fprintln(file, r.bySeed[seed])
		must(t, err)
	}
}
