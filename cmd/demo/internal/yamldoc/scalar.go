package yamldoc

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

func (n *Node) readScalar(scalar ast.ScalarNode) {
	t := scalar.GetToken()
	n.Shape, n.Text, n.Quoted = Scalar, t.Value, t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	// The library drops the tabs within text that has no quotes.
	if written := strings.Trim(t.Origin, " \t\n"); !n.Quoted && strings.Contains(written, "\t") {
		n.Text = folded(written)
	} else if scalar.Type() == ast.NullType {
		n.Shape, n.Text = Null, ""
	}
}

// folded joins the lines of text that has no quotes: with a space, or with a line break for each blank one.
func folded(written string) string {
	var text strings.Builder
	joint := ""
	for line := range strings.SplitSeq(written, "\n") {
		if line = strings.Trim(line, " \t"); line == "" {
			joint = strings.TrimPrefix(joint, " ") + "\n"
			continue
		}
		text.WriteString(joint + line)
		joint = " "
	}
	return text.String()
}
