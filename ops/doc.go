// Package ops holds Weir's standard operators. Each is a function from streams
// to streams, written on the same interface of package weir that your own operators get.
//
// Functions that you pass in run one at a time per operator, except those of an
// event-time aggregation, which its shards may call at once, and those of
// [ParallelMap], [ParallelFilterMap] and [MapConcurrently]. One that fails is called
// again for the same tuple, so it should have no side effects. Unless [weir.WithShards]
// is 1, an event-time aggregation may also ask for a tuple's key before that tuple's turn.
package ops
