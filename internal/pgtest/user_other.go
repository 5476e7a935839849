//go:build !unix

package pgtest

import (
	"errors"
	"syscall"
)

func handOver(string) (*syscall.SysProcAttr, error) {
	return nil, errors.New("the tests stop the server with signals, which only Unix has")
}
