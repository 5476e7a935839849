package window

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// ClauseError is a mistake in an SPL window clause.
type ClauseError struct {
	// Column counts characters from 1.
	Column int
	// Cause says what is wrong there.
	Cause string
}

func (e *ClauseError) Error() string {
	return fmt.Sprintf("window clause, column %d: %s", e.Column, e.Cause)
}

// Parse reads an SPL window clause, such as "sliding, count(100), count(10)".
// Times are in seconds. The error is a [*ClauseError]. A window with a delta
// policy needs [Spec.Bind] before it can be used.
func Parse(clause string) (Spec, error) {
	p := &clauseParser{text: clause}
	var spec Spec
	switch p.word("tumbling", "sliding", "timeInterval") {
	case "tumbling":
		p.expect(",")
		spec = Tumbling(p.policy("tumbling"))
		if p.next(policyWords...) != "" {
			p.fail("a tumbling window takes no trigger policy")
		}
	case "sliding":
		p.expect(",")
		spec = Sliding(p.policy("eviction"), Count(1))
		if p.next(policyWords...) != "" {
			p.expect(",")
			spec.trigger = p.policy("trigger")
		}
	case "timeInterval":
		spec = p.interval()
	}
	spec = p.partitioning(spec)
	p.skipSpace()
	if p.at < len(p.text) {
		p.fail("expected the end of the clause, found %s", p.found())
	}
	if p.err != nil {
		return Spec{}, p.err
	}
	return spec, nil
}

// Bind gives the delta policies of a parsed clause their attribute functions.
// It calls bind with each one's field and size, and expects a [Delta] or
// [DeltaTime] in return.
func (s Spec) Bind(bind func(field string, size float64) (Policy, error)) (Spec, error) {
	for _, policy := range []*Policy{&s.evict, &s.trigger} {
		if policy.kind != PolicyDelta || policy.delta.scale != "" {
			continue
		}
		bound, err := bind(policy.field, policy.delta.fraction)
		if err != nil {
			return Spec{}, fmt.Errorf("%v: %w", *policy, err)
		}
		if bound.kind != PolicyDelta {
			return Spec{}, fmt.Errorf("%v was bound to %v, which is not a delta policy", *policy, bound)
		}
		*policy = bound.Field(policy.field)
	}
	return s, nil
}

var (
	policyWords = []string{"count", "delta", "time", "punct"}
	limitWords  = []string{"partitionAge", "partitionCount", "tupleCount"}
)

// clauseParser keeps its first error; whatever is parsed after that is discarded.
type clauseParser struct {
	text  string
	at    int
	token int // where the latest token starts
	err   *ClauseError
}

func (p *clauseParser) policy(role string) Policy {
	var policy Policy
	word := p.word(policyWords...)
	start := p.token
	p.expect("(")
	switch word {
	case "count":
		policy = Count(p.count())
	case "time":
		policy = Time(p.seconds())
	case "punct":
		policy = Punct()
	case "delta":
		field := p.field()
		p.expect(",")
		size, err := strconv.ParseFloat(p.number(), 64)
		if err != nil {
			p.fail("the number is too large")
		}
		policy = Policy{kind: PolicyDelta, field: field, delta: &deltaRule{text: strconv.FormatFloat(size, 'f', -1, 64), fraction: size}}
	}
	p.expect(")")
	p.check(start, policy.validate(role, role == "tumbling"))
	return policy
}

func (p *clauseParser) interval() Spec {
	p.expect(",")
	p.word("intervalDuration")
	start := p.token
	spec := Interval(p.secondsArgument())
	p.check(start, spec.Validate())
	settings := map[string]func(Spec, time.Duration) Spec{
		"creationPeriod": Spec.Every, "discardAge": Spec.DiscardAge, "intervalOffset": Spec.Offset,
	}
	for p.err == nil {
		word := p.next("creationPeriod", "discardAge", "intervalOffset")
		if word == "" {
			break
		}
		set, start := settings[word], p.token
		if set == nil {
			p.fail("%s is given twice", word)
			break
		}
		delete(settings, word)
		p.expect(",")
		p.word(word)
		spec = set(spec, p.secondsArgument())
		p.check(start, spec.Validate())
	}
	return spec
}

