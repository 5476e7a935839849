// Package codectest holds stored types to their golden bytes.
package codectest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/weir/weir/internal/codec"
)

// Golden checks that the bytes in testdata/v1/NAME.msgpack decode to want. It
// writes a missing file, and fails so that it gets committed; it never changes one.
func Golden[T any](t *testing.T, name string, want T) {
	t.Helper()
	path := filepath.Join("testdata", "v1", name+".msgpack")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = codec.Marshal(want)
		t.Errorf("recorded %s; commit it (errors: %v)", path, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
		return
	}
	var got T
	err = errors.Join(err, codec.Unmarshal(data, &got))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s gives %+v, %v; want %+v", path, got, err, want)
	}
}
