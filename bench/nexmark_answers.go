package bench

// nexmarkAnswers are those of seed 0. A test compares the final table of a run that gives each with DuckDB's.
var nexmarkAnswers = map[string]map[int64]Digest{}
