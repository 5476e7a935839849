//go:build !unix

package cli

import "os"

// inBackground is false where a terminal has no jobs.
func inBackground(*os.File) bool { return false }
