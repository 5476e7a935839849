package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/punctuation"
)

const (
	lookupPatience = 5 * time.Second
	maxValuesShown = 50
)

// keyView is what a card holds for one key.
type keyView struct {
	Error  string      `json:"error,omitempty"`
	Values []heldValue `json:"values"`
	// More counts the values beyond those.
	More int `json:"more"`
}

type heldValue struct {
	Part  string    `json:"part"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	Text  string    `json:"text"`
}

func (c *card) hasKeys() bool {
	return slices.ContainsFunc(c.operators, func(op *graph.Operator) bool { return len(op.Peeks) > 0 })
}

func (p *Page) lookUp(ctx context.Context, name, key string) (found keyView) {
	p.mu.Lock()
	w := p.watched
	p.mu.Unlock()
	if w == nil {
		return keyView{Error: "the pipeline has not started"}
	}
	c := w.outline.card(name)
	if c == nil || !c.hasKeys() {
		return keyView{Error: fmt.Sprintf("no operator %.100q has keys to look up", name)}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lookupPatience, errors.New("it is busy, and has not answered"))
	defer cancel()
	// An operator may have keys of several types, of which the text need fit only one.
	var misfit error
	fitted := false
	for _, op := range c.operators {
		for _, peek := range op.Peeks {
			keys, err := w.outline.dialect.Keys(key, peek.Key)
			if err != nil {
				misfit = err
				continue
			}
			fitted = true
			if err := w.read(ctx, op, peek, keys, &found); err != nil {
				return keyView{Error: clip(fmt.Sprintf("%s: %v", name, err))}
			}
		}
	}
	if !fitted {
		return keyView{Error: fmt.Sprintf("%s: %v", name, misfit)}
	}
	return found
}

// read describes the values within the operator's actor, as its handlers may change what they point to.
func (w *watched) read(ctx context.Context, op *graph.Operator, peek graph.Peek, keys []any, into *keyView) error {
	return w.tree.Query(ctx, op.Node, func() error {
		for _, key := range keys {
			values, err := peek.Read(key)
			if err != nil {
				return err
			}
			room := min(maxValuesShown-len(into.Values), len(values))
			for _, v := range values[:room] {
				into.Values = append(into.Values, heldValue{peek.Name, bounded(v.Start), bounded(v.End), clip(w.outline.dialect.Value(op.Node.Name, v.Value))})
			}
			into.More += len(values) - room
		}
		return nil
	})
}

// bounded returns the zero time for the beginning and the end of time.
func bounded(t time.Time) time.Time {
	if t.IsZero() || t.UnixNano() == punctuation.BeginningOfTime || t.UnixNano() == punctuation.EndOfTime {
		return time.Time{}
	}
	return t.UTC()
}
