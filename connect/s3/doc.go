// Package s3 keeps a pipeline's checkpoints in a bucket of Amazon S3, or of any
// server that speaks its protocol and honours conditional writes.
package s3
