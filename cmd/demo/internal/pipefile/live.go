package pipefile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/typesys"
)

// dialect has the live page speak of a plan, which has been built, in the terms of its file.
type dialect struct {
	pagelink.Plain
	plan *plan
}

func (d dialect) Card(operator, _ string) (name, kind string) {
	s := d.plan.owners[operator]
	if s == nil || d.plan.front != nil && slices.Contains(d.plan.front.Helpers, s.name) {
		return "", ""
	}
	return s.name, s.kind.name
}

func (d dialect) Port(operator, name string) string {
	if s := d.plan.owners[operator]; s != nil {
		for _, p := range slices.Concat(s.inputs, s.outputs) {
			if p.operator == operator && p.Name == name {
				return p.name
			}
		}
	}
	return name
}

func (d dialect) Target(card string) string {
	switch s := d.plan.step(card); {
	case !s.is("file-sink"):
		return ""
	case cmp.Or(s.get("path").text, cli.Standard) == cli.Standard:
		return "standard output"
	default:
		return s.path("path")
	}
}

func (d dialect) Finite() bool { return !d.plan.endless }

func (d dialect) Tuple(operator string, tuple any) (origin, text string) {
	s := d.plan.owners[operator]
	if s == nil {
		return d.Plain.Tuple(operator, tuple)
	}
	// A chain's tuple has left its row behind, unless something is to read that.
	if t, ok := tuple.(packed); ok && t.Row().Len() == 0 {
		if at := t.Head.origin; at >= 0 {
			origin = pagelink.Origin(s.chain.inputs()[at.input()], at.line())
		}
		if t.Head.key != "" {
			text = "key " + t.Head.key.String()
		}
		return origin, text
	}
	failed := s.failureRow(failure{Tuple: tuple})
	line, _ := failed.Get("line").Int() // it is always a number
	return pagelink.Origin(failed.Get("file").String(), line), failed.Get("text").String()
}

func (d dialect) Reason(err error) (text string, badInput bool) {
	if bad, ok := errors.AsType[*rowError](err); ok {
		return bad.Error(), true
	}
	return d.Plain.Reason(err)
}

// Keys reads a key as [rowkey.Key.String] writes it, in which a comma may part two fields or be in one.
func (d dialect) Keys(text string, keyType reflect.Type) ([]any, error) {
	if keyType != reflect.TypeFor[key]() {
		return d.Plain.Keys(text, keyType)
	}
	keys := []any{rowkey.OfValues([]typesys.Value{typesys.TextValue(text)})}
	var fields []typesys.Value
	for field := range strings.SplitSeq(text, ",") {
		fields = append(fields, typesys.TextValue(strings.TrimPrefix(field, " ")))
	}
	if len(fields) > 1 {
		keys = append(keys, rowkey.OfValues(fields))
	} else if text == "" {
		keys = append(keys, key(""))
	}
	return keys, nil
}

func (d dialect) Value(operator string, value any) string {
	if columns, ok := value.(expr.Columns); ok {
		value, _ = columns.Append(nil, nil)
	}
	values, ok := value.([]typesys.Value)
	if s := d.plan.owners[operator]; ok && s != nil && len(values) == len(s.computedNames()) {
		return typesys.NewRow(s.computedNames(), values).String()
	}
	return pagelink.Text(value)
}

func (d dialect) Note(operator, text string) string { return d.plan.wordNote(operator, text) }

func (d dialect) AdviseLag(card string) string {
	if d.plan.front != nil {
		return "Add one, as in --lag 10s."
	}
	return fmt.Sprintf("Add one to the operator %s, as in lag: 10s.", card)
}

func (d dialect) AdviseKeeping(card, port string) string {
	switch {
	case d.plan.front == nil:
		return fmt.Sprintf("Connect %s.%s to a sink to keep them.", card, port)
	case isLatePort(port):
		return "Add --late FILE to keep them."
	default:
		return "Add --rejects FILE to keep them."
	}
}

// Title is given the name of an aggregate, and adds the column that its plot has settled on.
func (d dialect) Title(step string) string {
	s := d.plan.step(step)
	column := s.computedNames()[s.plotted.Load()]
	if d.plan.front != nil {
		return column
	}
	return step + ": " + column
}

// plot draws an aggregate on the live page, a line for each key. It takes the first computed column that has not held text.
func plot[R any](q *query, results weir.Stream[R], read func(R) (heading, []typesys.Value)) {
	names := q.computedNames()
	q.plan.plots = append(q.plan.plots, func(page *ui.Server) {
		settled := false
		ui.Plot(page, q.name, results, func(r R) live.Point {
			h, computed := read(r)
			column := int(q.plotted.Load())
			number, err := computed[column].Float()
			for ; err != nil && !settled && !computed[column].Missing() && column+1 < len(names); number, err = computed[column].Float() {
				column++
				q.plotted.Store(int64(column))
			}
			settled = settled || err == nil
			if err != nil {
				number = math.NaN()
			}
			return live.Point{Series: cmp.Or(h.key.String(), names[column]), At: cmp.Or(h.asOf, h.end), Value: number}
		})
	})
}
