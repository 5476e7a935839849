package yamldoc

import (
	"regexp"
	"strconv"
	"strings"
)

// plain matches text that means itself wherever it stands, unless it is a spelling of null.
var plain = regexp.MustCompile(`^[\w./(]([\w./()*+> -]*[\w./()*])?$`)

// Format spells a mapping so that [Parse] gives it back. Lists may hold only scalars.
func Format(root *Node) string {
	var out strings.Builder
	format(&out, root, "")
	return out.String()
}

func format(out *strings.Builder, mapping *Node, indent string) {
	for _, entry := range mapping.Entries {
		out.WriteString(indent + spell(entry.Key) + ":")
		if entry.Value.Shape == Scalar {
			out.WriteString(" " + spell(entry.Value))
		}
		out.WriteString("\n")
		for _, item := range entry.Value.Items {
			out.WriteString(indent + "  - " + spell(item) + "\n")
		}
		format(out, entry.Value, indent+"  ")
	}
}

func spell(scalar *Node) string {
	if plain.MatchString(scalar.Text) && !strings.EqualFold(scalar.Text, "null") && !strings.HasPrefix(scalar.Text, "...") {
		return scalar.Text
	}
	return strconv.Quote(scalar.Text)
}
