// Package durations writes durations for people to read and to type back.
package durations

import (
	"strings"
	"time"
)

// Format writes a duration as a flag or a pipeline file takes it, without the zero units at its end.
func Format(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