func (p *clauseParser) partitioning(spec Spec) Spec {
	if word := p.next(limitWords...); word != "" {
		p.fail("%s must come after partitioned", word)
	}
	if !p.accept(",") {
		return spec
	}
	p.word("partitioned")
	if !p.accept(",") {
		return spec.Partitioned()
	}
	word := p.word(limitWords...)
	start := p.token
	p.expect("(")
	switch word {
	case "partitionAge":
		spec = spec.PartitionAge(p.seconds())
	case "partitionCount":
		spec = spec.PartitionCount(p.count())
	default:
		spec = spec.TupleCount(p.count())
	}
	p.expect(")")
	p.check(start, spec.Validate())
	return spec
}

func (p *clauseParser) secondsArgument() time.Duration {
	p.expect("(")
	seconds := p.seconds()
	p.expect(")")
	return seconds
}

func (p *clauseParser) seconds() time.Duration {
	number := p.number()
	if _, fraction, _ := strings.Cut(number, "."); len(strings.TrimRight(fraction, "0")) > 9 {
		p.fail("a time cannot be finer than a nanosecond")
	}
	seconds, err := time.ParseDuration(number + "s")
	if err != nil {
		p.fail("a time cannot be longer than 292 years")
	}
	return seconds
}

func (p *clauseParser) count() int {
	number := p.number()
	n, err := strconv.Atoi(number)
	if strings.Contains(number, ".") {
		p.fail("a count must be a whole number")
	} else if err != nil {
		p.fail("the count is too large")
	}
	return n
}

// number reads digits with at most one decimal point.
func (p *clauseParser) number() string {
	number := p.take(func(r rune) bool { return r == '.' || '0' <= r && r <= '9' })
	if number == "" || number == "." || strings.Count(number, ".") > 1 {
		p.at = p.token
		p.fail("expected a number of zero or more, found %s", p.found())
	}
	return number
}

// field reads a name up to the next comma, or in double quotes.
func (p *clauseParser) field() string {
	var name string
	p.skipSpace()
	if strings.HasPrefix(p.text[p.at:], `"`) {
		quoted, err := strconv.QuotedPrefix(p.text[p.at:])
		if err == nil {
			name, err = strconv.Unquote(quoted)
		}
		if err != nil {
			p.fail("the quoted field name is not closed, or has a bad escape")
		}
		p.at += len(quoted)
	} else {
		name = strings.TrimSpace(p.take(func(r rune) bool { return !strings.ContainsRune(`,()"`, r) }))
	}
	if name == "" {
		p.fail("expected a field name, found %s", p.found())
	}
	return name
}

// word reads one of the given words.
func (p *clauseParser) word(choices ...string) string {
	word := p.take(unicode.IsLetter)
	if !slices.Contains(choices, word) {
		p.at = p.token
		p.fail("expected %s, found %s", strings.Join(choices, " or "), p.found())
	}
	return word
}

// next looks for a comma and one of the given words, without reading them.
func (p *clauseParser) next(choices ...string) string {
	ahead := *p
	if !ahead.accept(",") {
		return ""
	}
	word := ahead.take(unicode.IsLetter)
	if !slices.Contains(choices, word) {
		return ""
	}
	p.token = ahead.token
	return word
}

func (p *clauseParser) expect(symbol string) {
	if !p.accept(symbol) {
		p.fail("expected %q, found %s", symbol, p.found())
	}
}

func (p *clauseParser) accept(symbol string) bool {
	p.skipSpace()
	if !strings.HasPrefix(p.text[p.at:], symbol) {
		return false
	}
	p.at += len(symbol)
	return true
}

func (p *clauseParser) take(belongs func(rune) bool) string {
	p.skipSpace()
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.text[p.at:], belongs))
	return p.text[p.token:p.at]
}

func (p *clauseParser) skipSpace() {
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace))
	p.token = p.at
}

func (p *clauseParser) found() string {
	if p.at == len(p.text) {
		return "the end"
	}
	return fmt.Sprintf("%.20q", p.text[p.at:])
}

func (p *clauseParser) check(start int, err error) {
	if err != nil {
		p.token = start
		p.fail("%v", err)
	}
}

func (p *clauseParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &ClauseError{Column: utf8.RuneCountInString(p.text[:p.token]) + 1, Cause: fmt.Sprintf(format, args...)}
	}
}
