package pipefile

import (
	"context"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

// addErrorOutput turns the failures of all the step's operators into rows, if the
// file asks for them. Otherwise it counts unreadable input, and other failures end the run.
func (s *step) addErrorOutput() {
	wanted, failing := s.connected(errorsPort), s.readers
	if wanted {
		failing = s.operators
	}
	if len(failing) == 0 {
		return
	}
	failures := input[failure](s)
	for _, op := range failing {
		weir.Connect(weir.Errors[any](op), failures)
	}
	if wanted {
		s.after(errorsPort, errorsPort, ops.Map(failures, s.failureRow).Operator())
		s.yields(errorsPort, exactly(failureColumns()...))
		return
	}
	s.adopt(weir.ToFunc(failures, func(_ context.Context, f failure) error {
		s.unreadable.Add(placeOf(f))
		return nil
	}).ToleratesReplay(), s.name+stageMark+"unreadable").Persist("tally", &s.unreadable)
}

type failure = weir.Failure[any]

func failureColumns() []string { return []string{"operator", "file", "line", "reason", "text"} }

func (s *step) failureRow(f failure) row {
	if change, ok := f.Tuple.(rowChange); ok {
		f.Tuple = change.Value
	}
	place, shown := placeOf(f), f.Text
	switch t := f.Tuple.(type) {
	case row:
		shown = t.String()
	case recent:
		shown = t[len(t)-1].String()
	case tuple:
		shown = t.Head.Row.String()
	case packed:
		shown = t.Row().String()
	case typesys.Message:
		shown = messageRow(t).String()
	case string, []byte:
		shown = fmt.Sprintf("%s", t)
	}
	return typesys.NewRow(failureColumns(), []typesys.Value{
		typesys.TextValue(s.name), typesys.TextValue(place.Input), typesys.IntValue(place.Line), typesys.TextValue(place.Reason), typesys.TextValue(shown),
	})
}

// placeOf says where the input of a failure came from, as far as that is known.
func placeOf(f failure) cli.Place {
	place := cli.Place{Reason: withoutPanic(f.Reason)}
	if f.Key != "" {
		place.Reason = "key " + f.Key + ": " + place.Reason
	}
	switch t := f.Tuple.(type) {
	case nil:
		place.Input, place.Line = f.Input, f.Position
	case row:
		place.Input, place.Line = t.Input(), t.Line()
	case recent:
		place.Input, place.Line = t[len(t)-1].Input(), t[len(t)-1].Line()
	case tuple:
		place.Input, place.Line = t.Head.Row.Input(), t.Head.Row.Line()
	case packed:
		whole := t.Row()
		place.Input, place.Line = whole.Input(), whole.Line()
	}
	return place
}
