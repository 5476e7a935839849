// Package parquet reads and writes Parquet files.
//
// [Read] and the option [Input] give a source of package file, with all that it does
// for splits, times and checkpoints. [NewSink] writes a file.
package parquet
