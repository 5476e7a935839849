package agg

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/DataDog/sketches-go/ddsketch"
)

func TestListedBinsAnswerAsASketchDoes(t *testing.T) {
	odd := []float64{0, math.SmallestNonzeroFloat64, 1e-307, 1e308, math.MaxFloat64, math.Inf(1), math.NaN()}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		sketch, _ := ddsketch.LogCollapsingLowestDenseDDSketch(quantileAccuracy, quantileBins)
		var parts [2]bins
		count, spread := r.IntN(2*fewValues), float64(int(1)<<r.IntN(9))
		for range count {
			v := math.Exp(spread * r.NormFloat64())
			if r.IntN(10) == 0 {
				v = odd[r.IntN(len(odd))]
			}
			v *= float64(1 - 2*r.IntN(2))
			b, inRange := binOf(v)
			if inRange != (sketch.Add(v) == nil) {
				t.Fatalf("%v is in range: %v", v, inRange)
			}
			if inRange {
				parts[r.IntN(2)].add(b)
			}
		}
		var got bins
		saved, _ := parts[0].MarshalBinary()
		if err := got.UnmarshalBinary(saved); err != nil {
			t.Fatal(err)
		}
		got.merge(&parts[1])
		if listed := got.sketch == nil; listed != (sketch.GetCount() <= fewValues) {
			t.Fatalf("seed %d: %v values are listed: %v", seed, sketch.GetCount(), listed)
		}
		for rank := range count + 1 {
			estimate, found := got.at(float64(rank))
			if want, wanted := (&bins{sketch: sketch}).at(float64(rank)); found != wanted || found && estimate != want {
				t.Fatalf("seed %d, rank %d: got %v, %v; want %v, %v", seed, rank, estimate, found, want, wanted)
			}
		}
	}
}

func TestDamagedListOfBinsIsRefused(t *testing.T) {
	for _, data := range [][]byte{{listTag, 0x80}, {listTag, 0xfe, 0xff, 0xff, 0x7f}} {
		if err := new(bins).UnmarshalBinary(data); err == nil {
			t.Errorf("% x was accepted", data)
		}
	}
}
