package file

import "github.com/weir/weir/typesys"

// The assembly sees only this package's constants.
//
//nolint:unused // it reads them
const (
	kindNull   = typesys.KindNull
	kindText   = typesys.KindText
	kindNumber = typesys.KindNumber
	kindBool   = typesys.KindBool
)

// readPlain is [readPlainByWords] on sixteen bytes at a time. It also stops at a number with an exponent.
// It does not check that the patterns' indexes lie within spans.
//
//go:noescape
func readPlain(s string, i int, patterns []pattern, spans []span) (next, count int)
