package prefetch

// Apart ends a struct that each shard has one of and keeps changing. Those are made one after another,
// and would otherwise share a cache line, which the shards' cores would keep taking from each other.
type Apart [64]byte
