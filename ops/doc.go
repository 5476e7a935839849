// Package ops holds Weir's standard operators. Each is a function from streams
// to streams, written on the same interface of package weir that your own operators get.
//
// Functions that you pass in run one at a time per operator, except those of an
// event-time aggregation, which its shards may call at once, and those of
// [ParallelMap], [ParallelFilterMap] and [MapConcurrently]. One that fails is called
// again for the same tuple, so it should have no side effects.
package ops
