package httpsource

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const byteOrderMark, jsonSpace = "\uFEFF", " \t\r\n"

// splitLines lets no value span lines, so that one which is cut short cannot swallow the next.
func splitLines(body []byte, at *place, take func([]byte) error) error {
	number := 0
	for line := range bytes.Lines(body) {
		number++
		if err := splitJSONFrom(number, bytes.TrimRight(line, jsonSpace), at, take); err != nil {
			return err
		}
	}
	return nil
}

// splitJSON reads any number of values, each a tuple or an array of tuples. That covers
// JSON Lines under the wrong type, and a file whose line ends "curl -d" has removed.
func splitJSON(body []byte, at *place, take func([]byte) error) error {
	return splitJSONFrom(1, body, at, take)
}

func splitJSONFrom(line int, text []byte, at *place, take func([]byte) error) error {
	text, *at = bytes.TrimPrefix(text, []byte(byteOrderMark)), place{line: line}
	decoder, passed := json.NewDecoder(bytes.NewReader(text)), 0
	// advance moves the place to the decoder's next value, and returns the text from there.
	advance := func(skipped string) []byte {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], skipped)
		start := len(text) - len(rest)
		at.line, passed = at.line+bytes.Count(text[passed:start], []byte("\n")), start
		return rest
	}
	var raw json.RawMessage
	tuple := func() error {
		if err := decoder.Decode(&raw); err != nil {
			return invalid("JSON", err)
		}
		if !utf8.Valid(raw) {
			return errors.New("the text is not UTF-8")
		}
		return take(raw)
	}
	array := func() error {
		_, _ = decoder.Token() // the bracket that has been seen
		for decoder.More() {
			advance(jsonSpace + ",")
			at.item++
			if err := tuple(); err != nil {
				return err
			}
		}
		at.item = 0
		_, err := decoder.Token()
		return invalid("JSON", err)
	}
	for rest := advance(jsonSpace); len(rest) > 0; rest = advance(jsonSpace) {
		read := tuple
		if rest[0] == '[' {
			read = array
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func invalid(format string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("invalid %s: it is cut short", format)
	}
	return fmt.Errorf("invalid %s: %w", format, err)
}

// splitMsgpack reads any number of values, each a tuple or an array of tuples.
func splitMsgpack(body []byte, at *place, take func([]byte) error) error {
	rest := bytes.NewReader(body)
	decoder := msgpack.NewDecoder(rest)
	for at.item = 1; rest.Len() > 0; {
		count := 1
		var err error
		if isArray(body[len(body)-rest.Len()]) {
			count, err = decoder.DecodeArrayLen()
		}
		if err != nil {
			return invalid("msgpack", err)
		}
		for range count {
			start := len(body) - rest.Len()
			if err := skipValue(decoder); err != nil {
				return invalid("msgpack", err)
			}
			if err := take(body[start : len(body)-rest.Len()]); err != nil {
				return err
			}
			at.item++
		}
	}
	return nil
}

// skipValue stands in for the decoder's own Skip, which recurses as deep as a client nests.
func skipValue(decoder *msgpack.Decoder) error {
	for owed := 1; owed > 0; owed-- {
		code, err := decoder.PeekCode()
		var inner int
		switch {
		case err != nil:
		case isArray(code):
			inner, err = decoder.DecodeArrayLen()
		case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
			inner, err = decoder.DecodeMapLen()
			inner *= 2
		default:
			err = decoder.Skip()
		}
		if err != nil {
			return err
		}
		owed += inner
	}
	return nil
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}
