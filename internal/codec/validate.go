package codec

import (
	"fmt"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Validate checks that data is exactly one msgpack value, that every length in
// it is backed by bytes, and that it nests no deeper than MaxDepth. It does not
// recurse or allocate. Call it before the msgpack library sees outside input,
// or use a [Reader] if the library may be asked for a map.
func Validate(data []byte) error { return validate(data, nil) }

func validate(data []byte, mapLike *[]int) error {
	end, err := scan(data, mapLike)
	if err != nil {
		return fmt.Errorf("invalid msgpack: %w", err)
	}
	if end < len(data) {
		return fmt.Errorf("invalid msgpack: at byte %d: %d trailing bytes", end, len(data)-end)
	}
	return nil
}

// scan returns the end of the first value in data. Unless mapLike is nil, it
// adds to it where each extension's body starts that could pass for a map.
func scan(data []byte, mapLike *[]int) (int, error) {
	r := reader{data: data}
	var unread [MaxDepth + 1]uint64 // values still to come at each level
	unread[0] = 1
	for depth := 0; depth >= 0 && r.err == nil; {
		if unread[depth] == 0 {
			depth--
			continue
		}
		unread[depth]--
		children, nests := r.skipHead(mapLike)
		if !nests {
			continue
		}
		if depth == MaxDepth {
			r.failf("%w", errTooDeep)
			break
		}
		depth++
		unread[depth] = children
	}
	return r.pos, r.err
}

// skipHead skips a scalar, or the header of an array or map.
func (r *reader) skipHead(mapLike *[]int) (children uint64, nests bool) {
	if r.pos == len(r.data) {
		r.failf("the data ends early")
		return 0, false
	}
	switch c := r.data[r.pos]; {
	case msgpcode.IsFixedNum(c), c >= msgpcode.Uint8 && c <= msgpcode.Int64:
		r.integer()
	case msgpcode.IsString(c):
		r.raw(&strFamily)
	case msgpcode.IsFixedArray(c), c == msgpcode.Array16, c == msgpcode.Array32:
		return uint64(r.length(&arrayFamily)), true
	case opensMap(c):
		return 2 * uint64(r.length(&mapFamily)), true
	case c == msgpcode.Nil, c == msgpcode.False, c == msgpcode.True:
		r.take(1)
	case c == msgpcode.Float:
		r.take(1 + 4)
	case c == msgpcode.Double:
		r.take(1 + 8)
	case msgpcode.IsBin(c):
		r.raw(&binFamily)
	case msgpcode.IsFixedExt(c):
		r.take(1)
		r.skipExtension(1<<(c-msgpcode.FixExt1), mapLike)
	case msgpcode.IsExt(c):
		r.skipExtension(r.length(&extFamily), mapLike)
	default:
		r.failf("code %#x is not msgpack", c)
	}
	return 0, false
}

// skipExtension skips an extension's type and body.
func (r *reader) skipExtension(length int, mapLike *[]int) {
	body := r.pos + 1
	r.take(1 + length)
	if mapLike != nil && body < len(r.data) && (opensMap(r.data[body]) || r.data[body] == msgpcode.Nil) {
		*mapLike = append(*mapLike, body)
	}
}

func opensMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}
