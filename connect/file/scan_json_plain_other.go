//go:build !amd64

package file

func readPlain(s string, i int, patterns []pattern, spans []span) (next, count int) {
	return readPlainByWords(s, i, patterns, spans)
}
