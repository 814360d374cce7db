package schema

// BucketSize is a bucket's size in rows, or AutoSize.
type BucketSize int

// AutoSize lets the gateway search for the fastest size.
const AutoSize BucketSize = -1

// ByteSize is a number of bytes.
type ByteSize int64
