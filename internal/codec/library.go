package codec

import (
	"bytes"
	"fmt"
	"slices"
)

// Reader gives outside input to the msgpack library.
//
// Where the library wants a map and finds an extension, it reads the extension's
// body as the map, although no length or depth in there has been checked. It takes
// codes by ReadByte and bodies by Read, so a Reader can refuse just that.
type Reader struct {
	bytes.Reader
	// mapLike holds where each extension's body starts that could pass for a map.
	mapLike []int
}

// NewReader does [Validate], and returns a reader of data.
func NewReader(data []byte) (*Reader, error) {
	r := &Reader{}
	if err := validate(data, &r.mapLike); err != nil {
		return nil, err
	}
	r.Reset(data)
	return r, nil
}

// ReadByte implements io.ByteReader.
func (r *Reader) ReadByte() (byte, error) {
	at := int(r.Size()) - r.Len()
	if _, found := slices.BinarySearch(r.mapLike, at); found {
		return 0, fmt.Errorf("invalid msgpack: at byte %d: want a map, found an extension", at)
	}
	return r.Reader.ReadByte()
}
