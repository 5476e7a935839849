package pump_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/weir/weir/internal/pump"
)

// takeAll lets the pump get as far ahead as it can before it looks at what it took.
func takeAll(t *testing.T, p *pump.Pump) (all []byte, err error) {
	t.Helper()
	defer p.Close()
	for err == nil && p.Wait(t.Context(), nil) {
		var taken []byte
		taken, err = p.Take(pump.ChunkSize - 1)
		synctest.Wait()
		all = append(all, taken...)
	}
	return all, err
}

func TestReadingAheadLeavesTakenBytesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := make([]byte, 20*pump.ChunkSize)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		if got, err := takeAll(t, pump.Start(bytes.NewReader(want), func() {})); !bytes.Equal(got, want) || !errors.Is(err, io.EOF) {
			t.Errorf("got %d bytes that differ, or %v", len(got), err)
		}
	})
}

func TestAnErrorFollowsTheBytesBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		torn := errors.New("torn")
		r := iotest.DataErrReader(io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(torn)))
		if got, err := takeAll(t, pump.Start(r, func() {})); string(got) != "ab" || !errors.Is(err, torn) {
			t.Errorf("got %q, %v", got, err)
		}
		if _, err := takeAll(t, pump.Open(filepath.Join(t.TempDir(), "missing"))); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	})
}

func TestStopKeepsWhatWasReadAndLeavesTheReaderUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() { _, _ = io.WriteString(far, "ab") }()
		p := pump.Start(near, func() {})
		synctest.Wait()
		p.Stop()
		if got, err := takeAll(t, p); string(got) != "ab" || !errors.Is(err, io.EOF) {
			t.Errorf("got %q, %v", got, err)
		}
		go func() { _, _ = io.WriteString(far, "c") }()
		if n, err := near.Read(make([]byte, 1)); n != 1 || err != nil {
			t.Errorf("afterwards it read %d bytes, %v", n, err)
		}
	})
}
