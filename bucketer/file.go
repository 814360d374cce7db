package bucketer

// File says how far a file has been read. It is stored in the transaction of the bucket that has its latest records,
// so it is never ahead of them, nor behind.
type File struct {
	// Scope is that of its records' receipts. Files with the same content share one.
	Scope string
	// Path is absolute. A followed file keeps the one at which it was first seen.
	Path string

	// Size is how many of its bytes Hash covers: all of them, or as many as have been read while following.
	Size     int64
	Hash     Digest
	Head     []byte // a checksum of each of its first lines
	Modified int64  // in Unix nanoseconds

	Records    int64  // taken so far
	LastRecord uint32 // a checksum of the last of them
	Finished   bool   // no record is left in the first Size bytes
	Problem    string // why it cannot be read on

	Followed bool
	Inode    uint64 // where a followed file lives now; zero once it is gone
}
