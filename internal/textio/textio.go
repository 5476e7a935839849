// Package textio turns a file's bytes into text, undoing compression and wide
// encodings that it recognises by content.
package textio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// BOM is the byte-order mark in UTF-8.
const BOM = "\xef\xbb\xbf"

// maxZstdWindow is the most that the zstd command accepts without being told to.
const maxZstdWindow = 128 << 20

// Reader reads text without its byte-order mark.
type Reader struct {
	io.Reader
	// Start is where the text begins in the raw bytes, or -1 if it is not a plain copy of them.
	Start int64
	// zeroFirst says that the text starts with a zero byte.
	zeroFirst bool
}

// unreadable names, by their first four bytes, the formats that are often given in place of text.
var unreadable = map[string]string{
	"PK\x03\x04":       "a zip archive or an Excel workbook",
	"\xd0\xcf\x11\xe0": "an Excel workbook",
	"\xfd7zX":          "compressed with xz",
	"BZh9":             "compressed with bzip2",
	"\x04\x22\x4d\x18": "compressed with lz4",
	"%PDF":             "a PDF document",
}

// Open reads the first bytes of raw to see what it holds. Text with no
// byte-order mark is decoded as fallback, if that is not nil.
func Open(raw io.Reader, fallback encoding.Encoding) (*Reader, error) {
	r := &Reader{Reader: raw}
	head, err := r.decompress()
	if err != nil {
		return nil, err
	}
	if kind, ok := unreadable[head]; ok {
		return nil, fmt.Errorf("it is %s; save it as CSV or JSON Lines, plain, gzip or zstd", kind)
	}
	// unicode.BOMOverride would hide that the rest is a plain copy, and replace the bytes that UTF8 reads.
	if strings.HasPrefix(head, BOM) {
		if r.Start == 0 {
			r.Start = int64(len(BOM))
		}
		_, err = io.CopyN(io.Discard, r, int64(len(BOM)))
		return r, err
	}
	r.zeroFirst = strings.HasPrefix(head, "\x00") && wideEncoding(head) == nil
	if from := cmp.Or(wideEncoding(head), fallback); from != nil {
		r.Reader, r.Start = from.NewDecoder().Reader(r.Reader), -1
	}
	return r, nil
}

// decompress returns the first bytes of the content, leaving them to be read.
func (r *Reader) decompress() (head string, err error) {
	switch head, err = r.peek(); {
	case err != nil:
		return "", err
	case strings.HasPrefix(head, "\x1f\x8b"):
		r.Reader, err = gzip.NewReader(r.Reader)
	case head == "\x28\xb5\x2f\xfd", len(head) == 4 && head[0]&0xf0 == 0x50 && head[1:] == "\x2a\x4d\x18":
		// With a concurrency of 1 it starts no goroutine, and so needs no Close.
		r.Reader, err = zstd.NewReader(r.Reader, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		return head, nil
	}
	if err != nil {
		return "", err
	}
	r.Start = -1
	return r.peek()
}

func (r *Reader) peek() (string, error) {
	head, err := io.ReadAll(io.LimitReader(r.Reader, 4))
	if len(head) < 4 {
		r.Reader = bytes.NewReader(head) // a followed file that has ended could give more if asked again
	} else {
		r.Reader = io.MultiReader(bytes.NewReader(head), r.Reader)
	}
	return string(head), err
}

// wideEncoding knows what unicode.BOMOverride does not: UTF-32, and UTF-16 without a mark.
func wideEncoding(head string) encoding.Encoding {
	switch {
	case head == "\xff\xfe\x00\x00", head == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case strings.HasPrefix(head, "\xff\xfe"), strings.HasPrefix(head, "\xfe\xff"),
		len(head) == 4 && head[0] != 0 && head[1] == 0 && head[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case len(head) == 4 && head[0] == 0 && head[1] != 0 && head[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// UTF8 returns s if it is valid UTF-8, and otherwise reads it as Windows-1252.
// The choice is made for each record because a file's first accent may come
// anywhere in it.
func UTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	// The encoding's Decoder takes half as long again on a short record.
	text := make([]byte, 0, len(s)+len(s)/4)
	for i := range len(s) {
		text = utf8.AppendRune(text, charmap.Windows1252.DecodeByte(s[i]))
	}
	return string(text)
}

// ErrOnlyZeros is how SkipZeros reports that no text is left.
var ErrOnlyZeros = errors.New("it holds binary data: nothing but zero bytes")

// SkipZeros drops up to most zero bytes from the start of the text. A log has them
// when it was truncated under a writer that goes on at its old offset.
func (r *Reader) SkipZeros(most int64) error {
	if !r.zeroFirst {
		return nil
	}
	buf := make([]byte, 32<<10)
	for skipped := int64(0); skipped < most; {
		n, err := r.Read(buf)
		rest := bytes.TrimLeft(buf[:n], "\x00")
		skipped += int64(n)
		if r.Start >= 0 {
			r.Start += int64(n - len(rest))
		}
		switch {
		case errors.Is(err, io.EOF):
			r.Reader = bytes.NewReader(rest)
			if len(rest) == 0 {
				return ErrOnlyZeros
			}
			return nil
		case err != nil:
			return err
		case len(rest) > 0:
			r.Reader = io.MultiReader(bytes.NewReader(rest), r.Reader)
			return nil
		}
	}
	return nil
}
