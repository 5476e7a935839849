package typesys

import (
	"fmt"
	"strings"
)

// Verdict is the judgement of a connection by its two port types.
type Verdict uint8

const (
	// OK means that the types are compatible.
	OK Verdict = iota
	// Wrap means that each value becomes the body of a new message.
	Wrap
	// NeedsConversion means that messages become strings, and the connection must name a [Conversion].
	NeedsConversion
	// Refuse means that the ports cannot be connected.
	Refuse
	// InvalidType means that one of the types is the zero Type, as a failed [Parse] returns.
	InvalidType
)

// String returns ok, wrap, needs-conversion, refuse or invalid-type.
func (v Verdict) String() string {
	if v > InvalidType {
		return fmt.Sprintf("Verdict(%d)", uint8(v))
	}
	return [...]string{OK: "ok", Wrap: "wrap", NeedsConversion: "needs-conversion", Refuse: "refuse", InvalidType: "invalid-type"}[v]
}

// Judge says whether an output of one type may feed an input of another.
func Judge(output, input Type) Verdict {
	labelsMatch := specialises(output.semantic, input.semantic) || specialises(input.semantic, output.semantic)
	labelFits := labelsMatch || input.semantic == ""
	switch {
	case output.base == "" || input.base == "":
		return InvalidType
	case labelsMatch && basesMatch(output.base, input.base):
		return OK
	case output.base == baseStream || input.base == baseStream:
		return Refuse
	case labelFits && input.base == baseMessage && output.base != baseMessage:
		return Wrap
	case labelFits && output.base == baseMessage && input.base == baseString:
		return NeedsConversion
	}
	return Refuse
}

func basesMatch(a, b string) bool {
	plain := func(base string) bool { return base != baseMessage && base != baseStream }
	return a == b || a == baseAny && plain(b) || b == baseAny && plain(a)
}

// specialises reports whether the semantic type wide covers narrow.
func specialises(narrow, wide string) bool {
	// The prefix keeps its period, so that only whole segments match.
	prefix, isWildcard := strings.CutSuffix(wide, "*")
	return narrow == wide || isWildcard && strings.HasPrefix(narrow+".", prefix)
}
