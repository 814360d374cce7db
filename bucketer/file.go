package bucketer

import "bytes"

// File says how far a file has been read. It is stored in the same transaction as the latest records, so the two always
// agree.
type File struct {
	// Scope is the scope of its records' receipts. Files with the same content have the same scope.
	Scope string
	// Path is absolute. A followed file keeps the path at which it was first seen.
	Path string

	// Size is how many of its bytes Hash covers: all of them, or as many as have been read while following.
	Size     int64
	Hash     Digest
	Head     []byte // a checksum of each of its first lines
	Modified int64  // in Unix nanoseconds

	Records    int64  // how many have been read
	LastRecord uint32 // a checksum of the last of them
	// The next three are zero in what release 0.1.0 stored.
	LastStart  int64    // where the last record starts in the text, counting from 1
	RecordsSum uint32   // a checksum of all records, in order
	Sample     []uint32 // the lowest of their checksums, sorted; never changed in place

	Finished bool   // no record is left in the first Size bytes
	Problem  string // why it cannot be read further

	Followed bool
	Inode    uint64 // where a followed file lives now; zero once it is gone
}

// MayOverlap reports whether two readers that did not know of each other may have given the same records different
// receipts. That can happen if both follow files, or if they have read one file at different lengths. A followed file
// may have been renamed in between.
func (f File) MayOverlap(other File) bool {
	common := min(len(f.Head), len(other.Head))
	startAlike := common > 0 && bytes.Equal(f.Head[:common], other.Head[:common])
	return f.Followed && other.Followed ||
		f.Scope != other.Scope && (f.Path == other.Path || startAlike && (f.Followed || other.Followed))
}
