package file

import (
	"hash/crc32"
	"strings"
)

// position is a place between two records of a file's text.
type position struct {
	// Offset counts text, after any decompression and decoding.
	Offset int64
	// Sum is the CRC-32 of the text before Offset.
	Sum   uint32
	Lines int64
	// MidLine says that the last record had no line end, so it may have been unfinished.
	MidLine bool
	// Layout is nil until the file has been looked at.
	Layout *layout
	// Previous is the layout of the file that this one replaced, while Layout is nil.
	Previous *layout
	Carry    carry
	// Rotations is listed for a followed file.
	Rotations rotations
}

// headerSize is the size of the text before the file's first row, if that is known.
func (p position) headerSize() int {
	if p.Layout == nil {
		return 0
	}
	return p.Layout.Start
}

func (p position) after(text []byte) position {
	if len(text) > 0 {
		p.Offset += int64(len(text))
		p.Sum = crc32.Update(p.Sum, crc32.IEEETable, text)
		p.Lines += int64(strings.Count(view(text), string(rune(p.Layout.Newline))))
		p.MidLine = text[len(text)-1] != p.Layout.Newline && p.Layout.Format != formatJSONStream
	}
	return p
}
