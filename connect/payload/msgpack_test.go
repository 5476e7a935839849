package payload_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/weir/weir/connect/payload"
)

func TestAMapInsideAnExtensionIsRefused(t *testing.T) {
	// The last could pass for a time. Each holds {"": an array that claims 16 million numbers}.
	hidden := []byte{0x81, 0xa0, 0xdd, 1, 0, 0, 0, 0}
	for _, header := range [][]byte{{0xc7, 8, 5}, {0xc9, 0, 0, 0, 8, 5}, {0xd7, 0xff}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := payload.Msgpack[map[string][]int64]().Decode(append(header, hidden...))
		if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%x: allocated %d bytes, with error %v", header, after.TotalAlloc-before.TotalAlloc, err)
		}
	}

	deep := append(append([]byte{0x81, 0xa0}, bytes.Repeat([]byte{0x91}, 1000)...), 1)
	body := append(append(binary.BigEndian.AppendUint16([]byte{0xc8}, uint16(len(deep))), 5), deep...)
	if _, err := payload.Msgpack[map[string]any]().Decode(body); err == nil {
		t.Error("an extension hid 1,000 levels")
	}
}

func TestATimeMayBeginLikeAMap(t *testing.T) {
	codec := payload.Msgpack[map[string]time.Time]()
	for first := range int64(0xee) {
		want := time.Unix(5, first<<22+1)
		body, err := codec.Encode(map[string]time.Time{"a": want, "b": want})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := codec.Decode(body); err != nil || !got["a"].Equal(want) || !got["b"].Equal(want) {
			t.Fatalf("%x: got %v, %v", body, got, err)
		}
	}
}

// selfDecoding hands the walk to the library.
type selfDecoding struct{ lists map[string][]int64 }

func (s *selfDecoding) DecodeMsgpack(d *msgpack.Decoder) error { return d.Decode(&s.lists) }

func TestATypesOwnDecoderGetsNoMapFromAnExtension(t *testing.T) {
	lists := []byte{0x81, 0xa0, 0x91, 7}
	if got := unpack[selfDecoding](t, lists); got.lists[""][0] != 7 {
		t.Errorf("got %v", got)
	}
	wantRefusal[selfDecoding](t, append([]byte{0xd6, 5}, lists...), "found an extension")
}
