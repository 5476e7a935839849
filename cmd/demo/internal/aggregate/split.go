package aggregate

import (
	"fmt"
	"strings"

	"github.com/weir/weir/cmd/demo/internal/expr"
)

// splitColumn splits NAME=EXPR. Without a name, the expression is its own.
func splitColumn(column string) (name, source string) {
	name, source, found := strings.Cut(column, "=")
	comparison := strings.HasPrefix(source, "=") || strings.TrimRight(name, "<>!") != name
	if !found || comparison || strings.Count(name, "(") > strings.Count(name, ")") {
		return strings.TrimSpace(column), column
	}
	return strings.Trim(strings.TrimSpace(name), "`"), source
}

// splitKey splits a key of the form NAME=EXPR, and reports whether it has that form.
func splitKey(key string) (name, source string, ok bool) {
	name, source = splitColumn(key)
	return name, strings.TrimSpace(source), source != key && name != "" && strings.TrimSpace(source) != ""
}

// splitOn splits FIELD=COLUMN. One name stands for both.
func splitOn(pair string) (own, theirs string) {
	own, theirs, found := strings.Cut(pair, "=")
	if !found {
		theirs = own
	}
	return strings.TrimSpace(own), strings.TrimSpace(theirs)
}

// quotedFlag names a flag with the start of its expression.
func quotedFlag(name, text string) string {
	return fmt.Sprintf("--%s %q", name, expr.Shorten(text))
}
