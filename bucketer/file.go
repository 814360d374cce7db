package bucketer

import "bytes"

// File records how far a file has been read. It is committed in the same transaction as the latest records, so the two
// always agree.
type File struct {
	// Scope is the receipt scope of the file's records. Files with the same content have the same scope.
	Scope string
	// Path is absolute. A followed file keeps the path at which it was first seen.
	Path string

	// Size is the number of bytes that Hash covers: the whole file or, for a followed file, the part read so far.
	Size     int64
	Hash     Digest
	Head     []byte // a checksum of each of the file's first lines
	Modified int64  // in Unix nanoseconds

	Records    int64  // the number of records read
	LastRecord uint32 // the checksum of the last record read
	// The next three fields are zero for files recorded by release 0.1.0.
	LastStart  int64    // where the last record starts in the text, counting from 1
	RecordsSum uint32   // a checksum of all records, in order
	Sample     []uint32 // the smallest record checksums, sorted; never changed in place

	Finished bool   // every record in the first Size bytes has been read
	Problem  string // why reading stopped, if it failed

	Followed bool
	Inode    uint64 // a followed file's current inode; zero once the file is gone
}

// MayOverlap reports whether two independent readers may have given the same records different receipts. That can
// happen if both follow files, or if they read one file at different lengths. A followed file may have been renamed in
// between.
func (f File) MayOverlap(other File) bool {
	common := min(len(f.Head), len(other.Head))
	startAlike := common > 0 && bytes.Equal(f.Head[:common], other.Head[:common])
	return f.Followed && other.Followed ||
		f.Scope != other.Scope && (f.Path == other.Path || startAlike && (f.Followed || other.Followed))
}
