package fault

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/weir/weir/internal/panics"
)

// The errors by which code says who is at fault. Package weir documents them.
var (
	ErrBadTuple    = errors.New("bad tuple")
	ErrUnavailable = errors.New("unavailable")
)

// BadTuple makes an error match [ErrBadTuple], unless it is nil.
func BadTuple(err error) error {
	if err == nil {
		return nil
	}
	return badTuple{err}
}

type badTuple struct{ error }

func (e badTuple) Is(target error) bool { return target == ErrBadTuple }

func (e badTuple) Unwrap() error { return e.error }

// Cause is what an error says about who is at fault.
type Cause uint8

// The causes.
const (
	Unknown Cause = iota
	// Tuple means that the same call would fail again however long it waited.
	Tuple
	// Outage means that any other tuple would have failed too.
	Outage
)

// CauseOf knows the errors of the network and of databases, without linking any driver.
func CauseOf(err error) Cause {
	var timeout interface{ Timeout() bool }
	var sql interface{ SQLState() string }
	switch {
	case errors.Is(err, ErrBadTuple):
		return Tuple
	case errors.Is(err, ErrUnavailable):
		return Outage
	case errors.As(err, new(*net.OpError)), errors.Is(err, driver.ErrBadConn), errors.As(err, &timeout) && timeout.Timeout():
		return Outage
	case errors.As(err, &sql):
		return sqlClasses[fmt.Sprintf("%.2s", sql.SQLState())]
	// SQLite's drivers share no error type, only its messages.
	case strings.Contains(err.Error(), "database is locked"):
		return Outage
	case strings.Contains(err.Error(), "constraint failed"), errors.As(err, new(*panics.Error)):
		return Tuple
	}
	return Unknown
}

var sqlClasses = map[string]Cause{
	"22": Tuple,  // data exception
	"23": Tuple,  // integrity constraint violation
	"08": Outage, // connection exception
	"40": Outage, // transaction rollback, as after a deadlock
	"53": Outage, // insufficient resources
	"55": Outage, // object not in prerequisite state, such as locked
	"57": Outage, // operator intervention, such as a shutdown
}
