package aggregate

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/window"
)

// windowSpec reads the window's flags. The delta policies of an SPL clause are still unbound.
func (f *flags) windowSpec(zone *time.Location) (spec window.Spec, err error) {
	kinds := 0
	for _, name := range []string{"window", "session", "spl"} {
		if f.given(name) {
			kinds++
		}
	}
	switch {
	case f.given("every") && !f.given("window"):
		return spec, errors.New("--every needs --window")
	case kinds != 1:
		return spec, errors.New("give exactly one of --window, --session and --spl")
	case f.given("session"):
		return window.Session(f.session), nil
	case f.given("spl"):
		if spec, err = window.Parse(f.spl); err != nil {
			return spec, fmt.Errorf("--spl: %w", err)
		}
		if spec.NeedsKey() && len(f.by) == 0 {
			return spec, errors.New("--spl: a partitioned window needs --by FIELD")
		}
		return spec, nil
	}
	size, err := span.Parse(f.window)
	if err != nil {
		return spec, fmt.Errorf("--window: %w", err)
	}
	step := size
	if f.given("every") {
		if step, err = span.Parse(f.every); err != nil {
			return spec, fmt.Errorf("--every: %w", err)
		}
	}
	return span.Windows(size, step, zone, "--window", "--every")
}
