package codec

import (
	"bytes"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"
)

// plain holds only what the library encodes exactly too.
type plain struct {
	B   bool
	I8  int8
	I16 int16
	I32 int32
	I64 int64
	U8  uint8
	U16 uint16
	U32 uint32
	U64 uint64
	F32 float32
	F64 float64
	S   string
	Raw []byte
	ID  [4]byte
	Arr [2]int
	Ptr *string
	Seq [][]int64
}

func TestBytesMatchTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Make[plain]().Draw(t, "v")
		v.S += string(make([]byte, rapid.SampledFrom([]int{0, 31, 32, 255, 256, 65535, 65536}).Draw(t, "padding")))
		var want bytes.Buffer
		enc := msgpack.NewEncoder(&want)
		enc.UseArrayEncodedStructs(true)
		enc.UseCompactInts(true)
		if err := enc.Encode(v); err != nil {
			t.Fatal(err)
		}
		afterShape := 1 + len(compiledFor(reflect.TypeOf(v)).shape)
		if got, err := Marshal(v); err != nil || !bytes.Equal(got[afterShape:], want.Bytes()) || Validate(got) != nil {
			t.Fatalf("got %x, %v\nwant %x", got, err, want.Bytes())
		}
	})
}

func TestRandomValuesRoundTripToTheSameBytes(t *testing.T) {
	type value struct {
		Plain  plain
		ByName map[string]map[int16]*uint32
		ByPair map[[2]int8][]string
		Twice  **bool
	}
	rapid.Check(t, func(r *rapid.T) {
		want := rapid.Make[value]().Draw(r, "v")
		got := roundTrip(t, want)
		if !reflect.DeepEqual(got, want) || !bytes.Equal(marshal(t, got), marshal(t, want)) {
			r.Fatalf("came back as %+v", got)
		}
		encoder, record, pair := NewEncoder[value](), Record{}, [2]value{want, got}
		plain := marshal(t, want)[1+len(encoder.Shape()):]
		if alone, err := encoder.Append(nil, &want); err != nil || !bytes.Equal(alone, plain) {
			r.Fatalf("an encoder wrote %x, %v; want %x", alone, err, plain)
		}
		added := encoder.AddTo(&record, 0) && encoder.AddTo(&record, unsafe.Sizeof(want))
		if both, err := record.Append(nil, unsafe.Pointer(&pair)); !added || err != nil || !bytes.Equal(both, bytes.Repeat(plain, 2)) {
			r.Fatalf("a record wrote %x, %v; want %x twice", both, err, plain)
		}
	})
}

func TestStoredBytesStillRestore(t *testing.T) {
	data, err := os.ReadFile("testdata/sample-v1.msgpack")
	var got sample
	if err == nil {
		err = Unmarshal(data, &got)
	}
	if err != nil || !reflect.DeepEqual(got, fullSample()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	zoned := fullSample()
	zoned.when = zoned.when.In(time.FixedZone("X", 60))
	f.Add(marshal(f, zoned))
	f.Add(marshal(f, sample{}))
	f.Add(marshal(f, struct{ tree tree }{zoned.tree}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var v sample
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		invalid, err := Validate(data), Unmarshal(data, &v)
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > uint64(256*len(data)+1<<20) {
			t.Fatalf("%d bytes allocated %d", len(data), n)
		}
		if err != nil {
			return
		}
		if invalid != nil {
			t.Fatalf("decoded what Validate refuses: %v", invalid)
		}
		if !bytes.Equal(marshal(t, roundTrip(t, v)), marshal(t, v)) {
			t.Fatalf("%+v does not round-trip", v)
		}
	})
}

func BenchmarkMillion(b *testing.B) {
	type pane struct {
		start, count int64
		sum          float64
	}
	benchmarkSlice(b, "int64", func(i int) int64 { return int64(i) * 7919 })
	benchmarkSlice(b, "string", func(i int) string { return "key-" + strconv.Itoa(i) })
	benchmarkSlice(b, "struct", func(i int) pane { return pane{int64(i) << 30, int64(i % 500), float64(i)} })
}

func benchmarkSlice[T any](b *testing.B, name string, element func(int) T) {
	b.Helper()
	values := make([]T, 1_000_000)
	for i := range values {
		values[i] = element(i)
	}
	data := marshal(b, values)
	b.Run(name+"/marshal", func(b *testing.B) {
		for b.Loop() {
			if _, err := Marshal(values); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run(name+"/unmarshal", func(b *testing.B) {
		for b.Loop() {
			if err := Unmarshal(data, new([]T)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
