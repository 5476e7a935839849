package supervisor

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

func sampleCheckpoint(id uint64) *Checkpoint {
	return &Checkpoint{ID: id, Pipeline: "fares", Taken: time.Unix(1700000000, 5).UTC(), Finished: true, Operators: []OperatorState{
		{Name: "in", Kind: "source", Watermark: math.MinInt64},
		{Name: "sum", Kind: "window", Watermark: 300, Parts: []Part{{"keys", []byte{1, 2, 3}}, {"empty", []byte{}}, {"nil", nil}}},
	}}
}

func encodedSample(t testing.TB, id uint64) []byte {
	t.Helper()
	data, err := sampleCheckpoint(id).Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sealBody(version uint32, body []byte) []byte {
	return appendSum(append(appendHeader(nil, version), body...))
}

func bytesAllocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestCheckpointFormatVersion1(t *testing.T) {
	const golden = "95af776569722d636865636b706f696e74ce00000001cedf9e08a89707a56661726573ce6553f10005c2c39294a2696ea6736f75726365d380000000000000009094a373756da677696e646f77cd012c9392a46b657973c40301020392a5656d707479c40092a36e696cc0ced9c42dbb"
	data, _ := hex.DecodeString(golden)
	if got, err := Decode(data); err != nil || !reflect.DeepEqual(got, sampleCheckpoint(7)) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func sampleManifest() *Manifest {
	return &Manifest{*sampleCheckpoint(7), []Extent{{Operator: 1, Part: 2, Segment: "7-a", From: 1, Size: 3, Sum: 9}}}
}

func TestCheckpointFormatVersion2(t *testing.T) {
	const golden = "95af776569722d636865636b706f696e74ce00000002cecccefb5c9807a56661726573ce6553f10005c2c39294a2696ea6736f75726365d380000000000000009094a373756da677696e646f77cd012c9392a46b657973c40301020392a5656d707479c40092a36e696cc091960102a3372d61010309cec7993e35"
	data, _ := sampleManifest().Encode()
	if got := hex.EncodeToString(data); got != golden {
		t.Errorf("the format changed: %s", got)
	}
	if got, err := DecodeManifest(data); err != nil || !reflect.DeepEqual(got, sampleManifest()) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := Decode(data); err == nil {
		t.Error("a manifest passed for a whole checkpoint")
	}
	var plain []any
	if err := msgpack.Unmarshal(data, &plain); err != nil || len(plain) != 5 || plain[0] != "weir-checkpoint" {
		t.Errorf("as plain msgpack: %v, %v", plain, err)
	}
}

func TestDecodeFindsEveryFlippedBitAndCut(t *testing.T) {
	data := encodedSample(t, 7)
	damaged := [][]byte{append(bytes.Clone(data), 0), sealBody(0, nil), sealBody(1, nil), sealBody(1, []byte{0x90})}
	for i := range data {
		damaged = append(damaged, data[:i])
		for bit := range 8 {
			flipped := bytes.Clone(data)
			flipped[i] ^= 1 << bit
			damaged = append(damaged, flipped)
		}
	}
	for _, bad := range damaged {
		if _, err := Decode(bad); !errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) {
			t.Fatalf("%x: got %v", bad, err)
		}
	}
}

func TestDecodeKnowsANewerFormatByItsHeaderAlone(t *testing.T) {
	_, err := Decode(append(appendHeader(nil, formatVersion+1), "anything"...))
	if !errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestLargePartsAreCopiedOnce(t *testing.T) {
	const size = 8 << 20
	c := sampleCheckpoint(1)
	c.Operators[1].Parts[0].Data = bytes.Repeat([]byte{7}, size)
	var got *Checkpoint
	var err error
	allocated := bytesAllocatedBy(func() {
		var data []byte
		if data, err = c.Encode(); err == nil {
			got, err = Decode(data)
		}
	})
	if err != nil || !bytes.Equal(got.Operators[1].Parts[0].Data, c.Operators[1].Parts[0].Data) || allocated > size*3/2 {
		t.Errorf("a part of %d bytes allocated %d, with error %v", size, allocated, err)
	}
}

func FuzzDecode(f *testing.F) {
	manifest, _ := sampleManifest().Encode()
	for _, data := range [][]byte{encodedSample(f, 7), manifest} {
		f.Add(data)
		f.Add(data[headerLen : len(data)-wordLen])
	}
	f.Add([]byte("\x97\x01\xa0\x00\x00\xc2\xc2\xdd\x01\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		// Sealing the input as a body takes it past the checksums.
		for _, data := range [][]byte{input, sealBody(1, input), sealBody(formatVersion, input)} {
			var c *Manifest
			var err error
			if n := bytesAllocatedBy(func() { c, err = DecodeManifest(data) }); n > uint64(64*len(data)+1<<18) {
				t.Fatalf("%d bytes allocated %d", len(data), n)
			}
			if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) {
				continue
			} else if err != nil {
				t.Fatalf("an error of neither sort: %v", err)
			}
			again, err := c.Encode()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := DecodeManifest(again); err != nil || !reflect.DeepEqual(got, c) {
				t.Fatalf("%+v came back as %+v, %v", c, got, err)
			}
		}
	})
}
