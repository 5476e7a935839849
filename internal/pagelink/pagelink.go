// Package pagelink is how the command line tells the live page what a Go program has no need to:
// the terms in which its user wrote the pipeline, and how the command ended.
package pagelink

import (
	"reflect"
	"time"
)

// ViewerPatience is how long a browser that has had an answer is expected to ask again. Tests, whose browser may be starved, raise it.
var ViewerPatience = 3 * time.Second

// Link is held by a live.Page.
type Link struct {
	// Dialect, if it is set before the run starts, also leaves it to End to say how the run ended.
	Dialect Dialect
	// End gives the page its last word, and waits a moment for open browsers to fetch it.
	// The zero Ending keeps the run's own.
	End func(Ending)
}

// Ending is how a run ended.
type Ending struct {
	Status  Status
	Message string
}

// Status is a word for the state of a run.
type Status string

// The statuses.
const (
	Starting    Status = "starting"
	Running     Status = "running"
	Finished    Status = "finished"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
	Suspended   Status = "suspended"
)

// Dialect puts a pipeline in its user's terms. Operators go by their names in reports. Any goroutine may call it.
type Dialect interface {
	// Card returns the name and kind of what the user wrote that an operator is part of. An empty name hides the operator.
	Card(operator, kind string) (cardName, cardKind string)
	// Port returns the user's name for a port of an operator.
	Port(operator, port string) string
	// Target names what a card writes to, or is empty.
	Target(card string) string
	// Title returns what a plot is called at present.
	Title(title string) string
	// Note words a note of the pipeline's explanation, or is empty for one that does not concern the user.
	Note(operator, text string) string
	// Finite reports whether all input is known to end by itself.
	Finite() bool

	// Tuple describes a tuple. The origin is its file and line, or empty.
	Tuple(operator string, tuple any) (origin, text string)
	// Reason words a failure. BadInput says that the fault lies with a row, so the restarts that it caused are no news.
	Reason(err error) (text string, badInput bool)
	// Keys returns the keys of a type that a text may stand for.
	Keys(text string, keyType reflect.Type) ([]any, error)
	// Value describes what an operator holds for a key.
	Value(operator string, value any) string

	// AdviseLag says how to give a card a lag, and AdviseKeeping how to keep what leaves on its port.
	AdviseLag(card string) string
	AdviseKeeping(card, port string) string
}
