//go:build unix

package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// inBackground reports whether the terminal's foreground job is another than this process's.
func inBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // a process may always ask for its own
	return err == nil && foreground != own
}
