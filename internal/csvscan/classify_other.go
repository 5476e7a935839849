//go:build !amd64

package csvscan

func classify(s string, delimiter, newline byte) (delimiters, stops uint64) {
	return classifyByWords(s, delimiter, newline)
}
