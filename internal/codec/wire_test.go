package codec

import (
	"bytes"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

func TestUnsignedNumbersAreWrittenAsMsgpackWritesThem(t *testing.T) {
	for bit := range 64 {
		for _, n := range []uint64{1<<bit - 1, 1 << bit, 1<<bit | (1<<bit - 1)} {
			want := bytes.NewBufferString("before")
			if err := msgpack.NewEncoder(want).EncodeUint(n); err != nil {
				t.Fatal(err)
			}
			if got := appendUint([]byte("before"), n); !bytes.Equal(got, want.Bytes()) {
				t.Errorf("%d is written as %x, want %x", n, got, want.Bytes())
			}
		}
	}
}
