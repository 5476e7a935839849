package cli

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/pebble"
)

// ParseSize reads a number of bytes above zero, with or without a unit.
func ParseSize(text string) (int64, error) {
	units := map[string]int64{"": 1, "B": 1, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KIB": 1 << 10, "MIB": 1 << 20, "GIB": 1 << 30}
	unit := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64)
	scale := units[strings.ToUpper(strings.TrimSpace(unit))]
	if err != nil || n < 1 || scale == 0 || n > math.MaxInt64/scale {
		return 0, fmt.Errorf("%q is not a size: write bytes above zero, or a whole number of kB, MB, GB, KiB, MiB or GiB", text)
	}
	return n * scale, nil
}

// Size is a flag that takes what [ParseSize] does.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	bytes, err := ParseSize(text)
	*s = Size(bytes)
	return err
}

// String implements pflag.Value.
func (s *Size) String() string { return strconv.FormatInt(int64(*s), 10) }

// Type implements pflag.Value.
func (*Size) Type() string { return "size" }

// StateMemoryUsage describes the flag --state-memory.
const StateMemoryUsage = "keep about this `SIZE` of state in memory, such as 256MB, and the rest on disk: under --state, else in a temporary directory"

// StateMemory returns the option for that flag, or nil if it was not given. The state may be empty, or a URL.
// It also makes the collector run more often, for the rest of the process.
func StateMemory(size Size, state string) weir.Option {
	if size == 0 {
		return nil
	}
	// Left alone, the collector lets the heap grow to twice what is in use.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	if strings.Contains(state, "://") {
		state = ""
	}
	return weir.WithStateMemory(int64(size), pebble.Dir(state))
}
