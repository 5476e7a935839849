// Package sqldb writes streams to tables of PostgreSQL or SQLite, exactly once, and reads the rows of a query.
// It works through database/sql, and imports no driver.
//
// [Write] appends or upserts tuples, [Apply] keeps a table equal to a stream of changes, and [Query] is a source.
package sqldb
