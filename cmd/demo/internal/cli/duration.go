package cli

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/internal/durations"
)

const day = 24 * time.Hour

var durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([a-zµμ]+)`)

// ParseDuration reads a duration that is not negative. It takes Go's units,
// plus d for 24 hours and w for seven of those.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimPrefix(strings.TrimSpace(text), "+")
	if rest == "0" {
		return 0, nil
	}
	if strings.HasPrefix(rest, "-") {
		return 0, fmt.Errorf("duration %q is negative", text)
	}
	total := new(big.Rat)
	for first := true; first || rest != ""; first = false {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || durationUnit(term[2]) == 0 {
			return 0, fmt.Errorf("%q is not a duration: write a number and a unit (ns, us, ms, s, m, h, d, w), such as 90s or 1d12h", text)
		}
		count, ok := new(big.Rat).SetString(term[1])
		if !ok {
			return 0, fmt.Errorf("duration %q has too many digits", text)
		}
		total.Add(total, count.Mul(count, big.NewRat(int64(durationUnit(term[2])), 1)))
		rest = rest[len(term[0]):]
	}
	nanos := new(big.Int).Quo(total.Num(), total.Denom())
	if !nanos.IsInt64() {
		return 0, fmt.Errorf("duration %q is longer than 292 years", text)
	}
	return time.Duration(nanos.Int64()), nil
}

// durationUnit returns the length of a unit, or 0 for an unknown one.
func durationUnit(name string) time.Duration {
	switch name {
	case "d":
		return day
	case "w":
		return 7 * day
	}
	unit, _ := time.ParseDuration("1" + name)
	return unit
}

// Duration is a flag that ParseDuration reads: flags.Var((*cli.Duration)(&lag), "lag", ...).
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// String implements pflag.Value.
func (d *Duration) String() string {
	if *d == 0 {
		return "0" // pflag leaves this default out of the help.
	}
	return durations.Format(time.Duration(*d))
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }
