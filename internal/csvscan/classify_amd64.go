package csvscan

// classify is [classifyByWords] on sixteen bytes at a time. It does not check the length of s.
//
//go:noescape
func classify(s string, delimiter, newline byte) (delimiters, stops uint64)
