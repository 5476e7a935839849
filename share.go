package weir

import (
	"context"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
)

// Share is the part of the keys that belongs to one of several instances of a
// pipeline, as in a worker group.
type Share interface {
	// CheckKey returns an error if the key, given as text, belongs to another instance.
	CheckKey(key string) error
}

// WithShare makes the pipeline one of several instances. Keyed operators then
// refuse a tuple whose key is not in the share, since its answer would be partial.
func WithShare(share Share) Option { return func(s *settings) { s.share = share } }

// Share returns what [WithShare] set, or nil if the pipeline has all keys.
func (p *Pipeline) Share() Share {
	if p == nil {
		return nil
	}
	return p.share
}

// CheckKeys returns the same stream, marked so that an input built on it fails
// the run on a tuple whose key is outside the pipeline's [Share]. Without a share
// it costs nothing. ops.KeyBy calls it; an operator that takes keys otherwise should too.
func CheckKeys[T any](stream Stream[T], keyOf func(T) string) Stream[T] {
	if share := stream.pipeline.Share(); share != nil && keyOf != nil {
		stream.keyCheck = graph.NewCheck(func(tuple T) error {
			if key, ok := tryKey(keyOf, tuple); ok {
				return share.CheckKey(key)
			}
			return nil
		})
	}
	return stream
}

// tryKey leaves a panic to the operator's own call of the key function, where it is charged to the right tuple.
func tryKey[T any](keyOf func(T) string, tuple T) (key string, ok bool) {
	defer func() { _ = recover() }()
	return keyOf(tuple), true
}

// HasCheckpoints tells a source or sink whether its pipeline has a store. The
// context is one that the connector was given.
func HasCheckpoints(ctx context.Context) bool {
	node := actors.NodeOf(ctx)
	return node != nil && node.HasStore()
}

// RequestCheckpoint is how a [Committer] bounds the output that it holds. It
// returns at once; the sources pause until a checkpoint has been taken. Without
// a store it does nothing. The context is one that the connector was given.
func RequestCheckpoint(ctx context.Context) {
	if node := actors.NodeOf(ctx); node != nil {
		node.RequestCheckpoint()
	}
}

// OnCommit adds a handler that runs each time a checkpoint has become durable.
// It may not submit. If it keeps failing, the run fails.
func (op *Operator) OnCommit(handler func() error) {
	op.declared.Chain(&op.node.Hooks.Commit, "commit", handler)
}

// Progress returns what an operator must pass on if it sends its tuples to
// another pipeline: the input watermark without what silence has added to it,
// and whether all inputs are silent and for how long. It is for handlers and snapshots.
func (op *Operator) Progress() (watermark int64, silence time.Duration, silent bool) {
	return op.node.Progress()
}

// ContinueEventTime is [Operator.StartEventTime] for an operator that takes up
// what from has sent outside the graph. It has event time only if from has.
func (op *Operator) ContinueEventTime(from *Operator) {
	if op.Require(from != nil && from.pipeline == op.pipeline, "it continues an operator that is nil or of another pipeline") {
		op.StartEventTime()
		op.declared.Continues = from.declared
	}
}
