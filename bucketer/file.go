package bucketer

import "bytes"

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
	// The next three are zero in what release 0.1.0 stored.
	LastStart  int64    // where that one starts in the file's text, from 1
	RecordsSum uint32   // a checksum of them all, in their order
	Sample     []uint32 // the least of their checksums, sorted; never changed in place

	Finished bool   // no record is left in the first Size bytes
	Problem  string // why it cannot be read on

	Followed bool
	Inode    uint64 // where a followed file lives now; zero once it is gone
}

// MayOverlap reports whether two readers that did not know of each other may have given the same records different
// receipts: they both follow, or have read one file at different lengths, which may have been renamed if it is followed.
func (f File) MayOverlap(other File) bool {
	common := min(len(f.Head), len(other.Head))
	startAlike := common > 0 && bytes.Equal(f.Head[:common], other.Head[:common])
	return f.Followed && other.Followed ||
		f.Scope != other.Scope && (f.Path == other.Path || startAlike && (f.Followed || other.Followed))
}
