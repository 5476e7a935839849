package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/pipefile"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
)

const dropAdvice = "The window, --by and --where can change with --drop window, which gives up the open windows"

// explain puts an error in the command line's terms. It leaves the operators' own errors to the planner.
func (j *job) explain(err error, planned func(error) error) error {
	if changed, ok := errors.AsType[*cli.ChangedError](err); ok {
		if !errors.Is(err, supervisor.ErrDamaged) {
			err = fmt.Errorf("the query has changed: %w", changed)
		}
		return j.upgrade.Refusal(j.state, err, dropAdvice)
	}
	if remedied := cli.Remedy(err, cli.AsFlag); remedied != nil {
		return remedied
	}
	if column, ok := errors.AsType[*file.ColumnError](err); ok {
		if strings.ContainsAny(column.Nearest, "()[]-+*/%#&:?!<>=,'\"") && !slices.Contains(j.by, column.Name) && column.Name != j.time {
			return cli.Usagef("%w In an expression, write it in backticks: `%s`", column, column.Nearest)
		}
		return cli.Usage(column)
	}
	if twice, ok := errors.AsType[*ops.RepeatedKeyError[rowkey.Key, typesys.Row]](err); ok {
		return cli.RepeatedKey(twice.Key, twice.First, twice.Second, "name the column of their times with --lookup-time")
	}
	switch {
	case errors.As(err, new(*weir.OperatorError)), pipefile.IsChangedTable(err):
		return planned(err)
	case errors.Is(err, weir.ErrIncompatible) && j.upgrade.Asked():
		return j.upgrade.Refusal(j.state, err, "An output whose columns change needs a new file")
	case errors.Is(err, weir.ErrIncompatible), errors.Is(err, supervisor.ErrDamaged), errors.Is(err, supervisor.ErrNewerFormat):
		return j.refusal(err)
	case errors.Is(err, weir.ErrInvalid):
		return cli.Usage(err)
	}
	return err
}

func (j *job) refusal(cause error) error {
	return fmt.Errorf("cannot resume from %s: %s\nNothing was touched. To start again, use a new --state directory", j.state, cli.WithoutGoAdvice(cause))
}
